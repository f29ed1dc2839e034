//! The mesh's `meshMTLS` and `tlsDefaults`.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MeshTls {
    /// `TLS_AUTO`, `TLSV1_2` or `TLSV1_3`, or empty.
    pub min_protocol_version: String,
    pub ecdh_curves: Vec<String>,
    pub cipher_suites: Vec<String>,
}
