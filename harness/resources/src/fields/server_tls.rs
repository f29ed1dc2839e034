//! How a gateway's server, or a port of a Sidecar, ends TLS.

use itertools::Itertools;
use serde::Deserialize;

#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerTls {
    pub mode: TlsMode,
    pub https_redirect: bool,

    // Where its keys come from: Secrets, or else files.
    pub credential_name: String,
    pub credential_names: Vec<String>,
    pub ca_cert_credential_name: String,
    pub server_certificate: String,
    pub private_key: String,
    pub ca_certificates: String,
    pub tls_certificates: Vec<CertificateFiles>,

    // What it asks of a client's certificate.
    pub ca_crl: String,
    pub subject_alt_names: Vec<String>,
    pub verify_certificate_hash: Vec<String>,
    pub verify_certificate_spki: Vec<String>,
    pub insecure_skip_verify: bool,

    pub min_protocol_version: ServerTlsVersion,
    pub max_protocol_version: ServerTlsVersion,
    pub cipher_suites: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CertificateFiles {
    pub server_certificate: String,
    pub private_key: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TlsMode {
    #[default]
    Passthrough,
    AutoPassthrough,
    Simple,
    Mutual,
    OptionalMutual,
    IstioMutual,
}

/// It is read as Istio spells it, and written as Envoy does.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, serde::Serialize)]
pub enum ServerTlsVersion {
    #[default]
    #[serde(rename = "TLS_AUTO")]
    Auto,
    #[serde(rename(deserialize = "TLSV1_0", serialize = "TLSv1_0"))]
    V10,
    #[serde(rename(deserialize = "TLSV1_1", serialize = "TLSv1_1"))]
    V11,
    #[serde(rename(deserialize = "TLSV1_2", serialize = "TLSv1_2"))]
    V12,
    #[serde(rename(deserialize = "TLSV1_3", serialize = "TLSv1_3"))]
    V13,
}

const KNOWN_CIPHERS: &str = "ALL ECDHE-ECDSA-AES128-GCM-SHA256 ECDHE-RSA-AES128-GCM-SHA256 \
    ECDHE-ECDSA-AES256-GCM-SHA384 ECDHE-RSA-AES256-GCM-SHA384 ECDHE-ECDSA-CHACHA20-POLY1305 \
    ECDHE-RSA-CHACHA20-POLY1305 ECDHE-ECDSA-AES128-SHA ECDHE-RSA-AES128-SHA ECDHE-ECDSA-AES256-SHA \
    ECDHE-RSA-AES256-SHA AES128-GCM-SHA256 AES256-GCM-SHA384 AES128-SHA AES256-SHA DES-CBC3-SHA";

impl ServerTls {
    pub fn new(mode: TlsMode) -> Self {
        Self { mode, ..Self::default() }
    }

    /// Where such secrets come from depends on a socket that shows only once the proxy runs.
    pub fn uses_sds_server(&self) -> bool {
        let mut names = self.credential_names.iter().chain([&self.credential_name, &self.ca_cert_credential_name]);
        names.any(|name| name.starts_with("sds://"))
    }

    /// The control plane drops repeats and names that it does not know. It passes on expressions such as `[A|B]`.
    pub fn usable_ciphers(&self) -> Vec<&str> {
        let is_usable = |name: &&str| {
            !name.starts_with(char::is_alphanumeric) || KNOWN_CIPHERS.split_whitespace().any(|known| known == *name)
        };
        self.cipher_suites.iter().map(String::as_str).filter(is_usable).unique().collect()
    }
}

impl TlsMode {
    pub fn terminates(self) -> bool {
        !matches!(self, Self::Passthrough | Self::AutoPassthrough)
    }

    pub fn requires_certificate(self) -> bool {
        matches!(self, Self::Mutual | Self::IstioMutual)
    }

    /// Whether it checks the certificate of a client that shows one.
    pub fn checks_certificate(self) -> bool {
        self.requires_certificate() || self == Self::OptionalMutual
    }
}
