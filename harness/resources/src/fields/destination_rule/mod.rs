//! DestinationRule: how clients connect to a host, and its subsets.

pub mod balancing;
pub mod client_tls;
pub mod index;
pub mod policy;
pub mod pool;
mod routing;
mod tunnel;

use std::collections::BTreeSet;

use balancing::LoadBalancer;
use chainproof_source::error::Result;
use client_tls::ClientTls;
use policy::{PortPolicy, TrafficPolicy};
use serde::Deserialize;

use super::attachment::Selector;
use crate::{Labels, Meta};

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DestinationRule {
    pub host: String,
    traffic_policy: Option<TrafficPolicy>,
    pub subsets: Vec<Subset>,
    export_to: BTreeSet<String>,
    workload_selector: Option<Selector>,
    #[serde(skip)]
    pub namespace: String,
    #[serde(skip)]
    pub name: String,
    /// Whether a younger rule's settings go before its own, as for one that is made of BackendTLSPolicies (CL12).
    #[serde(skip)]
    pub is_fallback: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subset {
    pub name: String,
    pub labels: Labels,
    traffic_policy: Option<TrafficPolicy>,
}

impl Subset {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn has_traffic_policy(&self) -> bool {
        self.traffic_policy.is_some()
    }

    /// Whether its own general settings send traffic to the address that was dialled.
    pub fn passes_through(&self) -> bool {
        self.traffic_policy.as_ref().is_some_and(TrafficPolicy::passes_through)
    }
}

impl<'a> PortPolicy<'a> {
    /// A subset's general settings are laid over these. Its settings for the port replace all that a port can set.
    pub fn for_subset(self, subset: Option<&'a Subset>, port: u16) -> Self {
        let Some(of_subset) = subset.and_then(|subset| subset.traffic_policy.as_ref()) else { return self };
        let own = of_subset.on_port(port);
        let inherited = if of_subset.settings_for(port).is_some() { Self::default() } else { self };
        Self {
            tls: own.tls.or(inherited.tls),
            load_balancer: own.load_balancer.or(inherited.load_balancer),
            connection_pool: own.connection_pool.or(inherited.connection_pool),
            outlier_detection: own.outlier_detection.or(inherited.outlier_detection),
            proxy_protocol: own.proxy_protocol.or(self.proxy_protocol),
            retry_budget: own.retry_budget.or(self.retry_budget),
        }
    }
}

impl DestinationRule {
    pub fn read(meta: &Meta) -> Result<Self> {
        let mut rule: Self = meta.read_spec()?;
        rule.host = meta.qualified_host(&rule.host);
        rule.namespace.clone_from(&meta.namespace);
        rule.name.clone_from(&meta.name);
        // Whether the proxy has a socket for such secrets shows only once it runs.
        if rule.all_tls().any(|tls| tls.credential_name.starts_with("sds://")) {
            meta.left_out("/spec", "a credential from an SDS server");
        }
        rule.report_tunnels(meta);
        if rule.workload_selector.is_some() {
            rule.export_to = [".".to_owned()].into();
        }
        Ok(rule)
    }

    /// A rule that only starts TLS: on the port that goes with each entry, or else on all ports.
    pub fn of_tls(namespace: &str, name: String, host: &str, entries: Vec<(Option<u16>, ClientTls)>) -> Self {
        let traffic_policy = Some(TrafficPolicy::of_tls(entries));
        Self { namespace: namespace.to_owned(), name, host: host.to_owned(), traffic_policy, ..Self::default() }
    }

    pub fn policy<'a>(&'a self, port: u16, subset: Option<&'a Subset>) -> PortPolicy<'a> {
        let general = self.traffic_policy.as_ref().map(|policy| policy.on_port(port)).unwrap_or_default();
        general.for_subset(subset, port)
    }

    pub fn has_traffic_policy(&self) -> bool {
        self.traffic_policy.is_some()
    }

    /// Whether its general settings send traffic to the address that was dialled.
    pub fn passes_through(&self) -> bool {
        self.traffic_policy.as_ref().is_some_and(TrafficPolicy::passes_through)
    }

    /// The `tls` that the subset, or without one the rule, sets itself. Endpoints are marked by it (EP5).
    pub fn own_tls<'a>(&'a self, port: u16, subset: Option<&'a Subset>) -> Option<&'a ClientTls> {
        subset.map_or(&self.traffic_policy, |subset| &subset.traffic_policy).as_ref()?.tls_on_port(port)
    }

    /// Those of the rule, of its subsets, and of their ports.
    pub fn load_balancers(&self) -> impl Iterator<Item = &LoadBalancer> {
        let of_subsets = self.subsets.iter().filter_map(|subset| subset.traffic_policy.as_ref());
        self.traffic_policy.iter().chain(of_subsets).flat_map(TrafficPolicy::load_balancers)
    }

    /// Those of the rule, of its subsets, and of their ports.
    pub fn all_tls(&self) -> impl Iterator<Item = &ClientTls> {
        let of_subsets = self.subsets.iter().filter_map(|subset| subset.traffic_policy.as_ref());
        self.traffic_policy.iter().chain(of_subsets).flat_map(TrafficPolicy::all_tls)
    }

    pub fn selector(&self) -> Option<&Labels> {
        self.workload_selector.as_ref().map(|selector| &selector.match_labels)
    }

    /// The namespaces that it names in `exportTo`, unless it is exported to all.
    pub fn audience(&self) -> impl Iterator<Item = &str> {
        let named = if self.export_to.contains("*") { None } else { Some(&self.export_to) };
        named.into_iter().flatten().map(|to| if to == "." { self.namespace.as_str() } else { to })
    }

    fn is_exported_to(&self, namespace: &str) -> bool {
        self.export_to.is_empty() || self.export_to.contains("*") || self.export_to.contains(namespace)
    }

    fn absorb(&mut self, younger: &Self) {
        let is_new = |subset: &&Subset| self.subsets.iter().all(|held| held.name != subset.name);
        let new: Vec<_> = younger.subsets.iter().filter(is_new).cloned().collect();
        self.subsets.extend(new);
        self.traffic_policy = match (self.traffic_policy.take(), younger.traffic_policy.clone()) {
            (Some(own), Some(mut theirs)) if self.is_fallback && !younger.is_fallback => {
                theirs.fill_tls_from(&own);
                Some(theirs)
            }
            (own, theirs) => own.or(theirs),
        };
    }
}
