//! Repositories as teams keep them: Kustomize, Helm, Flux and chainproof.yaml.

use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;
use crate::gate::{commit, git};
use crate::support::{Done, Folder, skip};

const CART: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec: {containers: [{name: app, image: cart}]}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec: {selector: {app: cart}, ports: [{name: http, port: 8080}]}
";

const DENY: &str = "# Keeps everyone out of the admin pages.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: no-admin
  namespace: shop
spec:
  action: DENY
  rules:
    - to:
        - operation:
            paths: [/admin]
";

const GATE: &str = "diff . --base HEAD --fail-on access";

fn lacks(tool: &str) -> bool {
    let is_missing = Command::new(tool).arg("version").output().is_err();
    if is_missing {
        skip(&format!("`{tool}` is not on the PATH"));
    }
    is_missing
}

fn committed(folder: Folder) -> Folder {
    git(&folder, "init --quiet");
    commit(&folder);
    folder
}

/// A base, and two overlays that each have a policy of the same name.
fn overlays() -> Folder {
    let folder = Folder::new();
    folder.write("base/cart.yaml", CART).write("base/kustomization.yaml", "resources: [cart.yaml]");
    for name in ["prod", "staging"] {
        folder.write(&format!("{name}/deny.yaml"), DENY);
        folder.write(&format!("{name}/kustomization.yaml"), "resources: [../base, deny.yaml]");
    }
    committed(folder)
}

fn chart() -> Folder {
    let folder = Folder::new();
    let policy = DENY.replace("/admin", "{{ quote .Values.path }}");
    folder
        .write("shop/Chart.yaml", "{apiVersion: v2, name: store, version: 1.0.0}")
        .write("shop/values.yaml", "path: /admin")
        .write("shop/values-prod.yaml", "path: /root")
        .write("shop/templates/cart.yaml", CART)
        .write("shop/templates/deny.yaml", format!("{{{{- if .Values.path }}}}\n{policy}{{{{- end }}}}\n"));
    committed(folder)
}

#[rstest]
#[case::edited("prod/deny.yaml", &DENY.replace("/admin]", "/other]"))]
#[case::dropped("prod/kustomization.yaml", "resources: [../base]")]
#[case::patched(
    "prod/kustomization.yaml",
    "resources: [../base, deny.yaml]
patches: [{target: {name: no-admin}, patch: '- {op: replace, path: /spec/action, value: AUDIT}'}]"
)]
fn an_edit_to_one_overlay_is_a_change_of_that_environment(#[case] file: &str, #[case] edited: &str) {
    if lacks("kustomize") {
        return;
    }
    let report = overlays().write(file, edited).run(&format!("{GATE} --format json")).exits(1).json();
    assert_eq!(column(&report["environments"], "name"), ["prod"]);
    let change = &report["differences"][0]["changes"][0];
    assert_eq!(change["environment"], "prod");
    assert_eq!(change["file"], if edited.contains("patches") { file } else { "prod/deny.yaml" }, "{change}");
    assert_eq!(report["notes"], json!(["no file is edited in 1 environment: staging"]));
}

#[rstest]
#[case::merged("patches: [{path: typo.yaml}]", "prod/typo.yaml", 7)]
#[case::older_key("patchesStrategicMerge: [typo.yaml]", "prod/typo.yaml", 7)]
#[case::inline(
    "patches:
- target: {kind: AuthorizationPolicy, name: no-.*}
  patch: |-
    - op: add
      path: /spec/rules/-
      value:
        too: []",
    "prod/kustomization.yaml",
    8
)]
fn a_finding_about_a_patched_field_is_at_the_patch(#[case] patches: &str, #[case] file: &str, #[case] line: u32) {
    if lacks("kustomize") {
        return;
    }
    let folder = overlays();
    let head =
        "apiVersion: security.istio.io/v1\nkind: AuthorizationPolicy\nmetadata: {name: no-admin, namespace: shop}";
    folder.write(
        "prod/typo.yaml",
        format!("{head}\nspec:\n  rules:\n    - to: [{{operation: {{paths: [/a]}}}}]\n      too: []"),
    );
    folder.write("prod/kustomization.yaml", format!("resources: [../base, deny.yaml]\n{patches}"));
    let report = folder.run("lint prod --format json").json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let typo = findings.find(|finding| finding["message"].to_string().contains("too")).unwrap();
    assert_eq!(json!([typo["file"], typo["line"]]), json!([file, line]), "{typo}");
}

