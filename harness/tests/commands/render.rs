//! `render`: the parts of the config that no trace shows.

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::*;

pub const HTTP_FILTERS: &str = "/listeners/0/filter_chains/0/filters/0/typed_config/http_filters";

fn render(manifests: &str, flags: &str) -> Value {
    mesh(manifests)
        .run(&format!("render mesh.yaml --format json --root-namespace istio-system {flags}"))
        .exits(0)
        .json()
}

fn url(message: &str) -> String {
    format!("type.googleapis.com/envoy.extensions.{message}")
}

/// The cluster of a service after a MERGE of a TLS socket and a timeout.
fn merged_cluster(socket: &str, more: &str) -> Value {
    let context = json!({"@type": url("transport_sockets.tls.v3.UpstreamTlsContext"), "max_session_keys": 7});
    let value = json!({"connect_timeout": "3s", "transport_socket": {"name": socket, "typed_config": context}});
    let patch = format!(
        "{{applyTo: CLUSTER, match: {{cluster: {{portNumber: 80}}}}, patch: {{operation: MERGE, value: {value}}}}}"
    );
    let service = "---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec: {ports: [{name: http, port: 80}]}
";
    let config =
        render(&(envoy_filter("tls", &[&patch]) + service + more), "--role sidecar-outbound -n shop --port 80");
    let cluster = find(&config["clusters"], "name", "outbound|80||cart.shop.svc.cluster.local");
    assert_eq!(cluster["connect_timeout"], "10s", "P30: the rest of the value is ignored");
    cluster.clone()
}

fn destination_rule(tls: &str) -> String {
    format!(
        "---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {{name: cart, namespace: shop}}
spec: {{host: cart.shop.svc.cluster.local, trafficPolicy: {{tls: {tls}}}}}
"
    )
}

const TLS: &str = "envoy.transport_sockets.tls";

#[test]
fn p30_merges_into_the_socket_match_of_automatic_mtls() {
    let cluster = merged_cluster(TLS, "");
    let [mutual, plain] =
        [0, 1].map(|index| &cluster["transport_socket_matches"][index]["transport_socket"]["typed_config"]);
    assert_eq!(mutual["max_session_keys"], 7);
    assert_eq!(mutual["sni"], "outbound_.80_._.cart.shop.svc.cluster.local");
    assert_eq!([&plain["max_session_keys"], &cluster["transport_socket"]], [&Value::Null; 2]);
}

#[test]
fn p30_sets_no_socket_beside_socket_matches() {
    let cluster = merged_cluster("another.socket", "");
    assert!(!cluster.to_string().contains("max_session_keys"), "{cluster:#}");
}

#[rstest]
#[case::merged("{mode: SIMPLE, sni: cart.test}", TLS, json!("cart.test"))]
#[case::set("{mode: DISABLE}", TLS, Value::Null)]
#[case::replaced("{mode: SIMPLE, sni: cart.test}", "another.socket", Value::Null)]
fn p30_patches_the_one_socket_under_a_destination_rule(#[case] tls: &str, #[case] socket: &str, #[case] sni: Value) {
    let cluster = merged_cluster(socket, &destination_rule(tls));
    let context = &cluster["transport_socket"]["typed_config"];
    assert_eq!(cluster["transport_socket_matches"], Value::Null);
    assert_eq!(cluster["transport_socket"]["name"], socket);
    assert_eq!([&context["max_session_keys"], &context["sni"]], [&json!(7), &sni]);
}

#[rstest]
#[case("HTTP", HTTP_FILTERS, "http")]
#[case("NETWORK", "/listeners/0/filter_chains/0/filters", "network")]
fn w3_a_plugin_is_discovered_over_ads(#[case] kind: &str, #[case] filters: &str, #[case] layer: &str) {
    let config = render(&plugin("auth", &format!("type: {kind}")), "--dialect istio-1.27");
    let discovery = json!({
        "config_source": {"ads": {}, "initial_fetch_timeout": "0s", "resource_api_version": "V3"},
        "type_urls": [url(&format!("filters.{layer}.wasm.v3.Wasm")), url(&format!("filters.{layer}.rbac.v3.RBAC"))],
    });
    assert_eq!(find(config.pointer(filters).unwrap(), "name", &wasm_name("auth"))["config_discovery"], discovery);
    assert_eq!(config["extension_configs"][0]["typed_config"]["@type"], discovery["type_urls"][0]);
}

#[test]
fn w3_a_lua_extension_is_inline() {
    let extension = plugin("greet", "").replace("WasmPlugin", "TrafficExtension");
    let config = render(&extension.replace("url: 'oci://127.0.0.1:1/module:1', ", "lua: {inlineCode: '-- hi'}"), "");
    let name = "extensions.istio.io/trafficextension/istio-system.greet";
    let wanted =
        json!({"name": name, "typed_config": {"@type": LUA, "default_source_code": {"inline_string": "-- hi"}}});
    assert_eq!(*find(config.pointer(HTTP_FILTERS).unwrap(), "name", name), wanted);
}

fn payload(manifests: &str, flags: &str) -> Value {
    render(manifests, flags)["extension_configs"][0]["typed_config"]["config"].take()
}

fn configuration(payload: &Value) -> Value {
    assert_eq!(payload["configuration"]["@type"], "type.googleapis.com/google.protobuf.StringValue");
    serde_json::from_str(text(&payload["configuration"]["value"])).unwrap()
}

