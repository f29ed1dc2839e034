//! The settings of a proxy itself.

use serde::Deserialize;

/// The mesh's `defaultConfig`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxyConfig {
    pub gateway_topology: GatewayTopology,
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

/// What becomes of the `x-forwarded-client-cert` header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, serde::Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ClientCertDetails {
    Sanitize,
    ForwardOnly,
    AppendForward,
    #[default]
    #[serde(alias = "UNDEFINED")]
    SanitizeSet,
    AlwaysForwardOnly,
}
