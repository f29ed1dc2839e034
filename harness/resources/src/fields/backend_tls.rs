//! The Gateway API's BackendTLSPolicy: the TLS that clients start to a service.

use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;

use crate::Meta;

pub struct BackendTlsPolicy {
    pub meta: Arc<Meta>,
    pub targets: Vec<BackendTarget>,
    pub validation: BackendValidation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    target_refs: Vec<BackendTarget>,
    validation: BackendValidation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BackendTarget {
    pub group: String,
    pub kind: String,
    pub name: String,
    /// The name of one port.
    pub section_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BackendValidation {
    pub hostname: String,
    pub ca_certificate_refs: Vec<RootReference>,
    #[serde(rename = "wellKnownCACertificates")]
    pub well_known_roots: Option<String>,
    subject_alt_names: Vec<SubjectName>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RootReference {
    pub group: String,
    pub kind: String,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SubjectName {
    r#type: String,
    hostname: String,
    uri: String,
}

impl BackendTlsPolicy {
    pub fn read(meta: &Arc<Meta>) -> Result<Self> {
        let spec: Spec = meta.read_spec()?;
        Ok(Self { meta: meta.clone(), targets: spec.target_refs, validation: spec.validation })
    }
}

impl BackendValidation {
    pub fn subject_alt_names(&self) -> Vec<String> {
        let text = |name: &SubjectName| if name.r#type == "URI" { name.uri.clone() } else { name.hostname.clone() };
        self.subject_alt_names.iter().map(text).collect()
    }
}
