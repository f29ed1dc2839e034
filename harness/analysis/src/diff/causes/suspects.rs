//! The edits that can have made a change to one proxy.

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_mesh::Proxy;
use chainproof_resources::Kind;
use chainproof_xds::compare::RuleName;
use itertools::Itertools;

use crate::diff::change::Change;
use crate::diff::edits::Edits;
use crate::diff::extent::Extent;
use crate::diff::hosts::host_in_change;
use crate::diff::old_and_new::OldAndNew;

/// Up to this many edits, trials alone tell them apart.
const FEW: usize = 16;

/// Each list has indices of edits, in rising order.
pub(super) struct Suspects<'a> {
    /// Those that can reach the proxy.
    all: Arc<[usize]>,
    /// The rest is filled only where those are many. These can change what is planned for any host.
    of_any_host: Vec<usize>,
    by_host: HashMap<&'a str, Vec<usize>>,
    no_policies: Vec<usize>,
    /// By namespace and name.
    policies: HashMap<(&'a str, &'a str), usize>,
}

impl<'a> Suspects<'a> {
    /// There is one extent for each edit.
    pub fn of(proxies: OldAndNew<&Proxy>, edits: &'a Edits, extents: &'a [Extent]) -> Self {
        let all: Arc<[usize]> = proxies.each().flat_map(|proxy| edits.reaching(proxy)).sorted().dedup().collect();
        let mut suspects = Self {
            all: all.clone(),
            of_any_host: Vec::new(),
            by_host: HashMap::new(),
            no_policies: Vec::new(),
            policies: HashMap::new(),
        };
        if all.len() <= FEW {
            return suspects;
        }
        for &edit in all.iter() {
            let meta = &edits.all[edit].latest;
            if meta.kind == Kind::AuthorizationPolicy {
                suspects.policies.insert((&meta.namespace, &meta.name), edit);
                continue;
            }
            suspects.no_policies.push(edit);
            let extent = &extents[edit];
            // To the proxies of other namespaces, a workload is only an endpoint.
            let is_endpoint = meta.kind.is_workload() && meta.namespace != proxies.new.namespace;
            if extent.is_whole || (extent.is_uniform && !is_endpoint) {
                suspects.of_any_host.push(edit);
            }
            for host in &extent.hosts {
                suspects.by_host.entry(host).or_default().push(edit);
            }
        }
        suspects
    }

    /// A change to one host's cluster or routes, or to one policy's rule, is not that of another host or policy.
    pub fn behind(&self, change: &Change) -> Arc<[usize]> {
        if self.all.len() <= FEW {
            return self.all.clone();
        }
        if let Some(own) = host_in_change(change).and_then(|host| self.by_host.get(host.as_str())) {
            return own.iter().merge(&self.of_any_host).dedup().copied().collect();
        }
        let rule = change.what.path().and_then(|path| path.split('/').find_map(RuleName::parse));
        match rule.and_then(|rule| self.policies.get(&(rule.namespace, rule.policy)).copied()) {
            Some(own) => self.no_policies.iter().copied().merge([own]).collect(),
            None => self.all.clone(),
        }
    }
}
