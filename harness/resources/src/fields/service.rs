//! Services and ServiceEntries.

use std::net::IpAddr;
use std::sync::Arc;

use chainproof_source::error::Result;
use chainproof_xds::proto::{items, text};
use serde::Deserialize;

use super::attachment::WorkloadSelector;
use super::dialling::Dialling;
use super::port::{ServicePort, WrittenPort};
use crate::{Created, Endpoint, EndpointSource, Kind, Labels, Meta, Protocol, TargetKind, Workload, made_up_address};

/// A Service, or one host and address of a ServiceEntry.
#[derive(Clone)]
pub struct Service {
    pub kind: TargetKind,
    pub name: String,
    pub namespace: String,
    pub created: Created,
    pub host: String,
    pub address: Address,
    pub resolution: Resolution,
    /// Outside the mesh, so that it gets no automatic mTLS.
    pub is_external: bool,
    pub selector: Labels,
    pub ports: Vec<ServicePort>,
    /// Those that it lists, or once the mesh is loaded, those that it selects.
    pub endpoints: Vec<Arc<Endpoint>>,
    /// The ExternalName Services that lead here.
    pub aliases: Vec<String>,
    pub export_to: Vec<String>,
    pub dialling: Dialling,
    pub labels: Labels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    None,
    Ip(IpAddr),
    Range(IpAddr, u8),
    /// By the control plane. Only waypoints, and sidecars that capture DNS, know a service by it.
    Allocated(IpAddr),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Resolution {
    /// To the address that the client dialled, as for a headless Service.
    #[default]
    None,
    Static,
    Dns,
    DnsRoundRobin,
    DynamicDns,
    /// An ExternalName Service, with that name.
    #[serde(skip)]
    Alias(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServiceSpec {
    r#type: String,
    external_name: String,
    selector: Labels,
    #[serde(rename = "clusterIP")]
    cluster_ip: String,
    ports: Vec<WrittenPort>,
    internal_traffic_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EntrySpec {
    hosts: Vec<String>,
    addresses: Vec<String>,
    ports: Vec<WrittenPort>,
    location: String,
    resolution: Resolution,
    endpoints: Vec<Endpoint>,
    workload_selector: WorkloadSelector,
    export_to: Vec<String>,
}

impl Service {
    pub fn read(meta: &Meta) -> Result<Vec<Self>> {
        if meta.kind == Kind::Service { Ok(vec![Self::read_service(meta)?]) } else { Self::read_entry(meta) }
    }

    fn read_service(meta: &Meta) -> Result<Self> {
        let spec: ServiceSpec = meta.read_spec()?;
        let plain = Self::written(meta, &spec.ports);
        if spec.internal_traffic_policy == "Local" {
            meta.left_out("/spec/internalTrafficPolicy", "traffic that stays on its node");
        }
        let is_alias = spec.r#type == "ExternalName" && !spec.external_name.is_empty();
        let (resolution, address) = match spec.cluster_ip.as_str() {
            _ if is_alias => (Resolution::Alias(spec.external_name), Address::None),
            "None" => (Resolution::None, Address::None),
            written => (Resolution::Static, written.parse().map_or(plain.address, Address::Ip)),
        };
        let export_to = meta.manifest.annotations.get("networking.istio.io/exportTo").filter(|list| !list.is_empty());
        Ok(Self {
            address,
            resolution,
            is_external: is_alias,
            dialling: Dialling::read(meta)?,
            selector: spec.selector,
            export_to: export_to.into_iter().flat_map(|list| list.split(',')).map(|to| to.trim().to_owned()).collect(),
            ..plain
        })
    }

    fn read_entry(meta: &Meta) -> Result<Vec<Self>> {
        let spec: EntrySpec = meta.read_spec()?;
        let named = |workload, endpoint| Arc::new(Endpoint { workload, namespace: meta.namespace.clone(), ..endpoint });
        let listed = spec.endpoints.into_iter().enumerate();
        let template = Self {
            kind: TargetKind::ServiceEntry,
            is_external: spec.location != "MESH_INTERNAL",
            resolution: spec.resolution,
            selector: spec.workload_selector.labels,
            endpoints: listed.map(|(place, endpoint)| named(format!("{}-{place}", meta.name), endpoint)).collect(),
            export_to: spec.export_to,
            dialling: Dialling::read(meta)?,
            ..Self::written(meta, &spec.ports)
        };
        let written: Vec<_> = spec.addresses.iter().filter_map(|address| Address::parse(address)).collect();
        let mut services = Vec::new();
        for host in &spec.hosts {
            let mut service = Self { host: host.clone(), ..template.clone() };
            if service.resolves_by_dns() && service.endpoints.is_empty() && service.selector.is_empty() {
                service
                    .endpoints
                    .push(named(meta.name.clone(), Endpoint { address: host.clone(), ..Endpoint::default() }));
            }
            if written.is_empty() {
                services.push(Self { address: service.allocation(meta), ..service });
            } else {
                services.extend(written.iter().map(|&address| Self { address, ..service.clone() }));
            }
        }
        Ok(services)
    }

    fn written(meta: &Meta, ports: &[WrittenPort]) -> Self {
        let ports = ports.iter().map(|port| port.resolve(meta.kind)).collect();
        let labels = meta.manifest.labels.clone();
        Self {
            host: meta.qualified_host(&meta.name),
            created: meta.created,
            labels,
            ..Self::assumed(&meta.namespace, &meta.name, ports)
        }
    }

    /// The address in a ServiceEntry's status, or one that stands for it.
    fn allocation(&self, meta: &Meta) -> Address {
        let opts_out = self.labels.get("networking.istio.io/enable-autoallocate-ip");
        if self.resolution == Resolution::None || opts_out.is_some_and(|value| value.eq_ignore_ascii_case("false")) {
            return Address::None;
        }
        let allocated = items(&meta.document().value()["status"]["addresses"]).iter();
        let mut own = allocated.filter(|entry| entry["host"] == *self.host);
        let stated = own.find_map(|entry| text(&entry["value"]).parse().ok().filter(IpAddr::is_ipv4));
        Address::Allocated(stated.unwrap_or_else(|| made_up_address(&self.host)))
    }

    /// A plain Kubernetes Service.
    pub fn assumed(namespace: &str, name: &str, ports: Vec<ServicePort>) -> Self {
        let host = format!("{name}.{namespace}.svc.cluster.local");
        Self {
            kind: TargetKind::Service,
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            created: Created::OnApply(u32::MAX),
            address: Address::Ip(made_up_address(&host)),
            host,
            resolution: Resolution::Static,
            is_external: false,
            selector: Labels::new(),
            ports,
            endpoints: Vec::new(),
            aliases: Vec::new(),
            export_to: Vec::new(),
            dialling: Dialling::default(),
            labels: Labels::new(),
        }
    }

    /// Its first port of this number that is not UDP.
    pub fn port(&self, number: u16) -> Option<&ServicePort> {
        self.stream_ports().find(|port| port.number == number)
    }

    /// Its ports that are not UDP.
    pub fn stream_ports(&self) -> impl Iterator<Item = &ServicePort> {
        self.ports.iter().filter(|port| port.protocol != Protocol::Udp)
    }

    /// The port that traffic goes to if nothing names one.
    pub fn only_port(&self) -> Option<u16> {
        if let [only] = &self.ports[..] { Some(only.number) } else { None }
    }

    /// The endpoints that listeners and clusters name. EDS serves the others.
    pub fn named_endpoints(&self) -> &[Arc<Endpoint>] {
        if self.resolution == Resolution::Static { &[] } else { &self.endpoints }
    }

    pub fn is_kubernetes(&self) -> bool {
        self.kind == TargetKind::Service
    }

    /// Whether Higress's controller made it of a McpBridge's registry.
    pub fn is_of_registry(&self) -> bool {
        !self.is_kubernetes() && self.created == Created::Generated
    }

    pub fn external_name(&self) -> Option<&str> {
        if let Resolution::Alias(name) = &self.resolution { Some(name) } else { None }
    }

    pub fn resolves_by_dns(&self) -> bool {
        matches!(self.resolution, Resolution::Dns | Resolution::DnsRoundRobin)
    }

    /// Whether the proxy looks up whichever name under its wildcard a client asks for.
    pub fn has_dynamic_dns(&self) -> bool {
        self.resolution == Resolution::DynamicDns && self.host.starts_with('*')
    }
}

impl Address {
    /// An address or a CIDR range. A range of one is an address.
    pub fn parse(written: &str) -> Option<Self> {
        let (address, length) = written.split_once('/').map_or((written, None), |(ip, length)| (ip, Some(length)));
        let address: IpAddr = address.parse().ok()?;
        let whole = if address.is_ipv4() { 32 } else { 128 };
        match length.map_or(Ok(whole), str::parse).ok()? {
            length if length == whole => Some(Self::Ip(address)),
            length => (length < whole).then_some(Self::Range(address, length)),
        }
    }

    /// As a proxy sees it, which may or may not be told of allocated addresses.
    pub fn seen(self, knows_allocated: bool) -> Self {
        match self {
            Self::Allocated(address) if knows_allocated => Self::Ip(address),
            Self::Allocated(_) => Self::None,
            Self::Ip(address) if address.is_unspecified() => Self::None,
            _ => self,
        }
    }

    /// The first address and the length of the prefix.
    pub fn range(self) -> Option<(IpAddr, u8)> {
        match self {
            Self::None => None,
            Self::Ip(address) | Self::Allocated(address) => Some((address, if address.is_ipv4() { 32 } else { 128 })),
            Self::Range(address, length) => Some((address, length)),
        }
    }
}

impl Endpoint {
    /// Its port that a service's port leads to. `None` if it lacks the port that a Service names (EP2).
    pub fn target(&self, service: &Service, port: &ServicePort) -> Option<u16> {
        match &port.target_name {
            _ if matches!(self.source, EndpointSource::Slice(_)) => self.ports.get(&port.name).copied(),
            Some(name) => self.ports.get(name).copied(),
            None if service.is_kubernetes() && self.pod().is_some() => Some(port.target),
            None => Some(self.ports.get(&port.name).copied().unwrap_or(port.target)),
        }
    }
}

impl Workload {
    pub fn implied_by(service: &Service) -> Self {
        Self {
            name: service.name.clone(),
            namespace: service.namespace.clone(),
            labels: service.selector.clone(),
            ..Self::default()
        }
    }
}