#[test]
fn an_edit_to_a_part_that_the_values_turn_off_is_noted() {
    if lacks("helm") {
        return;
    }
    let extra = format!("{{{{- if .Values.extra }}}}\n{DENY}{{{{- end }}}}\n");
    chart().write("shop/templates/extra.yaml", extra).run(GATE).exits(0).says("a part that other values turn on");
}

#[test]
fn one_report_has_every_environment_and_the_worst_verdict() {
    if lacks("kustomize") {
        return;
    }
    let folder = overlays();
    folder
        .write("prod/deny.yaml", format!("{DENY}# a comment"))
        .write("staging/kustomization.yaml", "resources: [../base]");
    let report = folder.run(&format!("{GATE} --format json")).exits(1).json();
    assert_eq!(report["verdict"], "fail");
    assert_eq!(column(&report["environments"], "verdict"), ["pass", "fail"]);
    let comment = folder.run(&format!("{GATE} --format markdown --html page.html")).exits(1).stdout;
    assert!(comment.starts_with("**Fails in staging**\n\n### `staging`"), "{comment}");
    assert!(comment.contains("<details><summary>\n\nNo change in `prod`"), "{comment}");
    let page = folder.read("page.html");
    assert!(page.contains("for prod") && page.contains("for staging") && page.matches("<body>").count() == 1);
    folder.run(&format!("{GATE} --env prod")).exits(0);
}

#[test]
fn a_base_that_gets_its_first_overlay_is_not_gone() {
    if lacks("kustomize") {
        return;
    }
    let folder = Folder::new();
    folder
        .write("base/all.yaml", format!("{CART}---\n{DENY}"))
        .write("base/kustomization.yaml", "resources: [all.yaml]");
    let folder = committed(folder);
    folder.write("prod/kustomization.yaml", "resources: [../base]");
    folder.run(GATE).says("no file is edited in 1 environment: base");
}

#[test]
fn an_ignored_overlay_and_a_sparse_checkout_are_no_change() {
    let folder = overlays();
    folder.write(".gitignore", "mine").write("mine/kustomization.yaml", "resources: [../prod]");
    git(&folder, "sparse-checkout set base prod mine");
    assert!(!folder.path("staging").exists());
    folder.run(GATE).exits(0).says("no file is edited in 2 environments");
}

#[test]
fn a_patch_to_a_kind_that_is_not_modelled_is_not_judged() {
    if lacks("kustomize") {
        return;
    }
    let folder = Folder::new();
    folder
        .write("next.yaml", "{apiVersion: networking.istio.io/v1, kind: NextYear, metadata: {name: a}, spec: {b: 1}}");
    folder.write("kustomization.yaml", "resources: [next.yaml]");
    let patch = "patches: [{target: {name: a}, patch: '- {op: replace, path: /spec/b, value: 2}'}]";
    let folder = committed(folder);
    folder.write("kustomization.yaml", format!("resources: [next.yaml]\n{patch}"));
    folder.run(GATE).exits(1).says("could not be judged");
}

#[test]
fn a_finding_is_at_its_source_and_names_its_environment() {
    if lacks("kustomize") {
        return;
    }
    let folder = overlays();
    let typo = DENY.replace("paths:", "pathz:");
    folder
        .write("prod/deny.yaml", &typo)
        .write("prod/kustomization.yaml", "{namePrefix: a-, resources: [../base, deny.yaml]}");
    let report = folder.run("lint . --format json").json();
    let finding = find(&report["findings"], "file", "prod/deny.yaml");
    assert!(list(&report["findings"]).iter().any(|finding| finding["line"] == line_of(&typo, "pathz")), "{report}");
    assert!(text(&finding["message"]).ends_with("(in prod)"), "{finding}");
}

