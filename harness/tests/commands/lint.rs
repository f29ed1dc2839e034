//! `lint`: what it advises, and how it is silenced and made strict.

use rstest::rstest;
use serde_json::Value;

use crate::fixtures::*;
use crate::support::Folder;

fn findings(folder: &Folder, flags: &str) -> Value {
    folder.run(&format!("lint mesh.yaml --format json {flags}")).json()["findings"].take()
}

fn missing_anchor() -> String {
    envoy_filter("audit", &[&insert("audit", "INSERT_BEFORE", "envoy.filters.http.jwt_authn")])
}

#[rstest]
fn a_clean_file_is_quiet(#[values("istio-1.27", "istio-1.30", "higress-2.2", "proposal")] dialect: &str) {
    let manifests = two_plugins() + GATEWAY + &envoy_filter("audit", &[&insert("audit", "INSERT_BEFORE", ROUTER)]);
    let done = mesh(&manifests).run(&format!("lint mesh.yaml --deny warnings --dialect {dialect}"));
    assert_eq!(done.exits(0).says(dialect).stdout, "");
}

#[test]
fn an_unreadable_wasm_priority_is_not_blamed_on_the_operation() {
    let manifests = envoy_filter("audit", &[&insert("audit", "ADD", "")])
        .replace("spec:\n", "spec:\n  wasmPhase: AUTHN\n  wasmPriority: '200'\n");
    assert_eq!(column(&findings(&mesh(&manifests), ""), "code"), ["invalid-resource"]);
}

#[test]
fn the_help_for_a_renamed_anchor_gives_its_current_name() {
    let current = "extensions.istio.io/trafficextension/istio-system.auth~istio-translated-wasmplugin";
    let manifests = two_plugins() + &envoy_filter("audit", &[&insert("audit", "INSERT_AFTER", &wasm_name("auth"))]);
    let folder = mesh(&manifests);
    let all = findings(&folder, "");
    assert_eq!(column(&all, "code"), ["anchor-missing"]);
    assert_eq!(all[0]["line"], line_of(&manifests, "subFilter"));
    assert!(text(&all[0]["help"]).contains(current), "{all:#}");
    folder.write("mesh.yaml", manifests.replace(&wasm_name("auth"), current)).run("lint . --deny warnings").exits(0);
}

