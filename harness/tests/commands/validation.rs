//! `lint`: admission (V1 to V16) and Istio's analyzer (A1 to A5).

use rstest::rstest;
use serde_json::Value;

use crate::fixtures::*;

const REFUSED: &str = "invalid-resource";
const WARNED: &str = "validation-warning";
const NOTHING: [&str; 0] = [];

/// A resource whose `spec` starts on line 5.
fn resource(kind: &str, spec: &str) -> String {
    let group = if kind == "EnvoyFilter" { "networking.istio.io/v1alpha3" } else { "extensions.istio.io/v1alpha1" };
    let spec = spec.replace("$HCM", HCM).replace("$LUA", &format!("{{name: e, typed_config: {{'@type': {LUA}}}}}"));
    let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!("apiVersion: {group}\nkind: {kind}\nmetadata: {{name: it, namespace: istio-system}}\nspec:\n{spec}")
}

fn patches(patches: &str) -> String {
    resource("EnvoyFilter", &format!("configPatches:\n{patches}"))
}

fn findings(manifests: &str, flags: &str) -> Value {
    let done = mesh(manifests).run(&format!("lint mesh.yaml --format json --root-namespace istio-system {flags}"));
    assert!(matches!(done.status, Some(0 | 1)), "{done:?}");
    let findings = done.json()["findings"].take();
    done.exits(column(&findings, "severity").contains(&"error").into());
    findings
}

/// The finding must be on the line marked `# here`, cite the rule, and say what to change.
#[track_caller]
fn assert_reports(manifests: &str, dialect: &str, code: &str, rule: &str) {
    let all = findings(manifests, &format!("--dialect {dialect}"));
    let finding = find(&all, "code", code);
    assert_eq!(finding["line"], line_of(manifests, "# here"), "{finding:#}");
    assert_eq!(finding["file"], "mesh.yaml");
    assert!(text(&finding["message"]).contains(rule) && finding["help"].is_string(), "{finding:#}");
    assert_eq!(column(&all, "code").contains(&REFUSED), [REFUSED, "unknown-type"].contains(&code), "{all:#}");
}

#[test]
fn v1_is_given_only_when_asked_and_not_beside_a_bad_selector() {
    let clean = envoy_filter("it", &[&insert("e", "INSERT_FIRST", "")]);
    assert_eq!(column(&findings(&clean, ""), "code"), NOTHING);
    assert_eq!(column(&findings(&clean, "--pedantic"), "code"), ["envoyfilter-caution"]);
    let bad = clean + "  workloadSelector: {labels: {app: '*'}}\n";
    assert_eq!(column(&findings(&bad, "--pedantic"), "code"), [REFUSED]);
}

#[rstest]
#[case::null("V3", REFUSED, "- null # here")]
#[case::no_apply_to("V3", REFUSED, "- patch: {operation: ADD, value: $LUA} # here")]
#[case::no_patch("V3", REFUSED, "- applyTo: HTTP_FILTER # here")]
#[case::no_operation("V3", REFUSED, "- applyTo: HTTP_FILTER\n  patch: {value: $LUA} # here")]
#[case::no_value("V3", REFUSED, "- applyTo: HTTP_FILTER\n  patch: {operation: MERGE} # here")]
#[case::bad_value(
    "V8",
    REFUSED,
    "- applyTo: CLUSTER\n  patch:\n    operation: MERGE\n    value:\n      lb_policy: BEST # here"
)]
#[case::made_up_type(
    "V8",
    "unknown-type",
    "- applyTo: HTTP_FILTER\n  patch:\n    operation: INSERT_FIRST\n    value:\n      name: e\n      typed_config: {'@type': type.googleapis.com/made.Up} # here"
)]
#[case::unknown_field(
    "conect_timeout",
    "unknown-field",
    "- applyTo: CLUSTER\n  patch:\n    operation: MERGE\n    value:\n      lb_policy: RANDOM\n      conect_timeout: 1s # here"
)]
#[case::no_config(
    "V9",
    WARNED,
    "- applyTo: HTTP_FILTER\n  patch:\n    operation: INSERT_FIRST\n    value: {name: e} # here"
)]
#[case::nested_without_config(
    "V9",
    WARNED,
    "- applyTo: CLUSTER\n  patch:\n    operation: MERGE\n    value: {transport_socket: {name: envoy.transport_sockets.tls}} # here"
)]
#[case::unknown_operation(
    "V10",
    REFUSED,
    "- applyTo: HTTP_FILTER\n  patch:\n    value: $LUA\n    operation: INSERT # here"
)]
#[case::later_operation(
    "V10",
    REFUSED,
    "- applyTo: CLUSTER\n  patch: {operation: MERGE_AND_REPLACE_LIST, value: {}} # here"
)]
#[case::unknown_target("V10", REFUSED, "- patch: {operation: ADD, value: $LUA}\n  applyTo: HTTP_FILTERS # here")]
fn a_faulty_patch_is_reported(#[case] rule: &str, #[case] code: &str, #[case] patch: &str) {
    assert_reports(&patches(patch), "istio-1.30", code, rule);
}

