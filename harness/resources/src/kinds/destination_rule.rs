//! DestinationRules, merged and looked up as the control plane does (CL3).

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;
use serde_json::Value;

use super::attachment::Selector;
use super::port::WrittenPort;
use crate::hosts::HostIndex;
use crate::{Duration, Labels, Meta, Service, qualified_host, selects};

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
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subset {
    pub name: String,
    pub labels: Labels,
    traffic_policy: Option<TrafficPolicy>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TrafficPolicy {
    /// Set in an entry of `port_level_settings`.
    port: WrittenPort,
    tls: Option<ClientTls>,
    load_balancer: Option<LoadBalancer>,
    connection_pool: Option<ConnectionPool>,
    port_level_settings: Vec<TrafficPolicy>,
}

/// What holds for one port of one subset.
#[derive(Clone, Copy, Default)]
pub struct PortPolicy<'a> {
    pub tls: Option<&'a ClientTls>,
    pub load_balancer: Option<&'a LoadBalancer>,
    pub connection_pool: Option<&'a ConnectionPool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ClientTls {
    pub mode: ClientTlsMode,
    pub sni: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ClientTlsMode {
    #[default]
    Disable,
    Simple,
    Mutual,
    IstioMutual,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LoadBalancer {
    pub simple: String,
    pub consistent_hash: Option<ConsistentHash>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ConsistentHash {
    pub maglev: Option<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ConnectionPool {
    pub tcp: TcpPool,
    pub http: HttpPool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TcpPool {
    pub max_connections: u32,
    pub connect_timeout: Option<Duration>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HttpPool {
    pub http1_max_pending_requests: u32,
    pub http2_max_requests: u32,
    pub max_retries: u32,
    pub h2_upgrade_policy: String,
    pub use_client_protocol: bool,
}

impl Subset {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

impl TrafficPolicy {
    /// The settings for a port replace the general ones whole. The flag says whether there are such.
    fn on_port(&self, port: u16) -> (PortPolicy<'_>, bool) {
        let own = self.port_level_settings.iter().find(|settings| settings.port.number == port);
        let Self { tls, load_balancer, connection_pool, .. } = own.unwrap_or(self);
        let (tls, load_balancer, connection_pool) = (tls.as_ref(), load_balancer.as_ref(), connection_pool.as_ref());
        (PortPolicy { tls, load_balancer, connection_pool }, own.is_some())
    }
}

impl DestinationRule {
    pub fn read(meta: &Meta) -> Result<Self> {
        let mut rule: Self = meta.read_spec()?;
        (rule.host, rule.namespace) = (qualified_host(&rule.host, &meta.namespace), meta.namespace.clone());
        if rule.workload_selector.is_some() {
            rule.export_to = [".".to_owned()].into();
        }
        Ok(rule)
    }

    pub fn policy<'a>(&'a self, port: u16, subset: Option<&'a Subset>) -> PortPolicy<'a> {
        let general = self.traffic_policy.as_ref().map(|policy| policy.on_port(port).0).unwrap_or_default();
        match subset.and_then(|subset| subset.traffic_policy.as_ref()).map(|policy| policy.on_port(port)) {
            None => general,
            Some((for_port, true)) => for_port,
            Some((own, false)) => PortPolicy {
                tls: own.tls.or(general.tls),
                load_balancer: own.load_balancer.or(general.load_balancer),
                connection_pool: own.connection_pool.or(general.connection_pool),
            },
        }
    }

    pub fn selector(&self) -> Option<&Labels> {
        self.workload_selector.as_ref().map(|selector| &selector.match_labels)
    }

    /// The namespaces that it names in `exportTo`, unless it is exported to all.
    pub fn audience(&self) -> impl Iterator<Item = &str> {
        let named = self.export_to.iter().filter(|_| !self.export_to.contains("*"));
        named.map(|to| if to == "." { self.namespace.as_str() } else { to })
    }

    fn is_exported_to(&self, namespace: &str) -> bool {
        self.export_to.is_empty() || self.export_to.contains("*") || self.export_to.contains(namespace)
    }

    fn absorb(&mut self, younger: &Self) {
        let is_new = |subset: &&Subset| self.subsets.iter().all(|held| held.name != subset.name);
        let new: Vec<_> = younger.subsets.iter().filter(is_new).cloned().collect();
        self.subsets.extend(new);
        self.traffic_policy = self.traffic_policy.take().or_else(|| younger.traffic_policy.clone());
    }
}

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
