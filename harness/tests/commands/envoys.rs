//! Which Envoy each command runs a dialect on.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;
use crate::support::{Done, Folder};

/// With no variable that asks for an Envoy.
fn run(folder: &Folder, arguments: &str) -> Done {
    let mut command = folder.command(arguments);
    command.env_remove("CHAINPROOF_ENVOY_VERSION").env_remove("CHAINPROOF_ENVOY");
    command.output().unwrap().into()
}

fn in_dialects(dialects: &str, rest: &str) -> Folder {
    let folder = mesh(&two_plugins());
    folder.write("checks/order.yaml", scenario(rest).replace("[istio-1.27]", dialects));
    folder
}

/// Envoy 1.36 does not know the format `%SPAN_ID%`.
fn route_with_span_id() -> String {
    format!(
        "{GATEWAY}---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {{name: web, namespace: istio-system}}
spec:
  hosts: ['*']
  gateways: [edge]
  http: [{{headers: {{response: {{set: {{x-span: '%SPAN_ID%'}}}}}}, directResponse: {{status: 200}}}}]
"
    )
}

#[test]
fn a_scenario_runs_on_the_envoy_of_each_dialect_and_shares_a_result_only_on_the_same_one() {
    let report = run(&in_dialects("istio-1.27..1.31", IN_ORDER), "run checks --format json").exits(0).json();
    let results = list(&report["results"]);
    assert_eq!(column(&report["results"], "envoy"), ["1.36.4", "1.36.4", "1.37.0", "1.38.2", "1.39.3"]);
    assert!(results[2..].iter().all(|result| result.get("same_as").is_none()), "{report}");
}

#[test]
fn a_version_that_is_asked_for_runs_every_dialect() {
    let folder = in_dialects("[istio-1.27, istio-1.31]", IN_ORDER);
    let report = run(&folder, "run checks --envoy-version 1.37 --format json").exits(0).json();
    assert_eq!(column(&report["results"], "envoy"), ["1.37.0", "1.37.0"]);
}

#[test]
fn the_rerun_of_a_failure_names_its_envoy() {
    run(&in_dialects("istio-1.29..1.30", REVERSED), "run checks")
        .exits(1)
        .says("--dialect istio-1.29 --envoy-version 1.37.0")
        .says("--dialect istio-1.30 --envoy-version 1.38.2");
}

#[test]
fn min_envoy_moves_only_the_dialects_whose_own_is_too_old() {
    let folder = in_dialects("[istio-1.27, istio-1.31]", &format!("{IN_ORDER}\nmin_envoy: '1.38'"));
    let report = run(&folder, "run checks --format json").exits(0).json();
    assert_eq!(column(&report["results"], "envoy"), ["1.38.2", "1.39.3"]);
    let is_noted = |index: usize| report["results"][index]["notes"].to_string().contains("own Envoy");
    assert_eq!([is_noted(0), is_noted(1)], [true, false]);
}

#[test]
fn a_denial_that_envoy_1_37_would_get_wrong_moves_the_run_or_is_named() {
    let authorizer = "---
apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data: {mesh: 'extensionProviders: [{name: login, envoyExtAuthzHttp: {service: login.test, port: 80, statusOnError: \"502\"}}]'}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: login, namespace: istio-system}
spec: {hosts: [login.test], resolution: DNS, ports: [{name: http, protocol: HTTP, number: 80}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: login, namespace: istio-system}
spec: {action: CUSTOM, provider: {name: login}, rules: [{}]}
";
    let folder = mesh(&format!("{GATEWAY}{authorizer}"));
    let failing = scenario("requests: [{calls: {'*': {reset: true}}, expect: {status: 502}}]");
    folder.write("checks/order.yaml", failing.replace("istio-1.27", "istio-1.29"));
    run(&folder, "run checks").exits(0).says("Envoy 1.38.2 ran in place of 1.37.0");
    run(&folder, "run checks --envoy-version 1.37").exits(1).says("left out: the whole answer of an HTTP authorizer");
}

#[test]
fn lint_finds_what_only_the_dialects_envoy_rejects() {
    let folder = mesh(&route_with_span_id());
    run(&folder, "lint mesh.yaml --dialect istio-1.28 --observe").exits(1).says("SPAN_ID").says("on Envoy 1.36.4");
    let report = run(&folder, "lint mesh.yaml --dialect istio-1.31 --observe --format json").exits(0).json();
    assert_eq!(report["observed"]["envoys"], json!(["1.39.3"]));
}

#[rstest]
#[case::own("", "1.38.2", 200)]
#[case::asked_for("--envoy-version 1.40", "1.40.2", 403)]
fn explain_gives_the_answer_of_the_envoy_that_ran(#[case] flags: &str, #[case] envoy: &str, #[case] status: u16) {
    let policy = "---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin, namespace: istio-system}
spec: {action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]}
";
    let arguments = format!("explain mesh.yaml --dialect istio-1.30 --path /..;/admin --observe --format json {flags}");
    let report = run(&mesh(&format!("{GATEWAY}{policy}")), &arguments).exits(0).json();
    assert_eq!(report["observed"]["envoy"], envoy);
    assert_eq!(report["observed"]["status"], status);
}

#[test]
fn each_side_of_a_diff_runs_on_its_own_envoy() {
    let folder = mesh(&(route_with_span_id() + &two_plugins()));
    let downgrade = "diff mesh.yaml --dialect istio-1.31 --to istio-1.28 --observe";
    run(&folder, downgrade).says("on Envoy 1.39.3 before and 1.36.4 after");
    let observed = &run(&folder, &format!("{downgrade} --format json")).json()["observed"];
    assert_eq!([&observed["envoy_before"], &observed["envoy"]], ["1.39.3", "1.36.4"]);
    assert_eq!(column(&observed["not_served"], "before"), ["served"]);
    assert_eq!(column(&observed["not_served"], "after"), ["rejected"]);
}

#[rstest]
#[case("istio-1.28", "1.36.4", true)]
#[case("istio-1.31", "1.39.3", false)]
fn init_drafts_what_the_dialects_envoy_does(#[case] dialect: &str, #[case] envoy: &str, #[case] is_rejected: bool) {
    let folder = mesh(&route_with_span_id());
    run(&folder, &format!("init mesh.yaml --dialect {dialect}")).exits(0).says(&format!("on Envoy {envoy}"));
    assert_eq!(folder.read("scenarios/first.yaml").contains("rejected:"), is_rejected);
    run(&folder, "run --bless").exits(0);
}

#[test]
fn fuzz_runs_each_case_once() {
    run(&Folder::new(), "fuzz --seed 0 --cases 7")
        .exits(0)
        .says("7 cases passed")
        .says("on Envoy 1.36.4, 1.37.0, 1.38.2, 1.39.3\n");
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn every_pinned_envoy_runs_the_native_tracer() {
    let folder = check(
        "stand_ins:
  auth: {as: native, set_header: {x-user: ann}, require_header: x-key}
requests:
  - headers: {x-key: k}
    expect: {status: 200, order: [auth, quota], response_order: [quota, auth], upstream_headers: {x-user: ann}}
  - expect: {status: 401, answered_by: auth}",
    );
    let report = run(&folder, "run checks --envoy-version all --format json").exits(0).json();
    assert_eq!(list(&report["results"]).len(), 5);
    for result in list(&report["results"]) {
        assert_eq!(find(&result["stand_ins"], "name", &wasm_name("auth"))["runs_as"], "native tracer", "{result}");
    }
}