#[rstest]
#[case("V4", REFUSED, "HTTP_FILTER", "proxy: {proxyVersion: '1.(27'}")]
#[case("V5", REFUSED, "HTTP_FILTER", "cluster: {name: a}")]
#[case("V5", REFUSED, "HTTP_ROUTE", "listener: {name: a}")]
#[case("V5", REFUSED, "CLUSTER", "routeConfiguration: {name: a}")]
#[case("V6", REFUSED, "NETWORK_FILTER", "listener: {filterChain: {filter: {}}}")]
#[case("V6", REFUSED, "NETWORK_FILTER", "listener: {filterChain: {filter: {name: $HCM, subFilter: {name: a}}}}")]
#[case("V6", REFUSED, "HTTP_FILTER", "listener: {filterChain: {filter: {name: other, subFilter: {name: a}}}}")]
#[case("V6", REFUSED, "HTTP_FILTER", "listener: {filterChain: {filter: {name: $HCM, subFilter: {}}}}")]
#[case("V7", WARNED, "LISTENER", "listener: {filterChain: {filter: {name: $HCM}}}")]
#[case("V7", WARNED, "FILTER_CHAIN", "listener: {filterChain: {filter: {name: $HCM}}}")]
#[case("P9", "legacy-name", "NETWORK_FILTER", "listener: {filterChain: {filter: {name: envoy.tcp_proxy}}}")]
#[case(
    "P9",
    "legacy-name",
    "HTTP_FILTER",
    "listener: {filterChain: {filter: {name: envoy.http_connection_manager, subFilter: {name: envoy.router}}}}"
)]
#[case("V10", REFUSED, "HTTP_FILTER", "context: INGRESS")]
#[case("V10", REFUSED, "HTTP_FILTER", "context: WAYPOINT")]
#[case("V10", REFUSED, "HTTP_FILTER", "context: WAYPOINT, waypoint: {portNumber: 0}")]
#[case("V10", REFUSED, "HTTP_FILTER", "context: GATEWAY, waypoint: {portNumber: 80}")]
fn a_faulty_match_is_reported(#[case] rule: &str, #[case] code: &str, #[case] target: &str, #[case] matches: &str) {
    let patch = format!("- applyTo: {target}\n  patch: {{operation: REMOVE}}\n  match: {{{matches}}} # here");
    assert_reports(&patches(&patch), "istio-1.30", code, rule);
}

const TARGET: &str = "{group: gateway.networking.k8s.io, kind: Gateway, name: edge}";
const FOREIGN_TARGET: &str = "targetRefs: [{kind: Service, name: a, namespace: b}]";

fn repeated(item: &str, count: usize) -> String {
    (0..count).map(|index| item.replace('#', &index.to_string())).collect::<Vec<_>>().join(", ")
}

#[rstest]
#[case::wildcard("V2", REFUSED, "workloadSelector: {labels: {app: 'a*'}}".into())]
#[case::empty_key("V2", REFUSED, "workloadSelector: {labels: {'': a}}".into())]
#[case::no_labels("V2", WARNED, "workloadSelector: {labels: {}}".into())]
#[case::both("V10", REFUSED, format!("{{workloadSelector: {{labels: {{a: b}}}}, targetRefs: [{TARGET}]}}"))]
#[case::too_many("V10", REFUSED, format!("targetRefs: [{}]", repeated(TARGET, 17)))]
#[case::namespace("V10", REFUSED, FOREIGN_TARGET.into())]
fn faulty_envoy_filter_selection_is_reported(#[case] rule: &str, #[case] code: &str, #[case] spec: String) {
    assert_reports(&resource("EnvoyFilter", &format!("{spec} # here")), "istio-1.30", code, rule);
}

fn plugin_with(field: &str) -> String {
    let url = if field.starts_with("url") { "phase: AUTHN" } else { "url: 'oci://127.0.0.1:1/m:1'" };
    resource("WasmPlugin", &format!("{url}\n{field} # here"))
}

