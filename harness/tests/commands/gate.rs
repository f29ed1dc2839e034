//! `diff` as a gate: against a git revision, on Envoy, as a comment, and through the Action's script.

mod comment;
mod paths;
mod revisions;
mod unjudged;

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;
use crate::support::{BINARY, Done, Folder, project};

fn example(file: &str) -> String {
    std::fs::read_to_string(project("examples/gate").join(file)).unwrap()
}

pub fn git(folder: &Folder, arguments: &str) -> String {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments.split(' '));
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(folder.path(""));
    Done::from(command.output().unwrap()).exits(0).stdout.trim().to_owned()
}

/// Commits the whole work tree, and gives the commit's name.
pub fn commit(folder: &Folder) -> String {
    git(folder, "add --all");
    git(folder, "commit --quiet --message change");
    git(folder, "rev-parse HEAD")
}

/// The example's old side, committed in `k8s/`.
fn repository() -> Folder {
    let folder = Folder::new();
    folder
        .write("k8s/shop.yaml", example("before/shop.yaml"))
        .write("k8s/policies.yaml", example("before/policies.yaml"));
    git(&folder, "init --quiet --initial-branch main");
    commit(&folder);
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
    assert_eq!(column(&report["requests"], "client"), ["outside", "shop/till"]);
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

/// Runs a step of the Action. What it wrote to the job's summary stands for its output.
fn action(step: &str, checkout: &Folder, variables: &[(&str, &str)]) -> Done {
    let runner = Folder::new();
    runner.write("summary", "");
    let binaries = std::path::Path::new(BINARY).parent().unwrap();
    let path = format!("{}:{}:{}", checkout.path("bin").display(), binaries.display(), std::env::var("PATH").unwrap());
    let mut script = Command::new(project(".ci/gate.sh"));
    script.arg(step).current_dir(checkout.path("")).env("PATH", path).env("RUNNER_TEMP", runner.path(""));
    script.env("GITHUB_OUTPUT", runner.path("output")).env("GITHUB_STEP_SUMMARY", runner.path("summary"));
    script.envs([("GITHUB_EVENT_NAME", "pull_request"), ("GITHUB_REF", ""), ("GATE_EVENT_BASE", "")]);
    script.envs([("GATE_PATHS", "k8s\n"), ("GATE_BASE", ""), ("GATE_AGAINST", ""), ("GATE_OBSERVE", "false")]);
    script.envs([("GATE_FAIL_ON", "access,outage"), ("GATE_ARGUMENTS", "--dialect istio-1.29")]);
    let done = Done::from(script.envs(variables.iter().copied()).output().unwrap());
    Done { stdout: runner.read("summary"), ..done }
}

/// The branch `change` deletes the policy `no-admin`, and `main` has since gained the policy `later`.
struct Origin {
    folder: Folder,
    base: String,
    head: String,
}

impl Origin {
    fn new() -> Self {
        let folder = pull_request();
        git(&folder, "switch --quiet --create change");
        commit(&folder);
        folder.write("notes.txt", "a second commit");
        let head = commit(&folder);
        git(&folder, "switch --quiet main");
        folder.write("k8s/later.yaml", example("before/policies.yaml").replace("name: no-", "name: later-"));
        Self { base: commit(&folder), folder, head }
    }

    fn clone_with(&self, flags: &str) -> Folder {
        let checkout = Folder::new();
        git(&checkout, &format!("clone --quiet {flags} file://{} .", self.folder.path("").display()));
        checkout
    }

    fn check(&self, checkout: &Folder, event: &str) -> Done {
        let variables =
            [("GITHUB_EVENT_NAME", event), ("GATE_EVENT_BASE", &self.base), ("GATE_EVENT_HEAD", &self.head)];
        action("check", checkout, &variables)
    }
}

#[test]
fn the_actions_script_compares_a_merge_commit_with_its_first_parent() {
    let folder = pull_request();
    let merged = commit(&folder);
    let variables = [("GITHUB_REF", "refs/pull/1/merge"), ("GITHUB_SHA", &merged), ("GATE_EVENT_BASE", "HEAD")];
    let done = action("check", &folder, &variables).exits(1);
    done.says("| Proxy | Change |").says("no-admin is deleted").says("0 errors").says("istio-1.29");
}

#[rstest]
#[case::full_clone("--single-branch --branch change", "pull_request")]
#[case::shallow_clone("--depth 1 --branch change", "pull_request")]
#[case::targets_checkout("--depth 1 --branch main", "pull_request_target")]
#[case::targets_full_checkout("--single-branch --branch main", "pull_request_target")]
fn the_actions_script_compares_a_branch_with_its_merge_base(#[case] clone: &str, #[case] event: &str) {
    let origin = Origin::new();
    let checkout = origin.clone_with(clone);
    let state = || ["rev-parse HEAD", "status --porcelain", "worktree list"].map(|query| git(&checkout, query));
    let before = state();
    origin.check(&checkout, event).exits(1).says("no-admin is deleted").omits("later-");
    assert_eq!(state(), before);
    assert_eq!(git(&checkout, "rev-parse --is-shallow-repository"), "false");
}

#[test]
fn the_first_push_of_a_branch_is_compared_with_its_merge_base() {
    let origin = Origin::new();
    let variables = [("GITHUB_EVENT_NAME", "push"), ("GATE_EVENT_BASE", "0000000"), ("GATE_DEFAULT_BRANCH", "main")];
    let done = action("check", &origin.clone_with("--depth 1 --branch change"), &variables);
    done.exits(1).says("no-admin is deleted").omits("later-");
}

#[test]
fn a_forced_push_is_compared_with_what_it_replaces() {
    let origin = Origin::new();
    let checkout = origin.clone_with("--single-branch --branch change");
    origin.check(&checkout, "push").exits(1).says("later-admin is deleted");
    assert_eq!(git(&checkout, "rev-parse --is-shallow-repository"), "false");
}

#[test]
fn a_pull_requests_link_does_not_lead_to_the_runners_files() {
    let mut origin = Origin::new();
    let outside = mesh(GATEWAY);
    git(&origin.folder, "switch --quiet change");
    symlink(outside.path("mesh.yaml"), origin.folder.path("k8s/link.yaml")).unwrap();
    origin.head = commit(&origin.folder);
    origin.check(&origin.clone_with("--branch main"), "pull_request_target").exits(2).says("out of the repository");
}

/// Stands in for `gh` with a job's token, which may not ask for `user`.
const GH: &str = r#"#!/bin/bash
case "$*" in
"api user"*) echo '{"status": "403"}'; exit 1 ;;
"api graphql"*) echo 'github-actions[bot]' ;;
*--paginate*) jq -r "${!#}" comments.json ;;
*) echo "$*" >written ;;
esac
"#;

