//! Gateways and ListenerSets: which pods serve them, and the server that each listener becomes (G1 to G3).

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_resources::finding::Finding;
use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{Gateway, GatewayService, Labels, Meta, Server, ServerTls};

use super::attachment::{Parent, Parents};
use super::cluster::{Cluster, GENERATED};
use super::flaw::Flaw;
use super::spec::{GATEWAY, GatewaySpec, Listener};
use super::tls::Secured;
use crate::Index;

const NAME_OVERRIDE: &str = "gateway.istio.io/name-override";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Ingress,
    /// Served by the gateway that comes with the control plane.
    Bundled,
    /// Its listeners are fixed, whatever is written.
    Waypoint,
    /// Another controller's, or another cluster's.
    Foreign,
}

pub(super) fn translate<'a>(cluster: &Cluster<'a>, findings: &mut Vec<Finding>) -> (Vec<Gateway>, Parents<'a>) {
    let mut sets = Index::default();
    for (meta, set) in &cluster.written.listener_sets {
        if !cluster.routing().listener_sets {
            let flaw = Flaw::new("/kind", "this control plane has no ListenerSet (G2)", "list them in the Gateway");
            findings.push(flaw.finding(meta));
        } else if set.parent_ref.group_kind(GATEWAY) == GATEWAY {
            sets.add((set.parent_ref.namespace_or(&meta.namespace), set.parent_ref.name.as_str()), (meta, set));
        }
    }
    let mut gateways = Vec::new();
    let mut parents = Parents::default();
    for (meta, spec) in &cluster.written.gateways {
        let class_name = &spec.gateway_class_name;
        let class = class_of(cluster, class_name);
        if class == Class::Ingress && class_name != "istio" && !cluster.written.controllers.contains_key(class_name) {
            let what = format!("the GatewayClass {class_name} (not in the input, and taken to be Istio's)");
            meta.left_out("/spec/gatewayClassName", what);
        }
        let mut owners = Vec::new();
        if matches!(class, Class::Ingress | Class::Bundled) {
            owners.push((meta, &spec.listeners));
        }
        for &(set_meta, set) in sets.get(&(meta.namespace.as_str(), meta.name.as_str())) {
            if cluster.admits(&spec.allowed_listeners.namespaces, "None", &meta.namespace, &set_meta.namespace) {
                owners.push((set_meta, &set.listeners));
            } else {
                let cause = format!("{meta} does not allow ListenerSets from this namespace (G2)");
                findings.push(Flaw::new("/spec/parentRef", cause, "set its `allowedListeners`").finding(set_meta));
            }
        }
        let servers = servers(cluster, spec, &owners, &mut parents, findings);
        if class != Class::Foreign {
            gateways.extend(deployments(cluster, meta, spec, class).into_iter().map(|(selector, service)| Gateway {
                meta: meta.clone(),
                selector,
                service: Some(service),
                servers: servers.clone(),
            }));
        }
    }
    (gateways, parents)
}

/// A class that the input does not define is taken to be this control plane's.
fn class_of(cluster: &Cluster, name: &str) -> Class {
    let controller = cluster.written.controllers.get(name).map(String::as_str);
    if cluster.routing().bundled_class {
        let higress = &cluster.mesh.install.higress;
        match controller {
            Some(controller) if controller == higress.gateway_controller() => return Class::Bundled,
            None if name == higress.gateway_class => return Class::Bundled,
            None if name == "higress" => return Class::Foreign,
            _ => {}
        }
    }
    match (controller, name) {
        (Some("istio.io/mesh-controller" | "istio.io/eastwest-controller"), _) | (None, "istio-east-west") => {
            Class::Waypoint
        }
        (None, _) if name.contains("waypoint") => Class::Waypoint,
        (Some("istio.io/unmanaged-gateway"), _) | (None, "istio-remote") => Class::Foreign,
        (Some(controller), _) if !controller.contains("istio.io/") && !controller.starts_with("openshift.io/") => {
            Class::Foreign
        }
        _ => Class::Ingress,
    }
}

/// Addresses that name a Service, or several, say that someone else deploys it.
fn is_managed(spec: &GatewaySpec) -> bool {
    match &spec.addresses[..] {
        [] => true,
        [only] => only.r#type.as_deref().is_none_or(|kind| kind == "IPAddress"),
        _ => false,
    }
}

/// Whether the control plane makes pods and a Service for it.
pub(super) fn is_deployed(cluster: &Cluster, spec: &GatewaySpec) -> bool {
    is_managed(spec) && matches!(class_of(cluster, &spec.gateway_class_name), Class::Ingress | Class::Waypoint)
}

