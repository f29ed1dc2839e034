//! JSON, JUnit and HTML, and text from the user that must stay text in each.

use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use crate::background::{Envoy, Server};
use crate::fixtures::*;
use crate::support::{Done, Folder, skip};

/// A string in `shape` lists the values or the type that is allowed. A list stands for a non-empty list of such items.
#[track_caller]
fn assert_shape(value: &Value, shape: &Value) {
    match shape {
        Value::Object(fields) => fields.iter().for_each(|(name, field)| {
            assert_shape(value.get(name).unwrap_or_else(|| panic!("no `{name}` in {value:#}")), field);
        }),
        Value::Array(item) => {
            assert!(!list(value).is_empty(), "wanted {shape}");
            list(value).iter().for_each(|value| assert_shape(value, &item[0]));
        }
        _ if shape == "text" => assert!(!text(value).is_empty() && !text(value).starts_with("chainproof.")),
        _ if shape == "number" => assert!(value.is_u64(), "{value}"),
        _ => assert!(text(shape).split('|').any(|allowed| value == allowed), "{value} is not {shape}"),
    }
}

#[test]
fn json_has_the_documented_shapes() {
    let filter = json!({"name": "text", "source": "text", "rules": ["text"], "reason": "text"});
    let stand_in = json!({"name": "text", "runs_as": "text", "reason": "text"});
    let finding =
        json!({"code": "text", "severity": "error|warning|note", "file": "text", "line": "number", "message": "text"});
    let trace = json!({"status": "number", "network": ["text"], "http": ["text"], "response": ["text"]});
    let folder = check(IN_ORDER);
    folder.write("mesh.yaml", two_plugins() + &envoy_filter("lost", &[&insert("lost", "INSERT_AFTER", "nowhere")]));
    let json = |command: &str| folder.run(&format!("{command} --format json")).exits(0).json();

    assert_shape(&json("lint mesh.yaml"), &json!({"findings": [finding]}));
    assert_eq!(json("explain mesh.yaml").get("observed"), None);
    let explained = json("explain mesh.yaml --observe");
    let shape = json!({
        "dialect": "istio-1.30", "listener": "0.0.0.0_8080", "filter_chain": "text",
        "network": [filter], "http": [filter], "findings": [finding],
        "observed": {"envoy": "text", "outcome": "served", "stand_ins": [stand_in]},
    });
    assert_shape(&explained, &shape);
    assert_shape(&explained["observed"], &trace);
    let ran = json("run checks");
    let shape = json!({
        "scenario": "checks/order.yaml", "dialect": "istio-1.27", "envoy": "text", "runtime": "process|container",
        "outcome": "pass", "findings": [finding], "stand_ins": [stand_in], "requests": [{"name": "text"}],
    });
    assert_shape(&ran, &json!({"results": [shape]}));
    assert_shape(&ran["results"][0]["requests"], &json!([trace]));
}

/// The first group of each match.
fn all<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

#[test]
fn junit_keeps_errors_apart_from_failures() {
    let (server, _requests) = Server::http(|_, _| (404, Vec::new()));
    let folder = mesh(&two_plugins());
    folder.write("remote.yaml", plugin("own", &format!("url: 'http://{}/own.wasm'", server.address)));
    let plain = |status: u16| format!("requests: [{{expect: {{status: {status}}}}}]\n");
    folder.write("checks/error.yaml", plain(200) + "resources: [../remote.yaml]");
    folder.write("checks/failure.yaml", plain(404)).write("checks/pass.yaml", plain(200));
    folder.write("checks/skipped.yaml", plain(200) + "min_envoy: '9.0'");
    folder.run("run checks --pull --junit junit.xml").exits(2);
    let junit = folder.read("junit.xml");
    for count in [r#"tests="4""#, r#"failures="1""#, r#"errors="1""#] {
        assert!(all("<testsuite (.*)>", &junit)[0].contains(count), "{junit}");
    }
    for case in junit.split("<testcase ").skip(1) {
        let named: Vec<_> = all(r#"^name="checks/(\w+)"#, case).into_iter().filter(|name| *name != "pass").collect();
        assert_eq!(all(r"<(error|failure|skipped)\b", case), named, "{junit}");
    }
}

#[test]
fn a_failure_becomes_a_github_annotation() {
    check(REVERSED).run("run checks --format github").exits(1).says("\n::error file=checks/order.yaml,line=5,");
}

/// The document as Chromium has parsed it, or `None` after a stated skip.
fn in_chromium(folder: &Folder, file: &str) -> Option<String> {
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--no-sandbox", "--dump-dom", "--disable-gpu", "--disable-background-networking"]);
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]);
    chromium.arg(format!("--user-data-dir={}", folder.path("profile").display())).arg(folder.path(file));
    let Ok(output) = chromium.output() else {
        skip("Chromium is not installed");
        return None;
    };
    Some(Done::from(output).exits(0).stdout)
}

