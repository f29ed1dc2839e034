//! The Sidecar resource: the ports that a sidecar takes traffic on, and the services that it is told of.

use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;

use super::attachment::WorkloadSelector;
use super::dialling::InboundPools;
use super::port::WrittenPort;
use crate::{Destination, Labels, Meta, Protocol, ServerTls, ServicePort};

pub struct Sidecar {
    pub meta: Arc<Meta>,
    pub selector: Option<Labels>,
    pub ingress: Vec<SidecarListener>,
    pub egress: Vec<SidecarListener>,
    pub outbound_policy: Option<OutboundPolicy>,
    pub inbound_pools: InboundPools,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct SidecarListener {
    pub port: Option<ServicePort>,
    pub bind: String,
    pub capture_mode: CaptureMode,
    /// Of an egress listener, each as `namespace/host`.
    pub hosts: Vec<String>,
    /// Of an ingress listener.
    pub default_endpoint: String,
    /// Of an ingress listener.
    pub tls: Option<ServerTls>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum CaptureMode {
    #[default]
    Default,
    Iptables,
    None,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OutboundPolicy {
    pub mode: OutboundMode,
    pub egress_proxy: Option<Destination>,
}

/// What becomes of traffic for a host that the mesh does not know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum OutboundMode {
    /// Protobuf's zero, so a policy that names no mode has it.
    #[default]
    RegistryOnly,
    AllowAny,
    AllowAnyDynamicDns,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    workload_selector: Option<WorkloadSelector>,
    ingress: Vec<WrittenListener>,
    egress: Vec<WrittenListener>,
    outbound_traffic_policy: Option<OutboundPolicy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenListener {
    port: Option<WrittenPort>,
    bind: String,
    capture_mode: CaptureMode,
    hosts: Vec<String>,
    default_endpoint: String,
    tls: Option<ServerTls>,
}

impl Sidecar {
    pub fn read(meta: &Arc<Meta>) -> Result<Self> {
        let spec: Spec = meta.read_spec()?;
        for (index, listener) in spec.egress.iter().enumerate() {
            let Some(port) = &listener.port else { continue };
            if port.number == 0 || Protocol::parse(&port.protocol) == Protocol::HttpProxy {
                meta.left_out(format!("/spec/egress/{index}/port"), "an egress listener that takes every port's hosts");
            }
        }
        let listener = |written: WrittenListener| SidecarListener {
            port: written.port.map(|port| port.resolve(meta.kind)),
            bind: written.bind,
            capture_mode: written.capture_mode,
            hosts: written.hosts,
            default_endpoint: written.default_endpoint,
            tls: written.tls,
        };
        Ok(Self {
            meta: meta.clone(),
            selector: spec.workload_selector.map(|selector| selector.labels),
            ingress: spec.ingress.into_iter().map(listener).collect(),
            egress: spec.egress.into_iter().map(listener).collect(),
            outbound_policy: spec.outbound_traffic_policy,
            inbound_pools: meta.read_spec()?,
        })
    }
}

impl SidecarListener {
    /// The one port of each service that it takes. An HTTP proxy and a Unix socket take them all.
    pub fn service_port(&self) -> Option<u16> {
        let port = self.port.as_ref().filter(|port| port.number != 0 && port.protocol != Protocol::HttpProxy);
        port.map(|port| port.number)
    }
}
