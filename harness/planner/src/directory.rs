//! The names by which a connection to one proxy is made: what its host resolves to, and the SNI that a sidecar sends.

use chainproof_mesh::{Mesh, Role, Topic};
use chainproof_resources::{Address, ClusterDomain, Service, ServicePort, Subset, selects};
use chainproof_xds::config::{Directory, Record, Served};

use crate::config::Connection;
use crate::generate::sni_name;
use crate::select::{Selection, own_services, target_port};

pub fn directory(selection: &Selection, connections: &[Connection]) -> Directory {
    if selection.proxy.role == Role::Gateway {
        return Directory::default();
    }
    let record = |connection: &Connection| {
        let host = connection.hostname()?;
        let namespace = connection.from.namespace.as_deref().filter(|_| selection.proxy.role != Role::SidecarOutbound);
        Some((host.to_owned(), resolve(selection, host, namespace.unwrap_or(&selection.proxy.namespace))?))
    };
    Directory { records: connections.iter().filter_map(record).collect(), served: served(selection) }
}

/// `None` where the input is silent on the name. `namespace` is the client's.
fn resolve(selection: &Selection, host: &str, namespace: &str) -> Option<Record> {
    let mesh = selection.mesh;
    let Some(mut service) = search(mesh, &host.to_ascii_lowercase(), namespace) else {
        // A short name does not reach the Service of another namespace.
        let is_unknown = selection.proxy.role == Role::SidecarOutbound
            && !host.contains('.')
            && mesh.speaks_of(Topic::ServicesIn(namespace));
        let host = mesh.install.cluster_domain.service_host(host, namespace);
        return is_unknown.then_some(Record { host, address: None });
    };
    for _ in 0..ClusterDomain::MOST_ALIASES {
        let Some(target) = service.external_name().map(|name| name.trim_end_matches('.')) else { break };
        match named(mesh, target) {
            Some(next) => service = next,
            None => return Some(Record { host: target.to_owned(), address: None }),
        }
    }
    let address = if let Address::Ip(address) = selection.address_of(service) { Some(address) } else { None };
    Some(Record { host: service.host.clone(), address })
}

fn search<'m>(mesh: &'m Mesh, name: &str, namespace: &str) -> Option<&'m Service> {
    mesh.install.cluster_domain.search_list(name, namespace).iter().find_map(|full| named(mesh, full))
}

fn named<'m>(mesh: &'m Mesh, host: &str) -> Option<&'m Service> {
    mesh.store.services_by_host.get(host).first().map(|service| &**service)
}

fn served(selection: &Selection) -> Vec<Served> {
    if selection.proxy.role != Role::SidecarInbound {
        return Vec::new();
    }
    let mut served = Vec::new();
    for service in own_services(selection.mesh, selection.proxy) {
        for port in service.stream_ports() {
            let Some(target) = target_port(selection.workload, port) else { continue };
            let server_name = server_name(selection, service, port);
            served.push(Served { host: service.host.clone(), port: port.number, target, server_name });
        }
    }
    served
}

/// The name of the client's cluster, unless a DestinationRule states another.
fn server_name(selection: &Selection, service: &Service, port: &ServicePort) -> String {
    let rule = selection.mesh.registry.destination_rules.find(service, &service.namespace, None);
    let subset = rule.and_then(|rule| routed_subset(selection, service, &rule.subsets));
    match rule.and_then(|rule| rule.policy(port.number, subset).tls).filter(|tls| !tls.sni.is_empty()) {
        Some(stated) => stated.sni.clone(),
        None => sni_name(port.number, subset.map_or("", |subset| &subset.name), &service.host),
    }
}

