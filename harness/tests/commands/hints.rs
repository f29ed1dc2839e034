//! A scenario with a newcomer's mistake fails, and says where the mistake is and how to mend it.

use rstest::rstest;

use crate::fixtures::*;
use crate::support::Folder;

const SOUND: &str = "rules: [M2, M3]
dialects: [higress-2.2]
proxy: {role: gateway, namespace: higress-system, labels: {app: edge}, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: login, namespace: higress-system}
    spec: {url: 'oci://registry.example.com/login:1', phase: AUTHN, priority: 300}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: guard, namespace: higress-system}
    spec:
      workloadSelector:
        labels: {app: edge} # of the gateway
      wasmPhase: AUTHN
      wasmPriority: 400
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: ADD
            value:
              name: guard
              typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
stand_ins:
  login: {require_header: x-user}
requests:
  - {headers: {x-user: ada}, expect: {status: 200, order: [guard, login]}}
  - expect: {status: 401}
";

fn with_mistake(right: &str, wrong: &str) -> (Folder, String) {
    assert!(SOUND.contains(right), "{right}");
    let scenario = SOUND.replacen(right, wrong, 1);
    let folder = Folder::new();
    folder.write("guard.yaml", &scenario);
    (folder, scenario)
}

#[rstest]
#[case::priority("wasmPriority: 400", "priority: 400", "priority: 400", "write `wasmPriority: 400`")]
#[case::phase("wasmPhase: AUTHN", "phase:  AUTHN", "phase:  AUTHN", "write `wasmPhase: AUTHN`")]
#[case::default_phase("wasmPhase: AUTHN", "wasmPhase: UNSPECIFIED_PHASE", "UNSPECIFIED", "AUTHN, AUTHZ or STATS")]
#[case::dialect("higress-2.2", "istio-1.30", "wasmPhase", "Only Higress has that field")]
#[case::operation("ADD", "INSERT_AFTER", "INSERT_AFTER", "write `operation: ADD`")]
#[case::lower_priority("400", "200", "wasmPriority", "set spec.wasmPriority to 301")]
#[case::context("GATEWAY", "SIDECAR_INBOUND", "SIDECAR_INBOUND", "write `context: GATEWAY`")]
#[case::namespace("guard, namespace: higress-system", "guard, namespace: shop", "shop", "move it to higress-system")]
#[case::selector("{app: edge} #", "{app: egde} #", "egde", "write `app: edge`")]
#[case::plugin_s_namespace("login, namespace: higress-system", "login, namespace: shop", "shop", "move it to")]
#[case::header("{x-user: ada}", "{user: ada}", "require_header", "under the request's `headers`")]
fn a_failure_has_one_hint_at_the_line_at_fault(
    #[case] right: &str,
    #[case] wrong: &str,
    #[case] at_fault: &str,
    #[case] way_out: &str,
) {
    let (folder, scenario) = with_mistake(right, wrong);
    let report = folder.run("run guard.yaml --format json").exits(1).json();
    let [hint] = list(&report["results"][0]["hints"]) else { panic!("{report:#}") };
    assert_eq!(hint["line"], line_of(&scenario, at_fault), "{hint:#}");
    assert!(text(&hint["help"]).contains(way_out), "{hint:#}");
}

#[test]
fn every_report_has_the_hint() {
    let (folder, _) = with_mistake("wasmPriority: 400", "priority: 400");
    let hint = "gives no place among the plugins";
    folder.run("run guard.yaml --junit run.xml --html run.html").exits(1).says(hint).says("guard.yaml:16");
    for report in ["run.xml", "run.html"] {
        assert!(folder.read(report).contains(hint), "{report}");
    }
    folder.run("run guard.yaml --format github").exits(1).says(hint);
}

#[test]
fn an_unknown_rule_is_pointed_out_and_fails_nothing() {
    let (folder, _) = with_mistake("M3", "M33, SEC-12");
    folder.run("run guard.yaml --strict").says("1 passed").says("there is no rule M33").omits("no rule SEC");
    with_mistake("M3", "M3").0.run("run guard.yaml").exits(0).omits("hint");
}
