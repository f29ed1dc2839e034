//! Istio's VirtualService. The Gateway API's routes and Ingress are translated into it.

use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;

use crate::{Created, Destination, HttpRoute, Labels, Mention, Meta, Weighted};

#[derive(Clone, Default)]
pub struct VirtualService {
    /// The resource that it was made of, or the oldest of several. `None` if it is assumed.
    pub meta: Option<Arc<Meta>>,
    pub namespace: String,
    /// The name that it has in the control plane, which breaks ties of age.
    pub name: String,
    pub hosts: Vec<String>,
    /// `mesh`, or a Gateway's `<namespace>/<name>`.
    pub gateways: Vec<String>,
    pub export_to: Vec<String>,
    pub http: Vec<HttpRoute>,
    pub tcp: Vec<StreamRoute>,
    pub tls: Vec<StreamRoute>,
    pub semantics: Semantics,
    pub uses_inference_pool: bool,
}

/// The API that routes were written in. It decides what a prefix means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Semantics {
    #[default]
    Istio,
    Ingress,
    GatewayApi,
}

/// Why a proxy sees a VirtualService. A proxy reads them in this order (R1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Export {
    Private,
    Named,
    /// Public, and a Gateway API route of the proxy's own namespace.
    LocalApiRoute,
    Public,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    hosts: Vec<String>,
    gateways: Vec<String>,
    export_to: Vec<String>,
    http: Vec<HttpRoute>,
    tcp: Vec<StreamRoute>,
    tls: Vec<StreamRoute>,
}

/// A `tcp` or `tls` rule.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct StreamRoute {
    pub r#match: Vec<StreamMatch>,
    pub route: Vec<Weighted>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StreamMatch {
    pub port: Option<u16>,
    pub sni_hosts: Vec<String>,
    pub destination_subnets: Vec<String>,
    pub source_labels: Labels,
    pub source_namespace: String,
    pub gateways: Vec<String>,
}

impl StreamMatch {
    pub fn is_for_mesh_port(&self, port: u16) -> bool {
        let is_for_mesh = self.gateways.is_empty() || self.gateways.iter().any(|name| name == VirtualService::MESH);
        is_for_mesh && self.covers(port)
    }

    pub fn covers(&self, port: u16) -> bool {
        self.port.is_none_or(|only| only == 0 || only == port)
    }
}

impl StreamRoute {
    pub fn covers(&self, port: u16) -> bool {
        self.r#match.is_empty() || self.r#match.iter().any(|entry| entry.covers(port))
    }
}

impl VirtualService {
    pub const MESH: &str = "mesh";

    /// One with no hosts and no rules yet, which every namespace sees.
    pub fn new(meta: &Arc<Meta>, semantics: Semantics) -> Self {
        Self {
            meta: Some(meta.clone()),
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
            semantics,
            ..Self::default()
        }
    }

    pub fn read(meta: &Arc<Meta>) -> Result<Self> {
        let Spec { hosts, gateways, export_to, http, tcp, tls } = meta.read_spec()?;
        let mut read = Self {
            hosts,
            gateways: if gateways.is_empty() { vec![Self::MESH.to_owned()] } else { gateways },
            export_to,
            http,
            tcp,
            tls,
            ..Self::new(meta, Semantics::Istio)
        };
        read.qualify_names(meta);
        read.note_mentions(meta);
        Ok(read)
    }

    fn note_mentions(&mut self, meta: &Arc<Meta>) {
        let note_each = |split: &mut [Weighted], rule: String| {
            for (index, to) in split.iter_mut().enumerate() {
                to.destination.mention = Some(Mention::new(meta, format!("{rule}/route/{index}/destination")));
            }
        };
        for (index, rule) in self.http.iter_mut().enumerate() {
            note_each(&mut rule.route, format!("/spec/http/{index}"));
            if let Some(mirror) = &mut rule.mirror {
                mirror.mention = Some(Mention::new(meta, format!("/spec/http/{index}/mirror")));
            }
            for (place, mirror) in rule.mirrors.iter_mut().enumerate() {
                let pointer = format!("/spec/http/{index}/mirrors/{place}/destination");
                mirror.destination.mention = Some(Mention::new(meta, pointer));
            }
        }
        for (field, rules) in [("tcp", &mut self.tcp), ("tls", &mut self.tls)] {
            for (index, rule) in rules.iter_mut().enumerate() {
                note_each(&mut rule.route, format!("/spec/{field}/{index}"));
            }
        }
    }

    fn qualify_names(&mut self, meta: &Meta) {
        let mut hosts = Vec::from_iter(&mut self.hosts);
        let mut gateways = Vec::from_iter(&mut self.gateways);
        for rule in &mut self.http {
            gateways.extend(rule.r#match.iter_mut().flat_map(|entry| &mut entry.gateways));
            hosts.extend(rule.route.iter_mut().map(|to| &mut to.destination.host));
            hosts.extend(rule.mirror.iter_mut().map(|mirror| &mut mirror.host));
            hosts.extend(rule.mirrors.iter_mut().map(|mirror| &mut mirror.destination.host));
        }
        for rule in self.tcp.iter_mut().chain(&mut self.tls) {
            gateways.extend(rule.r#match.iter_mut().flat_map(|entry| &mut entry.gateways));
            hosts.extend(rule.route.iter_mut().map(|to| &mut to.destination.host));
        }
        for host in hosts {
            *host = meta.qualified_host(host);
        }
        for gateway in gateways {
            *gateway = qualified_gateway(gateway, &meta.namespace);
        }
    }

    pub fn is_gateway_api(&self) -> bool {
        self.semantics == Semantics::GatewayApi
    }

    pub fn created(&self) -> Option<Created> {
        self.meta.as_ref().map(|meta| meta.created)
    }

    /// `None` if the proxies of `namespace` do not see it.
    pub fn reach(&self, namespace: &str) -> Option<Export> {
        let lists = |entry: &str| self.export_to.iter().any(|to| to == entry);
        let is_local = self.namespace == namespace;
        if self.export_to.is_empty() || lists("*") {
            let is_preferred = is_local && self.semantics == Semantics::GatewayApi;
            Some(if is_preferred { Export::LocalApiRoute } else { Export::Public })
        } else if lists("~") {
            None
        } else if is_local {
            (lists(".") || lists(namespace)).then_some(Export::Private)
        } else {
            lists(namespace).then_some(Export::Named)
        }
    }

    /// Everywhere that it sends traffic, mirrors included.
    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        let streams = self.tcp.iter().chain(&self.tls).flat_map(|rule| &rule.route);
        let routed = self.http.iter().flat_map(|rule| &rule.route).chain(streams).map(|to| &to.destination);
        let mirrored =
            self.http.iter().flat_map(|rule| rule.mirror.iter().chain(rule.mirrors.iter().map(|to| &to.destination)));
        routed.chain(mirrored)
    }
}

/// From `name`, `./name` or the old form `name.namespace.svc.cluster.local`.
fn qualified_gateway(written: &str, namespace: &str) -> String {
    if let Some(name) = written.strip_prefix("./") {
        return format!("{namespace}/{name}");
    }
    if written == VirtualService::MESH || written.contains('/') {
        return written.to_owned();
    }
    let mut parts = written.split('.');
    let name = parts.next().unwrap_or_default();
    format!("{}/{name}", parts.next().unwrap_or(namespace))
}
