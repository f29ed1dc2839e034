//! The ports that a sidecar takes traffic on, and their mTLS modes (SC15 to SC17).

use std::collections::BTreeMap;
use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_resources::dialect::Switch;
use chainproof_resources::names::{INBOUND_CAPTURE_PORT, OUTBOUND_CAPTURE_PORT, STATIC_PORTS};
use chainproof_resources::{
    CaptureMode, Labels, MtlsMode, PeerAuthentication, Protocol, ServerTls, ServicePort, Sidecar, Workload, selects,
};

use super::{Knowledge, services};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct InboundTraffic {
    /// By target port.
    pub ports: BTreeMap<u16, InboundPort>,
    pub knowledge: Knowledge,
    /// The workload's mode. The narrowest PeerAuthentication that sets one decides.
    pub mtls: MtlsMode,
    pub port_mtls: BTreeMap<u16, MtlsMode>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct InboundPort {
    pub service_port: u16,
    pub name: String,
    pub protocol: Protocol,
    /// Those of the services that lead here.
    pub hosts: Vec<String>,
    /// The address in its chains' name.
    pub bind: String,
    pub listening: Listening,
    /// Where a Sidecar sends its traffic, in place of the address that was dialled.
    pub endpoint: String,
    /// The namespace and the name of the Sidecar that declares it.
    pub sidecar: Option<(String, String)>,
    /// That Sidecar's own TLS.
    pub tls: Option<Arc<ServerTls>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Listening {
    /// As chains of `virtualInbound`.
    Captured,
    OwnListener,
    /// The proxy itself uses the port, or may not bind it. It has a cluster and nothing else.
    Reserved,
}

const WILDCARD: &str = "0.0.0.0";

impl InboundPort {
    pub fn captured(port: &ServicePort) -> Self {
        Self {
            service_port: port.number,
            name: port.name.clone(),
            protocol: port.protocol,
            hosts: Vec::new(),
            bind: WILDCARD.to_owned(),
            listening: Listening::Captured,
            endpoint: String::new(),
            sidecar: None,
            tls: None,
        }
    }
}

impl InboundTraffic {
    pub fn select(mesh: &Mesh, proxy: &Proxy, workload: Option<&Workload>, sidecar: Option<&Sidecar>) -> Self {
        let of_services = ports_of_services(mesh, proxy, workload);
        let ports = match sidecar.filter(|sidecar| !sidecar.ingress.is_empty()) {
            Some(sidecar) => ports_of_sidecar(mesh, sidecar, proxy, workload, &of_services),
            None if proxy.interception_mode() == "NONE" => BTreeMap::new(),
            None => of_services,
        };
        let policy = workload_policy(mesh, &proxy.namespace, &proxy.labels);
        let mtls = match policy.map(|policy| policy.spec.mtls.mode) {
            None | Some(MtlsMode::Unset) => namespace_mtls(mesh, &proxy.namespace),
            Some(mode) => mode,
        };
        let mut port_mtls = BTreeMap::new();
        for (&port, own) in policy.into_iter().flat_map(|policy| &policy.spec.port_level_mtls) {
            port_mtls.insert(port, if own.mode == MtlsMode::Unset { mtls } else { own.mode });
        }
        Self { knowledge: Knowledge::declared_if(!ports.is_empty()), ports, mtls, port_mtls }
    }
}

/// Whether a sidecar also listens for HBONE tunnels (WP7).
pub fn takes_tunnels(mesh: &Mesh, proxy: &Proxy) -> bool {
    mesh.install.is_ambient && proxy.is_set("ENABLE_HBONE")
}

/// Of several services with one target port, the oldest decides the protocol.
fn ports_of_services(mesh: &Mesh, proxy: &Proxy, workload: Option<&Workload>) -> BTreeMap<u16, InboundPort> {
    let mut ports = BTreeMap::new();
    for service in services::own(mesh, proxy) {
        for port in &service.ports {
            let Some(target) = services::target_port(workload, port) else { continue };
            let is_reserved =
                [INBOUND_CAPTURE_PORT, OUTBOUND_CAPTURE_PORT].contains(&target) || STATIC_PORTS.contains(&target);
            let listening = if is_reserved { Listening::Reserved } else { Listening::Captured };
            let held = ports.entry(target).or_insert_with(|| InboundPort { listening, ..InboundPort::captured(port) });
            held.hosts.push(service.host.clone());
        }
    }
    ports
}

/// A Sidecar's ingress list replaces what the Services declare.
fn ports_of_sidecar(
    mesh: &Mesh,
    sidecar: &Sidecar,
    proxy: &Proxy,
    workload: Option<&Workload>,
    of_services: &BTreeMap<u16, InboundPort>,
) -> BTreeMap<u16, InboundPort> {
    let own_address = workload.and_then(|workload| workload.address).unwrap_or(Proxy::SOME_ADDRESS);
    let mut ports = BTreeMap::new();
    for listener in &sidecar.ingress {
        let Some(port) = &listener.port else { continue };
        let service = of_services.get(&port.number).and_then(|served| served.hosts.first().cloned());
        let is_on_wildcard = listener.bind == WILDCARD || (listener.bind.is_empty() && port.protocol.is_http());
        let listening = match listener.capture_mode {
            _ if is_on_wildcard && STATIC_PORTS.contains(&port.number) => Listening::Reserved,
            CaptureMode::None => Listening::OwnListener,
            CaptureMode::Default if proxy.interception_mode() == "NONE" => Listening::OwnListener,
            _ => Listening::Captured,
        };
        let is_refused = listening == Listening::OwnListener && !proxy.may_bind(port.number);
        let listening = if is_refused { Listening::Reserved } else { listening };
        let tls = listener.tls.as_ref().filter(|_| mesh.control_plane.is_on(Switch::SidecarIngressTls));
        // With `tls`, the port counts as what is inside it, even where mTLS leaves those settings unused (TL4).
        let protocol = match port.protocol {
            Protocol::Https if tls.is_some() => Protocol::Http,
            Protocol::Tls if tls.is_some() => Protocol::Tcp,
            other => other,
        };
        ports.entry(port.number).or_insert(InboundPort {
            protocol,
            sidecar: Some((sidecar.meta.namespace.clone(), sidecar.meta.name.clone())),
            tls: tls.cloned().map(Arc::new),
            hosts: vec![service.unwrap_or_else(|| format!("{}.{}", sidecar.meta.name, proxy.namespace))],
            bind: if listener.bind.is_empty() { own_address.to_string() } else { listener.bind.clone() },
            listening,
            endpoint: listener.default_endpoint.clone(),
            ..InboundPort::captured(port)
        });
    }
    ports
}

/// The PeerAuthentication that selects a workload by its labels. The root namespace has none of those.
fn workload_policy<'a>(mesh: &'a Mesh, namespace: &str, labels: &Labels) -> Option<&'a PeerAuthentication> {
    if namespace == mesh.root_namespace {
        return None;
    }
    let candidates = mesh.store.peer_authentication.near(namespace, labels);
    candidates
        .into_iter()
        .map(|policy| &**policy)
        .find(|policy| !policy.attachment.selector.is_empty() && selects(&policy.attachment.selector, labels))
}

