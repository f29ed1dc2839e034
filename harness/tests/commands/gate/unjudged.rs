//! The gate passes only on evidence: an edit that could not be judged fails it, and is named.

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::Folder;

const DIFF: &str = "diff old --against new";
const REFUSING: &str = "function envoy_on_request(h) h:respond({[':status'] = '401'}, '') end";
const PICKY: &str =
    "function envoy_on_request(h) if h:headers():get('x-debug') then h:respond({[':status'] = '403'}, '') end end";
const IDLE: &str = "function envoy_on_request(h) end";

fn sides(old: &str, new: &str) -> Folder {
    let folder = Folder::new();
    folder.write("old/mesh.yaml", GATEWAY.to_owned() + old).write("new/mesh.yaml", GATEWAY.to_owned() + new);
    folder
}

fn filter(name: &str, config: Value) -> String {
    let patch = json!({"operation": "INSERT_FIRST", "value": {"name": name, "typed_config": config}});
    envoy_filter(
        name,
        &[&json!({"applyTo": "HTTP_FILTER", "match": {"context": "GATEWAY"}, "patch": patch}).to_string()],
    )
}

fn lua(script: &str) -> String {
    filter("audit", json!({"@type": LUA, "default_source_code": {"inline_string": script}}))
}

fn processor(cluster: &str) -> String {
    let message = "type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor";
    filter("audit", json!({"@type": message, "grpc_service": {"envoy_grpc": {"cluster_name": cluster}}}))
}

fn on_routes(value: Value) -> String {
    let patch = json!({"applyTo": "HTTP_ROUTE", "patch": {"operation": "MERGE", "value": value}});
    envoy_filter("routes", &[&patch.to_string()])
}

fn route_script(script: &str) -> String {
    let config = json!({"@type": format!("{LUA}PerRoute"), "source_code": {"inline_string": script}});
    lua(IDLE) + &on_routes(json!({"typed_per_filter_config": {"audit": config}}))
}

fn resource(kind: &str, spec: &str) -> String {
    let group = if kind == "AuthorizationPolicy" { "security" } else { "networking" };
    format!(
        "---\n{{apiVersion: {group}.istio.io/v1, kind: {kind}, metadata: {{name: it, namespace: shop}}, spec: {{{spec}}}}}\n"
    )
}

/// `tunnel` is not modelled.
fn tunnel(host: &str, rest: &str) -> String {
    resource(
        "DestinationRule",
        &format!("host: a, trafficPolicy: {{tunnel: {{targetHost: {host}, targetPort: 1}}}}{rest}"),
    )
}

fn subsets(names: &[&str]) -> String {
    let subset = |name: &&str| match *name {
        "tunnelled" => json!({"name": name, "trafficPolicy": {"tunnel": {"targetHost": "b", "targetPort": 1}}}),
        _ => json!({"name": name}),
    };
    resource("DestinationRule", &format!("host: a, subsets: {}", Value::from_iter(names.iter().map(subset))))
}

fn deny(path: &str) -> String {
    resource("AuthorizationPolicy", &format!("action: DENY, rules: [{{to: [{{operation: {{paths: [{path}]}}}}]}}]"))
}

fn ambient(client: &str) -> String {
    "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient}}}\n"
        .to_owned()
        + &resource("AuthorizationPolicy", &format!("rules: [{{from: [{{source: {{namespaces: [{client}]}}}}]}}]"))
}

fn pod(image: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{containers: [{{name: a, image: {image}}}]}}}}\n"
    )
}

fn late_filter() -> String {
    envoy_filter("late", &[&insert("late", "ADD", "")])
}

#[rstest]
#[case::script_with_no_requests(lua(IDLE), lua(REFUSING), "access", "audit did not run")]
#[case::script_that_refused_no_request(
    lua(PICKY),
    lua(IDLE),
    "access --observe --user-code on",
    "none was tried that it refused"
)]
#[case::routes_script_that_refused_none(
    route_script(PICKY),
    route_script(IDLE),
    "requests --observe --user-code on",
    "none was tried that it refused"
)]
#[case::script_that_fails(
    lua(IDLE),
    lua("function envoy_on_request(h) h:typo() end"),
    "access --observe --user-code on",
    "it failed"
)]
#[case::script_that_is_off(lua(REFUSING), lua(IDLE), "access --observe --user-code off", "audit did not run")]
#[case::routes_script(
    route_script(REFUSING),
    route_script(IDLE),
    "requests --observe --user-code off",
    "audit did not run"
)]
#[case::module(
    plugin("auth", "pluginConfig: {a: 1}"),
    plugin("auth", "pluginConfig: {a: 2}"),
    "requests --observe --user-code on",
    "not at hand"
)]
#[case::faked_service(processor("a"), processor("b"), "access --observe", "the service that audit calls")]
#[case::old_side_rejected(late_filter(), String::new(), "requests --observe", "does not serve the old config")]
#[case::field_edited(tunnel("b", ""), tunnel("c", ""), "changes", "tunnel` is not modelled")]
#[case::field_removed(tunnel("b", ""), resource("DestinationRule", "host: a"), "access", "tunnel` is not modelled")]
#[case::variable(
    String::new(),
    resource("DestinationRule", "host: a, trafficPolicy: {tls: {mode: '${MODE}'}}"),
    "access",
    "variable with no value"
)]
#[case::kind(resource("NextYear", "a: 1"), resource("NextYear", "a: 2"), "access", "NextYear")]
#[case::hidden_edited(deny("/a") + &deny("/a"), deny("/b") + &deny("/a"), "access", "hides it")]
#[case::hidden_deleted(deny("/a") + &deny("/a"), deny("/a"), "access", "hides it")]
#[case::ztunnels(ambient("a"), ambient("b"), "outage --observe", "ztunnel")]
fn an_edit_that_could_not_be_judged_fails(
    #[case] old: String,
    #[case] new: String,
    #[case] flags: &str,
    #[case] reason: &str,
) {
    let report = sides(&old, &new).run(&format!("{DIFF} --format json --fail-on {flags}")).exits(1).json();
    assert_eq!(report["verdict"], "fail");
    let named = list(&report["unjudged"]).iter().find(|edit| text(&edit["reason"]).contains(reason));
    assert!(named.is_some_and(|edit| edit["line"].is_u64()), "{report:#}");
}