#[test]
fn a_command_about_one_cluster_asks_which() {
    if lacks("kustomize") {
        return;
    }
    let folder = overlays();
    folder.run("proxies .").exits(2).says("--env: prod, staging");
    folder.run("proxies . --env prd").exits(2).says("prod");
    folder.run("proxies . --env prod").exits(0).says("cart");
    folder.run("proxies . --exclude staging").exits(0).says("cart");
    folder.run("proxies prod").exits(0).says("cart");
}

#[test]
fn a_chart_is_rendered_with_each_values_file_on_both_sides() {
    if lacks("helm") {
        return;
    }
    let report =
        chart().write("shop/values-prod.yaml", "path: ''").run(&format!("{GATE} --format json")).exits(1).json();
    assert_eq!(column(&report["environments"], "name"), ["shop", "shop/values-prod.yaml"]);
    assert_eq!(column(&report["environments"], "verdict"), ["pass", "fail"]);
}

#[test]
fn a_finding_in_a_chart_is_at_the_line_of_its_template() {
    if lacks("helm") {
        return;
    }
    let folder = chart();
    let typo = folder.read("shop/templates/deny.yaml").replace("paths:", "pathz:");
    let place = format!("shop/templates/deny.yaml:{}", line_of(&typo, "pathz"));
    folder.write("shop/templates/deny.yaml", typo).run("lint .").says(&place);
}

#[test]
fn the_settings_name_environments_and_give_variables() {
    if lacks("helm") {
        return;
    }
    let folder = chart();
    folder.write("live.yaml", "path: /${PAGE}").write("docs/broken.yaml", "kind: Deployment\nspec: [").write(
        "chainproof.yaml",
        "environments: {live: {chart: shop, values: [live.yaml], paths: [docs]}}
variables: {PAGE: staff}
exclude: ['docs/**']",
    );
    folder.run("render . --env live --workload shop/cart").exits(0).says("/staff");
}

#[rstest]
#[case("enviroments: {}", "enviroments")]
#[case("environments: {a: {}}", "needs `paths` or a `chart`")]
#[case("environments: {a: {paths: [nowhere]}}", "nowhere")]
#[case("exclude: ['a**']", "is no glob")]
fn a_slip_in_the_settings_is_refused(#[case] settings: &str, #[case] cause: &str) {
    mesh(CART).write("chainproof.yaml", settings).run("lint .").exits(2).says("chainproof.yaml:1").says(cause);
}

#[test]
fn the_settings_have_a_schema() {
    let schema = Folder::new().run("schema --settings").exits(0).json();
    assert_eq!(
        Vec::from_iter(schema["properties"].as_object().unwrap().keys()),
        ["environments", "variables", "exclude"]
    );
}

#[rstest]
#[case(overlays(), "Put `kustomize` or `kubectl` on the PATH")]
#[case(chart(), "Put `helm` on the PATH")]
fn a_missing_tool_is_named(#[case] folder: Folder, #[case] advice: &str) {
    Done::from(folder.command("lint .").env("PATH", "").output().unwrap()).exits(2).says(advice);
}

/// With nothing else to check, a remote base is an error. It is seen before Kustomize starts.
/// A remote patch is not, and only the confinement stops it.
#[rstest]
#[case::base("resources: ['URL']", "kustomize localize")]
#[case::patch("{resources: [../base], patches: [{path: 'URL'}]}", "did not render prod")]
fn kustomize_fetches_nothing(#[case] kustomization: &str, #[case] message: &str) {
    if lacks("kustomize") {
        return;
    }
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}/a.yaml", server.local_addr().unwrap());
    overlays()
        .write("prod/kustomization.yaml", kustomization.replace("URL", &url))
        .run("lint prod")
        .exits(2)
        .says(message);
    assert!(server.accept().is_err());
}

