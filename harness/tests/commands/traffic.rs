//! The keys for protocols, attempts, mirrors and shares: how they fail, and what they refuse.

use rstest::rstest;

use crate::fixtures::*;

const EDGE: &str = include_str!("../../../scenarios/traffic/edge.manifests.yaml");
const ROUTE: &str = "---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: store, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  rules:
    - filters: [{type: RequestMirror, requestMirror: {backendRef: {name: audit, port: 80}, percent: 20}}]
      backendRefs: [{name: cart, port: 80, weight: 2}, {name: canary, port: 80}]
";

#[test]
fn each_expectation_can_fail() {
    let requests = [
        ("expect: {protocol: http2}", "`protocol` should be http2, but Envoy gave http1"),
        ("expect: {upstream_protocol: http2}", "`upstream_protocol` should be http2, but Envoy gave http1"),
        (
            "protocol: grpc, expect: {grpc_status: 0}",
            "should be OK, but Envoy gave none. The call came to the upstream",
        ),
        ("expect: {response_trailers: {x-cost: 1}}", "should have x-cost `1`, but it is absent"),
        ("protocol: websocket, upstream: {status: 200}, expect: {echoed: true}", "`echoed` should be true"),
        ("expect: {attempts: 2}", "`attempts` should be 2, but the upstream got 1"),
        ("expect: {mirrors: []}", "should be none, but Envoy gave outbound|80||audit.shop.svc.cluster.local (20%)"),
        ("expect: {mirrors: [audit.shop.svc.cluster.local, gone]}", "should be audit.shop.svc.cluster.local, gone"),
        ("expect: {mirrors: {audit.shop.svc.cluster.local: 25}}", "should be audit.shop.svc.cluster.local (25%)"),
        ("expect: {shares: {cart.shop.svc.cluster.local: 100}}", "canary.shop.svc.cluster.local (33.3333%)"),
    ];
    let written = requests.map(|(keys, _)| format!("{{{keys}}}")).join(", ");
    let setting = "dialects: istio-1.30\nproxy: {workload: shop/edge}\nresources: [../mesh.yaml]";
    let folder = mesh(&format!("{EDGE}{ROUTE}"));
    folder.write("checks/traffic.yaml", format!("{setting}\nrequests: [{written}]\n"));
    let mut done = folder.run("run checks").exits(1);
    for (_, message) in requests {
        done = done.says(message);
    }
}

/// The fault is on the last line of each.
#[rstest]
#[case::protocol("protocol: http3", "websocket")]
#[case::no_answers("upstream: []", "no answer")]
#[case::later_answer("upstream:\n      - status: 503\n      - status: 99", "from 200 to 599")]
#[case::key_of_an_answer("upstream:\n      - status: 503\n      - dealy: 1s", "dealy")]
#[case::delay_without_a_unit("upstream:\n      delay: 5", "such as 5s")]
#[case::negative_delay("upstream:\n      delay: -1s", "such as 5s")]
#[case::reset_with_an_answer("upstream:\n      status: 200\n      reset: true", "leaves no answer")]
#[case::grpc_status("upstream:\n      grpc_status: BUSY", "UNAVAILABLE")]
#[case::two_statuses("upstream:\n      status: 503\n      grpc_status: 14", "only with the `status` 200")]
#[case::certificate_in_plain_text("tls: none\n    client_certificate: untrusted", "needs a handshake")]
#[case::certificate_of_no_server("server_certificate: untrusted", "is for a path")]
#[case::echo_of_nothing("expect: {echoed: false}", "needs `protocol: websocket`")]
#[case::half_a_split("expect: {shares: {a: 50}}", "add up to 100")]
#[case::no_percentage("expect: {mirrors: {a: 150}}", "from 0 to 100")]
fn a_fault_is_named_with_its_line(#[case] keys: &str, #[case] cause: &str) {
    let rest = format!("findings: []\nrequests:\n  - {keys}");
    let place = format!("checks/order.yaml:{}", 4 + rest.lines().count());
    check(&rest).run("run checks").exits(2).says(cause).says(&place);
}
