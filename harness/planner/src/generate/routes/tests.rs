use chainproof_mesh::Role;
use chainproof_xds::proto::{ROUTE_CONFIGURATION, items, normalize, text};
use serde_json::{Value, json};

use crate::testing::{mesh, plan, proxy, resource};

const TO_CART: &str = "route: [{destination: {host: cart, port: {number: 80}}}]";
const CART: &str = "outbound|80||cart.shop.svc.cluster.local";

/// The routes of a gateway's one host, after a check that they are valid and in normal form.
fn routes(dialect: &str, yaml: &str) -> Vec<Value> {
    let gateway =
        resource("Gateway", "edge", "servers: [{port: {number: 8080, name: a, protocol: HTTP}, hosts: ['*']}]");
    let mesh = mesh(dialect, &(gateway + yaml));
    let configuration = plan(&mesh, &proxy(Role::Gateway, "app=edge")).config.routes.remove(0);
    let normal = normalize(ROUTE_CONFIGURATION, &configuration, &|_| true).unwrap().value;
    assert_eq!(normal["virtual_hosts"], configuration["virtual_hosts"], "{yaml}");
    items(&configuration["virtual_hosts"][0]["routes"]).to_vec()
}

fn virtual_service(id: &str, rules: &str) -> String {
    resource("VirtualService", id, &format!("hosts: [a.example.com], gateways: [shop/edge], http: [{rules}]"))
}

fn names(routes: &[Value]) -> String {
    itertools::join(routes.iter().map(|route| text(&route["name"])), " ")
}

#[test]
fn r5_each_match_has_its_form() {
    let claim = json!({"string_match": {"exact": "x"}});
    for (written, field, expected) in [
        ("uri: {prefix: /a/}", "prefix", json!("/a/")),
        ("uri: {regex: '/a.*'}", "safe_regex", json!({"regex": "/a.*"})),
        ("uri: {exact: /a}, ignoreUriCase: true", "case_sensitive", json!(false)),
        ("queryParams: {v: {exact: '2'}}", "query_parameters", json!([{"name": "v", "string_match": {"exact": "2"}}])),
        ("queryParams: {v: {}}", "query_parameters", json!([{"name": "v", "present_match": true}])),
        ("withoutHeaders: {a: {}}", "headers", json!([{"name": "a", "present_match": true, "invert_match": true}])),
        (
            "method: {exact: GET}, headers: {b: {}}, withoutHeaders: {a: {prefix: x}}",
            "headers",
            json!([
                {"name": "a", "string_match": {"prefix": "x"}, "invert_match": true, "treat_missing_header_as_empty": true},
                {"name": "b", "present_match": true},
                {"name": ":method", "string_match": {"exact": "GET"}},
            ]),
        ),
        (
            "headers: {'@request.auth.claims[a.b]': {exact: x}}",
            "dynamic_metadata",
            json!([{
                "filter": "envoy.filters.http.jwt_authn",
                "path": [{"key": "payload"}, {"key": "a.b"}],
                "value": {"or_match": {"value_matchers": [{"list_match": {"one_of": claim}}, claim]}},
            }]),
        ),
    ] {
        let routes = routes("istio-1.30", &virtual_service("a", &format!("{{match: [{{{written}}}], {TO_CART}}}")));
        assert_eq!(routes[0]["match"][field], expected, "{written}");
    }
}