#[rstest]
#[case("istio-1.27", "istio-system.auth")]
#[case("istio-1.30", "istio-system.auth~istio-translated-wasmplugin")]
fn w4_the_payload_carries_the_plugins_settings(#[case] dialect: &str, #[case] name: &str) {
    let manifest = plugin("auth", "pluginName: root, pluginConfig: {camelCase: [1, two]}");
    let payload = payload(&manifest, &format!("--dialect {dialect}"));
    assert_eq!([&payload["name"], &payload["root_id"]], [name, "root"]);
    assert_eq!(payload["vm_config"]["runtime"], "envoy.wasm.runtime.v8");
    assert_eq!(configuration(&payload), json!({"camelCase": [1, "two"]}));
}

#[rstest]
#[case("file:///opt/m.wasm", "/local/filename", "/opt/m.wasm")]
#[case("127.0.0.1:1/m:1", "/remote/http_uri/uri", "oci://127.0.0.1:1/m:1")]
#[case("https://127.0.0.1:1/m.wasm", "/remote/http_uri/uri", "https://127.0.0.1:1/m.wasm")]
fn w4_the_url_gives_the_source(#[case] url: &str, #[case] pointer: &str, #[case] wanted: &str) {
    let payload = payload(&plugin("auth", &format!("url: '{url}'")), "");
    assert_eq!(payload["vm_config"]["code"].pointer(pointer), Some(&json!(wanted)), "{payload:#}");
}

#[rstest]
#[case("", "1.27.0", json!(["FAIL_CLOSED", null]))]
#[case("failStrategy: FAIL_OPEN", "1.25.0", json!(["FAIL_OPEN", null]))]
#[case("failStrategy: FAIL_RELOAD", "1.27.0", json!(["FAIL_RELOAD", null]))]
#[case("failStrategy: FAIL_OPEN", "1.24.9", json!([null, true]))]
fn w5_the_fail_strategy_suits_the_proxy(#[case] spec: &str, #[case] version: &str, #[case] wanted: Value) {
    let payload = payload(&plugin("auth", spec), &format!("--dialect istio-1.27 --proxy-version {version}"));
    assert_eq!(json!([payload["failure_policy"], payload["fail_open"]]), wanted);
}

#[rstest]
#[case("higress-2.2", "FAIL_OPEN", true)]
#[case("higress-2.2", "FAIL_CLOSE", false)]
#[case("istio-1.27", "FAIL_OPEN", false)]
fn w7_higress_gives_a_fail_open_plugin_a_default(#[case] dialect: &str, #[case] strategy: &str, #[case] has: bool) {
    let config = render(&plugin("auth", &format!("failStrategy: {strategy}")), &format!("--dialect {dialect}"));
    let discovery = &find(config.pointer(HTTP_FILTERS).unwrap(), "name", &wasm_name("auth"))["config_discovery"];
    let composite = json!(has.then(|| url("filters.http.composite.v3.Composite")));
    assert_eq!([&discovery["default_config"]["@type"], &discovery["type_urls"][2]], [&composite; 2]);
    assert_ne!(discovery["apply_default_config_without_warming"], true);
}

#[rstest]
#[case::c2("pluginConfig: {own: 1}, defaultConfig: {a: 1}, matchRules: [{domain: [d], config: {b: 2}}]", json!({"own": 1}))]
#[case::c3_no_rules("defaultConfig: {a: 1}, matchRules: [{domain: [d], configDisable: true}]", json!({"a": 1}))]
#[case::c3_rules(
    "defaultConfig: {a: 1}, matchRules: [{ingress: [i], config: {b: 2}}, {domain: [d], service: [s], ingress: [], config: {}}]",
    json!({"a": 1, "_rules_": [{"b": 2, "_match_route_": ["i"]}, {"_match_domain_": ["d"], "_match_service_": ["s"]}]})
)]
#[case::c3_default_disabled(
    "defaultConfig: {a: 1}, defaultConfigDisable: true, matchRules: [{domain: [d], config: {b: 2}}]",
    json!({"_rules_": [{"b": 2, "_match_domain_": ["d"]}]})
)]
#[case::c3_route_type("matchRules: [{ingress: [i], routeType: GRPC, config: {}}]", json!({"_rules_": [{"_match_route_": ["GRPC"]}]}))]
fn a_higress_plugin_gets_its_rules_as_configuration(#[case] spec: &str, #[case] wanted: Value) {
    let manifest = plugin("auth", spec).replace("extensions.istio.io", "extensions.higress.io");
    assert_eq!(configuration(&payload(&manifest, "")), wanted);
}

#[test]
fn yaml_and_json_hold_the_same_config() {
    let folder = mesh(&(plugin("auth", "pluginName: 'on'") + &plugin("quota", "pluginName: '1e3'")));
    let yaml: Value = serde_saphyr::from_str(&folder.run("render mesh.yaml").exits(0).stdout).unwrap();
    assert_eq!(yaml, folder.run("render mesh.yaml --format json").json());
}

#[test]
fn a_scenarios_manifests_give_the_same_config() {
    let folder = check(IN_ORDER);
    folder.write("out.yaml", folder.run("render checks/order.yaml --manifests").exits(0).stdout);
    let config = folder.run("render out.yaml --dialect istio-1.27").exits(0).says("istio-system.quota").stdout;
    assert_eq!(config, folder.run("render checks/order.yaml").stdout);
}
