//! The harness can fail, and says why.

use std::os::unix::fs::PermissionsExt;

use regex::Regex;
use rstest::rstest;

use crate::fixtures::*;
use crate::support::Folder;

const GOLDEN: &str = "golden/order@istio-1.27.snap";

fn suite(rest: &str) -> Folder {
    let folder = mesh(&two_plugins());
    folder.write("scenarios/order.yaml", scenario(rest));
    folder
}

fn blessed() -> Folder {
    let folder = suite(IN_ORDER);
    folder.run("run --bless").exits(0);
    folder.run("run").exits(0).says("1 passed, 0 failed");
    folder
}

#[test]
fn a_wrong_order_shows_the_line_both_orders_and_the_rule() {
    let report = check(REVERSED).run("run checks").exits(1).says("checks/order.yaml:5").says(REVERSED).stdout;
    for pattern in
        [r"expected +observed\n +quota +\S+\n +auth +\S+", r"auth +<- out of place", r"auth .*priority 20.*O4"]
    {
        assert!(Regex::new(pattern).unwrap().is_match(&report), "no `{pattern}` in\n{report}");
    }
    assert_eq!(report.matches("out of place").count(), 1);
}

#[test]
fn the_rerun_command_repeats_that_failure_alone() {
    let folder = check(IN_ORDER);
    folder.write("checks/it's wrong.yaml", scenario(IN_ORDER).replace("istio-1.27", "istio-1.27, istio-1.30"));
    folder.run("run checks --golden 'my goldens' --bless").exits(0);
    std::fs::remove_file(folder.path("my goldens/it's wrong@istio-1.30.snap")).unwrap();
    let report = folder.run("run checks --golden 'my goldens'").exits(1).says("2 passed, 1 failed").stdout;
    let rerun = report.lines().find_map(|line| line.trim().strip_prefix("rerun: chainproof ")).unwrap();
    folder.run(rerun).exits(1).says("0 passed, 1 failed").says("it's wrong@istio-1.30.snap is missing");
    folder.run(&format!("{rerun} --bless")).exits(0);
    folder.run("run checks --golden 'my goldens'").exits(0).says("3 passed");
}

#[test]
fn the_rerun_command_finds_the_golden_of_a_scenario_in_a_subfolder() {
    let folder = Folder::new();
    folder.write("checks/topic/a.yaml", "requests: [{expect: {status: 200}}]");
    folder.run("run checks --golden kept --bless").exits(0);
    let golden = "kept/topic/a@istio-1.30.snap";
    folder.write(golden, folder.read(golden).replace("200", "201"));
    let report = folder.run("run checks --golden kept").exits(1).stdout;
    let rerun = report.lines().find_map(|line| line.trim().strip_prefix("rerun: chainproof ")).unwrap();
    folder.run(rerun).exits(1).says("differs from the golden");
}

#[rstest]
#[case::status("requests: [{expect: {status: 404}}]", "404")]
#[case::absent("requests: [{expect: {absent: [quota]}}]", "quota")]
#[case::exact_order("requests: [{expect: {exact_order: [auth, quota, router]}}]", "metadata_exchange")]
#[case::exact_network_order("requests: [{expect: {exact_network_order: [hcm, hcm]}}]", "http_connection_manager")]
#[case::answered_by("requests: [{expect: {answered_by: auth}}]", "router")]
#[case::response_order("requests: [{expect: {response_order: [auth, quota]}}]", "quota")]
#[case::response_absent("requests: [{expect: {response_absent: [auth]}}]", "auth")]
#[case::unreached("requests: [{expect: {order: [auth, quota]}}]\nstand_ins: {auth: {answer: 403}}", "quota")]
#[case::filter_chain("requests: [{expect: {filter_chain: other}}]", "other")]
#[case::route("requests: [{expect: {route: other}}]", "other")]
#[case::cluster("requests: [{expect: {cluster: other}}]", "other")]
#[case::response_header("requests: [{expect: {response_headers: {x-wanted: here}}}]", "x-wanted")]
#[case::upstream_header("requests: [{headers: {x-sent: a}, expect: {upstream_headers: {x-sent: null}}}]", "x-sent")]
#[case::upstream_path("requests: [{path: /a, expect: {upstream_headers: {':path': /b}}}]", "`/a`")]
#[case::errors("requests: [{expect: {errors: [no tenant]}}]", "no tenant")]
#[case::closed("requests: [{expect: {closed: true}}]", "close")]
#[case::rejected("rejected: terminal", "reject")]
#[case::warming("warming: auth", "auth")]
#[case::findings("findings: [anchor-missing]", "anchor-missing")]
#[case::listener("steps: [{name: drop, delete: [WasmPlugin/quota], listener: kept}]", "listener")]
fn each_kind_of_expectation_can_fail(#[case] rest: &str, #[case] named: &str) {
    let report = check(rest).run("run checks --format json").exits(1).json();
    let (result, detail) = (&report["results"][0], text(&report["results"][0]["detail"]));
    assert_eq!(result["outcome"], "fail");
    assert!(detail.starts_with("checks/order.yaml:5") && detail.contains(named), "{detail}");
}

