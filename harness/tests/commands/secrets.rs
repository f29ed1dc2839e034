//! Secrets stay out of every output, and no output carries a user's command.

use crate::fixtures::{GATEWAY, HCM, LUA, envoy_filter, plugin};
use crate::support::{Done, Folder};

fn with_key(key: &str) -> String {
    let header = format!("{{header: {{key: x-tenant, value: '{key}'}}}}");
    let value = format!("{{request_headers_to_add: [{header}]}}");
    let patch = format!("{{applyTo: VIRTUAL_HOST, patch: {{operation: MERGE, value: {value}}}}}");
    GATEWAY.to_owned() + &envoy_filter("key", &[&patch])
}

fn with_script(code: &str) -> String {
    let place = format!("{{context: GATEWAY, listener: {{filterChain: {{filter: {{name: {HCM}}}}}}}}}");
    let script = format!("function envoy_on_request(h) {code} end");
    let value = format!("{{name: script, typed_config: {{'@type': {LUA}, inline_code: '{script}'}}}}");
    let patch = format!("{{applyTo: HTTP_FILTER, match: {place}, patch: {{operation: INSERT_FIRST, value: {value}}}}}");
    GATEWAY.to_owned() + &envoy_filter("script", &[&patch])
}

#[test]
fn a_diff_names_the_field_and_shows_its_values_only_when_asked() {
    let folder = Folder::new();
    for (file, word, limit) in [("old.yaml", "tiger", 60), ("new.yaml", "zebra", 90)] {
        folder.write(file, plugin("cache", &format!("pluginConfig: {{bland: {word}, limit: {limit}}}")));
    }
    for format in ["human", "markdown", "json"] {
        let command = format!("diff old.yaml --against new.yaml --format {format} --html page.html");
        folder.run(&command).exits(1).says("bland").says("90").omits("tiger").omits("zebra");
        assert!(!folder.read("page.html").contains("zebra"));
        folder.run(&format!("{command} --show-secrets")).exits(1).says("tiger").says("zebra");
    }
    folder.run("render new.yaml").exits(0).says("zebra");
}

#[test]
fn a_rejection_loses_the_value_that_it_quotes() {
    let folder = Folder::new();
    folder.write("mesh.yaml", with_key("sesame%key"));
    for format in ["human", "markdown", "json", "github"] {
        let command = format!("lint mesh.yaml --observe --format {format}");
        folder.run(&command).exits(1).says("Incorrect configuration").omits("sesame");
    }
    folder.run("init mesh.yaml").exits(0);
    assert!(!folder.read("scenarios/first.yaml").contains("sesame"));
    folder.run("run --bless").exits(0);
}

#[test]
fn a_scripts_error_and_log_lose_its_strings() {
    let folder = Folder::new();
    folder.write("mesh.yaml", with_script(r#"local key = "sesame-42" h:logErr("has " .. key) error(key)"#));
    folder.run("explain mesh.yaml --observe").says("script failed").omits("sesame");
    folder.run("init mesh.yaml").exits(0);
    assert!(!folder.read("scenarios/first.yaml").contains("sesame"));
    folder.run("run --bless").exits(0);

    let failing = "description: a\ndialects: [istio-1.30]\nproxy: {role: gateway, namespace: istio-system, port: 8080}\n\
        resources: [mesh.yaml]\nrequests: [{expect: {status: 418}}]";
    folder.write("failing.yaml", failing);
    folder.run("run failing.yaml --format github --junit junit.xml --html page.html").exits(1).omits("sesame");
    for report in ["junit.xml", "page.html"].map(|name| folder.read(name)) {
        assert!(report.contains("[redacted]") && !report.contains("sesame"), "{report}");
    }
}

#[test]
fn a_quoted_line_loses_its_values_even_if_the_file_does_not_parse() {
    let folder = Folder::new();
    folder.write("typo.yaml", plugin("auth", "phase: AUTHM, pluginConfig: {bland: tiger}"));
    folder.run("lint typo.yaml").says("bland: [redacted]").omits("tiger");
    folder.write("broken.yaml", plugin("auth", "pluginConfig: {bland: tiger]"));
    folder.run("lint broken.yaml").exits(2).says("bland: [redacted]").omits("tiger");
}

/// Only a request with the key gets a 200.
fn guarded_by(key: &str) -> String {
    let route = format!("{{match: [{{headers: {{x-api-key: {{exact: {key}}}}}}}], directResponse: {{status: 200}}}}");
    format!(
        "{GATEWAY}---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {{name: shop, namespace: istio-system}}
spec: {{hosts: [shop.example.com], gateways: [edge], http: [{route}]}}
"
    )
}

fn piped(folder: &Folder, arguments: &str, file: &str) -> Done {
    let input = std::fs::File::open(folder.path(file)).unwrap();
    folder.command(arguments).stdin(input).output().unwrap().into()
}

#[test]
fn a_draft_from_a_pipe_has_placeholders_that_still_match() {
    let folder = Folder::new();
    folder.write("mesh.yaml", guarded_by("sesame-1") + &plugin("cache", "pluginConfig: {bland: sesame-2}"));
    piped(&folder, "init -", "mesh.yaml").exits(0).says("placeholders");
    let draft = folder.read("scenarios/first.yaml");
    assert!(!draft.contains("sesame") && draft.contains("status: 200"), "{draft}");
    folder.run("run --bless").exits(0);

    piped(&folder, "init - --show-secrets -o whole.yaml", "mesh.yaml").exits(0).omits("placeholders");
    assert!(folder.read("whole.yaml").contains("sesame-2"));
}

#[test]
fn a_saved_request_holds_no_credential() {
    let folder = Folder::new();
    folder.write("old.yaml", guarded_by("sesame-1")).write("new.yaml", guarded_by("sesame-2"));
    let command = "diff old.yaml --observe --save saved --against";
    folder.run(&format!("{command} new.yaml")).exits(1).says("Left out 6 requests").omits("sesame");
    assert!(!folder.path("saved/request-1.yaml").exists());

    piped(&folder, &format!("{command} -"), "new.yaml").exits(1).says("Wrote 6 scenarios").omits("sesame");
    assert!((1..=6).all(|number| !folder.read(&format!("saved/request-{number}.yaml")).contains("sesame")));
    folder.run("run saved").exits(0);
    folder.run("routes new.yaml").exits(0).says("x-api-key = [redacted]");
}

#[test]
fn a_name_starts_no_workflow_command() {
    let folder = Folder::new();
    folder.write("mesh.yaml", plugin(r#""a\n::notice::forged ##[error]forged""#, "phase: AUTHN"));
    for command in ["lint", "lint --format github", "lint --format json", "explain", "render --manifests"] {
        let output = folder.command(&format!("{command} mesh.yaml")).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(printed.contains("forged") && !printed.contains("##["), "{printed}");
        assert!(!printed.lines().any(|line| line.trim_start().starts_with("::notice::")), "{printed}");
    }
}