#[test]
fn r6_to_r9_each_setting_has_its_field() {
    let fault = "/typed_per_filter_config/envoy.filters.http.fault";
    let cors = "/typed_per_filter_config/envoy.filters.http.cors";
    let mirror = "/route/request_mirror_policies/0";
    for (written, pointer, expected) in [
        ("rewrite: {uri: /}", "/route/prefix_rewrite", json!("/")),
        (
            "rewrite: {uriRegexRewrite: {match: ^/a, rewrite: /b}}",
            "/route/regex_rewrite",
            json!({"pattern": {"regex": "^/a"}, "substitution": "/b"}),
        ),
        ("headers: {request: {set: {Host: b}}}", "/route/host_rewrite_literal", json!("b")),
        ("headers: {request: {set: {Host: b}}}", "/request_headers_to_add", Value::Null),
        (
            "headers: {response: {add: {a: '1'}, set: {b: '2'}}}",
            "/response_headers_to_add",
            json!([
                {"header": {"key": "b", "value": "2"}, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"},
                {"header": {"key": "a", "value": "1"}},
            ]),
        ),
        ("timeout: 1m30s", "/route/timeout", json!("90s")),
        ("name: a", "/route/retry_policy/num_retries", json!(2)),
        ("retries: {attempts: 0}", "/route/retry_policy", Value::Null),
        (
            "retries: {attempts: 1, retryOn: '503,reset'}",
            "/route/retry_policy/retry_on",
            json!("reset,retriable-status-codes"),
        ),
        ("mirror: {host: cart, port: {number: 80}}", &format!("{mirror}/cluster"), json!(CART)),
        ("mirror: {host: cart}, mirrorPercentage: {value: 0}", mirror, Value::Null),
        (
            "mirrors: [{destination: {host: cart}, percentage: {value: 2.5}}]",
            &format!("{mirror}/runtime_fraction/default_value"),
            json!({"numerator": 25000, "denominator": "MILLION"}),
        ),
        ("fault: {abort: {grpcStatus: UNAVAILABLE}}", &format!("{fault}/abort"), json!({"grpc_status": 14})),
        ("fault: {delay: {fixedDelay: 2s}}", &format!("{fault}/delay"), json!({"fixed_delay": "2s", "percentage": {}})),
        ("corsPolicy: {maxAge: 1h}", &format!("{cors}/max_age"), json!("3600")),
        ("corsPolicy: {unmatchedPreflights: IGNORE}", &format!("{cors}/forward_not_matching_preflights"), json!(false)),
    ] {
        let routes = routes("istio-1.30", &virtual_service("a", &format!("{{{written}, {TO_CART}}}")));
        assert_eq!(routes[0]["route"]["cluster"], CART, "{written}");
        assert_eq!(routes[0].pointer(pointer).unwrap_or(&Value::Null), &expected, "{written}");
    }
}

#[test]
fn r7_mirrors_keep_their_host_from_1_28() {
    let yaml = virtual_service("a", &format!("{{mirror: {{host: cart}}, {TO_CART}}}"));
    for (dialect, expected) in [("istio-1.27", Value::Null), ("istio-1.28", json!(true))] {
        let routes = routes(dialect, &yaml);
        assert_eq!(routes[0]["route"]["request_mirror_policies"][0]["disable_shadow_host_suffix_append"], expected);
    }
}

#[test]
fn r8_a_redirect_names_a_port_only_if_its_scheme_does_not_imply_it() {
    for (written, expected) in [
        ("uri: /b", json!({"path_redirect": "/b"})),
        ("scheme: https, port: 443", json!({"scheme_redirect": "https", "path_redirect": ""})),
        ("uri: /b, port: 443", json!({"path_redirect": "/b", "port_redirect": 443})),
        (
            "uri: /b, derivePort: FROM_REQUEST_PORT, redirectCode: 308",
            json!({"path_redirect": "/b", "port_redirect": 8080, "response_code": "PERMANENT_REDIRECT"}),
        ),
    ] {
        let routes = routes("istio-1.30", &virtual_service("a", &format!("{{redirect: {{{written}}}}}")));
        assert_eq!(routes[0]["redirect"], expected, "{written}");
    }
}

#[test]
fn r1_r3_r4_which_rules_become_routes_and_in_what_order() {
    let rule = |name: &str, matches: &str| format!("{{name: {name}, match: [{{{matches}}}], {TO_CART}}}");
    let some = "uri: {prefix: /a}";
    let all = "uri: {prefix: /}";
    let one = |rules: &[String]| virtual_service("a", &rules.join(", "));
    let exported =
        |id, to: &str| virtual_service(id, &rule("z", some)).replace("hosts:", &format!("exportTo: [{to}], hosts:"));
    for (yaml, expected) in [
        (one(&[rule("a", all), rule("b", some)]), "a"),
        (one(&[rule("a", "port: 81"), rule("b", "port: 8080, name: m")]), "b.m"),
        (one(&[rule("a", "gateways: [other]"), rule("b", "gateways: [edge]")]), "b"),
        (one(&[rule("a", "sourceLabels: {app: x}"), rule("b", "sourceNamespace: shop")]), "b"),
        (one(&[rule("a", all)]) + &virtual_service("b", &rule("b", some)), "b a"),
        (one(&[rule("a", some)]) + &exported("z", "."), "z a"),
        (one(&[rule("a", some)]) + &exported("pay/z", "shop"), "z a"),
        (one(&[rule("a", some)]) + &exported("pay/z", "."), "a"),
    ] {
        assert_eq!(names(&routes("istio-1.30", &yaml)), expected, "{yaml}");
    }
}

#[test]
fn r2_a_delegate_s_rule_stays_if_it_narrows_the_root_s_match() {
    let root = "{name: root, match: [{uri: {prefix: /a}}], timeout: 3s, delegate: {name: leaf, namespace: pay}}";
    let root = virtual_service("a", &format!("{root}, {{name: rest, {TO_CART}}}"));
    for (export, matches, expected, path) in [
        ("'*'", "uri: {prefix: /a/b}", "root-leaf rest", "/a/b"),
        ("'*'", "method: {exact: GET}", "root-leaf rest", "/a"),
        ("'*'", "uri: {prefix: /b}", "rest", "/"),
        ("'*'", "uri: {regex: /a/b}", "rest", "/"),
        (".", "uri: {prefix: /a/b}", "rest", "/"),
    ] {
        let spec = format!("exportTo: [{export}], http: [{{name: leaf, match: [{{{matches}}}], {TO_CART}}}]");
        let routes = routes("istio-1.30", &(root.clone() + &resource("VirtualService", "pay/leaf", &spec)));
        assert_eq!((names(&routes).as_str(), text(&routes[0]["match"]["prefix"])), (expected, path), "{spec}");
        if expected != "rest" {
            assert_eq!(routes[0]["route"]["timeout"], "3s");
            assert_eq!(routes[0]["route"]["cluster"], "outbound|80||cart.pay.svc.cluster.local");
        }
    }
}

#[test]
fn a_delegate_that_the_input_lacks_is_named() {
    let mesh = mesh("istio-1.30", &virtual_service("a", "{delegate: {name: leaf}}"));
    let notes: Vec<_> =
        mesh.findings.iter().filter(|found| found.code == chainproof_resources::finding::Code::NotModelled).collect();
    assert!(matches!(notes[..], [note] if note.message.contains("the delegate shop/leaf")), "{notes:?}");
}
