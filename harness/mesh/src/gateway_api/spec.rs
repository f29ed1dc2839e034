//! The Gateway API's kinds as they are written, with the defaults that the API server gives them.

use chainproof_resources::{Duration, LabelSelector, Labels};
use chainproof_source::Text;
use serde::Deserialize;

pub const GROUP: &str = "gateway.networking.k8s.io";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassSpec {
    pub controller_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewaySpec {
    pub gateway_class_name: String,
    pub addresses: Vec<Address>,
    pub listeners: Vec<Listener>,
    pub allowed_listeners: Allowed,
    pub tls: GatewayTls,
    /// `injector::deployed` reads it.
    #[serde(rename = "infrastructure")]
    _for_pods: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListenerSetSpec {
    pub parent_ref: Reference,
    pub listeners: Vec<Listener>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Address {
    pub r#type: Option<String>,
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listener {
    pub name: String,
    pub port: u16,
    pub protocol: String,
    pub hostname: Option<String>,
    pub tls: Option<ListenerTls>,
    pub allowed_routes: Allowed,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListenerTls {
    pub mode: Option<String>,
    pub certificate_refs: Vec<Reference>,
    pub options: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GatewayTls {
    pub frontend: Frontend,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Frontend {
    pub default: FrontendTls,
    pub per_port: Vec<FrontendPort>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FrontendPort {
    pub port: u16,
    pub tls: FrontendTls,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FrontendTls {
    pub validation: Validation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Validation {
    pub ca_certificate_refs: Vec<Reference>,
    pub mode: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Allowed {
    pub namespaces: AllowedNamespaces,
    pub kinds: Vec<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AllowedNamespaces {
    pub from: Option<String>,
    pub selector: Option<LabelSelector>,
}

/// Any reference to an object: a parent, a backend, a certificate, or a side of a grant.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    pub group: Option<String>,
    pub kind: Option<String>,
    pub name: String,
    pub namespace: Option<String>,
    pub section_name: Option<String>,
    pub port: Option<u16>,
    pub weight: Option<u32>,
    pub filters: Vec<Filter>,
}

pub type GroupKind<'a> = (&'a str, &'a str);

pub const GATEWAY: GroupKind = (GROUP, "Gateway");
pub const SERVICE: GroupKind = ("", "Service");

impl Reference {
    pub fn group_kind<'a>(&'a self, (group, kind): GroupKind<'a>) -> GroupKind<'a> {
        (self.group.as_deref().unwrap_or(group), self.kind.as_deref().unwrap_or(kind))
    }

    pub fn namespace_or<'a>(&'a self, own: &'a str) -> &'a str {
        self.namespace.as_deref().unwrap_or(own)
    }

    pub fn weight(&self) -> u32 {
        self.weight.unwrap_or(1)
    }
}

/// An HTTPRoute, GRPCRoute, TLSRoute or TCPRoute.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteSpec {
    pub parent_refs: Vec<Reference>,
    pub hostnames: Vec<String>,
    pub rules: Option<Vec<Rule>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    pub name: Option<String>,
    pub matches: Option<Vec<RuleMatch>>,
    pub filters: Vec<Filter>,
    pub backend_refs: Vec<Reference>,
    pub timeouts: Timeouts,
    pub retry: Option<Retry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleMatch {
    pub path: Option<ValueMatch>,
    pub method: Option<Method>,
    pub headers: Vec<ValueMatch>,
    pub query_params: Vec<ValueMatch>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an HTTP method, or a gRPC service and method")]
pub enum Method {
    Http(String),
    Grpc { r#type: Option<String>, service: Option<String>, method: Option<String> },
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ValueMatch {
    pub r#type: Option<String>,
    pub name: String,
    pub value: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Timeouts {
    pub request: Option<Duration>,
    pub backend_request: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Retry {
    pub codes: Vec<u32>,
    pub attempts: Option<i32>,
    pub backoff: Option<Duration>,
}

/// The API server lets through only the field that `type` names.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Filter {
    pub r#type: String,
    pub request_header_modifier: Option<HeaderModifier>,
    pub response_header_modifier: Option<HeaderModifier>,
    pub request_redirect: Option<Relocation>,
    pub url_rewrite: Option<Relocation>,
    pub request_mirror: Option<RequestMirror>,
    pub cors: Option<Cors>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HeaderModifier {
    pub set: Vec<Header>,
    pub add: Vec<Header>,
    pub remove: Vec<String>,
}

#[derive(Deserialize)]
pub struct Header {
    pub name: String,
    pub value: Text,
}

/// A redirect, or a rewrite, which has only a hostname and a path.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Relocation {
    pub scheme: String,
    pub hostname: String,
    pub path: PathModifier,
    pub port: Option<u16>,
    pub status_code: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PathModifier {
    pub r#type: String,
    pub replace_full_path: Option<String>,
    pub replace_prefix_match: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequestMirror {
    pub backend_ref: Reference,
    pub percent: Option<f64>,
    pub fraction: Option<Fraction>,
}

#[derive(Deserialize)]
pub struct Fraction {
    pub numerator: f64,
    pub denominator: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cors {
    pub allow_origins: Vec<String>,
    pub allow_methods: Vec<String>,
    pub allow_headers: Vec<String>,
    pub expose_headers: Vec<String>,
    pub allow_credentials: bool,
    pub max_age: Option<u64>,
}

impl PathModifier {
    pub fn full(&self) -> Option<&String> {
        if self.r#type == "ReplaceFullPath" { self.replace_full_path.as_ref() } else { None }
    }

    pub fn prefix(&self) -> Option<&String> {
        if self.r#type == "ReplacePrefixMatch" { self.replace_prefix_match.as_ref() } else { None }
    }
}
