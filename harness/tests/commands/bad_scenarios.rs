//! Bad input exits 2, with the file, the line and the cause.

use rstest::rstest;

use crate::fixtures::*;

/// The fault is on the last line of each.
#[rstest]
#[case::unknown_key("requests: [{expect: {status: 200}}]\nstandins: {}", "standins")]
#[case::unknown_request_key("requests:\n  - expect: {status: 200}\n    header: {a: b}", "header")]
#[case::unknown_expectation("requests:\n  - expect:\n      oder: [auth]", "oder")]
#[case::typo_under_absent("requests:\n  - expect:\n      absent: [qouta]", "qouta")]
#[case::typo_under_order("requests:\n  - expect:\n      order:\n        - auth\n        - qouta", "qouta")]
#[case::typo_under_stand_ins("requests: [{expect: {status: 200}}]\nstand_ins: {qouta: {}}", "qouta")]
#[case::typo_under_withhold("requests: [{expect: {status: 200}}]\nwithhold: [qouta]", "qouta")]
#[case::typo_in_a_finding("no_findings: [anchor-mising]", "anchor-missing")]
#[case::status_in_words("requests:\n  - expect:\n      status: ok", "ok")]
#[case::header_name("requests:\n  - expect: {status: 200}\n    headers: {'x user': a}", "x user")]
#[case::header_value("requests:\n  - expect: {status: 200}\n    headers: {x-user: \"a\\nb\"}", "x-user")]
#[case::path("requests:\n  - expect: {status: 200}\n    path: no slash", "no slash")]
#[case::method("requests:\n  - expect: {status: 200}\n    method: GET IT", "GET IT")]
#[case::token("requests:\n  - expect: {status: 200}\n    token: stale", "expired")]
#[case::port("requests:\n  - expect: {status: 200}\n    port: 70000", "70000")]
#[case::switch("findings: []\nset: {PILOT_ENABLE_ALPN: false}", "PILOT_ENABLE_ALPN")]
#[case::other_dialect("findings: []\nby_dialect: {proposal: {rejected: x}}", "proposal")]
#[case::min_envoy("findings: []\nmin_envoy: newest", "newest")]
#[case::missing_module("requests: [{expect: {status: 200}}]\nmodules: {auth: gone.wasm}", "gone.wasm")]
#[case::deletes_nothing("findings: []\nsteps:\n  - delete: [WasmPlugin/qouta]", "qouta")]
#[case::applies_no_file("findings: []\nsteps:\n  - apply: [gone.yaml]", "gone.yaml")]
#[case::empty_expectation("findings: []\nrequests: [{expect: {absent: []}}]", "whatever happens")]
#[case::empty_text("requests: [{expect: {response_body: ''}}]", "empty text")]
#[case::no_such_header("requests: [{expect: {upstream_headers: {'x-secret:': null}}}]", "x-secret:")]
#[case::absent_pseudo_header("requests: [{expect: {upstream_headers: {':path': null}}}]", "never absent")]
#[case::network_filter_in_a_response("requests: [{expect: {response_absent: [hcm]}}]", "network filter")]
#[case::replaced_everywhere("by_dialect: {istio: {rejected: x}}\nrequests: [{expect: {status: 500}}]", "never checked")]
#[case::overlap("findings: []\nby_dialect: {istio-1.27..1.28: {rejected: x}, 'istio-1.27, proposal': {}}", "both")]
#[case::counts_without_a_webhook("webhook_counts: {calls: 0, errors: 0}", "no `webhook`")]
#[case::finding_of_no_webhook("no_findings: [stale-cache]", "`webhook`")]
#[case::nothing_to_send("findings: []\nsteps: [{concurrent: true, requests: []}]", "needs a request")]
#[case::known_failure_without_a_reason("findings: []\nknown_failure: false", "reason")]
#[case::repeated_key("findings: []\nfindings: []", "findings")]
#[case::tab("requests:\n\t- expect: {status: 200}", "tab")]
fn a_fault_is_named_with_its_line(#[case] rest: &str, #[case] cause: &str) {
    let place = format!("checks/order.yaml:{}", 4 + rest.lines().count());
    let done = check(rest).run("run checks").exits(2);
    let message = done.stderr.lines().next().unwrap_or_default();
    assert!(message.contains(cause) && done.stderr.contains(&place), "wanted `{cause}` at {place}:\n{}", done.stderr);
}

