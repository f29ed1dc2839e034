//! `diff` as a gate: against a git revision, on Envoy, as a comment, and through the Action's script.

use std::process::Command;

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;
use crate::support::{BINARY, Done, Folder, project};

fn example(file: &str) -> String {
    std::fs::read_to_string(project("examples/gate").join(file)).unwrap()
}

fn git(folder: &Folder, arguments: &str) {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments.split(' '));
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(folder.path(""));
    Done::from(command.output().unwrap()).exits(0);
}

/// The example's old side, committed in `k8s/`.
fn repository() -> Folder {
    let folder = Folder::new();
    folder
        .write("k8s/shop.yaml", example("before/shop.yaml"))
        .write("k8s/policies.yaml", example("before/policies.yaml"));
    ["init --quiet", "add .", "commit --quiet --message first"].iter().for_each(|step| git(&folder, step));
    folder
}

/// The same, with a policy deleted in the work tree.
fn pull_request() -> Folder {
    let folder = repository();
    folder.write("k8s/policies.yaml", example("after/policies.yaml"));
    folder
}

#[test]
fn base_compares_a_revision_with_the_work_tree() {
    repository().run("diff k8s --base HEAD").exits(0).says("0 changes");
    let folder = pull_request();
    let report = folder.run("diff k8s/ --base HEAD --format json").exits(1).json();
    let change = &report["differences"][0]["changes"][0];
    assert_eq!(report["proxies"], json!({"compared": 3, "changed": 1}));
    assert_eq!(change["file"], "k8s/policies.yaml");
    assert_eq!(change["line"], line_of(&example("before/policies.yaml"), "no-admin"));
    folder.run("diff k8s --base HEAD --fail-on never").exits(0).says("no-admin is deleted");
    folder.run("diff k8s --base nowhere").exits(2).says("no revision `nowhere`");
    folder.run("diff typo --base HEAD").exits(2).says("typo");
    mesh(GATEWAY).run("diff mesh.yaml --base HEAD").exits(2).says("not in a git work tree");
}

#[test]
fn a_path_may_be_new_or_deleted() {
    let folder = repository();
    std::fs::rename(folder.path("k8s/policies.yaml"), folder.path("moved.yaml")).unwrap();
    folder.run("diff k8s/shop.yaml k8s/policies.yaml moved.yaml --base HEAD").exits(0);
    folder.run("diff k8s/shop.yaml k8s/policies.yaml --base HEAD").exits(1).says("no-debug");
}

#[test]
fn a_request_that_gets_through_is_listed_and_can_be_saved() {
    let folder = pull_request();
    let report = folder.run("diff k8s --base HEAD --observe --save saved --format json").exits(1).json();
    assert!(report["observed"]["tried"].as_u64().unwrap() > 10, "{report:#}");
    assert_eq!(list(&report["requests"]).len(), 2, "with and without an identity: {report:#}");
    for request in list(&report["requests"]) {
        assert_eq!(request["request"]["path"], "/admin");
        assert_eq!([&request["before"]["status"], &request["after"]["status"]], [403, 200]);
        assert_eq!(request["before"]["answered_by"], "envoy.filters.http.rbac");
        assert_eq!(request["because"][0]["resource"], "AuthorizationPolicy shop/no-admin");
    }
    folder.run("run saved").exits(0).says("2 passed");
    git(&folder, "checkout --quiet k8s");
    folder.run("run saved").exits(1).says("2 failed");
}

#[test]
fn a_change_of_weights_is_a_change_of_cluster_every_time() {
    let split = "route: [{destination: {host: till}, weight: 99}, {destination: {host: cart}, weight: 1}]";
    let folder = repository();
    folder.write("k8s/shop.yaml", example("before/shop.yaml").replace("route: [{destination: {host: till}}]", split));
    let report = folder.run("diff k8s --base HEAD --observe --format json").exits(1).json();
    let request = &report["requests"][0];
    assert_eq!((&request["request"]["path"], &request["after"]["status"]), (&json!("/pay"), &json!(200)));
    assert!(text(&request["after"]["cluster"]).contains("cart.shop.svc.cluster.local (1)"), "{request:#}");
}

