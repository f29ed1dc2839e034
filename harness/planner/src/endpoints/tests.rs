//! The endpoints that a gateway is told of.

use chainproof_mesh::Role;
use chainproof_xds::compare::compare;
use chainproof_xds::proto::{items, text};
use chainproof_xds::view::LoadAssignment;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::config::Config;
use crate::testing::{mesh, plan, proxy, resource};

const CART: &str = "outbound|80||cart.shop.svc.cluster.local";
const STABLE: &str = "outbound|80|stable|cart.shop.svc.cluster.local";
const BANK: &str = "outbound|80||bank.example.com";

/// With a sidecar, and the labels `app: cart` and these.
fn pod(name: &str, labels: &str) -> String {
    let labels = format!("{{app: cart, security.istio.io/tlsMode: istio, {labels}}}");
    let spec = "{containers: [{name: app, ports: [{name: web, containerPort: 8081}]}]}";
    format!("---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {name}, labels: {labels}}}\nspec: {spec}\n")
}

fn cart(target: &str) -> String {
    resource(
        "Service",
        "cart",
        &format!("selector: {{app: cart}}, ports: [{{name: http, port: 80, targetPort: {target}}}]"),
    )
}

fn bank(rest: &str) -> String {
    let ports = "ports: [{name: http, number: 80, protocol: HTTP}]";
    resource("ServiceEntry", "bank", &format!("hosts: [bank.example.com], {ports}, {rest}"))
}

fn rule(rest: &str) -> String {
    resource("DestinationRule", "cart", &format!("host: cart, {rest}"))
}

fn machine(rest: &str) -> String {
    resource("WorkloadEntry", "machine", &format!("labels: {{app: cart}}, {rest}"))
}

fn config(dialect: &str, resources: &[String]) -> Config {
    plan(&mesh(dialect, &resources.concat()), &proxy(Role::Gateway, "istio-locality=west.a,tier=gold")).config
}

/// From EDS, or from the cluster itself.
fn groups<'a>(config: &'a Config, cluster: &str) -> &'a [Value] {
    let inline = config.clusters.iter().map(|cluster| &cluster["load_assignment"]);
    config.endpoints.iter().chain(inline).map(LoadAssignment).find(|one| one.name() == cluster).unwrap().groups()
}

fn members<'a>(config: &'a Config, cluster: &str) -> Vec<&'a Value> {
    groups(config, cluster).iter().flat_map(|group| items(&group["lb_endpoints"])).collect()
}

fn label(member: &Value) -> &str {
    text(&member["metadata"]["filter_metadata"]["istio"]["workload"])
}

#[test]
fn ep1_ep2_a_cluster_has_what_its_service_and_subset_select_each_on_its_own_port() {
    let stable = rule("subsets: [{name: stable, labels: {version: v1}}]");
    let own_port = machine("address: 203.0.113.1, ports: {http: 9090}");
    let selecting =
        |resolution: &str| bank(&format!("resolution: {resolution}, workloadSelector: {{labels: {{app: cart}}}}"));
    for (resources, cluster, expected) in [
        (vec![cart("8080")], CART, "one:8080 two:8080"),
        (vec![cart("8080"), stable], STABLE, "one:8080"),
        (vec![cart("web")], CART, "one:8081 two:8081"),
        (vec![cart("admin")], CART, ""),
        (vec![cart("8080"), own_port.clone()], CART, "machine:9090 one:8080 two:8080"),
        (vec![cart("web"), own_port], CART, "one:8081 two:8081"),
        (vec![cart("8080"), machine("address: vm.example.com")], CART, "one:8080 two:8080"),
        (vec![selecting("STATIC"), machine("address: vm.example.com")], BANK, "one:80 two:80"),
        (vec![selecting("DNS"), machine("address: vm.example.com")], BANK, "machine:80 one:80 two:80"),
        (vec![bank("resolution: STATIC, endpoints: [{address: 203.0.113.1, ports: {http: 81}}]")], BANK, "bank-0:81"),
    ] {
        let config = config("istio-1.30", &[pod("one", "version: v1"), pod("two", "version: v2"), resources.concat()]);
        let describe = |member: &Value| {
            let workload = label(member).split(';').next().unwrap();
            format!("{workload}:{}", member["endpoint"]["address"]["socket_address"]["port_value"])
        };
        assert_eq!(members(&config, cluster).into_iter().map(describe).sorted().join(" "), expected, "{resources:?}");
    }
}