#[rstest]
#[case::wildcard("V2", "selector: {matchLabels: {app: '*'}}".into())]
#[case::too_many("V12", format!("targetRefs: [{}]", repeated(TARGET, 17)))]
#[case::no_name("V12", "targetRefs: [{kind: Service}]".into())]
#[case::namespace("V12", FOREIGN_TARGET.into())]
#[case::kind("V12", "targetRef: {group: apps, kind: Deployment, name: a}".into())]
#[case::empty_url("V13", "url: ''".into())]
#[case::scheme("V13", "url: ftp://127.0.0.1/m.wasm".into())]
#[case::unparsable_url("V13", "url: 'http://[1/m.wasm'".into())]
#[case::short_hash("V13", "sha256: abc".into())]
#[case::upper_case_hash("V13", format!("sha256: {}", "A".repeat(64)))]
#[case::long_secret("V13", format!("imagePullSecret: {}", "a".repeat(254)))]
#[case::long_name("V13", format!("pluginName: {}", "a".repeat(257)))]
#[case::port_zero("V13", "match: [{ports: [{number: 0}]}]".into())]
#[case::port_too_high("V13", "match: [{ports: [{number: 65536}]}]".into())]
#[case::empty_variable("V14", "vmConfig: {env: [{name: ''}]}".into())]
#[case::long_variable("V14", format!("vmConfig: {{env: [{{name: {}}}]}}", "A".repeat(257)))]
#[case::repeated_variable("V14", "vmConfig: {env: [{name: A}, {name: A}]}".into())]
#[case::host_value("V14", "vmConfig: {env: [{name: A, valueFrom: HOST, value: b}]}".into())]
#[case::many_variables("V14", format!("vmConfig: {{env: [{}]}}", repeated("{name: A#}", 257)))]
#[case::long_value("V14", format!("vmConfig: {{env: [{{name: A, value: {}}}]}}", "a".repeat(2049)))]
fn a_faulty_plugin_is_refused(#[case] rule: &str, #[case] field: String) {
    assert_reports(&plugin_with(&field), "istio-1.30", REFUSED, rule);
}

#[test]
fn v12_refuses_a_selector_beside_a_target() {
    let spec = format!("{{url: m, selector: {{matchLabels: {{a: b}}}}, targetRef: {TARGET}}} # here");
    assert_reports(&resource("WasmPlugin", &spec).replace("spec:\n ", "spec:"), "istio-1.27", REFUSED, "V12");
}

#[rstest]
#[case::no_scheme("url: 127.0.0.1:1/m:1".into())]
#[case::targets(format!("targetRefs: [{}]", repeated(TARGET, 16)))]
#[case::secret(format!("imagePullSecret: {}", "a".repeat(253)))]
#[case::name(format!("pluginName: {}", "a".repeat(256)))]
#[case::port("match: [{ports: [{number: 65535}]}]".into())]
#[case::variables(format!("vmConfig: {{env: [{}]}}", repeated("{name: A#}", 256)))]
#[case::value(format!("vmConfig: {{env: [{{name: A, value: {}}}]}}", "é".repeat(2048)))]
fn a_plugin_at_the_limit_is_admitted(#[case] field: String) {
    let all = findings(&plugin_with(&field), "");
    assert!(!column(&all, "code").contains(&REFUSED), "{all:#}");
}

#[rstest]
#[case::neither("{phase: AUTHN}".into())]
#[case::both("{wasm: {url: m}, lua: {inlineCode: x}}".into())]
#[case::empty_code("{lua: {inlineCode: ''}}".into())]
#[case::long_code(format!("{{lua: {{inlineCode: {}}}}}", "x".repeat(65537)))]
#[case::wasm_plugins_spelling("{wasm: {url: m}, phase: UNSPECIFIED_PHASE}".into())]
fn v15_refuses_a_faulty_traffic_extension(#[case] spec: String) {
    let manifest = resource("TrafficExtension", &format!("{spec} # here")).replace("spec:\n ", "spec:");
    assert_reports(&manifest, "istio-1.30", REFUSED, "V15");
}

#[test]
fn v11_exempts_the_waypoint_context() {
    let codes = |context: &str| {
        let matches = format!("{{context: {context}, proxy: {{proxyVersion: '('}}}}");
        let all = findings(
            &patches(&format!("- {{applyTo: HTTP_FILTER, match: {matches}, patch: {{operation: REMOVE}}}}")),
            "",
        );
        column(&all, "code").contains(&REFUSED)
    };
    assert_eq!(["WAYPOINT, waypoint: {}", "GATEWAY"].map(codes), [false, true]);
}