#[test]
fn the_help_for_a_service_port_gives_the_target_port() {
    let patch = insert("audit", "INSERT_BEFORE", ROUTER).replace(r#""listener":{"#, r#""listener":{"portNumber":80,"#);
    let manifests = envoy_filter("audit", &[&patch]) + GATEWAY;
    let folder = mesh(&manifests);
    let all = findings(&folder, "");
    assert_eq!(column(&all, "code"), ["no-match"]);
    assert_eq!(all[0]["line"], line_of(&manifests, "portNumber"));
    assert!(text(&all[0]["message"]).contains("portNumber") && text(&all[0]["help"]).contains("8080"), "{all:#}");
    folder.write("mesh.yaml", manifests.replace(":80,", ":8080,")).run("lint . --deny warnings").exits(0);
}

#[rstest]
#[case::plugins(plugin("a", "priority: 1") + &plugin("b", "priority: 1"))]
#[case::patches(["a", "b"].map(|name| envoy_filter(name, &[&insert(name, "INSERT_BEFORE", ROUTER)])).concat())]
#[case::reversing_patches(["a", "b"].map(|name| envoy_filter(name, &[&insert(name, "INSERT_FIRST", "")])).concat())]
fn the_help_for_a_tie_gives_a_priority_that_keeps_the_order(#[case] manifests: String) {
    let folder = mesh(&manifests);
    let order = || order_of(&folder.run("explain mesh.yaml --format json").json()["http"], &["a", "b"]);
    let (before, all) = (order(), findings(&folder, ""));
    assert_eq!(column(&all, "code"), ["order-depends-on-creation"]);
    let advice = regex::Regex::new(r"istio-system/(\w) `(priority: -?\d+)`").unwrap();
    let (_, [name, priority]) = advice.captures(text(&all[0]["help"])).unwrap().extract();
    let (head, tail) = manifests.split_at(manifests.find(&format!("{{name: {name},")).unwrap());
    folder.write("mesh.yaml", head.to_owned() + &tail.replacen("priority: 1", priority, 1));
    folder.run("lint mesh.yaml --deny warnings").exits(0);
    assert_eq!(order(), before);
}

#[test]
fn errors_fail_and_warnings_fail_only_when_denied() {
    mesh(&envoy_filter("late", &[&insert("late", "ADD", "")])).run("lint mesh.yaml").exits(1).says("after-terminal");
    let folder = mesh(&missing_anchor());
    folder.run("lint mesh.yaml").exits(0).says("warning[anchor-missing]").says("mesh.yaml:8");
    folder.run("lint mesh.yaml --deny warnings").exits(1);
    let only_a_note = envoy_filter("a", &[&insert("a", "INSERT_BEFORE", ROUTER)]).replace("priority: 1", "priority: 0");
    mesh(&only_a_note).run("lint mesh.yaml --deny warnings").exits(0).says("IST0151");
}

#[test]
fn allow_silences_that_code_alone() {
    let folder = mesh(&(missing_anchor() + &envoy_filter("late", &[&insert("late", "ADD", "")])));
    assert_eq!(column(&findings(&folder, "--allow anchor-missing"), "code"), ["after-terminal"]);
    folder.run("lint mesh.yaml --allow anchor-missing --allow after-terminal --deny warnings").exits(0);
}

#[rstest]
#[case("anchor-missing", 1)]
#[case("no-match, anchor-missing", 1)]
#[case("no-match", 2)]
fn the_annotation_silences_that_resource_alone(#[case] allowed: &str, #[case] left: usize) {
    let annotated = format!("name: other, annotations: {{chainproof/allow: '{allowed}'}},");
    let all = findings(&mesh(&(missing_anchor() + &missing_anchor().replace("name: audit,", &annotated))), "");
    assert_eq!(column(&all, "code"), vec!["anchor-missing"; left]);
    assert_eq!(all[0]["line"], 8);
}

#[test]
fn github_annotations_are_one_escaped_line_each() {
    let folder = Folder::new();
    folder.write("a,b.yaml", missing_anchor().replace("jwt_authn", r"100%\n::error::"));
    folder.write("late.yaml", envoy_filter("late", &[&insert("late", "ADD", "")]));
    let out = folder.run("lint a,b.yaml late.yaml --format github").exits(1).says("100%25").stdout;
    let commands: Vec<_> = out.lines().map(|line| line.split("::").nth(1).unwrap()).collect();
    assert_eq!(
        commands,
        ["warning file=a%2Cb.yaml,line=8,title=anchor-missing", "error file=late.yaml,line=8,title=after-terminal"]
    );
}

#[test]
fn every_addressed_proxy_is_checked_unless_flags_name_one() {
    let inbound = missing_anchor().replace("GATEWAY", "SIDECAR_INBOUND").replace("istio-system", "shop");
    let folder = mesh(&(missing_anchor() + &inbound));
    assert_eq!(column(&findings(&folder, ""), "code"), ["anchor-missing"; 2]);
    let named = findings(&folder, "--role sidecar-inbound -n shop");
    assert_eq!(list(&named).iter().map(|finding| &finding["line"]).collect::<Vec<_>>(), [16]);
}

#[test]
fn a_finding_is_also_allowed_by_istioctl_s_code() {
    let unbound = |annotations: &str| {
        let metadata = format!("{{name: store, namespace: shop, annotations: {{{annotations}}}}}");
        let spec = "{hosts: [a.example.com], gateways: [gone], http: [{directResponse: {status: 200}}]}";
        mesh(&format!(
            "{{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {metadata}, spec: {spec}}}"
        ))
    };
    let lint = "lint mesh.yaml --pedantic --format json";
    unbound("").run(&format!("{lint} --allow IST0102")).exits(0).says("IST0101");
    unbound("").run(&format!("{lint} --allow IST0102,IST0101")).exits(0).omits("IST0101");
    unbound("chainproof/allow: IST0101").run(lint).exits(0).omits("IST0101");
    unbound("").run(&format!("{lint} --allow IST101")).exits(2);
}