/// The mode of one port of a workload.
pub fn port_mtls(mesh: &Mesh, namespace: &str, labels: &Labels, port: u16) -> MtlsMode {
    mtls_policy(mesh, namespace, labels, port).map_or(MtlsMode::Permissive, |(mode, _)| mode)
}

/// The same with the policy that states it, if one does.
pub fn mtls_policy<'a>(
    mesh: &'a Mesh,
    namespace: &str,
    labels: &Labels,
    port: u16,
) -> Option<(MtlsMode, &'a PeerAuthentication)> {
    let own = workload_policy(mesh, namespace, labels).and_then(|policy| {
        let narrowest_first = policy.spec.port_level_mtls.get(&port).into_iter().chain([&policy.spec.mtls]);
        Some((narrowest_first.map(|mtls| mtls.mode).find(|mode| *mode != MtlsMode::Unset)?, policy))
    });
    own.or_else(|| wide_policy(mesh, namespace).map(|policy| (policy.spec.mtls.mode, policy)))
}

/// A namespace's own policy if that states a mode, else the mesh's.
fn wide_policy<'a>(mesh: &'a Mesh, namespace: &str) -> Option<&'a PeerAuthentication> {
    let oldest = |namespace| mesh.store.peer_authentication.unselective(namespace).next().map(|policy| &**policy);
    let mut policies = [namespace, &mesh.root_namespace].into_iter().filter_map(oldest);
    policies.find(|policy| policy.spec.mtls.mode != MtlsMode::Unset)
}

/// The mode of a namespace's own policy, else of the mesh's.
pub fn namespace_mtls(mesh: &Mesh, namespace: &str) -> MtlsMode {
    wide_policy(mesh, namespace).map_or(MtlsMode::Permissive, |policy| policy.spec.mtls.mode)
}
