use chainproof_mesh::Role;
use chainproof_xds::proto::text;
use serde_json::Value;

use crate::config::Connection;
use crate::testing::{mesh, names, plan, proxy, resource};
use crate::{Options, plan as plan_with};

const HOST: &str = "a.pay.svc.cluster.local";

fn service() -> String {
    resource("Service", "pay/a", "ports: [{name: http, port: 80}]")
}

fn rule(id: &str, host: &str, more: &str) -> String {
    resource("DestinationRule", id, &format!("host: '{host}', {more}"))
}

fn clusters(role: Role, yaml: &str) -> Vec<Value> {
    let config = plan(&mesh("istio-1.30", yaml), &proxy(role, "app=cart")).config;
    config.clusters.into_iter().filter(|cluster| !text(&cluster["name"]).contains("upstream")).collect()
}

#[test]
fn cl1_each_kind_of_proxy_has_its_own_fixed_clusters() {
    let own = resource("Service", "cart", "selector: {app: cart}, ports: [{name: dns, port: 53, protocol: UDP}]");
    for (role, expected) in [
        (Role::Gateway, "BlackHoleCluster"),
        (Role::SidecarInbound, "BlackHoleCluster PassthroughCluster inbound|53|| InboundPassthroughCluster"),
    ] {
        assert_eq!(names(&clusters(role, &own)), expected);
    }
}

#[test]
fn cl3_the_nearest_namespace_with_a_rule_decides() {
    let subset = |id: &str, host: &str, more: &str| {
        rule(id, host, &format!("subsets: [{{name: {}}}], {more}", id.rsplit('/').next().unwrap()))
    };
    let root = subset("istio-system/root", "*.local", "");
    let owner = subset("pay/owner", "a", "");
    for (rules, expected) in [
        (root.clone(), "root"),
        (root.clone() + &owner, "owner"),
        (owner.clone() + &subset("shop/client", "*.local", ""), "client"),
        (owner.clone() + &subset("pay/second", "a", ""), "owner second"),
        (owner.clone() + &subset("other/stranger", HOST, ""), "owner"),
        (root + &subset("pay/private", "a", "exportTo: ['.']"), "root"),
        (owner.clone() + &subset("shop/picky", HOST, "workloadSelector: {matchLabels: {app: cart}}"), "picky"),
        (owner + &subset("shop/picky", HOST, "workloadSelector: {matchLabels: {app: other}}"), ""),
    ] {
        let clusters = clusters(Role::Gateway, &(service() + &rules));
        let subsets = clusters.iter().filter_map(|cluster| text(&cluster["name"]).split('|').nth(2));
        assert_eq!(itertools::join(subsets.filter(|subset| !subset.is_empty()), " "), expected, "{rules}");
    }
}

#[test]
fn cl4_and_cl5_the_service_and_its_rule_decide_a_cluster_s_type_and_socket() {
    let entry = |more: &str| {
        resource(
            "ServiceEntry",
            "a",
            &format!("hosts: [a.com], ports: [{{name: p, number: 80, protocol: HTTP}}], {more}"),
        )
    };
    let with_policy = |policy: &str| service() + &rule("pay/a", "a", &format!("trafficPolicy: {{{policy}}}"));
    let no_mtls = resource("PeerAuthentication", "pay/default", "mtls: {mode: DISABLE}");
    for (yaml, expected) in [
        (service(), "EDS LEAST_REQUEST automatic"),
        (service() + &no_mtls, "EDS LEAST_REQUEST plain"),
        (with_policy("tls: {mode: SIMPLE}, loadBalancer: {simple: ROUND_ROBIN}"), "EDS  tls"),
        (with_policy("tls: {mode: SIMPLE}, portLevelSettings: [{port: {number: 80}}]"), "EDS LEAST_REQUEST automatic"),
        (entry("resolution: DNS"), "STRICT_DNS LEAST_REQUEST plain"),
        (entry("resolution: NONE"), "ORIGINAL_DST CLUSTER_PROVIDED plain"),
    ] {
        let cluster = &clusters(Role::SidecarOutbound, &yaml)[0];
        let has = |field| cluster.get(field).is_some();
        let socket = if has("transport_socket_matches") {
            "automatic"
        } else if has("transport_socket") {
            "tls"
        } else {
            "plain"
        };
        assert_eq!(format!("{} {} {socket}", text(&cluster["type"]), text(&cluster["lb_policy"])), expected, "{yaml}");
    }
}

#[test]
fn a_connection_pool_sets_the_timeout_and_the_limits_that_it_names() {
    let pool = "trafficPolicy: {connectionPool: {tcp: {connectTimeout: 1m, maxConnections: 5}}}";
    let cluster = &clusters(Role::Gateway, &(service() + &rule("pay/a", "a", pool)))[0];
    assert_eq!(cluster["connect_timeout"], "60s");
    let limits = &cluster["circuit_breakers"]["thresholds"][0];
    assert_eq!([&limits["max_connections"], &limits["max_requests"]], [5, u32::MAX]);
}

#[test]
fn cl6_a_cluster_is_assumed_only_where_another_file_could_give_it() {
    let pod = "---\n{apiVersion: v1, kind: Pod, metadata: {name: cart, labels: {app: cart}}, spec: {}}\n";
    let with_subsets = rule("pay/a", "a", "subsets: [{name: v1}]");
    for (destination, more, is_literal, expected) in [
        ("host: b.com", "", true, true),
        ("host: b.com", pod, false, true),
        ("host: b.com", pod, true, false),
        ("host: a, port: {number: 81}", "", false, false),
        ("host: a, subset: v2", "", false, true),
        ("host: a, subset: v2", &with_subsets, false, false),
    ] {
        let routes = resource(
            "VirtualService",
            "pay/a",
            &format!("hosts: [a], http: [{{route: [{{destination: {{{destination}}}}}]}}]"),
        );
        let options = Options { connections: &[Connection::default()], is_literal, ..Options::default() };
        let mesh = mesh("istio-1.30", &(service() + &routes + more));
        let config = plan_with(&mesh, &proxy(Role::SidecarOutbound, "app=cart"), options).unwrap().config;
        let wanted = &config.routes[0]["virtual_hosts"][0]["routes"][0]["route"]["cluster"];
        assert_eq!(config.clusters.iter().any(|cluster| cluster["name"] == *wanted), expected, "{destination} {more}");
    }
}
