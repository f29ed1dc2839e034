//! `init`, `schema`, `completions` and `--help`.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;
use crate::support::Folder;

#[test]
fn the_starter_scenario_passes_in_an_empty_folder() {
    let folder = Folder::new();
    folder.run("init").exits(0).says("scenarios/first.yaml");
    folder.run("run --bless").exits(0);
    folder.run("run").exits(0).says("1 passed").says("401");
}

#[rstest]
#[case::a_file("init mesh.yaml")]
#[case::the_enclosing_folder("init .")]
#[case::another_dialect("init mesh.yaml --dialect higress-2.2 --root-namespace istio-system")]
#[case::another_role("init mesh.yaml --role sidecar-inbound -n shop --port 9080")]
fn a_scenario_made_from_manifests_passes_and_guards_their_order(#[case] command: &str) {
    let folder = mesh(&two_plugins());
    folder.run(command).exits(0);
    folder.run("run --bless").exits(0).says("auth > quota");
    folder.write("mesh.yaml", two_plugins().replace("priority: 20", "priority: 5"));
    folder.run("run --bless").exits(1).says("out of place");
}

#[rstest]
#[case::a_gateway_with_no_route("mesh.yaml", two_plugins() + GATEWAY)]
#[case::a_rejected_chain("mesh.yaml", envoy_filter("late", &[&insert("late", "ADD", "")]))]
fn init_gives_a_passing_scenario_for(#[case] input: &str, #[case] manifests: String) {
    let folder = mesh(&manifests);
    folder.run(&format!("init {input}")).exits(0);
    folder.run("run --bless").exits(0).says("1 passed");
}

const ORDERS_ONLY: &str = "---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop, namespace: istio-system}
spec:
  hosts: [shop.example.com]
  gateways: [edge]
  http: [{name: orders, match: [{uri: {prefix: /orders}}], route: [{destination: {host: orders.example.com, port: {number: 80}}}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: writers, namespace: istio-system}
spec: {rules: [{to: [{operation: {methods: [POST], paths: ['/orders/new']}}]}]}
";

#[test]
fn init_finds_a_request_that_the_policy_allows_and_a_route_takes() {
    let folder = mesh(&(two_plugins() + GATEWAY + ORDERS_ONLY));
    folder.run("init mesh.yaml").exits(0);
    let report = folder.run("run --bless --format json").exits(0).json();
    let requests = &report["results"][0]["requests"];
    assert_eq!([&requests[0]["name"], &requests[0]["route"]], ["POST /orders/new", "orders"]);
    assert_eq!([&requests[0]["status"], &requests[1]["status"]], [200, 403]);
}

#[rstest]
#[case::answers("h:respond({[':status'] = '418'}, '')", "status: 418")]
#[case::fails("error('no tenant')", "no tenant")]
fn init_expects_what_a_script_really_does(#[case] body: &str, #[case] expected: &str) {
    let mut patch: serde_json::Value = serde_json::from_str(&insert("own", "INSERT_FIRST", "")).unwrap();
    patch["patch"]["value"]["typed_config"]["inline_code"] = format!("function envoy_on_request(h) {body} end").into();
    let folder = mesh(&envoy_filter("own", &[&patch.to_string()]));
    folder.run("init mesh.yaml").exits(0);
    assert!(folder.read("scenarios/first.yaml").contains(expected), "{}", folder.read("scenarios/first.yaml"));
    folder.run("run --bless").exits(0);
}

#[test]
fn init_falls_back_on_the_plan_where_there_is_no_envoy() {
    let folder = mesh(&two_plugins());
    folder.run("init mesh.yaml --runtime process --envoy ./absent").exits(0).says("from the plan alone");
    folder.run("run --bless").exits(0).says("auth > quota");
}

#[test]
fn init_overwrites_nothing() {
    let folder = Folder::new();
    folder.write("scenarios/first.yaml", "mine").run("init").exits(2).says("--output");
    assert_eq!(folder.read("scenarios/first.yaml"), "mine");
}

#[test]
fn the_schema_is_closed_and_has_the_documented_keys() {
    let schema = Folder::new().run("schema").exits(0).json();
    let docs = std::fs::read_to_string(crate::support::project("docs/scenarios.md")).unwrap();
    let table = docs.split("\n## ").find(|section| section.starts_with("Top-level keys")).unwrap();
    let cells = table.lines().filter_map(|line| line.split('|').nth(1));
    let mut documented: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let mut keys: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    documented.sort_unstable();
    keys.sort();
    assert_eq!(keys, documented);
    assert_eq!(schema["additionalProperties"], false);
}

#[test]
fn the_crd_patch_adds_both_fields() {
    let patch: json_patch::Patch = serde_json::from_value(Folder::new().run("schema --crd").exits(0).json()).unwrap();
    let spec = json!({"properties": {"spec": {"properties": {"priority": {"type": "integer"}}}}});
    let mut crd = json!({"spec": {"versions": [{"schema": {"openAPIV3Schema": spec}}]}});
    json_patch::patch(&mut crd, &patch).unwrap();
    let fields = crd.pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties").unwrap();
    assert_eq!(fields["wasmPhase"]["enum"], json!(["UNSPECIFIED_PHASE", "AUTHN", "AUTHZ", "STATS"]));
    assert_eq!([&fields["wasmPriority"]["type"], &fields["priority"]["type"]], ["integer"; 2]);
}

#[rstest]
fn completions_know_commands_and_flags(#[values("bash", "zsh", "fish")] shell: &str) {
    Folder::new().run(&format!("completions {shell}")).exits(0).says("explain").says("config-dump");
}

#[rstest]
fn help_has_examples(
    #[values("", "run", "explain", "lint", "diff", "render", "serve", "fuzz", "init", "completions")] command: &str,
) {
    let help = Folder::new().run(&format!("{command} --help")).exits(0).stdout;
    let examples = help.split_once("\nExample").unwrap_or_default().1;
    assert!(examples.contains(&format!("chainproof {command}")), "{help}");
}
