//! Which of a cluster's endpoints a proxy prefers, going by where both run (EP6).

use std::collections::BTreeMap;

use chainproof_mesh::Role;
use chainproof_resources::{
    Distribution, Endpoint, Failover, LOCALITY_LABELS, Labels, Locality, LocalityBalancing, TrafficDistribution,
    ZoneBalancing,
};
use itertools::Itertools;

use super::ServiceSubset;
use super::locality::Group;
use crate::select::Selection;

/// One node stands for all, since manifests do not say where pods will run.
const NODE_LABEL: &str = "kubernetes.io/hostname";

/// The rule's settings decide, else the service's traffic distribution, else the mesh's settings.
pub fn rank(selection: &Selection, target: ServiceSubset, groups: &mut Vec<Group>) {
    let policy = target.rule.map(|rule| rule.policy(target.port.number, target.subset)).unwrap_or_default();
    // Without outlier detection nothing is ever unhealthy, so there is nothing to fail over from.
    let can_fail_over = policy.outlier_detection.is_some();
    let mesh = &selection.mesh.config;
    let client = Client::of(selection);
    if let Some(zones) = policy.load_balancer.and_then(|balancer| balancer.zone_aware_lb_setting.as_ref()) {
        client.by_region(zones, groups);
    } else if let Some(settings) = policy.load_balancer.and_then(|balancer| balancer.locality_lb_setting.as_ref()) {
        client.by_locality(settings, can_fail_over, groups);
    } else if target.service.dialling.prefers_near_endpoints() {
        let [region, zone, subzone] = LOCALITY_LABELS;
        let is_by_node = target.service.dialling.distribution == Some(TrafficDistribution::SameNode);
        let keys = ["topology.istio.io/network", region, zone, subzone, NODE_LABEL];
        client.by_labels(if is_by_node { &keys } else { &keys[..3] }, groups);
    } else if let Some(zones) = &mesh.zone_aware_lb_setting
        && selection.dialect().clusters.mesh_wide_policies
    {
        client.by_region(zones, groups);
    } else {
        let by_default = LocalityBalancing::default();
        client.by_locality(mesh.locality_lb_setting.as_ref().unwrap_or(&by_default), can_fail_over, groups);
    }
}

struct Client<'a> {
    selection: &'a Selection<'a>,
    locality: Locality,
}

impl<'a> Client<'a> {
    fn of(selection: &'a Selection) -> Self {
        Self { selection, locality: Locality::parse(&selection.mesh.stated_locality(&selection.proxy.labels)) }
    }

    fn by_locality(&self, settings: &LocalityBalancing, can_fail_over: bool, groups: &mut Vec<Group>) {
        if settings.enabled == Some(false) {
            return;
        }
        if !settings.distribute.is_empty() {
            if let Some(own) = settings.distribute.iter().find(|entry| self.locality.is_within(&entry.from)) {
                distribute(own, groups);
            }
        } else if can_fail_over {
            self.by_labels(&settings.failover_priority, groups);
            if settings.failover_priority.is_empty() || !settings.failover.is_empty() {
                refine(groups, |to| {
                    self.locality.distance(to) + usize::from(self.is_last_resort(&settings.failover, to))
                });
            }
        }
    }

    /// Envoy itself tells the zones of a region apart.
    fn by_region(&self, zones: &ZoneBalancing, groups: &mut Vec<Group>) {
        if zones.enabled != Some(false) && self.selection.proxy.role != Role::Waypoint {
            self.by_labels(&zones.failover_priority, groups);
            let is_abroad = |to: &Locality| to.region != self.locality.region;
            refine(groups, |to| usize::from(is_abroad(to)) + usize::from(self.is_last_resort(&zones.failover, to)));
        }
    }

    /// Whether it is in a region other than the proxy's own and the one that this fails over to.
    fn is_last_resort(&self, failover: &[Failover], to: &Locality) -> bool {
        let own = failover.iter().find(|entry| entry.from == self.locality.region);
        to.region != self.locality.region && own.is_some_and(|entry| entry.to != to.region)
    }

    /// Splits each group by how many of the first keys its members agree on with the proxy. A key may state the value
    /// to agree with, as in `tier=gold`.
    fn by_labels(&self, keys: &[impl AsRef<str>], groups: &mut Vec<Group>) {
        if keys.is_empty() {
            return;
        }
        let own = self.selection.mesh.placed_labels(&self.selection.proxy.labels, &self.locality);
        let mut split = Vec::new();
        for group in groups.drain(..) {
            let mut by_priority: BTreeMap<usize, Vec<_>> = BTreeMap::new();
            for member in group.members {
                let agreed = keys.iter().take_while(|key| agrees(&own, member.backend.endpoint, key.as_ref())).count();
                by_priority.entry(keys.len() - agreed).or_default().push(member);
            }
            for (priority, members) in by_priority {
                split.push(Group { locality: group.locality.clone(), members, priority, share: None });
            }
        }
        *groups = split;
        refine(groups, |_| 0);
    }
}

fn agrees(own: &Labels, endpoint: &Endpoint, key: &str) -> bool {
    fn value<'a>(labels: &'a Labels, key: &str) -> &'a str {
        labels.get(key).map_or("", String::as_str)
    }
    match key.split_once('=') {
        Some((key, stated)) => value(&endpoint.labels, key) == stated,
        None if key == NODE_LABEL => endpoint.pod().is_some(),
        None => value(&endpoint.labels, key) == value(own, key),
    }
}

/// Orders the groups of each priority by their distance, and numbers the priorities without gaps, as Envoy demands.
fn refine(groups: &mut [Group], distance: impl Fn(&Locality) -> usize) {
    let rank = |group: &Group| (group.priority, distance(&group.locality));
    let ranks = groups.iter().map(rank).sorted().dedup().collect_vec();
    for group in groups {
        let own = rank(group);
        group.priority = ranks.partition_point(|other| *other < own);
    }
}

/// The groups within one pattern share its weight. A group within none loses its members.
fn distribute(distribution: &Distribution, groups: &mut [Group]) {
    let mut left: Vec<_> = groups.iter_mut().collect();
    for (pattern, &weight) in &distribution.to {
        let within: Vec<_>;
        (within, left) = left.into_iter().partition(|group| group.locality.is_within(pattern));
        let total: u64 = within.iter().map(|group| u64::from(group.weight())).sum();
        for group in within {
            let share = (u64::from(group.weight()) * u64::from(weight)).div_ceil(total.max(1));
            group.share = u32::try_from(share).ok().filter(|&share| share > 0);
        }
    }
    for group in left {
        group.share = Some(group.weight());
        group.members.clear();
    }
}
