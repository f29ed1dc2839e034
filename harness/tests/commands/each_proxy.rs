//! `proxy.each`: every chain of every proxy.

use rstest::rstest;

use crate::fixtures::*;
use crate::support::Folder;

const SIDECARS: &str = include_str!("../../../scenarios/paths/sidecars.manifests.yaml");
const AMBIENT: &str = include_str!("../../../scenarios/paths/ambient.manifests.yaml");

const CLOSED_PORT: &str = "---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: closed, namespace: shop}
spec: {selector: {matchLabels: {app: pay}}, action: DENY, rules: [{to: [{operation: {ports: ['8080']}}]}]}
";

/// `proxy` is on line 3, and the request on line 4.
fn each(manifests: &str, proxy: &str, request: &str) -> Folder {
    let folder = mesh(manifests);
    let keys = format!("proxy: {{{proxy}, each: true}}\nrequests: [{{{request}}}]\n");
    folder.write("checks/each.yaml", format!("dialects: istio-1.30\nresources: [../mesh.yaml]\n{keys}"));
    folder
}

#[test]
fn a_failure_names_the_proxy_and_the_chain() {
    let proxy = "role: sidecar-inbound, namespace: shop, tls: mtls";
    let folder = each(&format!("{SIDECARS}{CLOSED_PORT}"), proxy, "expect: {status: 200}");
    let report = folder.run("run checks --format json").exits(1).json();
    assert_eq!(
        report["results"][0]["detail"],
        "checks/each.yaml:4: GET / on shop/pay (sidecar-inbound), port 8080, chain 0.0.0.0_8080, mTLS: \
         `status` should be 200, but Envoy gave 403"
    );
}

#[test]
fn equal_proxies_are_tried_once() {
    let ingress = SIDECARS.split("---\n").find(|manifest| manifest.contains("templates: gateway")).unwrap();
    let twin = ingress
        .replace("name: ingress,", "name: twin,")
        .replace("istio: ingressgateway", "istio: ingressgateway, zone: b");
    let named_alike = format!("{SIDECARS}---\n{twin}").replace("labels: {istio:", "labels: {app: edge, istio:");
    let folder = each(&named_alike, "role: gateway", "expect: {status: 418}");
    let report = folder.run("run checks --format json").exits(1).says("The same goes for istio-system/twin").json();
    assert_eq!(list(&report["results"][0]["requests"]).len(), 1);
}

#[test]
fn tcp_chains_are_a_caveat_unless_only_http_is_meant() {
    let pay = "workload: pay, role: sidecar-inbound";
    let silent = each(SIDECARS, pay, "expect: {order: [cors]}");
    silent.run("run checks --strict").exits(1).says("1 passed").says("port 9190, chain 0.0.0.0_9190");
    each(SIDECARS, pay, "protocol: http, expect: {order: [cors]}").run("run checks --strict").exits(0);
}

#[test]
fn a_network_filter_is_expected_of_tcp_chains_too() {
    let folder = each(SIDECARS, "workload: pay, role: sidecar-inbound, port: 9190", "expect: {order: [hcm]}");
    folder.run("run checks").exits(1).says("http_connection_manager was not reached");
}

#[test]
fn a_waypoint_has_the_chains_of_its_services() {
    let folder = each(AMBIENT, "role: waypoint", "expect: {status: 200}");
    folder.run("run checks --strict").exits(0).says("orders.shop.svc.cluster.local");
}

#[rstest]
#[case("role: waypoint", "expect: {status: 200}", "each.yaml:3: `proxy` describes no proxy")]
#[case("role: gateway, namespace: shop", "expect: {status: 200}", "each.yaml:3: `proxy` describes no proxy")]
#[case("role: gateway", "protocol: tcp, expect: {closed: true}", "each.yaml:4: no chain of these proxies")]
#[case("workload: pay, role: sidecar-inbound", "port: 9190, expect: {status: 200}", "they are TCP chains")]
fn an_empty_set_is_an_error(#[case] proxy: &str, #[case] request: &str, #[case] cause: &str) {
    each(SIDECARS, proxy, request).run("run checks").exits(2).says(cause);
}