#[rstest]
#[case::script_that_ran(lua(IDLE), lua(&format!("{IDLE} -- a comment")), "--observe --user-code on")]
#[case::script_that_still_refuses(lua(REFUSING), lua(&format!("{REFUSING} -- a comment")), "--observe --user-code on")]
#[case::beside_a_stand_in(lua(REFUSING), lua(REFUSING) + &on_routes(json!({"route": {"timeout": "3s"}})), "--observe --user-code off")]
#[case::beside_a_field(tunnel("b", ""), tunnel("b", ", exportTo: ['*']"), "")]
#[case::field_in_an_item_that_moves(subsets(&["tunnelled"]), subsets(&["plain", "tunnelled"]), "")]
#[case::beside_a_kind(resource("NextYear", "a: 1"), resource("NextYear", "a: 1") + "# a comment\n", "")]
#[case::hidden_image(pod("a1") + &pod("b"), pod("a2") + &pod("b"), "")]
fn an_edit_that_is_judged_or_cannot_matter_passes(#[case] old: String, #[case] new: String, #[case] flags: &str) {
    let report = sides(&old, &new).run(&format!("{DIFF} --format json --fail-on access {flags}")).exits(0).json();
    assert_eq!(json!([report["verdict"], report["unjudged"]]), json!(["pass", []]));
}

#[test]
fn a_script_that_stops_refusing_lets_requests_through() {
    let folder = sides(&lua(REFUSING), &lua(IDLE));
    let report = folder.run(&format!("{DIFF} --format json --fail-on access --observe --user-code on")).exits(1).json();
    let request = &report["requests"][0];
    assert_eq!(
        json!([request["before"]["status"], request["after"]["status"], report["unjudged"]]),
        json!([401, 200, []])
    );
}

#[rstest]
#[case::dropped("mesh.yaml, deny.yaml", "mesh.yaml", Some("no longer lists AuthorizationPolicy shop/it"))]
#[case::taken_in("mesh.yaml", "mesh.yaml, ./deny.yaml", Some("now lists AuthorizationPolicy shop/it"))]
#[case::remote("'https://example.com/a?ref=1'", "'https://example.com/a?ref=2'", Some("outside the input"))]
#[case::base_beside_the_input("mesh.yaml, ../base", "mesh.yaml", Some("outside the input"))]
#[case::reordered("mesh.yaml, deny.yaml", "a/../deny.yaml, mesh.yaml", None)]
fn a_kustomization_that_is_named_as_a_file_decides_which_files_count(
    #[case] old: &str,
    #[case] new: &str,
    #[case] reason: Option<&str>,
) {
    let folder = sides("", "");
    for (side, listed) in [("old", old), ("new", new)] {
        folder.write(&format!("{side}/deny.yaml"), deny("/a"));
        folder.write(&format!("{side}/kustomization.yaml"), format!("kind: Kustomization\nresources: [{listed}]"));
    }
    let files = |side| format!("{side}/mesh.yaml {side}/deny.yaml {side}/kustomization.yaml");
    let done = folder
        .run(&format!("diff {} --against {} --fail-on access", files("old"), files("new")))
        .exits(reason.is_some().into());
    done.says(reason.unwrap_or("0 changes"));
}

#[rstest]
fn every_format_names_it_and_none_says_that_nothing_changes(#[values("human", "markdown")] format: &str) {
    let folder = sides(&tunnel("b", ""), &tunnel("c", ""));
    let done = folder.run(&format!("{DIFF} --observe --fail-on never --html page.html --format {format}")).exits(0);
    for report in [done.stdout, folder.read("page.html")] {
        assert!(report.contains("1 edit could not be judged"), "{report}");
        assert!(report.contains("DestinationRule shop/it "), "{report}");
        assert!(!report.contains("0 changes") && !report.contains("No request changes"), "{report}");
    }
}
