//! DestinationRules, merged and looked up as the control plane does (CL3).

use std::collections::HashMap;
use std::sync::Arc;

use super::DestinationRule;
use crate::hosts::HostIndex;
use crate::{Labels, Service, selects};

type Merged = HostIndex<DestinationRule>;

#[derive(Default)]
pub struct DestinationRules {
    root_namespace: String,
    /// For the proxies of a rule's own namespace.
    local: HashMap<String, Merged>,
    exported: HashMap<String, Merged>,
    root_only: Merged,
}

impl DestinationRules {
    /// `rules` are from oldest to newest.
    pub fn new(rules: &[Arc<DestinationRule>], root_namespace: &str, is_private_by_default: bool) -> Self {
        let mut index = Self { root_namespace: root_namespace.to_owned(), ..Self::default() };
        let (selecting, wide): (Vec<_>, Vec<_>) = rules.iter().partition(|rule| rule.workload_selector.is_some());
        for rule in selecting.into_iter().chain(wide) {
            let is_own = |to: &String| to == "." || *to == rule.namespace;
            if rule.is_exported_to(".") || rule.is_exported_to(&rule.namespace) {
                merge(index.local.entry(rule.namespace.clone()).or_default(), rule);
            }
            let is_private = match rule.export_to.len() {
                0 => is_private_by_default,
                count => count == 1 && rule.export_to.iter().all(is_own),
            };
            if !is_private {
                merge(index.exported.entry(rule.namespace.clone()).or_default(), rule);
            } else if rule.namespace == root_namespace {
                merge(&mut index.root_only, rule);
            }
        }
        index
    }

    /// The rule for a proxy with these labels. Without labels, none that has a selector counts.
    pub fn find<'a>(
        &'a self,
        service: &'a Service,
        namespace: &str,
        labels: Option<&Labels>,
    ) -> Option<&'a DestinationRule> {
        let candidates = self.candidates(service, namespace);
        let selects_proxy = |rule: &&DestinationRule| {
            rule.namespace == namespace
                && rule.selector().zip(labels).is_some_and(|(wanted, held)| selects(wanted, held))
        };
        let selecting = candidates.iter().copied().find(selects_proxy);
        selecting.or_else(|| candidates.iter().copied().rfind(|rule| rule.selector().is_none()))
    }

    /// Those of the proxy's namespace, else of the service's, else of the root namespace.
    pub fn candidates<'a>(&'a self, service: &'a Service, namespace: &str) -> Vec<&'a DestinationRule> {
        let best =
            |merged: Option<&'a Merged>| Some(merged?.most_specific(&service.host)).filter(|rules| !rules.is_empty());
        let own = if namespace == self.root_namespace { Some(&self.root_only) } else { self.local.get(namespace) };
        if let Some(rules) = best(own) {
            return rules.iter().collect();
        }
        let exported_by = |owner: &String| -> Vec<_> {
            let rules = best(self.exported.get(owner)).into_iter().flatten();
            rules.filter(|rule| rule.is_exported_to(namespace)).collect()
        };
        let owners = [&service.namespace, &self.root_namespace];
        owners.into_iter().map(exported_by).find(|rules| !rules.is_empty()).unwrap_or_default()
    }
}

/// A rule adds to each older one for its host whose audience it covers, and stands alone unless the last is its equal.
fn merge(merged: &mut Merged, rule: &DestinationRule) {
    let older_rules = merged.entry(&rule.host);
    let mut stands_alone = true;
    for older in older_rules.iter_mut() {
        let is_same_audience = older.export_to == rule.export_to;
        let is_wider = !older.export_to.is_empty() && rule.export_to.is_superset(&older.export_to);
        let selects_others = older.selector().zip(rule.selector()).is_some_and(|(a, b)| a != b);
        stands_alone = true;
        if (is_same_audience || is_wider) && !selects_others {
            stands_alone = !is_same_audience && older.selector() != rule.selector();
            older.absorb(rule);
        }
    }
    if stands_alone {
        older_rules.push(rule.clone());
    }
}
