//! Istio's Gateway. The Gateway API's Gateway and Ingress are translated into it.

use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;

use crate::{Created, Labels, Meta, Protocol, ServerTls, TlsMode, selects};

pub struct Gateway {
    pub meta: Arc<Meta>,
    pub selector: Labels,
    /// A Gateway API Gateway reaches its pods through a Service. Istio's reaches those of any namespace.
    pub service: Option<GatewayService>,
    pub servers: Vec<Server>,
}

#[derive(Clone)]
pub struct GatewayService {
    pub namespace: String,
    /// `None` if the input lacks it. It is then taken to have each listener's port.
    pub host: Option<String>,
    /// Whether the control plane deploys it and its pods.
    pub is_managed: bool,
}

#[derive(Clone)]
pub struct Server {
    /// Names the statistics of an HTTPS server.
    pub name: String,
    pub port: u16,
    pub port_name: String,
    pub protocol: Protocol,
    /// As written. Servers are grouped by it.
    pub protocol_name: String,
    pub bind: String,
    /// One that only some namespace may route is `<namespace>/<host>`.
    pub hosts: Vec<String>,
    pub tls: Option<ServerTls>,
    /// The `<namespace>/<name>` by which routes attach. Each Gateway API listener has its own.
    pub gateway: String,
    pub created: Created,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    selector: Labels,
    servers: Vec<WrittenServer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenServer {
    name: String,
    port: ServerPort,
    bind: String,
    hosts: Vec<String>,
    tls: Option<ServerTls>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerPort {
    number: u16,
    name: String,
    protocol: String,
}

impl Gateway {
    /// Whether it selects a gateway pod. One that has a Service reaches only the pods of that namespace (L9).
    pub fn applies_to(&self, namespace: &str, labels: &Labels) -> bool {
        selects(&self.selector, labels) && self.service.as_ref().is_none_or(|service| service.namespace == namespace)
    }

    pub fn read(meta: &Arc<Meta>) -> Result<Self> {
        let spec: Spec = meta.read_spec()?;
        for (index, server) in spec.servers.iter().enumerate() {
            if server.tls.as_ref().is_some_and(ServerTls::uses_sds_server) {
                meta.left_out(format!("/spec/servers/{index}/tls"), "a credential from an SDS server");
            }
        }
        let server = |written: WrittenServer| Server {
            name: written.name,
            port_name: written.port.name,
            bind: written.bind,
            hosts: plain_hosts(written.hosts, &meta.namespace),
            tls: written.tls,
            ..Server::new(
                format!("{}/{}", meta.namespace, meta.name),
                meta.created,
                written.port.number,
                &written.port.protocol,
            )
        };
        let servers = spec.servers.into_iter().map(server).collect();
        Ok(Self { meta: meta.clone(), selector: spec.selector, service: None, servers })
    }
}

/// Spells out the prefix `./`, and drops the prefix `*/`.
fn plain_hosts(written: Vec<String>, namespace: &str) -> Vec<String> {
    if written.iter().any(|host| host == "*/*") {
        return vec!["*".to_owned()];
    }
    let plain = |host: String| match host.split_once('/') {
        Some((".", name)) => format!("{namespace}/{name}"),
        Some(("*", name)) => name.to_owned(),
        _ => host,
    };
    written.into_iter().map(plain).collect()
}

impl Server {
    /// One for any host, without TLS.
    pub fn new(gateway: String, created: Created, port: u16, protocol: &str) -> Self {
        Self {
            name: String::new(),
            port,
            port_name: "default".to_owned(),
            protocol: Protocol::parse(protocol),
            protocol_name: protocol.to_owned(),
            bind: String::new(),
            hosts: vec!["*".to_owned()],
            tls: None,
            gateway,
            created,
        }
    }

    /// The namespace and the name of its Gateway.
    pub fn gateway_parts(&self) -> (&str, &str) {
        self.gateway.split_once('/').unwrap_or(("", &self.gateway))
    }

    /// Its hosts, each with the one namespace that may route it, if there is such a limit.
    pub fn scoped_hosts(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        self.hosts.iter().map(|host| host.split_once('/').map_or((None, &host[..]), |(only, name)| (Some(only), name)))
    }

    /// `None` for plain text. On an HTTP port, `tls` only asks for a redirect.
    pub fn tls_mode(&self) -> Option<TlsMode> {
        if self.protocol.is_http() { None } else { self.tls.as_ref().map(|tls| tls.mode) }
    }

    /// Whether the gateway reads its requests.
    pub fn serves_http(&self) -> bool {
        let is_passed_through = self.tls.as_ref().is_some_and(|tls| !tls.mode.terminates());
        self.protocol.is_http() || (self.protocol == Protocol::Https && !is_passed_through)
    }

    pub fn redirects_to_https(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.https_redirect)
    }
}