#[rstest]
#[case::bad_pattern("proxy: {proxyVersion: '('}")]
#[case::wrong_family("cluster: {name: a}")]
fn v16_higress_applies_what_istio_refuses(#[case] matches: &str) {
    let folder = mesh(&patches(&format!(
        "- {{applyTo: HTTP_FILTER, match: {{{matches}}}, patch: {{operation: INSERT_FIRST, value: $LUA}}}}"
    )));
    let has_filter = |dialect: &str| {
        let flags = format!("--role gateway --root-namespace istio-system --dialect {dialect} --format json");
        column(&folder.run(&format!("explain mesh.yaml {flags}")).exits(0).json()["http"], "name").contains(&"e")
    };
    assert_eq!(["higress-2.2", "istio-1.27"].map(has_filter), [true, false]);
}

#[test]
fn v16_higress_prunes_the_fields_that_its_schema_lacks() {
    let targeted = resource("EnvoyFilter", &format!("targetRefs: [{TARGET}] # here"));
    assert_reports(&targeted, "higress-2.2", "unknown-field", "targetRefs");
    let by_domain = "- applyTo: VIRTUAL_HOST\n  patch: {operation: REMOVE}\n  match: {routeConfiguration: {vhost: {domainName: a}}} # here";
    assert_reports(&patches(by_domain), "higress-2.2", "unknown-field", "domainName");
}

/// The analyzer's codes, each with its line.
fn analyzed(manifest: &str, dialect: &str) -> Vec<String> {
    let all = findings(manifest, &format!("--dialect {dialect}"));
    let notes = list(&all).iter().filter(|finding| text(&finding["code"]).starts_with("IST"));
    notes
        .inspect(|note| assert_eq!(note["severity"], "note"))
        .map(|n| format!("{}:{}", text(&n["code"]), n["line"]))
        .collect()
}

#[rstest]
#[case::a1_before("HTTP_FILTER", "INSERT_BEFORE", "istio-1.30", Some("IST0151:8"))]
#[case::a1_after("NETWORK_FILTER", "INSERT_AFTER", "istio-1.30", Some("IST0151:8"))]
#[case::a1_remove("CLUSTER", "REMOVE", "istio-1.30", Some("IST0151:8"))]
#[case::a1_replace("HTTP_FILTER", "REPLACE", "istio-1.30", Some("IST0151:8"))]
#[case::a1_not_add("CLUSTER", "ADD", "istio-1.30", None)]
#[case::a1_not_first("HTTP_FILTER", "INSERT_FIRST", "istio-1.30", None)]
#[case::a1_not_merge("HTTP_ROUTE", "MERGE", "istio-1.30", None)]
#[case::a2_listener_filter("LISTENER_FILTER", "REPLACE", "istio-1.30", Some("IST0152:8"))]
#[case::a2_virtual_host("VIRTUAL_HOST", "REPLACE", "istio-1.27", Some("IST0152:8"))]
#[case::a2_lifted("VIRTUAL_HOST", "REPLACE", "istio-1.30", Some("IST0151:8"))]
#[case::a3_route("HTTP_ROUTE", "ADD", "istio-1.30", Some("IST0153:8"))]
#[case::a3_configuration("ROUTE_CONFIGURATION", "ADD", "istio-1.30", Some("IST0153:8"))]
#[case::a4_route("HTTP_ROUTE", "REMOVE", "istio-1.30", Some("IST0154:8"))]
#[case::a4_configuration("ROUTE_CONFIGURATION", "REMOVE", "istio-1.30", Some("IST0154:8"))]
fn the_analyzer_judges_by_operation(
    #[case] target: &str,
    #[case] operation: &str,
    #[case] dialect: &str,
    #[case] wanted: Option<&str>,
) {
    let manifest =
        patches(&format!("- applyTo: {target}\n  patch:\n    operation: {operation}\n    value: {{name: e}}"));
    assert_eq!(analyzed(&manifest, dialect), Vec::from_iter(wanted));
    let with_priority = analyzed(&(manifest + "  priority: -1\n"), dialect);
    assert_eq!(with_priority, Vec::from_iter(wanted.filter(|code| !code.starts_with("IST0151"))));
}

#[test]
fn a5_needs_an_earlier_versioned_patch_of_the_same_name() {
    let patch = |name: &str, version: &str| {
        let matches = format!("{{proxy: {{proxyVersion: '{version}'}}}}");
        format!(
            "- {{applyTo: HTTP_FILTER, match: {matches}, patch: {{operation: INSERT_BEFORE, value: {{name: {name}}}}}}}\n"
        )
    };
    let manifest = patches(&[patch("a", "1.*"), patch("b", ""), patch("a", "")].concat());
    assert_eq!(analyzed(&manifest, "istio-1.30"), ["IST0151:6", "IST0151:7", "IST0155:8"]);
}