#[test]
fn absent_does_not_hold_for_a_connection_that_no_chain_took() {
    let server = "{port: {number: 8080, name: s, protocol: HTTPS}, hosts: [shop.example.com], tls: {mode: SIMPLE, credentialName: s}}";
    let gateway = format!(
        "---\napiVersion: networking.istio.io/v1\nkind: Gateway\nmetadata: {{name: edge, namespace: istio-system}}\nspec: {{servers: [{server}]}}\n"
    );
    let folder = check("requests: [{sni: shpo.example.com, expect: {absent: [quota]}}]");
    folder.write("mesh.yaml", two_plugins() + &gateway);
    folder.run("run checks").exits(1).says("before any filter");
}

#[test]
fn absent_sees_a_plugin_although_a_patch_uses_its_name() {
    let folder = check("requests: [{expect: {absent: [auth]}}]");
    folder.write("mesh.yaml", two_plugins() + &envoy_filter("namesake", &[&insert("auth", "INSERT_AFTER", "nowhere")]));
    folder.run("run checks").exits(1).says("auth should not be reached");
}

#[test]
fn a_rejected_listener_does_not_count_as_replaced() {
    let folder = check("steps: [{apply: [../late.yaml], rejected: terminal, listener: replaced}]");
    folder.write("late.yaml", envoy_filter("late", &[&insert("late", "ADD", "")]));
    folder.run("run checks").exits(1).says("the listener was kept");
}

#[test]
fn a_script_that_fails_fails_the_scenario_unless_that_is_expected() {
    let mut patch: serde_json::Value = serde_json::from_str(&insert("own", "INSERT_FIRST", "")).unwrap();
    patch["patch"]["value"]["typed_config"]["inline_code"] =
        "function envoy_on_request(h) error('no tenant') end".into();
    for (errors, status) in [("[]", 1), ("[other]", 1), ("[no tenant]", 0)] {
        let folder = check(&format!("requests: [{{expect: {{status: 200, errors: {errors}}}}}]"));
        folder.write("mesh.yaml", envoy_filter("own", &[&patch.to_string()]));
        let report = folder.run("run checks --format json").exits(status).json();
        assert_eq!(report["results"][0]["requests"][0]["errors"][0]["line"], 8);
    }
}

#[test]
fn a_known_failure_must_fail() {
    let folder = suite(&format!("{REVERSED}\nknown_failure: the priorities are swapped"));
    folder.run("run --bless").exits(0).says("the priorities are swapped").says("0 failed, 1 known failure");
    assert!(!folder.path(GOLDEN).exists());
    folder.write("mesh.yaml", two_plugins().replace("priority: 20", "priority: 5"));
    folder.run("run").exits(1).says("scenarios/order.yaml:6").says("Remove `known_failure`");
}

#[test]
fn a_report_that_cannot_be_written_hides_nothing() {
    let folder = check(REVERSED);
    folder.run("run checks --junit mesh.yaml/junit.xml --html page.html").exits(2).says("out of place");
    assert!(folder.path("page.html").exists());
}

