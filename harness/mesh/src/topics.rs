//! What the input speaks of, and what it is silent on.
//!
//! One rule decides what may be assumed: an input that has one thing of a [`Topic`] is taken to have them all. What it
//! then lacks does not exist. A resource that is refused or binds to nothing speaks as much as any other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_resources::{ApplyTo, Gateway, Kind, Meta, Operation, Service, VirtualService, selects};
use chainproof_xds::proto::{items, text};

use crate::{Mesh, Proxy};

/// Things of one kind, in one place.
#[derive(Clone, Copy)]
pub enum Topic<'a> {
    /// The Gateways of the mesh.
    Gateways,
    /// Those that select one proxy.
    GatewaysOf(&'a Proxy),
    /// The routes that are meant for gateways.
    GatewayRoutes,
    /// The Services of a namespace.
    ServicesIn(&'a str),
    /// Those that select one proxy.
    ServicesOf(&'a Proxy),
    /// The services that could have this host: those of the namespace in it, and for any other host, all.
    /// A Service also speaks of a route's short name for it, which misses it from another namespace.
    Host(&'a str),
    /// The subsets of a host. Its service speaks of them, and so does a DestinationRule.
    SubsetsOf(&'a str),
    /// The labels of a namespace.
    Namespace(&'a str),
    /// The workloads of a namespace.
    WorkloadsIn(&'a str),
    /// The services that use a waypoint. Its Namespace speaks of them too, since that can name it for them all.
    UsersOf(&'a Proxy),
    /// The clusters that patches add.
    AddedClusters,
}

/// The endings of the services that a McpBridge lists itself.
const FIXED_REGISTRIES: [&str; 2] = [".dns", ".static"];

/// Higress finds the services with these endings in registries that run elsewhere.
const LIVE_REGISTRIES: [&str; 4] = [".nacos", ".consul", ".eureka", ".zookeeper"];

/// The topics of an input. [`Mesh::speaks_of`] reads them.
#[derive(Clone, Default)]
pub struct Topics {
    /// An input with running Pods was read from a cluster, and speaks of everything.
    is_whole_cluster: bool,
    has_gateways: bool,
    gateways: Vec<Arc<Gateway>>,
    has_gateway_routes: bool,
    has_services: bool,
    has_bridge: bool,
    /// For each namespace that has a Service.
    services: HashMap<String, Vec<Arc<Service>>>,
    misread_hosts: HashSet<String>,
    hosts_with_rules: HashSet<String>,
    namespaces: HashSet<String>,
    namespaces_with_workloads: HashSet<String>,
    /// By namespace.
    used_waypoints: HashMap<String, Vec<String>>,
    adds_clusters: bool,
}

impl Topics {
    pub(crate) fn of(mesh: &Mesh) -> Self {
        let store = &mesh.store;
        let mut patches = store.user_envoy_filters.iter().flat_map(|filter| &filter.patches);
        let mut topics = Self {
            is_whole_cluster: store.all_workloads.iter().any(|pod| pod.address.is_some()),
            has_gateways: store.gateways.iter().any(|gateway| !gateway.servers.is_empty()),
            gateways: store.gateways.clone(),
            has_gateway_routes: store.routes_by_gateway.values().next().is_some(),
            misread_hosts: misread_hosts(mesh),
            hosts_with_rules: store.destination_rules.iter().map(|rule| rule.host.clone()).collect(),
            adds_clusters: patches.any(|patch| patch.apply_to == ApplyTo::Cluster && patch.operation == Operation::Add),
            ..Self::default()
        };
        for meta in mesh.resources.iter().filter(|meta| !meta.is_installed()) {
            topics.add(mesh, meta);
        }
        for pod in store.all_workloads.iter().filter(|pod| pod.meta.as_ref().is_some_and(|meta| !meta.is_installed())) {
            topics.namespaces_with_workloads.insert(pod.namespace.clone());
        }
        topics
    }

    fn add(&mut self, mesh: &Mesh, meta: &Meta) {
        let namespace = &meta.namespace;
        match meta.kind {
            Kind::Gateway => self.has_gateways = true,
            Kind::ApiGateway if !mesh.waypoints.services(namespace, &meta.name).is_empty() => {
                self.used_waypoints.entry(namespace.clone()).or_default().push(meta.name.clone());
            }
            Kind::VirtualService => self.has_gateway_routes |= !is_for_the_mesh(mesh, meta),
            Kind::HttpRoute | Kind::GrpcRoute | Kind::TlsRoute | Kind::TcpRoute => {
                let mut parents = items(&meta.manifest.spec()["parentRefs"]).iter();
                self.has_gateway_routes |= parents.any(|parent| !text(&parent["kind"]).starts_with("Service"));
            }
            Kind::Service => {
                // That of a gateway or of the control plane says nothing of where the applications are.
                self.has_services |=
                    *namespace != mesh.root_namespace || meta.manifest.spec()["type"] == "ExternalName";
                let all = || mesh.store.services_by_namespace.get(namespace).to_vec();
                self.services.entry(namespace.clone()).or_insert_with(all);
            }
            Kind::ServiceEntry => self.has_services = true,
            Kind::McpBridge => self.has_bridge = true,
            Kind::WorkloadEntry => _ = self.namespaces_with_workloads.insert(namespace.clone()),
            Kind::Namespace => _ = self.namespaces.insert(meta.name.clone()),
            _ => {}
        }
    }

    /// Takes on the topics of another version of the same input: what only that one has, this one lacks for certain.
    pub fn extend(&mut self, other: Self) {
        self.is_whole_cluster |= other.is_whole_cluster;
        self.has_gateways |= other.has_gateways;
        self.has_gateway_routes |= other.has_gateway_routes;
        self.has_services |= other.has_services;
        self.has_bridge |= other.has_bridge;
        self.adds_clusters |= other.adds_clusters;
        self.gateways.extend(other.gateways);
        self.misread_hosts.extend(other.misread_hosts);
        self.hosts_with_rules.extend(other.hosts_with_rules);
        self.namespaces.extend(other.namespaces);
        self.namespaces_with_workloads.extend(other.namespaces_with_workloads);
        for (namespace, services) in other.services {
            self.services.entry(namespace).or_default().extend(services);
        }
        for (namespace, names) in other.used_waypoints {
            self.used_waypoints.entry(namespace).or_default().extend(names);
        }
    }
}

/// The hosts that routes look for in their own namespace, by the name of a Service that is surely in another, or
/// by that of a registry.
fn misread_hosts(mesh: &Mesh) -> HashSet<String> {
    let is_placed = |meta: &&Arc<Meta>| !mesh.is_namespace_guessed || meta.manifest.namespace.is_some();
    let names: HashSet<_> = mesh.resources_of(Kind::Service).filter(is_placed).map(|meta| meta.name.as_str()).collect();
    let mut hosts = HashSet::new();
    for routes in mesh.store.mesh_routes.iter().chain(mesh.store.routes_by_gateway.values()) {
        let Some(meta) = routes.meta.as_ref().filter(is_placed) else { continue };
        for to in routes.destinations().filter(|to| !mesh.has_service(&to.host)) {
            let stem = mesh.install.cluster_domain.stem(&to.host).and_then(|stem| stem.split_once('.'));
            let Some((name, namespace)) = stem else { continue };
            // An application's Service may well share a registry's name, but hardly its port too.
            let is_meant = |registry: &Service| {
                namespace == mesh.root_namespace || to.port_number().is_some_and(|port| registry.port(port).is_some())
            };
            if (namespace == meta.namespace && names.contains(name)) || mesh.registry_named(name).is_some_and(is_meant)
            {
                hosts.insert(to.host.clone());
            }
        }
    }
    hosts
}

/// Whether a VirtualService names no gateway, and no host that only a gateway could serve.
fn is_for_the_mesh(mesh: &Mesh, routes: &Meta) -> bool {
    let listed = |field| items(&routes.manifest.spec()[field]).iter().map(text);
    let is_of_a_service = |host: String| {
        mesh.install.cluster_domain.stem(&host).is_some() || !mesh.store.services_by_host.get(&host).is_empty()
    };
    listed("gateways").all(|gateway| gateway == VirtualService::MESH)
        && listed("hosts").all(|host| is_of_a_service(routes.qualified_host(host)))
}

impl Mesh {
    /// Whether the input is taken to hold all of the topic, so that nothing of it may be assumed.
    pub fn speaks_of(&self, topic: Topic) -> bool {
        let topics = &self.topics;
        if topics.is_whole_cluster {
            return true;
        }
        match topic {
            Topic::Gateways => topics.has_gateways,
            Topic::GatewaysOf(proxy) => {
                topics.gateways.iter().any(|gateway| gateway.applies_to(&proxy.namespace, &proxy.labels))
            }
            Topic::GatewayRoutes => topics.has_gateway_routes,
            Topic::ServicesIn(namespace) => topics.services.contains_key(namespace),
            Topic::ServicesOf(proxy) => {
                let mut services = topics.services.get(&proxy.namespace).into_iter().flatten();
                services.any(|service| !service.selector.is_empty() && selects(&service.selector, &proxy.labels))
            }
            Topic::Host(host) => self.has_service(host) || self.speaks_of_unknown_host(host),
            Topic::SubsetsOf(host) => self.has_service(host) || topics.hosts_with_rules.contains(host),
            Topic::Namespace(name) => topics.namespaces.contains(name),
            Topic::WorkloadsIn(namespace) => topics.namespaces_with_workloads.contains(namespace),
            Topic::UsersOf(waypoint) => {
                let mut used = topics.used_waypoints.get(&waypoint.namespace).into_iter().flatten();
                topics.namespaces.contains(&waypoint.namespace)
                    || used.any(|name| Some(name.as_str()) == waypoint.gateway_name())
            }
            Topic::AddedClusters => topics.adds_clusters,
        }
    }

    /// The service of a McpBridge's registry.
    pub fn registry_named(&self, name: &str) -> Option<&Service> {
        let hosts = FIXED_REGISTRIES.iter().map(|ending| format!("{name}{ending}"));
        let mut services = hosts.flat_map(|host| self.store.services_by_host.get(&host));
        services.find(|service| service.is_of_registry()).map(|service| &**service)
    }

    fn has_service(&self, host: &str) -> bool {
        !self.store.services_by_host.get(host).is_empty()
    }

    fn speaks_of_unknown_host(&self, host: &str) -> bool {
        if let Some(namespace) = self.install.cluster_domain.namespace_in(host) {
            return self.speaks_of(Topic::ServicesIn(namespace)) || self.topics.misread_hosts.contains(host);
        }
        let ends_in = |endings: &[&str]| {
            self.control_plane.dialect.ingress_controller && endings.iter().any(|ending| host.ends_with(ending))
        };
        if ends_in(&FIXED_REGISTRIES) {
            self.topics.has_bridge
        } else {
            self.topics.has_services && !ends_in(&LIVE_REGISTRIES)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Role;
    use crate::testing::{mesh, proxy, resource};

    #[test]
    fn one_thing_speaks_of_its_whole_topic_and_of_no_other() {
        let service = resource("Service", "shop/cart", "selector: {app: cart}, ports: [{port: 80}]");
        let routes = |spec: &str| {
            resource("VirtualService", "v", &format!("{spec}, http: [{{route: [{{destination: {{host: cart}}}}]}}]"))
        };
        let from_afar = service.clone() + &routes("hosts: [a.com]").replace("\"shop\"", "\"pay\"");
        let rule = resource("DestinationRule", "pay/r", "host: a");
        let running = "---\n{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {}, status: {podIP: 10.0.0.1}}\n";
        let cart = proxy(Role::SidecarInbound, "app=cart");
        let web = proxy(Role::SidecarInbound, "app=web");
        for (row, (yaml, topic, expected)) in [
            ("", Topic::Host("api.example.com"), false),
            (&service, Topic::Host("api.example.com"), true),
            (&service, Topic::Host("other.shop.svc.cluster.local"), true),
            (&service, Topic::Host("other.pay.svc.cluster.local"), false),
            (&service, Topic::ServicesOf(&cart), true),
            (&service, Topic::ServicesOf(&web), false),
            (&service, Topic::SubsetsOf("cart.shop.svc.cluster.local"), true),
            (&service, Topic::WorkloadsIn("shop"), false),
            (&from_afar, Topic::Host("cart.pay.svc.cluster.local"), true),
            (&rule, Topic::SubsetsOf("a.pay.svc.cluster.local"), true),
            (&rule, Topic::Host("a.pay.svc.cluster.local"), false),
            (&routes("hosts: [cart]"), Topic::GatewayRoutes, false),
            (&routes("hosts: [cart], gateways: [nowhere]"), Topic::GatewayRoutes, true),
            (&routes("hosts: [shop.example.com]"), Topic::GatewayRoutes, true),
            (running, Topic::Host("other.pay.svc.cluster.local"), true),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(mesh("istio-1.30", yaml).speaks_of(topic), expected, "row {row}");
        }
    }

    #[test]
    fn only_a_bridge_speaks_of_higress_s_registries() {
        let mesh = mesh("higress-2.2", &resource("Service", "cart", "ports: [{port: 80}]"));
        for (host, expected) in [("a.dns", false), ("a.group.public.nacos", false), ("a.example.com", true)] {
            assert_eq!(mesh.speaks_of(Topic::Host(host)), expected, "{host}");
        }
    }
}
