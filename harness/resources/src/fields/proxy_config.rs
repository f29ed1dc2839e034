//! The settings of a proxy itself.

use serde::{Deserialize, Deserializer};

use super::telemetry::{ProxyTracing, ServiceNaming};
use crate::{ClientCertDetails, ConnectionSettings, Labels, ProxyHeaders, labels_in};

/// The mesh's `defaultConfig`, or that with a pod's annotation laid over it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxyConfig {
    /// Variables for the proxy's agent.
    #[serde(deserialize_with = "variables")]
    pub proxy_metadata: Labels,
    interception_mode: Option<String>,
    pub gateway_topology: GatewayTopology,
    pub proxy_headers: ProxyHeaders,
    pub connection_settings: Option<ConnectionSettings>,
    pub tracing: Option<ProxyTracing>,
    pub disable_alpn_h2: bool,
    pub service_cluster: Option<String>,
    pub tracing_service_name: Option<ServiceNaming>,
}

impl ProxyConfig {
    pub fn interception_mode(&self) -> &str {
        self.interception_mode.as_deref().unwrap_or("REDIRECT")
    }
}

fn variables<'de, D: Deserializer<'de>>(input: D) -> Result<Labels, D::Error> {
    serde_json::Value::deserialize(input).map(|map| labels_in(&map))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewayTopology {
    pub num_trusted_proxies: u32,
    pub forward_client_cert_details: ClientCertDetails,
    pub proxy_protocol: Option<ProxyProtocol>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct ProxyProtocol {}