#[test]
fn the_page_shows_the_grid_the_bands_and_who_answered() {
    let folder = check(
        "stand_ins: {auth: {require_header: authorization}}
requests:
  - {name: known, headers: {authorization: a}, expect: {status: 200}}
  - {name: anonymous, expect: {status: 401}}",
    );
    folder.write("mesh.yaml", plugin("auth", "phase: AUTHN") + &plugin("quota", "phase: AUTHZ"));
    folder.write("checks/wrong.yaml", scenario(REVERSED));
    folder.run("run checks --envoy-version 1.39.3 --envoy-version 1.40.2 --html page.html").exits(1);
    let Some(page) = in_chromium(&folder, "page.html") else { return };

    assert_eq!(all(r"<th>([\d.]+)</th>", &page), ["1.39.3", "1.40.2"]);
    assert_eq!(all(r"<td><a [^>]*>(\w+)</a>", &page), ["pass", "pass", "fail", "fail"]);
    for target in all(r#" (?:href|src)="([^"]*)""#, &page) {
        assert!(page.contains(&format!(r#"id="{}""#, &target[1..])), "{target} is not in the page");
    }
    let figures = all(r"(?s)<figure>(.*?)</figure>", &page);
    for (figure, answerer, is_quota_reached) in [(figures[0], "router", true), (figures[1], "auth", false)] {
        assert_eq!(all(r#"class="band phase"><b>(\w+)"#, figure), ["AUTHN", "AUTHZ"]);
        assert_eq!(all(r#"class="filter plugin"[^>]*><code>(\w+)"#, figure), ["auth", "quota"]);
        assert_eq!(all(r"<code>(\w+)</code>.*<mark>", figure), [answerer]);
        assert_eq!(all(r#"class="unreached".*<code>(quota)<"#, figure).is_empty(), is_quota_reached);
    }
}

const MARKUP: &str = r#"<script>document.title='owned'</script><img src=x>"' %REQ(x)% 100% ]] ]=] ]]> \ &amp;"#;
const ESCAPE: &str = "\u{1b}]0;owned\u{7}\u{1b}[2J";

/// A failing scenario with hostile text in a filter's name, a request's name, a header and the description.
fn hostile() -> Folder {
    let name = format!("{MARKUP}{ESCAPE}");
    let folder = mesh(
        &(two_plugins()
            + &envoy_filter("odd", &[&insert(&name, "INSERT_FIRST", ""), &insert("e", "INSERT_AFTER", ESCAPE)])),
    );
    let request = json!({"name": name, "headers": {"x-odd": MARKUP}, "expect": {"order": ["auth", name], "upstream_headers": {"x-odd": "other"}}});
    folder.write(
        "checks/odd.yaml",
        scenario(&format!("requests: [{request}]")).replace("a test", &json!(name).to_string()),
    );
    folder
}

#[test]
fn hostile_text_stays_text_in_html_and_xml() {
    let folder = hostile();
    folder.run("run checks --html run.html --junit junit.xml").exits(1);
    folder.run("explain mesh.yaml --observe --html explain.html").exits(0);
    let attribute = Regex::new(r#"="[^"]*""#).unwrap();
    for file in ["run.html", "explain.html", "junit.xml"] {
        let Some(page) = in_chromium(&folder, file) else { return };
        let outside_attributes = attribute.replace_all(&page, "");
        assert!(outside_attributes.contains("&lt;script&gt;document.title="), "{page}");
        for sign in ["<script>document", "<img", "<title>owned", "<parsererror", "\u{1b}"] {
            assert!(!outside_attributes.contains(sign), "{sign} in {page}");
        }
    }
}

#[test]
fn hostile_text_sends_the_terminal_no_commands() {
    let folder = hostile();
    folder.write("other.yaml", two_plugins()).write("bad/key.yaml", json!({ESCAPE: 1, "findings": []}).to_string());
    folder.write("bad/raw.yaml", format!("findings: [nothing] # {ESCAPE}"));
    for command in [
        "run checks",
        "run checks --format github",
        "run bad/key.yaml",
        "run bad/raw.yaml --show-secrets",
        "explain mesh.yaml --observe",
        "lint mesh.yaml",
        "diff mesh.yaml --against other.yaml",
    ] {
        // Without colours, every escape sequence is stripped anyway.
        let output = folder.command(command).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").output().unwrap();
        Done::from(output).says("owned").omits("\u{1b}]").omits("\u{1b}[2J").omits("\u{7}");
    }
}

#[rstest::rstest]
fn hostile_text_passes_through_each_tracer_unchanged(#[values("lua", "wasm", "native")] tracer: &str) {
    let (name, value) = (json!(format!("{MARKUP}{ESCAPE}")), json!(MARKUP));
    let folder = hostile();
    let rest = format!(
        "stand_ins: {{{name}: {{as: {tracer}, set_header: {{x-odd: {value}}}}}}}
requests: [{{expect: {{status: 200, order: [{name}, auth], upstream_headers: {{x-odd: {value}}}}}}}]"
    );
    folder.write("checks/odd.yaml", scenario(&rest)).run("run checks").exits(0);
}

#[test]
fn hostile_names_are_no_format_strings_to_envoy() {
    let gateway = "---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: odd, namespace: istio-system}
spec:
  hosts: ['*']
  gateways: [edge]
  http: [{name: '%REQ(x)% 100%', route: [{destination: {host: edge}}]}]
";
    let chain = "{applyTo: FILTER_CHAIN, patch: {operation: MERGE, value: {name: '%REQ(x)% 100%'}}}";
    let folder = hostile();
    folder.write("mesh.yaml", folder.read("mesh.yaml") + GATEWAY + gateway + &envoy_filter("chain", &[chain]));
    let request = "requests: [{headers: {x: leaked}, expect: {route: '%REQ(x)% 100%', filter_chain: '%REQ(x)% 100%'}}]";
    let labelled = scenario(request).replace("port: 8080", "port: 8080, labels: {istio: ingressgateway}");
    folder.write("checks/odd.yaml", labelled).run("run checks").exits(0);

    // A static bootstrap has the names themselves as marks.
    let bootstrap = folder.run("render checks/odd.yaml --static --listen 127.0.0.1:0 --format json").exits(0).json();
    Envoy::start(bootstrap).replies(|head| head.starts_with("HTTP/1.1 200") && head.contains("REQ_x"));
}