#[test]
fn a_config_that_envoy_refuses_fails_the_gate() {
    let folder = mesh(GATEWAY);
    folder.write("new.yaml", GATEWAY.to_owned() + &envoy_filter("late", &[&insert("late", "ADD", "")]));
    folder
        .run("diff mesh.yaml --against new.yaml --observe --fail-on requests")
        .exits(1)
        .says("rejected")
        .says("terminal");
}

#[rstest]
#[case("--format human")]
#[case("--format json")]
#[case("--format markdown")]
fn secrets_are_not_printed(#[case] format: &str) {
    let with = |secret| plugin("auth", &format!("pluginConfig: {{consumers: [{{name: ann, credential: {secret}}}]}}"));
    let folder = mesh(&with("hunter2"));
    folder.write("new.yaml", with("hunter3"));
    let done = folder.run(&format!("diff mesh.yaml --against new.yaml --html page.html {format}"));
    done.exits(1).says("credential").omits("hunter");
    assert!(!folder.read("page.html").contains("hunter"));
}

#[test]
fn routes_shows_where_a_filter_is_off() {
    let off =
        json!({"@type": "type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute", "disabled": true});
    let on_checkout = json!({
        "applyTo": "HTTP_ROUTE", "match": {"routeConfiguration": {"vhost": {"route": {"name": "checkout"}}}},
        "patch": {"operation": "MERGE", "value": {"typed_per_filter_config": {"audit": off}}},
    });
    let patches = envoy_filter("audit", &[&insert("audit", "INSERT_FIRST", ""), &on_checkout.to_string()]);
    let folder = mesh(&(example("before/shop.yaml") + &patches));
    let routes = &folder.run("routes mesh.yaml --role gateway --format json").exits(0).json()["routes"];
    assert_eq!(column(routes, "route"), ["checkout", "browse"]);
    assert_eq!(routes[0]["destination"], "outbound|8080||till.shop.svc.cluster.local");
    let states: Vec<_> = list(routes).iter().map(|route| &find(&route["filters"], "name", "audit")["state"]).collect();
    assert_eq!(states, ["off", "on"]);
}

#[test]
fn the_actions_script_compares_a_merge_commit_with_its_first_parent() {
    let folder = pull_request();
    git(&folder, "commit --quiet --all --message second");
    let runner = Folder::new();
    let binaries = std::path::Path::new(BINARY).parent().unwrap();
    let mut script = Command::new(project(".ci/gate.sh"));
    script.arg("check").current_dir(folder.path(""));
    script.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
    script.env("RUNNER_TEMP", runner.path("")).env("GITHUB_OUTPUT", runner.path("output"));
    script.env("GITHUB_STEP_SUMMARY", runner.path("summary")).env("GITHUB_REF", "refs/pull/1/merge");
    let head = Command::new("git").args(["rev-parse", "HEAD"]).current_dir(folder.path("")).output().unwrap();
    script.env("GITHUB_SHA", Done::from(head).stdout.trim()).env("GATE_EVENT_BASE", "HEAD");
    script.envs([("GATE_PATHS", "k8s\n"), ("GATE_BASE", ""), ("GATE_AGAINST", ""), ("GATE_OBSERVE", "false")]);
    script.envs([("GATE_FAIL_ON", "access"), ("GATE_ARGUMENTS", "--dialect istio-1.29")]);
    Done::from(script.output().unwrap()).exits(1);
    let summary = runner.read("summary");
    for part in ["| Proxy | Change |", "no-admin is deleted", "0 errors", "istio-1.29"] {
        assert!(summary.contains(part), "{part} in {summary}");
    }
}
