//! Services and ServiceEntries.

use std::net::IpAddr;

use chainproof_source::error::Result;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::attachment::WorkloadSelector;
use super::{Kind, Labels, Meta, TargetKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Http,
    GrpcWeb,
    Https,
    Tls,
    Tcp,
    Mongo,
    Mysql,
    Redis,
    Udp,
    /// Sniffed.
    Undeclared,
}

impl Protocol {
    pub fn parse(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "http" | "http2" | "http_proxy" | "grpc" | "kubernetes.io/h2c" => Self::Http,
            "grpc-web" => Self::GrpcWeb,
            "https" => Self::Https,
            "tls" => Self::Tls,
            "tcp" => Self::Tcp,
            "mongo" => Self::Mongo,
            "mysql" => Self::Mysql,
            "redis" => Self::Redis,
            "udp" => Self::Udp,
            _ => Self::Undeclared,
        }
    }

    pub fn is_http(self) -> bool {
        matches!(self, Self::Http | Self::GrpcWeb)
    }
}

pub struct Service {
    pub kind: TargetKind,
    pub name: String,
    pub namespace: String,
    pub host: String,
    /// `None` where a listener for it would be on the wildcard address.
    pub address: Option<IpAddr>,
    pub selector: Labels,
    pub ports: Vec<ServicePort>,
    pub has_dynamic_dns: bool,
    pub export_to: Vec<String>,
    pub labels: Labels,
}

#[derive(Clone)]
pub struct ServicePort {
    pub number: u16,
    pub target: u16,
    /// A `targetPort` that names a container's port.
    pub target_name: Option<String>,
    pub protocol: Protocol,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    selector: Labels,
    workload_selector: WorkloadSelector,
    #[serde(rename = "clusterIP")]
    cluster_ip: String,
    hosts: Vec<String>,
    addresses: Vec<String>,
    ports: Vec<WrittenPort>,
    resolution: String,
    export_to: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WrittenPort {
    pub name: String,
    #[serde(alias = "port")]
    pub number: u16,
    pub protocol: String,
    target_port: Value,
    app_protocol: Option<String>,
}

impl WrittenPort {
    pub fn resolve(&self, kind: Kind) -> ServicePort {
        let protocol = match self.name.to_ascii_lowercase() {
            _ if kind != Kind::Service => Protocol::parse(&self.protocol),
            _ if self.protocol == "UDP" => Protocol::Udp,
            _ if self.app_protocol.is_some() => Protocol::parse(self.app_protocol.as_deref().unwrap_or_default()),
            name if name.starts_with("grpc-web") => Protocol::GrpcWeb,
            name => Protocol::parse(name.split('-').next().unwrap_or_default()),
        };
        // The servers of these ports speak first, so Istio does not sniff them.
        let speaks_first = protocol == Protocol::Undeclared && [25, 53, 3306, 27017].contains(&self.number);
        ServicePort {
            number: self.number,
            target: self
                .target_port
                .as_u64()
                .and_then(|port| port.try_into().ok())
                .filter(|&p| p != 0)
                .unwrap_or(self.number),
            target_name: self.target_port.as_str().map(str::to_owned),
            protocol: if speaks_first { Protocol::Tcp } else { protocol },
        }
    }
}

impl Service {
    /// A Service, or one for each host of a ServiceEntry.
    pub(super) fn read(meta: &Meta) -> Result<Vec<Self>> {
        let spec: Spec = meta.document().read("/spec")?;
        let ports = spec.ports.iter().map(|port| port.resolve(meta.kind));
        let mut service =
            Self::assumed(&meta.namespace, &meta.name, ports.filter(|p| p.protocol != Protocol::Udp).collect());
        service.labels = meta.manifest.labels.clone();
        if meta.kind == Kind::Service {
            let export_to = meta.manifest.annotations.get("networking.istio.io/exportTo");
            service.export_to =
                export_to.into_iter().flat_map(|list| list.split(',')).map(|to| to.trim().to_owned()).collect();
            service.address = spec.cluster_ip.parse().ok().or(service.address.filter(|_| spec.cluster_ip != "None"));
            return Ok(vec![Self { selector: spec.selector, ..service }]);
        }
        let entry = |host: &String| Self {
            kind: TargetKind::ServiceEntry,
            host: host.clone(),
            address: spec.addresses.first().and_then(|address| address.trim_end_matches("/32").parse().ok()),
            selector: spec.workload_selector.labels.clone(),
            has_dynamic_dns: spec.resolution == "DYNAMIC_DNS",
            export_to: spec.export_to.clone(),
            labels: service.labels.clone(),
            ..Self::assumed(&meta.namespace, &meta.name, service.ports.clone())
        };
        Ok(spec.hosts.iter().map(entry).collect())
    }

    /// A plain Kubernetes Service.
    pub fn assumed(namespace: &str, name: &str, ports: Vec<ServicePort>) -> Self {
        let host = format!("{name}.{namespace}.svc.cluster.local");
        Self {
            kind: TargetKind::Service,
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            address: Some(made_up_address(&host)),
            host,
            selector: Labels::new(),
            ports,
            has_dynamic_dns: false,
            export_to: Vec::new(),
            labels: Labels::new(),
        }
    }

    /// The address that a waypoint knows it by, which Istio allocates if need be.
    pub fn virtual_address(&self) -> IpAddr {
        self.address.unwrap_or_else(|| made_up_address(&self.host))
    }

    pub fn is_visible_from(&self, namespace: &str) -> bool {
        let allows = |to: &String| to == "*" || to == namespace || (to == "." && self.namespace == namespace);
        self.export_to.is_empty() || self.export_to.iter().any(allows)
    }
}

/// In the reserved range 240.0.0.0/4. It is only ever written into config and PROXY headers, never dialled.
fn made_up_address(host: &str) -> IpAddr {
    let hash = Sha256::digest(host);
    [240, hash[0], hash[1], hash[2]].into()
}