#[rstest]
#[case::unexpected(IN_ORDER)]
#[case::in_other_words("rejected: some other complaint")]
fn a_rejection_fails_with_envoys_message(#[case] rest: &str) {
    let folder = check(rest);
    folder.write("mesh.yaml", two_plugins() + &envoy_filter("late", &[&insert("late", "ADD", "")]));
    folder.run("run checks").exits(1).says("must be the last filter");
}

#[test]
fn an_edited_golden_fails_until_it_is_blessed() {
    let folder = blessed();
    let original = folder.read(GOLDEN);
    folder.write(GOLDEN, original.replace("filters.http.fault", "filters.http.edited"));
    folder
        .run("run")
        .exits(1)
        .says(GOLDEN)
        .says("-    envoy.filters.http.edited")
        .says("+    envoy.filters.http.fault");
    folder.run("run --bless").exits(0);
    assert_eq!(folder.read(GOLDEN), original);
}

#[test]
fn a_missing_golden_fails_and_is_not_written() {
    let folder = suite(IN_ORDER);
    folder.run("run").exits(1).says(GOLDEN).says("--bless");
    assert!(!folder.path(GOLDEN).exists());
}

#[rstest]
#[case::of_no_scenario("golden/gone@istio-1.27.snap")]
#[case::of_a_dialect_that_is_not_named("golden/order@proposal.snap")]
fn an_orphaned_golden_fails_and_blessing_deletes_it(#[case] orphan: &str) {
    let folder = blessed();
    folder.write(orphan, folder.read(GOLDEN)).write("golden/README.md", "mine");
    folder.run("run").exits(1).says(orphan);
    folder.run("run --bless").exits(0);
    assert_eq!([orphan, GOLDEN, "golden/README.md"].map(|name| folder.path(name).exists()), [false, true, true]);
}

#[rstest]
#[case::one_file("scenarios/order.yaml")]
#[case::one_dialect("--dialect istio-1.27")]
#[case::one_shard("--shard 1/2")]
fn blessing_a_part_keeps_the_goldens_of_the_rest(#[case] part: &str) {
    let folder = suite(IN_ORDER);
    folder.write("scenarios/other.yaml", scenario(IN_ORDER).replace("istio-1.27", "istio-1.30"));
    folder.run("run --bless").exits(0);
    folder.run(&format!("run --bless {part}")).exits(0).says("1 passed");
    folder.run("run").exits(0).says("2 passed");
}

#[test]
fn blessing_writes_nothing_for_a_failing_expectation() {
    let folder = suite(REVERSED);
    folder.run("run --bless").exits(1);
    assert!(!folder.path(GOLDEN).exists());

    let folder = blessed();
    let original = folder.read(GOLDEN);
    folder.write("mesh.yaml", two_plugins().replace("priority: 20", "priority: 5"));
    folder.run("run --bless").exits(1);
    assert_eq!(folder.read(GOLDEN), original);
}

#[test]
fn a_snapshot_misordered_after_planning_fails() {
    let filters = "/listeners/0/filter_chains/0/filters/0/typed_config/http_filters";
    let swap = format!("webhook: {{patch: {{listeners: [{{op: move, from: {filters}/2, path: {filters}/1}}]}}}}");
    check(&format!("{IN_ORDER}\n{swap}")).run("run checks").exits(1).says("out of place");
    check(&format!("{REVERSED}\n{swap}")).run("run checks").exits(0);
}

#[rstest]
#[case::silent("#!/bin/sh\n", 0o755)]
#[case::another_program("#!/bin/sh\necho 'other 1.2.3'\n", 0o755)]
#[case::not_executable("text", 0o644)]
fn a_binary_that_is_not_envoy_exits_3(#[case] content: &str, #[case] mode: u32) {
    let folder = check(IN_ORDER);
    folder.write("impostor", content);
    std::fs::set_permissions(folder.path("impostor"), std::fs::Permissions::from_mode(mode)).unwrap();
    for command in ["run checks", "explain mesh.yaml --observe"] {
        let mut command = folder.command(&format!("{command} --envoy ./impostor"));
        for setting in ["CHAINPROOF_ENVOY_VERSION", "CHAINPROOF_RUNTIME", "CHAINPROOF_IMAGE"] {
            command.env_remove(setting);
        }
        crate::support::Done::from(command.output().unwrap()).exits(3).says("impostor");
    }
}
