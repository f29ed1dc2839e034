//! DestinationRule: how clients connect to a host, and its subsets.

pub mod index;

use std::collections::BTreeSet;

use chainproof_source::error::Result;
use serde::Deserialize;
use serde_json::Value;

use super::attachment::Selector;
use super::port::WrittenPort;
use crate::{Duration, Labels, Meta, qualified_host};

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
    fn settings_for(&self, port: u16) -> Option<&Self> {
        self.port_level_settings.iter().find(|settings| settings.port.number == port)
    }

    /// The settings for a port replace the general ones whole.
    fn on_port(&self, port: u16) -> PortPolicy<'_> {
        let settings = self.settings_for(port).unwrap_or(self);
        PortPolicy {
            tls: settings.tls.as_ref(),
            load_balancer: settings.load_balancer.as_ref(),
            connection_pool: settings.connection_pool.as_ref(),
        }
    }
}

impl DestinationRule {
    pub fn read(meta: &Meta) -> Result<Self> {
        let mut rule: Self = meta.read_spec()?;
        rule.host = qualified_host(&rule.host, &meta.namespace);
        rule.namespace.clone_from(&meta.namespace);
        if rule.workload_selector.is_some() {
            rule.export_to = [".".to_owned()].into();
        }
        Ok(rule)
    }

    /// A subset's settings for the port stand alone. Its general ones are laid over the rule's.
    pub fn policy<'a>(&'a self, port: u16, subset: Option<&'a Subset>) -> PortPolicy<'a> {
        let general = self.traffic_policy.as_ref().map(|policy| policy.on_port(port)).unwrap_or_default();
        let Some(of_subset) = subset.and_then(|subset| subset.traffic_policy.as_ref()) else { return general };
        let own = of_subset.on_port(port);
        if of_subset.settings_for(port).is_some() {
            return own;
        }
        PortPolicy {
            tls: own.tls.or(general.tls),
            load_balancer: own.load_balancer.or(general.load_balancer),
            connection_pool: own.connection_pool.or(general.connection_pool),
        }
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
        self.traffic_policy = self.traffic_policy.take().or_else(|| younger.traffic_policy.clone());
    }
}
