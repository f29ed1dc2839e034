//! What a cluster leads to, and the rule that says how.

use chainproof_mesh::Role;
use chainproof_resources::{Balancing, DestinationRule, PortPolicy, Resolution, Service, ServicePort, Subset};

use super::discovery::Discovery;
use crate::endpoints::ServiceSubset;
use crate::select::Selection;

#[derive(Clone, Copy)]
pub struct Upstream<'a> {
    pub target: ServiceSubset<'a>,
    pub policy: PortPolicy<'a>,
    /// Whether the proxy is the service's waypoint, and not its client.
    pub is_served: bool,
}

impl<'a> Upstream<'a> {
    pub fn new(
        selection: &Selection<'a>,
        service: &'a Service,
        port: &'a ServicePort,
        rule: Option<&'a DestinationRule>,
        subset: Option<&'a Subset>,
    ) -> Self {
        let of_rule = rule.map(|rule| rule.policy(port.number, None)).unwrap_or_default();
        let mut policy = with_mesh_defaults(selection, of_rule).for_subset(subset, port.number);
        let is_merged =
            rule.is_some_and(DestinationRule::has_traffic_policy) && subset.is_some_and(Subset::has_traffic_policy);
        if is_merged && !selection.dialect().clusters.subsets_keep_retry_budget {
            policy.retry_budget = None;
        }
        Self { target: ServiceSubset { service, port, rule, subset }, policy, is_served: false }
    }

    /// As the service's waypoint sees it, for which the mesh's defaults do not count.
    pub fn served(self) -> Self {
        let ServiceSubset { port, rule, subset, .. } = self.target;
        let of_rule = rule.map(|rule| rule.policy(port.number, subset)).unwrap_or_default();
        Self { policy: PortPolicy { retry_budget: self.policy.retry_budget, ..of_rule }, is_served: true, ..self }
    }

    pub fn subset_name(&self) -> &str {
        self.target.subset.map_or("", |subset| &subset.name)
    }

    pub fn sni_name(&self) -> String {
        sni_name(self.target.port.number, self.subset_name(), &self.target.service.host)
    }

    /// The type that the cluster starts with, before its own load balancer has a say. A subset starts with the type
    /// that the whole service ends up with (CL4).
    pub fn discovery(&self, selection: &Selection) -> Discovery {
        let ServiceSubset { service, port, rule, subset } = self.target;
        let whole_passes_through =
            || rule.is_some_and(|rule| rule.policy(port.number, None).balancing() == Balancing::Passthrough);
        if subset.is_some_and(|subset| subset.passes_through() || whole_passes_through()) {
            return Discovery::OriginalDestination;
        }
        match service.resolution {
            Resolution::None if selection.proxy.role != Role::Gateway => Discovery::OriginalDestination,
            Resolution::Dns if self.races_addresses(selection) => Discovery::LogicalDns,
            Resolution::Dns => Discovery::StrictDns,
            Resolution::DnsRoundRobin => Discovery::LogicalDns,
            _ => Discovery::Eds,
        }
    }

    pub fn races_addresses(&self, selection: &Selection) -> bool {
        self.target.service.dialling.races_addresses && selection.dialect().clusters.connect_strategy
    }
}

/// Fills in what the mesh's `defaultTrafficPolicy` has, in the releases that read it.
pub fn with_mesh_defaults<'a>(selection: &Selection<'a>, policy: PortPolicy<'a>) -> PortPolicy<'a> {
    if selection.dialect().clusters.mesh_wide_policies {
        policy.or_defaults(&selection.mesh.config.default_traffic_policy)
    } else {
        policy
    }
}

/// The server name with which a sidecar asks for a cluster, by which an AUTO_PASSTHROUGH gateway also names it.
pub fn sni_name(port: u16, subset: &str, host: &str) -> String {
    format!("outbound_.{port}_.{subset}_.{host}")
}
