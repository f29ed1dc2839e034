//! `explain`: the account of each patch, and `--why`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::*;

#[test]
fn every_patch_is_applied_or_has_the_clause_that_stopped_it() {
    let good = insert("e", "INSERT_BEFORE", ROUTER);
    let with = |outer: &str, clause: &str| good.replace(outer, &format!("{outer}{clause},"));
    let cases = [
        (good.clone(), true, "0.0.0.0_8080"),
        (insert("e", "INSERT_AFTER", "no.such.filter"), false, "no.such.filter"),
        (good.replace("GATEWAY", "SIDECAR_INBOUND"), false, "context"),
        (with(r#""listener":{"#, r#""portNumber":81"#), false, "portNumber"),
        (with(r#""filterChain":{"#, r#""sni":"a.test""#), false, "sni"),
        (with(r#""match":{"#, r#""proxy":{"proxyVersion":"^9"}"#), false, "proxyVersion"),
        (with(r#""match":{"#, r#""proxy":{"metadata":{"A":"b"}}"#), false, "metadata"),
        ("{applyTo: BOOTSTRAP, patch: {operation: MERGE, value: {}}}".to_owned(), false, "P21"),
        ("{applyTo: CLUSTER, match: {cluster: {name: x}}, patch: {operation: REMOVE}}".to_owned(), false, "name"),
    ];
    let manifests = envoy_filter("many", &cases.each_ref().map(|(patch, ..)| patch.as_str()))
        + &envoy_filter("elsewhere", &[&good]).replace("istio-system", "shop")
        + &envoy_filter("refused", &[&good, "{applyTo: CLUSTER}"])
        + GATEWAY;
    let folder = mesh(&manifests);
    let command = "explain mesh.yaml --role gateway -n istio-system --port 8080";
    let report = folder.run(&format!("{command} --format json")).exits(0).json();
    let others = [(24, false, "select"), (32, false, "V3"), (33, false, "V3")];
    let wanted = (8..).zip(&cases).map(|(line, (_, applied, clause))| (line, *applied, *clause)).chain(others);
    let human = folder.run(command).stdout;
    assert_eq!(list(&report["patches"]).len(), wanted.clone().count());
    for (line, applied, clause) in wanted {
        let account = list(&report["patches"]).iter().find(|account| account["line"] == line).unwrap();
        let detail = text(&account["detail"]);
        assert!(account["applied"] == applied && detail.contains(clause), "wanted `{clause}` in {account:#}");
        assert!(human.contains(detail), "{human}");
    }
}

#[test]
fn unverified_rules_are_marked() {
    let report = mesh(&two_plugins()).run("explain mesh.yaml --dialect higress-2.2").exits(0).stdout;
    let reason_of = |filter: &str| report.lines().nth(line_of(&report, filter)).unwrap();
    // B10
    assert!(reason_of("envoy.filters.http.local_ratelimit").contains("unverified"), "{report}");
    assert!(!reason_of(ROUTER).contains("unverified"), "{report}");
}

#[rstest]
#[case::istio(two_plugins(), "istio-1.30")]
#[case::higress_kind(two_plugins().replace("extensions.istio.io", "extensions.higress.io"), "higress-2.2")]
#[case::phase(envoy_filter("e", &[&insert("e", "ADD", "")]) + "  wasmPhase: AUTHN\n", "higress-2.2")]
fn the_dialect_is_inferred_and_printed(#[case] manifests: String, #[case] dialect: &str) {
    mesh(&manifests).run("explain mesh.yaml").exits(0).says(&format!("dialect    {dialect}"));
}

#[test]
fn a_rejected_chain_is_still_explained() {
    let folder = mesh(&envoy_filter("late", &[&insert("late", "ADD", "")]));
    let report = folder.run("explain mesh.yaml --observe --format json").exits(0).json();
    assert_eq!(order_of(&report["http"], &["router", "late"]), ["router", "late"]);
    assert_eq!(report["observed"]["outcome"], "rejected");
    assert!(text(&report["observed"]["detail"]).contains("must be the last filter"));
    assert_eq!(report["observed"]["http"], json!([]));
}

fn patched(name: &str, operation: &str, anchor: &str) -> String {
    envoy_filter(name, &[&insert(name, operation, anchor)])
}

fn phased(name: &str, priority: i32) -> String {
    patched(name, "ADD", "") + &format!("  wasmPhase: AUTHN\n  wasmPriority: {priority}\n")
}

/// In each, `a` runs before `b`.
#[rstest]
#[case::priorities("istio-1.30", plugin("a", "priority: 9") + &plugin("b", "priority: 2"), "O4")]
#[case::a_tie("istio-1.27", plugin("a", "phase: AUTHZ") + &plugin("b", "phase: AUTHZ"), "O5")]
#[case::phases("istio-1.27", plugin("a", "phase: AUTHN") + &plugin("b", "phase: STATS"), "phase")]
#[case::patch_order("istio-1.30", patched("a", "INSERT_BEFORE", ROUTER) + &patched("b", "INSERT_BEFORE", ROUTER), "O1")]
#[case::an_anchor("istio-1.30", plugin("a", "phase: AUTHN") + &patched("b", "INSERT_BEFORE", ROUTER), "P12")]
#[case::a_mixed_slot("higress-2.2", plugin("a", "phase: AUTHN, priority: 9") + &phased("b", 2), "M3")]
#[case::the_highest_priority("istio-1.27", plugin("a", "priority: 2147483647") + &plugin("b", "priority: 2"), "O4")]
fn the_edit_that_why_suggests_reverses_the_order(
    #[case] dialect: &str,
    #[case] manifests: String,
    #[case] cause: &str,
) {
    let folder = mesh(&manifests);
    let explain = |flags: &str| {
        let proxy = format!("--dialect {dialect} --role gateway --root-namespace istio-system");
        folder.run(&format!("explain mesh.yaml {proxy} --format json {flags}")).exits(0).json()
    };
    let before = explain("--why a b");
    let (why, change) = (&before["why"], &before["why"]["change"]);
    assert_eq!(order_of(&before["http"], &["a", "b"]), ["a", "b"]);
    assert!(text(&why["reason"]).contains(cause), "{why:#}");
    assert_eq!(list(&change["edits"]).len(), 1, "{why:#}");

    let mut documents: Vec<Value> =
        manifests.split("---\n").skip(1).map(|d| serde_saphyr::from_str(d).unwrap()).collect();
    let edited = &mut documents[usize::from(text(&change["resource"]).ends_with("/b"))];
    for edit in list(&change["edits"]) {
        let op = if edit["value"].is_null() { "remove" } else { "add" };
        let operation = serde_json::from_value(json!({"op": op, "path": edit["path"], "value": edit["value"]}));
        json_patch::patch(edited, &[operation.unwrap()]).unwrap();
    }
    folder.write("mesh.yaml", Value::from(documents).to_string());
    assert_eq!(order_of(&explain("--observe")["observed"]["http"], &["a", "b"]), ["b", "a"]);
}

const MCP_ON: &str = "---
apiVersion: v1
kind: ConfigMap
metadata: {name: higress-config, namespace: higress-system}
data: {higress: 'mcpServer: {enable: true, sse_path_suffix: /sse, redis: {address: \"redis.example.com:6379\"}}'}
";

#[rstest]
#[case::two_built_in_filters(two_plugins(), ["fault", "cors"])]
#[case::a_plugin_behind_the_last_slot(two_plugins(), ["auth", "cors"])]
#[case::higress_s_mcp_filter(
    MCP_ON.to_owned() + &two_plugins().replace("istio-system", "higress-system"),
    ["golang-filter-mcp-session", "auth"],
)]
fn where_no_edit_will_do_why_gives_a_resource_that_moves_a_filter(#[case] manifests: String, #[case] pair: [&str; 2]) {
    let [first, second] = pair;
    let folder = mesh(&manifests);
    let ask = format!("explain mesh.yaml --why {first} {second}");
    folder.run(&ask).exits(0).says(&format!("{first} runs before {second}")).says("add this resource");
    let before = folder.run(&format!("{ask} --format json")).json();
    folder.write("move.yaml", before["why"]["change"]["manifest"].to_string());

    let after = folder.run("explain mesh.yaml move.yaml --observe --format json").exits(0).json();
    assert_eq!(order_of(&after["observed"]["http"], &pair), [second, first]);
    assert_eq!(list(&after["http"]).len(), list(&before["http"]).len());
}

#[rstest]
#[case::the_router_must_be_last("auth router")]
#[case::two_layers("hcm auth")]
fn why_says_when_it_finds_no_way_to_the_reverse(#[case] pair: &str) {
    let folder = mesh(&two_plugins());
    folder.run(&format!("explain mesh.yaml --why {pair}")).exits(0).says("No change that was tried");
    assert_eq!(
        folder.run(&format!("explain mesh.yaml --why {pair} --format json")).json()["why"]["change"],
        Value::Null
    );
}

#[test]
fn why_gives_the_real_order_whichever_way_it_is_asked() {
    mesh(&two_plugins()).run("explain mesh.yaml --why quota auth").exits(0).says("auth runs before quota");
}

#[test]
fn an_observation_names_the_route_the_cluster_and_which_rbac_answered() {
    let policy = |action: &str, path: &str| {
        let spec = json!({"action": action, "rules": [{"to": [{"operation": {"paths": [path]}}]}]});
        let metadata = json!({"name": action.to_lowercase(), "namespace": "shop"});
        format!(
            "---\n{}\n",
            json!({"apiVersion": "security.istio.io/v1", "kind": "AuthorizationPolicy", "metadata": metadata, "spec": spec})
        )
    };
    let folder = mesh(&[policy("AUDIT", "/admin"), policy("DENY", "/admin"), policy("ALLOW", "/open")].concat());
    let explain = "explain mesh.yaml --role sidecar-inbound -n shop --port 8080 --from pay/ledger --observe --path";
    folder
        .run(&format!("{explain} /admin"))
        .says("rbac (AUDIT) > rbac (DENY)\n")
        .says("answered by rbac (DENY): rbac_access_denied_matched_policy[ns[shop]-policy[deny]-rule[0]]")
        .says("identity spiffe://cluster.local/ns/pay/sa/ledger");
    let observed = &folder.run(&format!("{explain} /other --format json")).json()["observed"];
    let fate = ["status", "answered_by", "rbac_action", "route", "cluster"].map(|field| observed[field].clone());
    assert_eq!(json!(fate), json!([403, "envoy.filters.http.rbac", "ALLOW", "default", "inbound|8080||"]));
}
