//! Istio's Gateway and VirtualService. The Gateway API's kinds and Ingress are translated into these.

use std::collections::BTreeMap;
use std::sync::Arc;

use chainproof_source::Text;
use chainproof_source::error::Result;
use serde::Deserialize;
use serde_json::Value;

use super::service::WrittenPort;
use super::{Labels, Meta, Protocol};

/// Whether `pattern`, which may start with `*`, covers `host`.
pub fn host_matches(pattern: &str, host: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == host, |suffix| host.ends_with(suffix))
}

/// Istio reads a name without a dot as a Service of the resource's own namespace.
pub fn qualified_host(host: &str, namespace: &str) -> String {
    if host.contains(['.', '*']) { host.to_owned() } else { format!("{host}.{namespace}.svc.cluster.local") }
}

pub struct Gateway {
    pub meta: Arc<Meta>,
    pub selector: Labels,
    pub servers: Vec<Server>,
}

#[derive(Clone)]
pub struct Server {
    pub port: u16,
    pub port_name: String,
    pub protocol: Protocol,
    pub bind: String,
    /// Without their namespace prefixes.
    pub hosts: Vec<String>,
    pub tls: Option<TlsMode>,
    /// `<name>.<namespace>`, as it appears in route names (L3).
    pub gateway: String,
    /// The names by which routes attach to it.
    pub bindings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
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

impl TlsMode {
    pub fn terminates(self) -> bool {
        !matches!(self, Self::Passthrough | Self::AutoPassthrough)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GatewaySpec {
    selector: Labels,
    servers: Vec<WrittenServer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenServer {
    port: WrittenPort,
    bind: String,
    hosts: Vec<String>,
    tls: Option<ServerTls>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerTls {
    mode: TlsMode,
}

impl Gateway {
    /// L9.
    pub(super) fn applies_to(&self, namespace: &str, labels: &Labels) -> bool {
        super::selects(&self.selector, labels)
            && (self.meta.kind != super::Kind::ApiGateway || self.meta.namespace == namespace)
    }

    pub(super) fn read(meta: &Arc<Meta>) -> Result<Self> {
        let spec: GatewaySpec = meta.document().read("/spec")?;
        let server = |written: WrittenServer| {
            let protocol = Protocol::parse(&written.port.protocol);
            Server {
                port: written.port.number,
                port_name: written.port.name,
                protocol,
                bind: written.bind,
                hosts: written.hosts.iter().map(|host| host.rsplit('/').next().unwrap_or(host).to_owned()).collect(),
                // On a plain HTTP server, `tls` only asks for a redirect.
                tls: written.tls.map(|tls| tls.mode).filter(|mode| !protocol.is_http() || mode.terminates()),
                gateway: format!("{}.{}", meta.name, meta.namespace),
                bindings: vec![format!("{}/{}", meta.namespace, meta.name)],
            }
        };
        Ok(Self {
            meta: meta.clone(),
            selector: spec.selector,
            servers: spec.servers.into_iter().map(server).collect(),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct VirtualService {
    pub hosts: Vec<String>,
    /// `mesh`, or a server's binding.
    pub gateways: Vec<String>,
    pub http: Vec<HttpRoute>,
    pub tcp: Vec<StreamRoute>,
    pub tls: Vec<StreamRoute>,
    /// Whether the most specific match goes first, in place of the written order.
    #[serde(skip)]
    pub is_ranked: bool,
    #[serde(skip)]
    pub uses_inference_pool: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HttpRoute {
    pub name: String,
    pub r#match: Vec<HttpMatch>,
    pub route: Vec<Weighted>,
    pub redirect: Option<Value>,
    pub direct_response: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HttpMatch {
    pub name: String,
    pub uri: Option<StringMatch>,
    pub method: Option<StringMatch>,
    pub authority: Option<StringMatch>,
    pub headers: BTreeMap<String, StringMatch>,
    pub port: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StringMatch {
    pub exact: Option<Text>,
    pub prefix: Option<Text>,
    pub regex: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StreamRoute {
    pub r#match: Vec<StreamMatch>,
    pub route: Vec<Weighted>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StreamMatch {
    pub port: Option<u16>,
    pub sni_hosts: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Weighted {
    pub destination: Destination,
    pub weight: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Destination {
    pub host: String,
    pub subset: String,
    pub port: Option<WrittenPort>,
}

impl Weighted {
    pub fn to(host: String, port: Option<u16>, weight: u32) -> Self {
        let port = port.map(|number| {
            let mut port = WrittenPort::default();
            port.number = number;
            port
        });
        Self { destination: Destination { host, subset: String::new(), port }, weight }
    }
}

impl StreamRoute {
    pub fn covers(&self, port: u16) -> bool {
        self.r#match.is_empty() || self.r#match.iter().any(|entry| entry.port.is_none_or(|only| only == port))
    }
}

impl VirtualService {
    pub const MESH: &str = "mesh";

    pub(super) fn read(meta: &Meta) -> Result<Self> {
        let mut read: Self = meta.document().read("/spec")?;
        if read.gateways.is_empty() {
            read.gateways.push(Self::MESH.to_owned());
        }
        for gateway in read.gateways.iter_mut().filter(|gateway| *gateway != Self::MESH) {
            let name = gateway.trim_start_matches("./");
            if !name.contains('/') {
                *gateway = format!("{}/{name}", meta.namespace);
            }
        }
        let streams = read.tcp.iter_mut().chain(&mut read.tls).flat_map(|route| &mut route.route);
        let destinations = read.http.iter_mut().flat_map(|route| &mut route.route).chain(streams);
        for host in destinations.map(|weighted| &mut weighted.destination.host).chain(&mut read.hosts) {
            *host = qualified_host(host, &meta.namespace);
        }
        Ok(read)
    }
}
