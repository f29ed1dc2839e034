//! Which listeners and Services a route attaches to, and for which hosts (G4).

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_resources::hosts::{HostIndex, host_matches, overlaps};
use chainproof_resources::{Kind, Meta, TargetKind};

use super::cluster::Cluster;
use super::flaw::Flaw;
use super::spec::{GATEWAY, GROUP, Listener, Reference, RouteSpec, SERVICE};

/// A listener that routes can attach to.
pub(super) struct Parent<'a> {
    pub owner: &'a Arc<Meta>,
    pub listener: &'a Listener,
    /// The `gateway` of its server.
    pub name: String,
}

/// The listeners of one Gateway or ListenerSet.
#[derive(Default)]
struct Family<'a> {
    members: Vec<Parent<'a>>,
    by_hostname: HostIndex<usize>,
    by_section: HashMap<&'a str, usize>,
}

/// By the kind, namespace and name of their resource.
#[derive(Default)]
pub(super) struct Parents<'a>(HashMap<(&'a str, &'a str, &'a str), Family<'a>>);

impl<'a> Parents<'a> {
    pub fn add(&mut self, parent: Parent<'a>) {
        let Parent { owner, listener, .. } = parent;
        let family = self.0.entry((owner.kind.name(), &owner.namespace, &owner.name)).or_default();
        family.by_hostname.add(parent.hostname(), family.members.len());
        family.by_section.insert(&listener.name, family.members.len());
        family.members.push(parent);
    }
}

/// One place where a route takes effect.
pub(super) struct Binding<'a> {
    /// `None` in the mesh.
    pub parent: Option<&'a Parent<'a>>,
    pub hosts: Vec<String>,
    /// In the mesh, the one port that it is for.
    pub port: Option<u16>,
}

/// Where the entry of `parentRefs` at `index` leads. A parent that the input lacks leads nowhere, and is no flaw.
pub(super) fn bind<'a>(
    cluster: &Cluster,
    parents: &'a Parents<'a>,
    route: &'a Meta,
    spec: &'a RouteSpec,
    index: usize,
) -> Result<Vec<Binding<'a>>, Flaw> {
    let reference = &spec.parent_refs[index];
    let namespace = reference.namespace_or(&route.namespace);
    let in_mesh = |hosts| Ok(vec![Binding { parent: None, hosts, port: reference.port }]);
    let flaw = |cause: String, help: &str| Flaw::new(format!("/spec/parentRefs/{index}"), cause, help);
    let family = match reference.group_kind(GATEWAY) {
        SERVICE => return in_mesh(vec![cluster.mesh.install.cluster_domain.qualify(&reference.name, namespace)]),
        ("networking.istio.io", "ServiceEntry") => {
            let services = cluster.mesh.store.services_by_namespace.get(namespace).iter();
            let entries =
                services.filter(|found| found.kind == TargetKind::ServiceEntry && found.name == reference.name);
            return in_mesh(entries.map(|entry| entry.host.clone()).collect());
        }
        (GROUP, "Service") => {
            return Err(flaw(format!("{GROUP} has no Service, so this parent is ignored (G4)"), "add `group: \"\"`"));
        }
        (GROUP, kind) => parents.0.get(&(kind, namespace, reference.name.as_str())),
        _ => None,
    };
    let Some(family) = family else { return Ok(Vec::new()) };

    let hosts = if spec.hostnames.is_empty() { &["*".to_owned()][..] } else { &spec.hostnames };
    let mut candidates = family.named(reference, hosts);
    let mut narrow = |keeps: &dyn Fn(&Parent) -> bool, lack: String, help| {
        candidates.retain(|parent| keeps(parent));
        let cause =
            || format!("it does not attach to {namespace}/{}, which has no listener {lack} (G4)", reference.name);
        if candidates.is_empty() { Err(flaw(cause(), help)) } else { Ok(()) }
    };
    narrow(
        &|parent| hosts.iter().any(|host| overlaps(host, parent.hostname())),
        "of that name and port for its hostnames".to_owned(),
        "compare `sectionName`, `port` and `hostnames` with the listeners",
    )?;
    narrow(
        &|parent| {
            let allowed = &parent.listener.allowed_routes.namespaces;
            cluster.admits(allowed, "Same", &parent.owner.namespace, &route.namespace)
        },
        format!("that allows routes from {}", route.namespace),
        "set the listener's `allowedRoutes.namespaces`. If that has a selector, pass the Namespace with its labels",
    )?;
    narrow(
        &|parent| parent.takes(cluster, route.kind),
        format!("that takes a {}", route.kind.name()),
        "check the listener's `protocol` and `allowedRoutes.kinds`",
    )?;
    let is_http = matches!(route.kind, Kind::HttpRoute | Kind::GrpcRoute);
    let binding = |parent: &'a Parent<'a>| {
        let own = hosts.iter().filter(|host| !is_http || !family.isolates(parent, host));
        Binding { parent: Some(parent), hosts: own.cloned().collect(), port: None }
    };
    Ok(candidates.into_iter().map(binding).collect())
}

impl<'a> Family<'a> {
    /// The listeners that a reference can mean.
    fn named(&self, reference: &Reference, hosts: &[String]) -> Vec<&Parent<'a>> {
        let mut positions: Vec<usize> = match &reference.section_name {
            Some(section) => self.by_section.get(section.as_str()).copied().into_iter().collect(),
            None => hosts.iter().flat_map(|host| self.by_hostname.overlapping(host)).copied().collect(),
        };
        positions.sort();
        positions.dedup();
        let found = positions.into_iter().map(|position| &self.members[position]);
        found.filter(|parent| reference.port.is_none_or(|port| port == parent.listener.port)).collect()
    }

    /// Whether a narrower listener of the same port and protocol keeps `host` from `parent`.
    fn isolates(&self, parent: &Parent, host: &str) -> bool {
        let ours = parent.listener.hostname.as_deref().unwrap_or_default();
        if !parent.hostname().starts_with('*') {
            return false;
        }
        let rivals = self.by_hostname.covering(host).into_iter().map(|&position| self.members[position].listener);
        let mut rival_hosts = rivals
            .filter(|rival| (rival.port, &rival.protocol) == (parent.listener.port, &parent.listener.protocol))
            .filter_map(|rival| rival.hostname.as_deref());
        !overlaps(host, parent.hostname())
            || rival_hosts.any(|theirs| theirs != ours && theirs.len() >= ours.len() && host_matches(theirs, host))
    }
}

impl<'a> Parent<'a> {
    pub fn hostname(&self) -> &'a str {
        self.listener.hostname.as_deref().unwrap_or("*")
    }

    fn takes(&self, cluster: &Cluster, kind: Kind) -> bool {
        let is_passthrough = self.listener.tls.as_ref().is_some_and(|tls| tls.mode.as_deref() == Some("Passthrough"));
        let suits_protocol = match (self.listener.protocol.as_str(), kind) {
            ("HTTP" | "HTTPS", Kind::HttpRoute | Kind::GrpcRoute) | ("TCP", Kind::TcpRoute) => true,
            ("TLS", Kind::TlsRoute) => is_passthrough || cluster.routing().stable_tls_routes,
            ("TLS", Kind::TcpRoute) => !is_passthrough,
            _ => false,
        };
        let listed = &self.listener.allowed_routes.kinds;
        suits_protocol
            && (listed.is_empty() || listed.iter().any(|entry| entry.group_kind((GROUP, "")) == (GROUP, kind.name())))
    }
}
