//! `reach` on the mesh of the tests of `send`.

use std::sync::LazyLock;

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::{list, mesh, text};

static REPORT: LazyLock<Value> =
    LazyLock::new(|| mesh(include_str!("send/mesh.yaml")).run("reach mesh.yaml --format json").exits(0).json());

const SHOP: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: shop, labels: {app: cart}}}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec: {selector: {app: cart}, ports: [{name: http, port: 80}]}
---
";

#[rstest]
#[case::nothing_in_the_way("old/cron", "shop/db", "open", &[])]
#[case::plain_text_to_strict("old/cron", "shop/cart", "closed", &["PeerAuthentication shop/cart"])]
#[case::some_paths_are_denied("shop/web", "shop/cart", "partly", &["AuthorizationPolicy shop/no-admin"])]
#[case::only_with_a_token("shop/web", "shop/account", "partly", &["AuthorizationPolicy shop/account"])]
#[case::only_the_first_request_is_allowed("pay/till", "pay/bank", "partly", &["AuthorizationPolicy pay/read-only"])]
#[case::past_the_waypoint("old/cron", "pay/bank", "open", &[])]
#[case::ztunnel_drops_a_rule_about_http("pay/till", "pay/ledger", "closed", &["AuthorizationPolicy pay/ledger"])]
#[case::one_subset_is_broken(
    "shop/web",
    "shop/search",
    "partly",
    &["DestinationRule shop/search", "PeerAuthentication shop/search"]
)]
fn a_cell_has_its_state_and_its_causes(
    #[case] client: &str,
    #[case] service: &str,
    #[case] state: &str,
    #[case] because: &[&str],
) {
    let cell = list(&REPORT["paths"]).iter().find(|cell| cell["client"] == client && cell["service"] == service);
    let cell = cell.unwrap();
    assert_eq!([&cell["state"], &cell["because"]], [&json!(state), &json!(because)]);
}

#[rstest]
#[case::open("shop.example.com", "cart", false)]
#[case::token_at_the_last_hop("shop.example.com", "account", true)]
#[case::client_certificate("b2b.example.com", "cart", true)]
#[case::passthrough("vault.example.com", "any connection", false)]
fn a_public_route_says_whether_it_needs_credentials(#[case] host: &str, #[case] route: &str, #[case] needed: bool) {
    let is_it = |entry: &&Value| entry["host"] == host && entry["route"] == route && entry["port"] == 443;
    assert_eq!(list(&REPORT["public"]).iter().find(is_it).unwrap()["needs_credentials"], needed);
}

#[test]
fn routes_of_one_name_are_told_apart_by_what_they_match() {
    let routes = "
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door, namespace: shop}
spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: cart, namespace: shop}
spec:
  parentRefs: [{name: door}]
  rules:
    - matches: [{path: {type: Exact, value: /add}}, {path: {type: Exact, value: /pay}}]
      backendRefs: [{name: cart, port: 80}]
";
    let report = mesh(&format!("{SHOP}{routes}")).run("reach mesh.yaml --format json").exits(0).json();
    let routes: Vec<_> = list(&report["public"]).iter().map(|entry| text(&entry["route"])).collect();
    assert_eq!(routes, ["shop.cart.0: path /add", "shop.cart.0: path /pay"]);
}

#[test]
fn a_long_injected_delay_is_shortened_and_named() {
    let delay = "
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart, namespace: shop}
spec:
  hosts: [cart]
  http:
    - match: [{uri: {exact: /slow}}]
      fault: {delay: {fixedDelay: 1h, percentage: {value: 100}}}
      route: [{destination: {host: cart}}]
    - route: [{destination: {host: cart}}]
";
    let done = mesh(&format!("{SHOP}{delay}")).run("reach mesh.yaml --format json --strict").exits(1);
    assert_eq!(done.json()["paths"][0]["state"], "open");
    assert!(done.stderr.contains("a delay that a route of shop/cart injects ran for only 10 s"), "{}", done.stderr);
}
