//! The edits that can have made a change to one proxy.

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_resources::Kind;
use chainproof_xds::compare::RuleName;
use itertools::Itertools;

use super::Causes;
use crate::diff::change::Change;
use crate::diff::extent::Extent;
use crate::diff::hosts::host_in_change;
use crate::diff::old_and_new::OldAndNew;

/// Up to this many edits, trials alone tell them apart.
const FEW: usize = 16;

/// Each list has indices of edits, in rising order.
#[derive(Default)]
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
    pub fn of(
        proxies: OldAndNew<&Proxy>,
        meshes: OldAndNew<&Mesh>,
        causes: &Causes<'a>,
        extents: &'a [Extent],
    ) -> Self {
        let edits = causes.edits;
        let all: Arc<[usize]> = proxies.each().flat_map(|proxy| edits.reaching(proxy)).sorted().dedup().collect();
        if all.len() <= FEW {
            return Self { all, ..Self::default() };
        }
        let own = meshes.with(proxies, |mesh, proxy| Some(mesh.pod_of(proxy)?.meta.as_ref()?.id()));
        // To every proxy but its own, a workload is only an endpoint.
        let is_endpoint = |edit: usize| {
            let meta = &edits.all[edit].latest;
            let is_own = own.as_ref().each().flatten().any(|id| *id == meta.id());
            let shapes_proxy = is_own && (proxies.differ() || !causes.fields[edit].are_of_rollout());
            meta.kind.is_workload() && !meta.manifest.is_control_plane() && !shapes_proxy
        };
        let can_matter = |&edit: &usize| !is_endpoint(edit) || !edits.all[edit].served_hosts.is_empty();
        let likely: Arc<[usize]> = all.iter().copied().filter(can_matter).collect();
        let all = if likely.is_empty() { all } else { likely };
        let mut suspects = Self { all: all.clone(), ..Self::default() };
        for &edit in all.iter() {
            let meta = &edits.all[edit].latest;
            if meta.kind == Kind::AuthorizationPolicy {
                suspects.policies.insert((&meta.namespace, &meta.name), edit);
                continue;
            }
            suspects.no_policies.push(edit);
            let extent = &extents[edit];
            if extent.is_whole || (extent.is_uniform && !is_endpoint(edit)) {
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
