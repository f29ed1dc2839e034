//! `send` on one mesh that has each feature a path can cross.

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::{column, line_of, list, mesh, text};
use crate::support::{Done, Folder, project};

const MESH: &str = include_str!("send/mesh.yaml");

fn send(arguments: &str) -> Done {
    mesh(MESH).run(&format!("send mesh.yaml --client {arguments}"))
}

fn report(arguments: &str) -> Value {
    send(&format!("{arguments} --format json")).exits(0).json()
}

/// Such as `tls istio-system/ingress, mtls shop/cart`: each hop behind the TLS that comes to it.
fn hops(report: &Value) -> String {
    let hops = list(&report["hops"]).iter().map(|hop| format!("{} {}", text(&hop["tls"]), text(&hop["proxy"])));
    Vec::from_iter(hops).join(", ")
}

#[rstest]
#[case::tls_passthrough(
    "outside https://vault.example.com",
    "tls istio-system/ingress, mtls shop/vault",
    "tls shop/vault"
)]
#[case::client_certificate(
    "outside https://b2b.example.com/cart --tls mtls",
    "tls istio-system/ingress, mtls shop/cart",
    "none shop/cart"
)]
#[case::token_at_the_last_hop(
    "outside https://shop.example.com/account --token valid",
    "tls istio-system/ingress, mtls shop/account",
    "none shop/account"
)]
#[case::gateway_api("outside http://pay.example.com", "none pay/door, hbone pay/ledger", "none pay/ledger")]
#[case::egress_gateway(
    "web http://rates.example.org",
    "none shop/web, mtls istio-system/egress",
    "tls rates.example.org"
)]
#[case::service_entry("web https://maps.example.org", "tls shop/web", "tls maps.example.org")]
#[case::grpc("web grpc://cart:9000/shop.Cart/Get", "none shop/web, mtls shop/cart", "none shop/cart")]
#[case::workload_waypoint("till http://bank:8080", "none pay/till, hbone pay/gate, hbone pay/bank", "none pay/bank")]
fn a_request_crosses_each_proxy_on_its_way(#[case] request: &str, #[case] via: &str, #[case] server: &str) {
    let report = report(request);
    assert_eq!([&report["reached"], &report["status"]], [&json!(true), &json!(200)], "{report:#}");
    assert_eq!(hops(&report), via);
    assert_eq!(format!("{} {}", text(&report["server_tls"]), text(&report["served_by"])), server);
}

/// `blamed` is a part of the line that the report points at.
#[rstest]
#[case::deny_rule(
    "web grpc://cart:9000/shop.Cart/Empty",
    "shop/cart",
    "rules[1] of AuthorizationPolicy shop/no-admin, which denies what has method POST and path /cart/admin or",
    "paths: [/metrics]"
)]
#[case::proxy_protocol(
    "outside http://shop.example.com:81/cart --from-ip 203.0.113.9",
    "istio-system/ingress",
    "denies what has remote address 203.0.113.0/24",
    "remoteIpBlocks"
)]
#[case::no_token(
    "outside https://shop.example.com/account",
    "shop/account",
    "it needs a valid token",
    "requestPrincipals"
)]
#[case::ztunnel(
    "till http://ledger",
    "pay/ledger",
    "rules[1]: it needs method GET, and no HTTP is seen here. Only a waypoint can enforce such a rule",
    "sa/till"
)]
#[case::near_route(
    "outside https://shop.example.com/acount",
    "istio-system/ingress",
    "The nearest, `account`, needs prefix /account",
    "prefix: /account"
)]
#[case::missing_subset(
    "outside https://shop.example.com/lost",
    "istio-system/ingress",
    "leads to outbound|80|v9|cart.shop.svc.cluster.local, and the proxy knows no such",
    "prefix: /lost"
)]
#[case::timeout(
    "outside https://shop.example.com/slow",
    "istio-system/ingress",
    "the route `slow` of istio-system/ingress times out",
    "timeout: 0.2s"
)]
#[case::routing_loop(
    "outside http://loop.example.com",
    "istio-system/ingress",
    "the routes form a loop",
    "name: again"
)]
fn a_request_that_is_stopped_is_told_where_and_why(
    #[case] request: &str,
    #[case] proxy: &str,
    #[case] words: &str,
    #[case] blamed: &str,
) {
    let report = report(request);
    assert_eq!([&report["reached"], &report["stopped_by"]], [&json!(false), &json!(proxy)], "{report:#}");
    assert!(text(&report["why"]).contains(words), "{}", report["why"]);
    assert_eq!(report["because"][0]["line"], line_of(MESH, blamed), "{}", report["because"]);
}

