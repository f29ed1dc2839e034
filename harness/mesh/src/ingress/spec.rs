//! An Ingress, as written.

use std::sync::Arc;

use chainproof_resources::Meta;
use chainproof_source::Text;
use chainproof_source::error::Result;
use serde::Deserialize;
use serde_json::Value;

pub struct Ingress {
    pub meta: Arc<Meta>,
    pub(super) spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    #[serde(rename = "ingressClassName")]
    _class: String,
    pub default_backend: Option<Backend>,
    pub tls: Vec<Tls>,
    pub rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Tls {
    pub hosts: Vec<String>,
    pub secret_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Rule {
    host: String,
    pub http: Paths,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Paths {
    pub paths: Vec<Path>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Path {
    pub path: String,
    pub path_type: Option<PathType>,
    pub backend: Backend,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum PathType {
    Exact,
    Prefix,
    ImplementationSpecific,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Backend {
    pub service: Option<ServiceBackend>,
    pub resource: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ServiceBackend {
    pub name: Text,
    pub port: Port,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Port {
    pub number: Option<u16>,
    pub name: String,
}

pub(super) const ANY_HOST: &str = "*";

impl Ingress {
    pub fn read(meta: &Arc<Meta>) -> Result<Self> {
        Ok(Self { meta: meta.clone(), spec: meta.read_spec()? })
    }

    /// Each path with its host and its JSON Pointer.
    pub(super) fn paths(&self) -> impl Iterator<Item = (&str, &Path, String)> {
        self.spec.rules.iter().enumerate().flat_map(|(rule_index, rule)| {
            let paths = rule.http.paths.iter().enumerate();
            paths.map(move |(index, path)| (rule.host(), path, format!("/spec/rules/{rule_index}/http/paths/{index}")))
        })
    }

    /// The entry of `tls` that names a host. One that names none is for the rules without a host.
    pub(super) fn tls_for(&self, host: &str) -> Option<&Tls> {
        let names_host =
            |tls: &&Tls| tls.hosts.iter().any(|named| named == host) || (tls.hosts.is_empty() && host == ANY_HOST);
        self.spec.tls.iter().find(names_host)
    }
}

impl Rule {
    pub fn host(&self) -> &str {
        if self.host.is_empty() { ANY_HOST } else { &self.host }
    }
}
