//! What policies share, and those for authentication.

use std::collections::BTreeMap;
use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::attachment::Targeting;
use crate::{Attachment, Meta};

/// A policy that attaches to proxies by its namespace, and by a selector or target references (S1 to S5).
pub struct Policy<T> {
    pub meta: Arc<Meta>,
    pub attachment: Attachment,
    pub spec: T,
}

impl<T: DeserializeOwned> Policy<T> {
    pub fn read(meta: &Arc<Meta>) -> Result<Self> {
        let targeting: Targeting = meta.read_spec()?;
        Ok(Self { meta: meta.clone(), attachment: targeting.into(), spec: meta.read_spec()? })
    }
}

pub type RequestAuthentication = Policy<JwtRules>;
pub type PeerAuthentication = Policy<PeerTls>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Named {
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JwtRules {
    pub jwt_rules: Vec<JwtRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JwtRule {
    pub issuer: String,
    pub audiences: Vec<String>,
    pub jwks: String,
    #[serde(alias = "jwks_uri")]
    pub jwks_uri: String,
    pub from_headers: Vec<JwtHeader>,
    pub from_params: Vec<String>,
    pub from_cookies: Vec<String>,
    pub forward_original_token: bool,
    pub output_payload_to_header: String,
    pub output_claim_to_headers: Vec<ClaimToHeader>,
    pub space_delimited_claims: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct JwtHeader {
    pub name: String,
    pub prefix: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClaimToHeader {
    pub header: String,
    pub claim: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PeerTls {
    pub mtls: Mtls,
    pub port_level_mtls: BTreeMap<u16, Mtls>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Mtls {
    pub mode: MtlsMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum MtlsMode {
    #[default]
    Unset,
    Disable,
    Permissive,
    Strict,
}
