//! What needs a newer Envoy than Higress's own: a model fallback, and a plugin's buffer limit.

use rstest::rstest;
use serde_json::json;

use super::*;

const MOVED: &str = "Envoy 1.38.2 ran in place of 1.36.4, which is too old for";

/// Each request fails on the route `main`, which answers 500 itself.
fn with_fallback() -> Folder {
    let manifests = std::fs::read_to_string(project("scenarios/higress/fallback.manifests.yaml")).unwrap();
    let direct = "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\n\
        metadata: {name: broken, namespace: higress-system}\n\
        spec: {configPatches: [{applyTo: HTTP_ROUTE, match: {routeConfiguration: {vhost: {route: {name: main}}}},\n  \
        patch: {operation: MERGE, value: {direct_response: {status: 500}}}}]}";
    let folder = mesh(&format!("{manifests}---\n{direct}"));
    folder.write("working.yaml", manifests).write(
        "test.yaml",
        "description: test\ndialects: [higress-2.2]\nproxy: {role: gateway, port: 80, host: llm.example.com}\n\
        resources: [mesh.yaml]\nrequests: [{expect: {status: 200, route: spare}}]",
    );
    folder
}

#[test]
fn every_report_of_a_run_says_why_it_moved() {
    let folder = with_fallback();
    let done = folder.run("run test.yaml --junit junit.xml --html page.html").exits(0);
    for report in [done.stdout, folder.read("junit.xml"), folder.read("page.html")] {
        assert!(report.contains(&format!("{MOVED} the model fallback")), "{report}");
    }
    let result = &folder.run("run test.yaml --format json").json()["results"][0];
    let moved = json!({"envoy": "1.38.2", "in_place_of": "1.36.4", "needs": [{"need": "model-fallback"}]});
    assert_eq!([&result["envoy"], &result["newer_envoy"]], [&moved["envoy"], &moved]);
    assert_eq!(result["requests"][0]["replayed"], json!([{"status": 500, "route": "main"}]));
    folder.run("run test.yaml --envoy-version 1.36").says("SKIP").says("needs Envoy 1.38.0 or later, for the model");
}

#[rstest]
#[case::explain("explain mesh.yaml --observe --host llm.example.com", "after 500 from the proxy itself")]
#[case::send("send mesh.yaml --client outside http://llm.example.com/", "after 500 from the proxy itself")]
#[case::diff("diff mesh.yaml --against working.yaml --observe", "spare")]
fn a_command_moves_unless_its_envoy_was_chosen(#[case] command: &str, #[case] replayed: &str) {
    let folder = with_fallback();
    folder.run(&format!("{command} --dialect higress-2.2")).says(MOVED).says(replayed);
    folder
        .run(&format!("{command} --dialect higress-2.2 --envoy-version 1.36"))
        .says("left out: the model fallback, which needs Envoy 1.38.0 or later")
        .omits(MOVED);
}

/// It sets the limit, and holds the message back until its body is whole.
fn buffering(direction: &str, limit: &str) -> Vec<u8> {
    let property = if direction == "request" { "set_decoder_buffer_limit" } else { "set_encoder_buffer_limit" };
    let at = TEXTS.len() as i32;
    let set = Hook::new().numbers(&[at, property.len() as i32]).text(limit).call("proxy_set_property");
    let mut until_the_end = Function::new([]);
    until_the_end.instructions().local_get(2).i32_eqz().end();
    let [on_headers, on_body] = ["headers", "body"].map(|part| format!("proxy_on_{direction}_{part}"));
    let hooks = vec![(on_headers.as_str(), 3, set.returning(PAUSE)), (on_body.as_str(), 3, until_the_end)];
    module_with(hooks, IMPORTS.len() - 1, property)
}

#[rstest]
#[case::small_request("request", "900000", 1000, 200, false)]
#[case::raised_for_the_request("request", "900000", 500_000, 200, true)]
#[case::request_past_the_new_limit("request", "90000", 500_000, 413, true)]
#[case::lowered("request", "900", 1000, 413, true)]
#[case::raised_for_the_response("response", "900000", 500_000, 200, true)]
#[case::response_past_the_new_limit("response", "90000", 500_000, 500, true)]
fn a_plugin_sets_the_buffer_limit(
    #[case] direction: &str,
    #[case] limit: &str,
    #[case] size: usize,
    #[case] status: u16,
    #[case] moves: bool,
) {
    let body = format!("body: {}", "x".repeat(size));
    let message = if direction == "request" { body } else { format!("upstream: {{{body}}}") };
    let requests = format!("requests: [{{method: POST, {message}, expect: {{status: {status}}}}}]");
    let done = suite(&[buffering(direction, limit)], "", &requests).run("run test.yaml").exits(0);
    assert_eq!(done.stdout.contains(&format!("{MOVED} the buffer limit that p0 sets")), moves, "{}", done.stdout);
}
