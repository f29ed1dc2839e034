//! The resources that shape how a proxy reaches services: DestinationRule and Sidecar.

use chainproof_source::error::Result;
use serde::Deserialize;
use serde_json::Value;

use super::attachment::WorkloadSelector;
use super::service::WrittenPort;
use super::{Labels, Meta, Service, ServicePort};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DestinationRule {
    pub host: String,
    pub traffic_policy: TrafficPolicy,
    pub subsets: Vec<Subset>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subset {
    pub name: String,
    pub traffic_policy: TrafficPolicy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TrafficPolicy {
    tls: Option<ClientTls>,
    port_level_settings: Vec<PortPolicy>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PortPolicy {
    port: WrittenPort,
    tls: Option<ClientTls>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClientTls {
    pub mode: Option<String>,
    pub sni: String,
}

impl TrafficPolicy {
    pub fn tls(&self, port: u16) -> Option<&ClientTls> {
        let for_port = self.port_level_settings.iter().find(|settings| settings.port.number == port);
        for_port.map_or(self.tls.as_ref(), |settings| settings.tls.as_ref())
    }
}

pub struct Sidecar {
    pub selector: Labels,
    pub ingress: Vec<ServicePort>,
    egress: Vec<SidecarListener>,
    pub registry_only: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SidecarSpec {
    workload_selector: WorkloadSelector,
    ingress: Vec<SidecarListener>,
    egress: Vec<SidecarListener>,
    outbound_traffic_policy: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SidecarListener {
    port: Option<WrittenPort>,
    hosts: Vec<String>,
}

impl Sidecar {
    pub(super) fn read(meta: &Meta) -> Result<Self> {
        let spec: SidecarSpec = meta.document().read("/spec")?;
        Ok(Self {
            selector: spec.workload_selector.labels,
            ingress: spec
                .ingress
                .iter()
                .filter_map(|listener| Some(listener.port.as_ref()?.resolve(meta.kind)))
                .collect(),
            egress: spec.egress,
            registry_only: spec.outbound_traffic_policy["mode"].as_str().map(|mode| mode == "REGISTRY_ONLY"),
        })
    }

    /// Whether a proxy in `namespace` may reach this port of the service.
    pub fn admits(&self, namespace: &str, service: &Service, port: u16) -> bool {
        let names_it = |entry: &String| {
            let (scope, host) = entry.split_once('/').unwrap_or(("*", entry));
            let scope = if scope == "." { namespace } else { scope };
            (scope == "*" || scope == service.namespace) && super::host_matches(host, &service.host)
        };
        let on_port = |listener: &&SidecarListener| listener.port.as_ref().is_none_or(|only| only.number == port);
        self.egress.is_empty() || self.egress.iter().filter(on_port).any(|listener| listener.hosts.iter().any(names_it))
    }
}