#[test]
fn ep1_a_service_without_a_selector_has_the_ready_addresses_of_its_slices() {
    let service = resource("Service", "cart", "ports: [{name: http, port: 80}]");
    let legacy = "---\n{apiVersion: v1, kind: Endpoints, metadata: {name: cart}, \
        subsets: [{addresses: [{ip: 203.0.113.1}], ports: [{name: http, port: 81}]}]}\n";
    let slice = "---\n{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, \
        metadata: {name: cart-1, labels: {kubernetes.io/service-name: cart}}, ports: [{name: http, port: 82}], \
        endpoints: [{addresses: [203.0.113.2]}, {addresses: [203.0.113.3], conditions: {ready: false}}]}\n";
    for (listed, address, port) in
        [(legacy.to_owned(), "203.0.113.1", 81), ([legacy, slice].concat(), "203.0.113.2", 82)]
    {
        let config = config("istio-1.30", &[service.clone(), listed]);
        let found = members(&config, CART).into_iter().map(|member| &member["endpoint"]["address"]["socket_address"]);
        assert_eq!(found.collect_vec(), [&json!({"address": address, "port_value": port})]);
    }
}

#[test]
fn a_subset_that_loses_its_pod_differs_and_a_second_replica_does_not() {
    let replica = |name: &str, version: &str| {
        let owner = "ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: cart, uid: a, controller: true}]";
        pod(name, &format!("version: {version}")).replace("labels:", &format!("{owner}, labels:"))
    };
    let with =
        |pods| config("istio-1.30", &[cart("80"), rule("subsets: [{name: stable, labels: {version: v1}}]"), pods]);
    let old = with(replica("cart-0", "v1"));
    for (pods, expected) in
        [(replica("cart-1", "v1") + &replica("cart-2", "v1"), vec![]), (replica("cart-0", "v2"), vec![STABLE])]
    {
        let new = with(pods);
        let changed = compare(&old, &new, &|_| None).into_iter().map(|difference| difference.name).collect_vec();
        assert_eq!(changed, expected);
    }
}

#[test]
fn ep4_an_endpoint_is_labelled_with_its_workload() {
    let listed = bank("resolution: STATIC, endpoints: [{address: 203.0.113.1, labels: {version: v3}}]");
    for (dialect, resources, cluster, expected) in [
        ("istio-1.30", vec![cart("80"), pod("one", "version: v1")], CART, "one;shop;cart;v1;Kubernetes"),
        ("istio-1.30", vec![cart("80"), pod("one", "version: latest")], CART, "one;shop;cart;;Kubernetes"),
        ("istio-1.30", vec![bank("resolution: DNS")], BANK, "bank;shop;bank;;Kubernetes"),
        ("istio-1.30", vec![listed.clone()], BANK, "bank-0;shop;bank-0;v3;Kubernetes"),
        ("istio-1.29", vec![listed], BANK, ";;;v3;Kubernetes"),
    ] {
        assert_eq!(label(members(&config(dialect, &resources), cluster)[0]), expected, "{dialect}");
    }
}