#[rstest]
#[case::its_own(&["github-actions[bot]", "ann"], "PATCH repos/a/b/issues/comments/0 ")]
#[case::someone_elses(&["ann", "other[bot]"], "POST repos/a/b/issues/7/comments ")]
fn the_actions_script_overwrites_only_its_own_comment(#[case] authors: &[&str], #[case] call: &str) {
    if Command::new("jq").arg("--version").output().is_err() {
        return crate::support::skip("jq is not installed");
    }
    let comment = |(id, login)| json!({"id": id, "user": {"login": login}, "body": "<!-- chainproof gate -->\nold"});
    let folder = Folder::new();
    folder.write("comments.json", json!(Vec::from_iter(authors.iter().enumerate().map(comment))).to_string());
    folder.write("bin/gh", GH);
    std::fs::set_permissions(folder.path("bin/gh"), PermissionsExt::from_mode(0o755)).unwrap();
    action("comment", &folder, &[("GITHUB_REPOSITORY", "a/b"), ("GATE_PULL_REQUEST", "7")]).exits(0);
    assert!(folder.read("written").contains(call), "{}", folder.read("written"));
}

/// The releases are a folder, and `cargo` only says that it was called.
#[rstest]
#[case::a_release("v1.2.0", "", 0, "released")]
#[case::a_tag_with_no_release("v1.3.0", "", 0, "built")]
#[case::a_commit("0123abc", "", 0, "built")]
#[case::a_changed_archive("v1.2.0", "echo >>$name.tar.gz", 2, "")]
fn the_actions_script_builds_only_where_there_is_no_release(
    #[case] revision: &str,
    #[case] afterwards: &str,
    #[case] status: i32,
    #[case] binary: &str,
) {
    let folder = Folder::new();
    folder.write("bin/cargo", "#!/bin/sh\necho built").write("chainproof", "#!/bin/sh\necho released");
    let script = format!(
        "set -e
        chmod +x bin/cargo chainproof
        export PATH=$PWD/bin:/usr/bin:/bin RUNNER_TEMP=$PWD GITHUB_SERVER_URL=file://$PWD
        name=chainproof-$1
        mkdir -p a/b/releases/download/v1.2.0/$name && cd a/b/releases/download/v1.2.0
        mv $RUNNER_TEMP/chainproof $name && tar -czf $name.tar.gz $name && shasum -a 256 $name.tar.gz >SHA256SUMS
        {afterwards}
        GATE_REPOSITORY=a/b GATE_REF={revision} \"$0\" install"
    );
    let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).arg(project(".ci/gate.sh")).arg(format!("{}-{system}", std::env::consts::ARCH));
    let done = Done::from(shell.current_dir(folder.path("")).output().unwrap()).exits(status);
    assert_eq!(done.stdout.trim(), binary);
}

/// pre-commit leaves deleted files out of those that it matches against a hook's `files`.
#[test]
fn the_hooks_run_on_a_commit_that_only_deletes_a_file() {
    let hooks = std::fs::read_to_string(project(".pre-commit-hooks.yaml")).unwrap();
    let always_run: Vec<_> = hooks.split("\n- id:").skip(1).map(|hook| hook.contains("always_run: true")).collect();
    assert_eq!(always_run, [true, true]);
    let folder = repository();
    git(&folder, "rm --quiet k8s/policies.yaml");
    folder.run("diff --base HEAD --fail-on never k8s --fail-on access").exits(1).says("no-admin is deleted");
}
