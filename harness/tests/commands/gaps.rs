//! Nothing is filled in where the input speaks, and what is filled in elsewhere fails `--strict`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::*;

fn service(namespace: &str, name: &str) -> String {
    format!(
        "---
apiVersion: v1
kind: Service
metadata: {{name: {name}, namespace: {namespace}}}
spec: {{selector: {{app: {name}}}, ports: [{{name: http, port: 80}}]}}
"
    )
}

const CART_POD: &str = "---
{apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: shop, labels: {app: cart}}, spec: {}}
";

fn route(host: &str, destination: &str) -> String {
    format!(
        "---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {{name: {host}, namespace: shop}}
spec:
  hosts: [{host}.example.com]
  gateways: [istio-system/edge]
  http: [{{route: [{{destination: {{port: {{number: 80}}, {destination}}}}}]}}]
"
    )
}

/// A gateway that leads `store.example.com` to a pod.
fn whole() -> String {
    [GATEWAY, &route("store", "host: cart"), &service("shop", "cart"), CART_POD].concat()
}

/// A policy that checks `cart` against the root certificate in a ConfigMap, and the ConfigMap `root`.
fn checked_against(config_map: &str) -> String {
    format!(
        "---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {{name: cart, namespace: shop}}
spec:
  targetRefs: [{{group: '', kind: Service, name: cart}}]
  validation: {{hostname: cart.example.com, caCertificateRefs: [{{group: '', kind: ConfigMap, name: {config_map}}}]}}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: root, namespace: shop}}, data: {{ca.crt: a certificate}}}}
"
    )
}

#[rstest]
#[case("root", 200)]
#[case("rot", 503)]
fn a_backend_is_reached_only_with_its_root_certificate(#[case] config_map: &str, #[case] status: u16) {
    let done = mesh(&(whole() + &checked_against(config_map))).run(ASK_FOR_STORE);
    assert_eq!(done.json()["observed"]["status"], status);
}

#[rstest]
#[case::left_to_a_controller("", 200)]
#[case::empty(", endpoints: []", 503)]
fn only_a_list_of_endpoints_speaks_of_them(#[case] endpoints: &str, #[case] status: u16) {
    let slice = format!(
        "---
{{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4{endpoints},
  metadata: {{name: cart, namespace: shop, labels: {{kubernetes.io/service-name: cart}}}}}}
"
    );
    let done = mesh(&(whole().replace("selector: {app: cart}, ", "") + &slice)).run(ASK_FOR_STORE);
    assert_eq!(done.json()["observed"]["status"], status);
}

const ASK_FOR_STORE: &str =
    "explain mesh.yaml --role gateway --host store.example.com --observe --strict --format json";

#[rstest]
#[case::all_there(whole(), 200, 0)]
#[case::another_host_is_routed(GATEWAY.to_owned() + &route("admin", "host: cart"), 404, 0)]
#[case::another_service(whole().replace("host: cart", "host: kart"), 503, 0)]
#[case::no_such_subset(whole().replace("host: cart", "host: cart, subset: v2"), 503, 0)]
#[case::an_assumed_route(GATEWAY.to_owned(), 200, 1)]
#[case::an_assumed_cluster(GATEWAY.to_owned() + &route("store", "host: cart"), 200, 1)]
#[case::an_assumed_pod(whole().replace(CART_POD, ""), 200, 1)]
#[case::an_assumed_cluster_that_is_not_reached(whole() + &route("pay", "host: pay.pay.svc.cluster.local"), 200, 0)]
fn a_request_gets_the_real_answer_or_fails_strict(#[case] manifests: String, #[case] status: u16, #[case] exit: i32) {
    let folder = mesh(&manifests);
    assert_eq!(folder.run(ASK_FOR_STORE).exits(exit).json()["observed"]["status"], status);
    let requests = format!("requests: [{{host: store.example.com, expect: {{status: {status}}}}}]");
    folder.write("checks/store.yaml", scenario(&requests));
    folder.run("run checks --strict").exits(exit).says("1 passed");
}

#[rstest]
#[case::explain("explain mesh.yaml")]
#[case::routes("routes mesh.yaml")]
#[case::render("render mesh.yaml")]
#[case::diff("diff empty.yaml --against mesh.yaml --fail-on never")]
fn a_lone_route_gets_its_cluster_in_every_command(#[case] command: &str) {
    let folder = mesh(&(GATEWAY.to_owned() + &route("store", "host: cart")));
    folder.write("empty.yaml", GATEWAY);
    folder.run(&format!("{command} --role gateway")).exits(0);
    let done = folder.run(&format!("{command} --role gateway --strict")).exits(1);
    done.says("rests on an assumption: the cluster outbound|80||cart.shop.svc.cluster.local");
}

#[rstest]
#[case::http_held(json!({"http_service": {"server_uri": {"uri": "http://a", "timeout": "1s", "cluster": "outbound|80||cart.shop.svc.cluster.local"}}}), 200)]
#[case::http_missing(json!({"http_service": {"server_uri": {"uri": "http://a", "timeout": "1s", "cluster": "outbound|81||cart.shop.svc.cluster.local"}}}), 403)]
#[case::grpc_missing(json!({"grpc_service": {"envoy_grpc": {"cluster_name": "outbound|80||login.shop.svc.cluster.local"}}}), 403)]
#[case::failing_open(json!({"failure_mode_allow": true, "grpc_service": {"envoy_grpc": {"cluster_name": "cart.shop.svc.cluster.local"}}}), 200)]
fn a_call_to_a_missing_cluster_fails(#[case] mut config: Value, #[case] status: u16) {
    config["@type"] = "type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz".into();
    let insertion = json!({"operation": "INSERT_FIRST", "value": {"name": "login", "typed_config": config}});
    let patch = json!({"applyTo": "HTTP_FILTER", "match": {"context": "GATEWAY"}, "patch": insertion});
    let folder = mesh(&(whole() + &envoy_filter("login", &[&patch.to_string()])));
    assert_eq!(folder.run(ASK_FOR_STORE).exits(0).json()["observed"]["status"], status);
}

#[rstest]
#[case::the_only_route(route("store", "host: cart"), 404)]
#[case::the_only_service(service("shop", "cart"), 503)]
#[case::the_only_pod(CART_POD.to_owned(), 503)]
fn what_a_change_deletes_is_not_assumed(#[case] deleted: String, #[case] status: u16) {
    let folder = mesh(&whole());
    folder.write("new.yaml", whole().replace(&deleted, ""));
    let report = folder.run("diff mesh.yaml --against new.yaml --role gateway --observe --format json").exits(1).json();
    assert_eq!(report["assumed"], json!([]));
    let is_lost = |change: &Value| change["before"]["status"] == 200 && change["after"]["status"] == status;
    assert!(list(&report["requests"]).iter().any(is_lost), "{report}");
}