#[rstest]
#[case::missing_file("../mesh.yaml", "../gone.yaml", 4)]
#[case::dialect("istio-1.27", "istio-1.2.7", 2)]
#[case::workload("role: gateway", "workload: nobody", 3)]
#[case::role("gateway", "ingress", 3)]
fn a_fault_in_the_setting_is_named_with_its_line(#[case] good: &str, #[case] bad: &str, #[case] line: u32) {
    let folder = check("");
    folder.write("checks/order.yaml", scenario(IN_ORDER).replace(good, bad));
    folder
        .run("run checks")
        .exits(2)
        .says(&format!("checks/order.yaml:{line}"))
        .says(bad.trim_start_matches("workload: "));
}

#[rstest]
#[case::no_requests("")]
#[case::no_expectation("requests: [{path: /}]")]
#[case::empty_expectation("requests: [{expect: {}}]")]
#[case::empty_lists("requests: [{expect: {order: [], absent: []}}]")]
fn a_scenario_that_expects_nothing_is_refused(#[case] rest: &str) {
    check(rest).run("run checks").exits(2).says("checks/order.yaml:").says("expects nothing");
}

#[test]
fn a_fault_in_an_included_manifest_points_into_that_file() {
    let folder = check(IN_ORDER);
    folder.write("mesh.yaml", two_plugins().replace("name: quota, ", ""));
    folder.run("run checks").exits(2).says("mesh.yaml:9").says("metadata.name");
}

#[test]
fn an_included_file_with_no_manifest_is_refused() {
    let folder = check(IN_ORDER);
    folder.write("mesh.yaml", "# helm template failed\n");
    folder.run("run checks").exits(2).says("checks/order.yaml:4").says("mesh.yaml holds no manifest");
}

#[test]
fn a_manifest_among_scenarios_is_not_one() {
    let folder = check(IN_ORDER);
    folder.write("checks/plugins.yaml", two_plugins());
    folder.run("run checks").exits(0).says("1 passed").says("named by none: checks/plugins.yaml");
    folder.run("run checks/plugins.yaml").exits(2).says("no scenario");
}

#[test]
fn a_file_that_has_no_part_in_the_suite_is_named() {
    let folder = check(IN_ORDER);
    folder.write("checks/order.yaml", scenario(IN_ORDER).replace("../mesh.yaml", "k8s"));
    folder.write("checks/k8s/mesh.yaml", two_plugins()).write("checks/README.md", "");
    folder.write("checks/.old.yaml", scenario(REVERSED)).write("checks/next.yaml.txt", scenario(REVERSED));
    folder.run("run checks").exits(0).says("named by none: checks/.old.yaml, checks/next.yaml.txt\n");
}

#[rstest]
#[case::unindented(format!("{REVERSED}\nresources:\napiVersion: v1\nkind: Namespace"))]
#[case::after_a_manifest(format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: shop}}\n---\n{REVERSED}"))]
#[case::unparsable("requests: [{expect: {status: 200".to_owned())]
fn a_broken_scenario_is_reported_and_the_others_run(#[case] broken: String) {
    let folder = check(IN_ORDER);
    folder.write("checks/broken.yaml", broken);
    folder.run("run checks").exits(2).says("checks/broken.yaml:").says("1 passed, 0 failed, 1 error");
}

#[rstest]
#[case("run gone", "gone")]
#[case("run checks --shard 0/2", "I/N")]
#[case("run checks --shard 3/2", "I/N")]
#[case("run checks --jobs 0", "--jobs")]
#[case("run checks --dialect proposal", "dialect")]
#[case("run checks --envoy-version 1.2.3", "1.36.4")]
#[case("run checks --junit mesh.yaml/junit.xml", "mesh.yaml")]
#[case("explain mesh.yaml --observe -H no-colon", "no-colon")]
#[case("explain mesh.yaml --label no-value", "no-value")]
#[case("explain mesh.yaml --set NO_SUCH=true", "NO_SUCH")]
#[case("explain mesh.yaml --why auth qouta", "quota")]
#[case("explain mesh.yaml --stand-in qouta", "quota")]
#[case("lint mesh.yaml --allow anchor-mising", "anchor-missing")]
#[case("diff mesh.yaml", "--against")]
fn bad_usage_is_refused(#[case] command: &str, #[case] named: &str) {
    check(IN_ORDER).run(command).exits(2).says(named);
}