/// It lists a remote base beside its own files, and patches an object of each.
fn overlay_with_remote() -> Folder {
    let patch = |name| {
        format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}, namespace: shop}}, spec: {{paused: false}}}}"
        )
    };
    let folder = overlays();
    folder.write("prod/theirs.yaml", patch("theirs")).write("prod/ours.yaml", patch("cart")).write(
        "prod/kustomization.yaml",
        "resources: [../base, deny.yaml, 'http://127.0.0.1:9/v1.yaml']\npatches: [{path: theirs.yaml}, {path: ours.yaml}]\n",
    );
    commit(&folder);
    folder
}

#[test]
fn a_remote_base_is_named_and_the_rest_is_checked() {
    if lacks("kustomize") {
        return;
    }
    let folder = overlay_with_remote();
    folder.run("lint prod").exits(0).says("v1.yaml` is remote and is not fetched").says("kustomize localize");
    folder.run("lint prod --strict").exits(1);
    assert_eq!(column(&folder.run("proxies prod --format json").json()["proxies"], "name"), ["cart"]);
}

#[rstest]
#[case::other_resource("prod/deny.yaml", "/admin", "/other", "who gets in", 1)]
#[case::own_patch("prod/ours.yaml", "false", "true", "lacks 1 remote base", 0)]
#[case::its_address("prod/kustomization.yaml", "v1.yaml", "v2.yaml", "could not be judged", 1)]
#[case::its_patch("prod/theirs.yaml", "false", "true", "could not be judged", 1)]
#[case::its_labels(
    "prod/kustomization.yaml",
    "patches:",
    "commonAnnotations: {a: b}\npatches:",
    "could not be judged",
    1
)]
fn only_an_edit_that_bears_on_a_remote_base_is_unjudged(
    #[case] file: &str,
    #[case] written: &str,
    #[case] edited: &str,
    #[case] message: &str,
    #[case] status: i32,
) {
    if lacks("kustomize") {
        return;
    }
    let folder = overlay_with_remote();
    let text = folder.read(file).replace(written, edited);
    folder.write(file, text).run(&format!("{GATE} --format markdown")).exits(status).says(message);
}

#[test]
fn kustomize_runs_no_plugin() {
    if lacks("kustomize") {
        return;
    }
    let folder = overlays();
    let function = "{apiVersion: a/v1, kind: A, metadata: {name: a, annotations: {config.kubernetes.io/function: 'exec: {path: ./run}'}}}";
    folder.write("prod/run", format!("#!/bin/sh\ntouch {}", folder.path("ran").display()));
    std::fs::set_permissions(folder.path("prod/run"), std::fs::Permissions::from_mode(0o755)).unwrap();
    folder.write("prod/plugin.yaml", function).write("prod/kustomization.yaml", "generators: [plugin.yaml]");
    folder.run("lint prod").exits(2).says("without plugins");
    assert!(!folder.path("ran").exists());
}

#[rstest]
#[case::path("resources: ['OUTSIDE']")]
#[case::link("resources: [link.yaml]")]
#[case::generator("configMapGenerator: [{name: a, files: ['OUTSIDE']}]")]
fn kustomize_reads_nothing_outside_the_repository(#[case] kustomization: &str) {
    if lacks("kustomize") {
        return;
    }
    let elsewhere = mesh(DENY);
    let outside = elsewhere.path("mesh.yaml");
    let folder = overlays();
    symlink(&outside, folder.path("prod/link.yaml")).unwrap();
    folder.write("prod/kustomization.yaml", kustomization.replace("OUTSIDE", outside.to_str().unwrap()));
    folder.run("lint prod").exits(2);
}

