//! What routes and TCP proxies take from a rule. Unlike clusters, they lay no policy over another (LS5, LS6).

use super::policy::TrafficPolicy;
use super::tunnel::Tunnel;
use crate::{ConnectionPool, ConsistentHash, DestinationRule, Meta};

impl DestinationRule {
    /// The pool that is for no one port or subset.
    pub fn general_pool(&self) -> Option<&ConnectionPool> {
        self.traffic_policy.as_ref()?.connection_pool.as_ref()
    }

    /// That of the narrowest policy that has one.
    pub fn hash_for(&self, subset: &str, port: Option<u16>) -> Option<&ConsistentHash> {
        let policies = [self.policy_of(subset), self.traffic_policy.as_ref()].into_iter().flatten();
        let narrowest_first =
            policies.flat_map(|policy| [port.and_then(|port| policy.settings_for(port)), Some(policy)]);
        narrowest_first.flatten().find_map(|policy| policy.load_balancer.as_ref()?.consistent_hash.as_ref())
    }

    /// Any balancer of the subset replaces the rule's.
    pub fn hashes_source_address(&self, subset: &str) -> bool {
        let mut policies = [self.policy_of(subset), self.traffic_policy.as_ref()].into_iter().flatten();
        let balancer = policies.find_map(|policy| policy.load_balancer.as_ref());
        balancer.and_then(|balancer| balancer.consistent_hash.as_ref()?.use_source_ip) == Some(true)
    }

    /// A subset does not inherit the rule's.
    pub fn tunnel(&self, subset: &str) -> Option<&Tunnel> {
        if subset.is_empty() { self.traffic_policy.as_ref() } else { self.policy_of(subset) }?.tunnel.as_ref()
    }

    /// A tunnel is planned, but no observed connection goes through it.
    pub(super) fn report_tunnels(&self, meta: &Meta) {
        let of_subsets = self.subsets.iter().enumerate();
        let of_subsets = of_subsets.map(|(index, subset)| (format!("/subsets/{index}"), &subset.traffic_policy));
        for (place, policy) in of_subsets.chain([(String::new(), &self.traffic_policy)]) {
            if policy.as_ref().is_some_and(|policy| policy.tunnel.is_some()) {
                meta.left_out(format!("/spec{place}/trafficPolicy/tunnel"), "a connection's way through `tunnel`");
            }
        }
    }

    fn policy_of(&self, subset: &str) -> Option<&TrafficPolicy> {
        self.subsets.iter().find(|named| named.name == subset)?.traffic_policy.as_ref()
    }
}
