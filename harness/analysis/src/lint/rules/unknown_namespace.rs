//! An AuthorizationPolicy names a namespace that is not there, so that value fits no client (AZ4).
//!
//! Clients are often in other repositories, so this is sure only for a name that just misses one of the input's.

use std::collections::{BTreeSet, HashMap};

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Kind, Meta};
use chainproof_xds::proto::{items, text};

use crate::lint::references::{Certainty, is_slip};
use crate::lint::rule::Rule;

/// How many namespaces are searched for the one that was meant, so that many findings take linear time.
const MOST_COMPARED: usize = 200;

pub(super) struct UnknownNamespace;

impl Rule for UnknownNamespace {
    fn check_inventory(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        unknown(mesh, Certainty::Shown)
    }

    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        unknown(mesh, Certainty::MayBeElsewhere)
    }
}

fn unknown(mesh: &Mesh, certainty: Certainty) -> Vec<Finding> {
    let of_resources =
        mesh.resources.iter().map(|it| if it.kind == Kind::Namespace { &it.name } else { &it.namespace });
    let known: BTreeSet<_> = of_resources.chain([&mesh.root_namespace]).map(String::as_str).collect();
    let mut fitting = HashMap::new();
    let mut findings = Vec::new();
    for meta in mesh.store.authorization.values().map(|policy| &policy.meta) {
        for (pointer, name) in named_namespaces(meta) {
            if *fitting.entry(name).or_insert_with(|| fits_any(name, &known)) {
                continue;
            }
            let meant = known.iter().take(MOST_COMPARED).find(|known| is_slip(name, known));
            if Certainty::shown_if(meant.is_some()) == certainty {
                let message = format!("{meta} names the namespace {name}, which the input lacks, so it fits no client");
                let help =
                    meant.map_or("correct it, or pass that Namespace too".to_owned(), |it| format!("write {it}"));
                let finding = Code::UnknownNamespace.at(meta.locate(&pointer), message).help(help);
                findings.push(finding.istioctl(Istioctl::ReferencedResourceNotFound));
            }
        }
    }
    findings
}

/// Each with its pointer.
fn named_namespaces(policy: &Meta) -> Vec<(String, &str)> {
    let mut named = Vec::new();
    for (rule, written) in items(&policy.manifest.spec()["rules"]).iter().enumerate() {
        for (source, from) in items(&written["from"]).iter().enumerate() {
            for field in ["namespaces", "notNamespaces"] {
                for (index, name) in items(&from["source"][field]).iter().enumerate() {
                    named.push((format!("/spec/rules/{rule}/from/{source}/source/{field}/{index}"), text(name)));
                }
            }
        }
    }
    named
}

fn fits_any(pattern: &str, known: &BTreeSet<&str>) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => known.iter().any(|name| name.starts_with(start) && name.ends_with(end.trim_matches('*'))),
        None => known.contains(pattern),
    }
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::check_among_pods;

    #[test]
    fn a_source_needs_its_namespace() {
        for (source, expected) in [
            ("namespaces: [pay, 'sh*', '*', istio-system]", Nothing),
            ("namespaces: [shpo]", Warning("write shop [IST0101]")),
            ("notNamespaces: [shpo]", Warning("write shop")),
            ("namespaces: [monitoring]", OnlyIfPedantic("the namespace monitoring")),
            ("namespaces: ['*-test']", OnlyIfPedantic("the namespace *-test")),
        ] {
            let policy =
                resource("AuthorizationPolicy", "a", &format!("rules: [{{from: [{{source: {{{source}}}}}]}}]"));
            check_among_pods(Code::UnknownNamespace, &policy, expected);
        }
    }
}