#[rstest]
#[case::a_template("steps:\n{{- range .steps }}\n", 0)]
#[case::binary(b"\xff\x00\x80\x81", 0)]
#[case::git_crypt(b"\0GITCRYPT\0\xff\x80", 0)]
#[case::sops("{apiVersion: 'ENC[a]', kind: 'ENC[b]', sops: {mac: 'ENC[c]'}}", 0)]
#[case::a_workload("kind: Deployment\nspec: [", 2)]
#[case::a_policy("apiVersion: security.istio.io/v1\n{{- if .on }}\n", 2)]
fn only_an_unreadable_file_that_may_matter_stops_a_folder(#[case] content: impl AsRef<[u8]>, #[case] status: i32) {
    mesh(CART).write("other.yaml", content).run("lint .").exits(status);
}

#[test]
fn an_environment_that_cannot_be_rendered_fails_the_gate_and_hides_no_other() {
    if lacks("kustomize") {
        return;
    }
    let folder = overlays();
    folder.write("prod/kustomization.yaml", "resources: [../base]");
    folder.write("staging/kustomization.yaml", "resources: [../base, gone.yaml]");
    let report = folder.run("diff . --base HEAD --fail-on never --format json").exits(2).json();
    assert_eq!(column(&report["unjudged"], "environment"), ["staging"]);
    let done = folder.run(&format!("{GATE} --format markdown"));
    done.exits(2).says("**Fails in prod, staging**").says("no-admin").says("`gone.yaml` is neither");
}

#[rstest]
#[case::in_a_plain_folder("base/secret.yaml", "base")]
#[case::in_a_kustomization("prod/secret.yaml", "prod")]
fn what_git_crypt_has_encrypted_is_left_out_and_named(#[case] file: &str, #[case] input: &str) {
    if lacks("kustomize") {
        return;
    }
    let folder = overlays();
    std::fs::remove_file(folder.path("base/kustomization.yaml")).unwrap();
    folder.write("prod/kustomization.yaml", "resources: [../base/cart.yaml, secret.yaml]");
    folder.write(file, b"\0GITCRYPT\0\xff\x80");
    commit(&folder);
    folder.write(file, b"\0GITCRYPT\0\xff\x81");
    folder.run(&format!("lint {input}")).exits(0).says("git-crypt").says(file);
    folder.run(&format!("diff {input} --base HEAD")).exits(0).says("git-crypt").says(file);
}

const RULE: &str = "---\napiVersion: networking.istio.io/v1\nkind: ServiceEntry\nmetadata: {name: pay, namespace: shop}
spec:\n  hosts: ['pay.${DOMAIN}']\n  ports: [{name: http, protocol: HTTP, number: 80}]\n";

#[rstest]
#[case::by_flux(
    "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {postBuild: {substitute: {DOMAIN: a.test}}}}",
    "pay.a.test"
)]
#[case::by_nothing("", "pay.var-domain")]
fn a_variable_in_a_host_is_filled_in(#[case] flux: &str, #[case] host: &str) {
    let folder = mesh(&format!("{CART}{RULE}"));
    folder.write("flux.yaml", flux).run("lint .").exits(0);
    folder.run("render . --workload shop/cart --role sidecar-outbound").exits(0).says(host);
}

#[test]
fn a_variable_that_no_placeholder_fits_is_not_called_invalid() {
    let folder = mesh(&format!("{CART}{}", RULE.replace("80", "'${PORT}'")));
    folder.run("lint .").exits(0).says("variable with no value");
    folder.run("lint . --strict").exits(1);
}

#[rstest]
#[case::values("VALUES")]
#[case::flux(
    "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {chart: {spec: {chart: istiod}}, values: VALUES}}"
)]
#[case::argo(
    "{apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {chart: istiod, helm: {values: 'VALUES'}}}}"
)]
#[case::sail("{apiVersion: sailoperator.io/v1, kind: Istio, spec: {values: VALUES}}")]
fn mesh_settings_are_read_from_the_values_of_istiods_chart(#[case] holder: &str) {
    let folder = mesh(CART);
    folder.write("istiod.yaml", holder.replace("VALUES", "{replicaCount: 2, meshConfig: {trustDomain: corp.test}}"));
    folder.run("lint . --strict").exits(0);
    folder.run("render . --workload shop/cart").exits(0).says("spiffe://corp.test/");
}
