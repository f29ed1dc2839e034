//! A ProxyConfig's `proxyHeaders`: the headers that a proxy adds of its own accord.

use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxyHeaders {
    pub forwarded_client_cert: ClientCertDetails,
    pub set_current_client_cert_details: CertificateParts,
    pub server: ServerHeader,
    pub request_id: UsualHeader,
    pub attempt_count: UsualHeader,
    pub envoy_debug_headers: UsualHeader,
    pub metadata_exchange_headers: ExchangeHeaders,
    pub preserve_http1_header_case: bool,
    pub x_forwarded_host: OptionalHeader,
    pub x_forwarded_port: OptionalHeader,
}

/// What `x-forwarded-client-cert` says of a client.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct CertificateParts {
    pub subject: bool,
    pub cert: bool,
    pub chain: bool,
    pub dns: bool,
    pub uri: bool,
}

impl Default for CertificateParts {
    fn default() -> Self {
        Self { subject: true, cert: false, chain: false, dns: true, uri: true }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct ServerHeader {
    pub disabled: bool,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct UsualHeader {
    pub disabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct OptionalHeader {
    pub enabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct ExchangeHeaders {
    mode: String,
}

impl ExchangeHeaders {
    pub fn stay_in_mesh(&self) -> bool {
        self.mode == "IN_MESH"
    }
}

/// What becomes of the `x-forwarded-client-cert` header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, serde::Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ClientCertDetails {
    #[default]
    Undefined,
    Sanitize,
    ForwardOnly,
    AppendForward,
    SanitizeSet,
    AlwaysForwardOnly,
}

impl ClientCertDetails {
    pub fn or(self, default: Self) -> Self {
        if self == Self::Undefined { default } else { self }
    }
}
