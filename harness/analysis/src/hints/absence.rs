//! Why a resource has no part in one proxy's chain, going by what the plan made of it.

use std::sync::Arc;

use chainproof_mesh::attachment::attaches;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::{Clause, Miss, PatchOutcome, Plan};
use chainproof_resources::names::short;
use chainproof_resources::{Attachment, Meta, Operation, Patch, Plugin};
use chainproof_source::pointer::escape;

use super::Hint;
use super::sources::Source;
use crate::lint::places::{clause_pointer, selector_pointer, target_pointer};
use crate::outcomes::{closest, describe, match_field, why_missed};

/// `None` where the cluster does not take the resource, which is a finding.
pub(super) fn cause(source: &Source, mesh: &Mesh, proxy: &Proxy, plan: &Plan) -> Option<Hint> {
    match *source {
        Source::Patch(filter, patch) => match plan.outcomes.iter().find(|outcome| Arc::ptr_eq(&outcome.patch, patch)) {
            Some(outcome) => missed(outcome, proxy),
            None => unattached(&filter.meta, &filter.attachment, mesh, proxy),
        },
        Source::Plugin(meta, plugin) => {
            unattached(meta, &plugin?.attachment, mesh, proxy).or_else(|| unplaced(plugin?, proxy))
        }
        Source::Policy(meta, attachment) => unattached(meta, attachment, mesh, proxy),
    }
}

/// The patches that take the filter out of a chain.
pub(super) fn removals(plan: &Plan, name: &str) -> impl Iterator<Item = Hint> {
    let applied = plan.outcomes.iter().filter(|outcome| outcome.is_applied()).map(|outcome| &outcome.patch);
    let removing = applied.filter(move |patch| {
        let is_replaced = patch.operation == Operation::Replace && patch.value_name() != name;
        patch.anchor() == Some(name) && (patch.operation == Operation::Remove || is_replaced)
    });
    removing.filter(|patch| !patch.owner.is_installed()).map(move |patch| {
        Hint::new(patch.locate("/patch/operation"), format!("{patch} takes {} out of the chain", short(name)))
    })
}

fn unattached(meta: &Meta, attachment: &Attachment, mesh: &Mesh, proxy: &Proxy) -> Option<Hint> {
    let hint = |pointer: &str, cause: String| {
        Hint::new(meta.locate(pointer), format!("{meta} does not reach the {proxy}: {cause}"))
    };
    let root = &mesh.root_namespace;
    if meta.namespace != proxy.namespace && meta.namespace != *root {
        let homes = if proxy.namespace == *root { root.clone() } else { format!("{} or {root}", proxy.namespace) };
        let hint = hint("/metadata/namespace", format!("it is in the namespace {} (S1)", meta.namespace));
        return Some(hint.help(format!("move it to {homes}, or change the scenario's `proxy.namespace`")));
    }
    if attaches(mesh, proxy, meta, attachment, None) {
        return None;
    }
    if !attachment.targets.is_empty() {
        let hint = hint(&target_pointer(meta, 0), "none of its targets is that proxy's Gateway (S3, S5)".to_owned());
        return Some(hint.help("correct the target, or name that Gateway under the scenario's `proxy.workload`"));
    }
    let Some((key, wanted)) = attachment.selector.iter().find(|(key, value)| proxy.labels.get(*key) != Some(value))
    else {
        let hint = hint("/metadata/name", "that proxy takes resources only through `targetRefs` (S4)".to_owned());
        return Some(hint.help("target its Gateway"));
    };
    let pointer = format!("{}/{}", selector_pointer(meta), escape(key));
    let hint = hint(&pointer, format!("its selector asks for {key}={wanted} (S2)"));
    let own_edit =
        proxy.labels.get(key).map_or("remove that label".to_owned(), |held| format!("write `{key}: {held}`"));
    Some(hint.help(format!("{own_edit}, or give the proxy that label under the scenario's `proxy.labels`")))
}

fn unplaced(plugin: &Plugin, proxy: &Proxy) -> Option<Hint> {
    let meta = &plugin.meta;
    let (pointer, cause) = match plugin.traffic[..] {
        [] => ("/spec/type", "this chain takes no plugin of its type (S9)"),
        _ => ("/spec/match", "its `match` does not admit this side and port (S10, S11)"),
    };
    let hint = Hint::new(meta.locate(pointer), format!("{meta} reaches the {proxy}, but {cause}"));
    Some(if plugin.traffic.is_empty() {
        hint
    } else {
        hint.help("a gateway counts as a CLIENT, and its port is the pod's and not the Service's")
    })
}

fn missed(outcome: &PatchOutcome, proxy: &Proxy) -> Option<Hint> {
    let patch = &outcome.patch;
    let miss = outcome.miss.as_ref()?;
    let at = match miss.clause {
        Clause::Anchor | Clause::AnchorAddedLater => patch.locate(patch.anchor_pointer()),
        clause if match_field(clause).is_none() && outcome.is_applied() => patch.locate("/match/listener"),
        clause => patch.locate(&clause_pointer(clause)),
    };
    if outcome.is_applied() {
        let hint = Hint::new(at, format!("{patch} is {}, and not to this chain", describe(outcome)));
        return Some(hint.help("widen its `match`, or change the request's `port`, `sni` or `tls`"));
    }
    let hint = Hint::new(at, format!("{patch} does nothing on the {proxy}: {}", why_missed(patch, miss)));
    Some(Hint { help: way_out(patch, miss, proxy), ..hint })
}

fn way_out(patch: &Patch, miss: &Miss, proxy: &Proxy) -> Option<String> {
    let scenario_key = match miss.clause {
        Clause::Context => {
            let context = proxy.role.context();
            return Some(format!("write `context: {context}`, or change the scenario's `proxy.role`"));
        }
        Clause::ProxyVersion => return Some("widen the pattern, or set the scenario's `proxy.proxy_version`".into()),
        Clause::ProxyMetadata => return Some("remove it, or set the scenario's `proxy.metadata`".into()),
        Clause::ListenerPort | Clause::DestinationPort if patch.apply_to.layer().is_some() => {
            ", or change the scenario's `proxy.port`"
        }
        _ => "",
    };
    let field = match_field(miss.clause)?;
    let edit = closest(miss).map_or_else(|| format!("remove `{field}`"), |closest| format!("write {closest}"));
    Some(edit + scenario_key)
}