#[test]
fn a_redirect_to_https_is_the_gateways_doing() {
    let report = report("outside http://shop.example.com/cart");
    assert_eq!(report["status"], 301);
    assert_eq!(column(&report["because"], "resource"), ["Gateway shop/edge"]);
}

#[test]
fn retries_are_counted_and_the_filter_that_answered_is_marked() {
    send("outside https://shop.example.com/down")
        .exits(0)
        .says("STOPPED at shop/slow (sidecar-inbound): the client gets 503")
        .says("tried   3 times")
        .says("delay* > lookup* ← 503");
}

#[test]
fn each_member_of_a_split_is_tried() {
    let report = report("web http://search");
    assert_eq!(report["served_by"], "shop/search-v1");
    let [other] = list(&report["other_ways"]) else { panic!("{report:#}") };
    assert_eq!([&other["status"], &other["stopped_by"]], [&json!(503), &json!("shop/search-v2")]);
    assert_eq!(
        other["why"],
        "plain text comes to port 8080 of shop/search-v2, which is STRICT by PeerAuthentication shop/search. \
        DestinationRule shop/search sets `tls.mode: DISABLE`"
    );
}

#[test]
fn a_script_can_call_a_service_and_cannot_show_the_requests_secrets() {
    let request = r#"web http://slow/?token=alibaba40 -H 'x-api-key: tiger4zebra' --body '{"password":"opensesame"}'"#;
    send(request)
        .exits(0)
        .says(r#"logged  200 [redacted] {"password":"[redacted]"}"#)
        .says("a stand-in answered for any service that lookup of shop/slow calls")
        .omits("alibaba40");
}

#[test]
fn a_network_policy_is_named_and_fails_strict() {
    let note = format!(
        "NetworkPolicy shop/db (mesh.yaml:{}) is not modelled",
        line_of(MESH, "apiVersion: networking.k8s.io/v1")
    );
    send("web tcp://db-0.db:5432 --strict").exits(1).says("REACHED shop/db").says(&note);
}

#[test]
fn a_capture_annotation_is_followed_and_does_not_fail_strict() {
    let folder =
        mesh(&MESH.replace("podSelector: {matchLabels: {app: db}}", "podSelector: {matchLabels: {app: gone}}"));
    let report =
        folder.run("send mesh.yaml --client cron http://db-0.db.shop:9187 --strict --format json").exits(0).json();
    assert_eq!([&report["served_by"], &report["hops"]], [&json!("shop/db"), &json!([])]);
}

#[test]
fn reach_names_the_network_policy_of_a_client_that_another_stood_for() {
    let pod = |name| {
        format!(
            "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, namespace: old, labels: {{app: {name}}}}}}}\n"
        )
    };
    let rest = "---
{apiVersion: v1, kind: Namespace, metadata: {name: old}}
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: old}, spec: {selector: {app: a}, ports: [{port: 80}]}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: b, namespace: old}, spec: {podSelector: {matchLabels: {app: b}}}}
";
    mesh(&(pod("a") + &pod("b") + rest))
        .run("reach mesh.yaml --strict")
        .exits(1)
        .says("NetworkPolicy old/b (mesh.yaml:10)");
}

#[test]
fn a_higress_gateway_starts_tls_towards_a_registered_host() {
    let mut command = Folder::new().command("send routes.yaml --client outside http://llm.example.com --format json");
    let report = Done::from(command.current_dir(project("examples/higress/k8s")).output().unwrap()).exits(0).json();
    assert_eq!(hops(&report), "none higress-system/higress-gateway");
    assert_eq!([&report["served_by"], &report["server_tls"]], ["api.openai.com", "tls"]);
}

#[rstest]
#[case::unknown_client("shop/wbe http://cart", "Did you mean `shop/web`?")]
#[case::gateway_as_client("ingress http://cart", "istio-system/ingress is a proxy")]
#[case::no_url("web", "give the manifests and then a URL")]
#[case::bad_url("web cart", "start it with http://")]
#[case::password_in_url("web http://me:opensesame@cart", "`http://me:[redacted]@cart` is not a URL")]
#[case::address_of_a_pod("web http://cart --from-ip 10.0.0.1", "--from-ip is for `--client outside`")]
#[case::header_over_tcp("web tcp://db:5432 -H a:b", "has no method, header")]
fn bad_usage_is_refused(#[case] arguments: &str, #[case] words: &str) {
    send(arguments).exits(2).says(words);
}

#[test]
fn a_timeout_may_fire_before_the_next_hop_is_up() {
    let folder = mesh(&MESH.replace("timeout: 0.2s", "timeout: 0.002s"));
    let report =
        folder.run("send mesh.yaml --client outside https://shop.example.com/slow --format json").exits(0).json();
    assert_eq!([&report["status"], &report["stopped_by"]], [&json!(504), &json!("istio-system/ingress")]);
}