/// The subset by which the service's routes lead to this pod. The last rule goes first, since it is the default.
fn routed_subset<'r>(selection: &Selection, service: &Service, subsets: &'r [Subset]) -> Option<&'r Subset> {
    let routes = selection.mesh.store.mesh_routes_by_host.get(&service.host).first()?;
    let streams = routes.tcp.iter().chain(&routes.tls).map(|rule| &rule.route);
    let splits = streams.chain(routes.http.iter().map(|rule| &rule.route)).rev();
    for to in splits.flatten().map(|to| &to.destination).filter(|to| to.host == service.host) {
        let subset = subsets.iter().find(|subset| subset.name == to.subset);
        if to.subset.is_empty() || subset.is_some_and(|subset| selects(&subset.labels, &selection.proxy.labels)) {
            return subset;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Options;
    use crate::config::{Dial, Dialling, Peer};
    use crate::testing::{mesh, proxy, resource};

    fn dial(yaml: &str, role: Role, connection: Connection) -> Dial {
        let options = Options { connections: std::slice::from_ref(&connection), ..Options::default() };
        let plan = crate::plan(&mesh("istio-1.30", yaml), &proxy(role, "app=cart,version=v1"), options).unwrap();
        plan.config.dial(role, &connection).unwrap()
    }

    #[test]
    fn a_connection_goes_to_the_address_that_its_host_has_in_the_cluster() {
        let service = |id, address: &str| {
            resource(
                "Service",
                id,
                &format!("clusterIP: {address}, ports: [{{name: api, port: 81}}, {{name: http, port: 80}}]"),
            )
        };
        let alias = |id, to: &str| resource("Service", id, &format!("type: ExternalName, externalName: {to}"));
        let yaml = [
            service("pay/cart", "10.0.0.1"),
            service("shop/cart", "10.0.0.2"),
            service("pay/till", "10.0.0.3"),
            alias("shop/basket", "cart.pay.svc.cluster.local"),
            alias("shop/bag", "basket.shop.svc.cluster.local"),
        ];
        for (host, port, address) in [
            ("cart", 81, "10.0.0.2"),
            ("cart", 80, "10.0.0.2"),
            ("cart.pay", 81, "10.0.0.1"),
            ("cart.pay.svc.cluster.local.", 81, "10.0.0.1"),
            ("basket", 81, "10.0.0.1"),
            ("bag.shop.svc.cluster.local", 81, "10.0.0.1"),
            ("10.0.0.3", 81, "10.0.0.3"),
            ("198.51.100.9", 81, "198.51.100.9"),
            ("till", 81, "192.0.2.254"),
        ] {
            let connection = Connection { host: Some(host.to_owned()), port: Some(port), ..Connection::default() };
            let dial = dial(&yaml.concat(), Role::SidecarOutbound, connection);
            assert_eq!(dial.destination.ip().to_string(), address, "{host}:{port}");
        }
    }

    #[test]
    fn a_client_with_an_identity_asks_for_the_service_as_a_sidecar_does() {
        let ports = |number| format!("selector: {{app: cart}}, ports: [{{name: tcp, port: {number}, targetPort: 90}}]");
        let services = resource("Service", "cart", &ports(80)) + &resource("Service", "trolley", &ports(81));
        let rule = |spec: &str| resource("DestinationRule", "cart", &format!("host: cart, {spec}"));
        let subsets = rule("subsets: [{name: v2, labels: {version: v2}}, {name: v1, labels: {version: v1}}]");
        let split = ["v2", "v1"].map(|name| format!("{{destination: {{host: cart, subset: {name}}}, weight: 50}}"));
        let spec = format!("hosts: [cart], tcp: [{{route: [{}]}}]", split.join(", "));
        let routed = subsets.clone() + &resource("VirtualService", "cart", &spec);
        for (more, host, expected) in [
            ("", None, "outbound_.80_._.cart.shop.svc.cluster.local"),
            ("", Some("trolley"), "outbound_.81_._.trolley.shop.svc.cluster.local"),
            (&subsets, None, "outbound_.80_._.cart.shop.svc.cluster.local"),
            (&routed, None, "outbound_.80_.v1_.cart.shop.svc.cluster.local"),
            (&rule("trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: a.example.com}}"), None, "a.example.com"),
        ] {
            let from = Peer { namespace: Some("shop".into()), service_account: Some("web".into()), ..Peer::default() };
            let connection = Connection { host: host.map(str::to_owned), from, ..Connection::default() };
            let dial = dial(&(services.clone() + more), Role::SidecarInbound, connection);
            assert_eq!(dial.sni.as_deref(), Some(expected), "{host:?} {more}");
        }
    }
}