/// The labels of the pods that serve a Gateway, and their Service.
fn deployments(cluster: &Cluster, meta: &Meta, spec: &GatewaySpec, class: Class) -> Vec<(Labels, GatewayService)> {
    let is_managed = is_managed(spec);
    let renamed = meta.manifest.annotations.get(NAME_OVERRIDE).cloned();
    let root = &cluster.mesh.root_namespace;
    if class == Class::Bundled && is_managed && renamed.is_none() {
        let service = GatewayService { namespace: root.clone(), host: None, is_managed: false };
        return vec![(cluster.mesh.install.higress.selector(root), service)];
    }
    let names = if is_managed {
        vec![renamed.unwrap_or_else(|| format!("{}-{}", meta.name, spec.gateway_class_name))]
    } else {
        let named = spec.addresses.iter().filter(|address| address.r#type.as_deref() == Some("Hostname"));
        named.map(|address| address.value.clone()).collect()
    };
    let service = |host| GatewayService { namespace: meta.namespace.clone(), host, is_managed };
    // A waypoint's pods are always found by the Gateway's name.
    let names = if class == Class::Waypoint { &[] } else { &names[..] };
    let hosts = names.iter().map(|name| meta.qualified_host(name));
    let declared = hosts.flat_map(|host| cluster.mesh.store.services_by_host.get(&host));
    let declared: Vec<_> = declared
        .filter(|found| found.namespace == meta.namespace && !found.selector.is_empty())
        .map(|found| (found.selector.clone(), service(Some(found.host.clone()))))
        .collect();
    if !declared.is_empty() {
        return declared;
    }
    if !is_managed {
        meta.left_out("/spec/addresses", "the Service (not in the input) behind the addresses");
    }
    vec![(Labels::from([(GATEWAY_NAME_LABEL.to_owned(), meta.name.clone())]), service(None))]
}

/// Routes attach even to a listener that gets no server, and it keeps its hosts from the others.
fn servers<'a>(
    cluster: &Cluster<'a>,
    gateway: &GatewaySpec,
    owners: &[(&'a Arc<Meta>, &'a Vec<Listener>)],
    parents: &mut Parents<'a>,
    findings: &mut Vec<Finding>,
) -> Vec<Server> {
    let mut servers = Vec::new();
    let mut taken = Taken::default();
    for &(owner, listeners) in owners {
        for (index, listener) in listeners.iter().enumerate() {
            let pointer = format!("/spec/listeners/{index}");
            if cluster.routing().listener_conflicts && !taken.claim(listener) {
                let cause = format!("the listener {} clashes with an earlier one on its port (G3)", listener.name);
                findings.push(Flaw::new(pointer, cause, "give it another port or hostname").finding(owner));
                continue;
            }
            let name =
                format!("{}/{}", owner.namespace, cluster.generated_name(&[&owner.name, GENERATED, &listener.name]));
            match tls(cluster, owner, gateway, listener, &pointer) {
                Ok(tls) => servers.push(Server {
                    hosts: vec![server_host(owner, listener)],
                    tls,
                    ..Server::new(name.clone(), owner.created, listener.port, &listener.protocol)
                }),
                Err(flaw) => findings.push(flaw.finding(owner)),
            }
            parents.add(Parent { owner, listener, name });
        }
    }
    servers
}

/// Attachment has checked the namespace already. It stays in the host because servers clash by this text (R11).
fn server_host(owner: &Meta, listener: &Listener) -> String {
    let host = listener.hostname.as_deref().unwrap_or("*");
    match listener.allowed_routes.namespaces.from.as_deref() {
        None | Some("Same") => format!("{}/{host}", owner.namespace),
        _ => host.to_owned(),
    }
}

/// The hostnames in use on each port. `None` is a listener that cannot share its port.
#[derive(Default)]
struct Taken<'a>(HashMap<u16, HashSet<Option<&'a str>>>);

impl<'a> Taken<'a> {
    fn claim(&mut self, listener: &'a Listener) -> bool {
        let on_port = self.0.entry(listener.port).or_default();
        match listener.protocol.as_str() {
            "TCP" | "UDP" => on_port.is_empty() && on_port.insert(None),
            _ => !on_port.contains(&None) && on_port.insert(Some(listener.hostname.as_deref().unwrap_or("*"))),
        }
    }
}

/// The TLS settings of a listener's server, or why it gets no server.
fn tls(
    cluster: &Cluster,
    owner: &Meta,
    gateway: &GatewaySpec,
    listener: &Listener,
    pointer: &str,
) -> Result<Option<ServerTls>, Flaw> {
    let routing = cluster.routing();
    let protocol = listener.protocol.as_str();
    let is_stable = match protocol {
        "HTTP" | "HTTPS" => true,
        "TLS" => routing.stable_tls_routes,
        "TCP" => routing.stable_tcp_routes,
        _ => {
            let cause = format!("a gateway has no listener for the protocol `{protocol}` (G3)");
            return Err(Flaw::new(format!("{pointer}/protocol"), cause, "use HTTP, HTTPS, TLS or TCP"));
        }
    };
    if !is_stable && !cluster.has_alpha_api() {
        return Err(Flaw::needs_alpha_api(format!("{pointer}/protocol"), &format!("a {protocol} listener")));
    }
    listener.tls.as_ref().map(|tls| Secured { cluster, owner, gateway, listener, tls, pointer }.settings()).transpose()
}
