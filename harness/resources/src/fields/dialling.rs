//! What a Service, a ServiceEntry or a Sidecar says of the clusters that lead to it.

use std::collections::BTreeMap;

use chainproof_source::error::Result;
use serde::Deserialize;

use crate::{ConnectionPool, Kind, Labels, Meta};

const DISTRIBUTION: &str = "networking.istio.io/traffic-distribution";

/// How clients are to connect to a service.
#[derive(Clone, Default)]
pub struct Dialling {
    /// The names that its certificates may have, besides the identities of its endpoints.
    pub subject_alt_names: Vec<String>,
    /// The same, as service accounts of its namespace.
    pub service_accounts: Vec<String>,
    /// `None` leaves it to the namespace.
    pub distribution: Option<TrafficDistribution>,
    /// Whether a client tries all the addresses of its name at once.
    pub races_addresses: bool,
    /// The `targetPort` of each port of a ServiceEntry that states one.
    pub stated_targets: BTreeMap<u16, u16>,
}

/// Which endpoints a client prefers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TrafficDistribution {
    Any,
    SameZone,
    SameNode,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServiceSpec {
    traffic_distribution: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EntrySpec {
    subject_alt_names: Vec<String>,
    ports: Vec<Port>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    number: u16,
    target_port: u16,
}

impl Dialling {
    pub fn read(meta: &Meta) -> Result<Self> {
        let annotations = &meta.manifest.annotations;
        let annotated = TrafficDistribution::annotated(annotations);
        if meta.kind == Kind::Service {
            let spec: ServiceSpec = meta.read_spec()?;
            let listed = |key: &str| -> Vec<String> {
                let list = annotations.get(key).filter(|list| !list.is_empty());
                list.into_iter().flat_map(|list| list.split(',')).map(str::to_owned).collect()
            };
            return Ok(Self {
                subject_alt_names: listed("alpha.istio.io/canonical-serviceaccounts"),
                service_accounts: listed("alpha.istio.io/kubernetes-serviceaccounts"),
                distribution: TrafficDistribution::named(&spec.traffic_distribution).or(annotated),
                ..Self::default()
            });
        }
        let spec: EntrySpec = meta.read_spec()?;
        let strategy = annotations.get("istio.io/connect-strategy");
        let retargeted = spec.ports.iter().filter(|port| port.target_port != 0);
        Ok(Self {
            subject_alt_names: spec.subject_alt_names,
            service_accounts: Vec::new(),
            distribution: annotated,
            races_addresses: strategy.is_some_and(|name| name.eq_ignore_ascii_case("RACE_FIRST_TCP_CONNECT")),
            stated_targets: retargeted.map(|port| (port.number, port.target_port)).collect(),
        })
    }

    /// Whether clients keep to the endpoints near them for as long as there are any.
    pub fn prefers_near_endpoints(&self) -> bool {
        self.distribution.is_some_and(|distribution| distribution != TrafficDistribution::Any)
    }
}

impl TrafficDistribution {
    /// What the annotations of a service or a namespace say.
    pub fn annotated(annotations: &Labels) -> Option<Self> {
        let written = annotations.get(DISTRIBUTION).filter(|name| !name.is_empty())?;
        Some(Self::named(written).unwrap_or(Self::Any))
    }

    fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "preferclose" | "prefersamezone" => Some(Self::SameZone),
            "prefersamenode" => Some(Self::SameNode),
            _ => None,
        }
    }
}

/// A Sidecar's limits on the connections from the proxy to its own pod.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InboundPools {
    inbound_connection_pool: Option<ConnectionPool>,
    ingress: Vec<IngressPool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct IngressPool {
    port: Port,
    connection_pool: Option<ConnectionPool>,
}

impl InboundPools {
    pub fn on_port(&self, number: u16) -> Option<&ConnectionPool> {
        let mut on_port = self.ingress.iter().filter(|listener| listener.port.number == number);
        on_port.find_map(|listener| listener.connection_pool.as_ref()).or(self.inbound_connection_pool.as_ref())
    }
}