#[test]
fn ep5_an_endpoint_is_marked_for_mtls_unless_a_rule_or_its_own_policy_says_otherwise() {
    let policy = |rest: &str| {
        resource("PeerAuthentication", "cart", &format!("selector: {{matchLabels: {{app: cart}}}}, {rest}"))
    };
    let with_tls = |mode: &str| rule(&format!("trafficPolicy: {{tls: {{mode: {mode}}}}}, subsets: [{{name: stable}}]"));
    for (dialect, resources, cluster, is_marked) in [
        ("istio-1.30", vec![], CART, true),
        ("istio-1.30", vec![policy("mtls: {mode: DISABLE}")], CART, false),
        ("istio-1.30", vec![policy("portLevelMtls: {'8080': {mode: DISABLE}}")], CART, false),
        ("istio-1.30", vec![policy("portLevelMtls: {'80': {mode: DISABLE}}")], CART, true),
        ("istio-1.30", vec![policy("mtls: {mode: DISABLE}"), with_tls("ISTIO_MUTUAL")], CART, true),
        ("istio-1.30", vec![with_tls("DISABLE")], CART, false),
        ("istio-1.30", vec![with_tls("DISABLE")], STABLE, true),
        ("istio-1.31", vec![with_tls("DISABLE")], STABLE, false),
    ] {
        let config = config(dialect, &[cart("8080"), pod("one", ""), resources.concat()]);
        let mark = &members(&config, cluster)[0]["metadata"]["filter_metadata"]["envoy.transport_socket_match"];
        assert_eq!(mark["tlsMode"] == "istio", is_marked, "{dialect}, {cluster}, {resources:?}");
    }
}

#[test]
fn ep6_localities_get_their_priorities_and_shares_from_the_proxy_s_own() {
    let pods = [
        pod("east", "istio-locality: east.a, tier: gold"),
        pod("north", "istio-locality: north.a"),
        pod("same", "istio-locality: west.a"),
        pod("near", "istio-locality: west.b"),
    ];
    let ejects = "outlierDetection: {consecutive5xxErrors: 1}";
    for (detection, settings, field, expected) in [
        ("", "", "priority", json!([null, null, null, null])),
        (ejects, "", "priority", json!([2, 2, null, 1])),
        (ejects, "enabled: false", "priority", json!([null, null, null, null])),
        (ejects, "failover: [{from: west, to: north}]", "priority", json!([3, 2, null, 1])),
        (ejects, "failoverPriority: [tier]", "priority", json!([null, 1, 1, 1])),
        (
            "",
            "distribute: [{from: 'west/*', to: {'west/*': 75, 'east/*': 25}}]",
            "load_balancing_weight",
            json!([25, 1, 38, 38]),
        ),
    ] {
        let rule =
            rule(&format!("trafficPolicy: {{loadBalancer: {{localityLbSetting: {{{settings}}}}}, {detection}}}"));
        let config = config("istio-1.30", &[cart("80"), pods.concat(), rule]);
        let found: Value = groups(&config, CART).iter().map(|group| group[field].clone()).collect();
        assert_eq!(found, expected, "{settings}");
    }
}

#[test]
fn ep7_a_cluster_is_empty_only_where_the_input_shows_all_that_it_could_have() {
    let stable = |labels: &str| cart("80") + &rule(&format!("subsets: [{{name: stable, labels: {{{labels}}}}}]"));
    let stranger = |id: &str| resource("Pod", id, "containers: [{name: app}]");
    let by_slices = resource("Service", "cart", "ports: [{name: http, port: 80}]");
    let group = resource("WorkloadGroup", "machines", "template: {serviceAccount: machine}");
    for (resources, cluster, is_empty) in [
        (vec![cart("80")], CART, false),
        (vec![cart("80"), stranger("office/other")], CART, false),
        (vec![cart("80"), stranger("other")], CART, true),
        (vec![cart("80"), stranger("other"), group], CART, false),
        (vec![by_slices, stranger("other")], CART, false),
        (vec![stable("version: v2")], STABLE, false),
        (vec![stable("version: v2"), pod("one", "version: v1")], STABLE, true),
        (vec![stable("version: v1"), pod("one", "version: v1")], STABLE, false),
        (vec![stable("topology.kubernetes.io/zone: a"), pod("one", "")], STABLE, false),
        (vec![bank("resolution: STATIC")], BANK, true),
    ] {
        assert_eq!(config("istio-1.30", &resources).empty_clusters.contains(cluster), is_empty, "{resources:?}");
    }
}
