use chainproof_mesh::Role;
use chainproof_resources::names::WAYPOINT_MAIN;
use chainproof_xds::proto::{items, text};
use itertools::join;

use crate::config::{Config, Listener};
use crate::testing::{mesh, names, plan, proxy, resource};

fn served(name: &str, port: &str) -> String {
    let metadata = format!("{{name: {name}, namespace: shop, labels: {{istio.io/use-waypoint: way}}}}");
    format!(
        "---\n{{apiVersion: v1, kind: Service, metadata: {metadata}, spec: {{ports: [{{name: {port}, port: 80}}]}}}}\n"
    )
}

fn waypoint(dialect: &str, yaml: &str) -> Config {
    plan(&mesh(dialect, yaml), &proxy(Role::Waypoint, "gateway.networking.k8s.io/gateway-name=way")).config
}

fn main(config: &Config) -> &Listener {
    config.listeners.iter().find(|listener| listener.name() == WAYPOINT_MAIN).unwrap()
}

#[test]
fn wp1_and_wp3_the_release_and_the_protocol_decide_listeners_and_chains() {
    for (dialect, port, listeners, inspects_tls, kinds) in [
        ("istio-1.27", "http", 3, true, "http"),
        ("istio-1.27", "tls", 3, false, "tcp"),
        ("istio-1.28", "http", 3, false, "http"),
        ("istio-1.29", "tls", 5, true, "tcp"),
        ("istio-1.31", "web", 5, false, "tcp http"),
    ] {
        let config = waypoint(dialect, &served("a", port));
        assert_eq!(config.listeners.len(), listeners, "{dialect}");
        let filters = &main(&config).listener_filters;
        assert_eq!(
            filters.iter().any(|filter| filter.name().ends_with("tls_inspector")),
            inspects_tls,
            "{dialect} {port}"
        );
        let chains = main(&config).chains.iter().filter_map(|chain| text(&chain.body["name"]).split('|').nth(2));
        assert_eq!(join(chains, " "), kinds);
    }
}

#[test]
fn wp4_to_wp6_routes_lead_to_its_own_services_or_out() {
    let routes = |name: &str, host: &str| {
        let rule = format!(
            "{{name: {name}, match: [{{uri: {{prefix: /{name}}}}}], route: [{{destination: {{host: {host}}}}}]}}"
        );
        resource("VirtualService", name, &format!("hosts: [a], http: [{rule}]"))
    };
    let others = served("b", "tcp") + &resource("Service", "c", "ports: [{name: http, port: 81}]");
    let yaml = served("a", "http") + &others + &routes("one", "b") + &routes("two", "c");
    let own = "inbound-vip|80|tcp|b.shop.svc.cluster.local";
    let out = "outbound|81||c.shop.svc.cluster.local";
    for (dialect, expected) in [("istio-1.27", vec![own]), ("istio-1.28", vec![own, out])] {
        let config = waypoint(dialect, &yaml);
        let host = &main(&config).chains[0].manager().unwrap().config()["route_config"]["virtual_hosts"][0];
        let clusters: Vec<_> = items(&host["routes"]).iter().map(|route| text(&route["route"]["cluster"])).collect();
        assert_eq!(clusters, expected, "{dialect}");
        assert!([own, out].iter().all(|name| names(&config.clusters).contains(name)));
    }
}
