use chainproof_mesh::{Mesh, Role};
use chainproof_xds::proto::{items, text};
use itertools::join;
use serde_json::{Value, json};

use crate::testing::{mesh, plan, proxy, resource};

const SERVICE: &str = "{service: {name: web, port: {number: 80}}}";

/// Each path is `Type path`. `N/` and `H/` stand for the two prefixes of annotations.
fn ingress(name: &str, host: &str, annotations: &str, paths: &[&str]) -> String {
    let path = |written: &&str| {
        let (kind, path) = written.split_once(' ').unwrap();
        format!("{{path: '{path}', pathType: {kind}, backend: {}}}", SERVICE.replace("web", name))
    };
    let annotations = annotations.replace("N/", "nginx.ingress.kubernetes.io/").replace("H/", "higress.io/");
    format!(
        "---\napiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {{name: {name}, annotations: {{{annotations}}}}}\n\
        spec: {{rules: [{{host: '{host}', http: {{paths: [{}]}}}}]}}\n",
        join(paths.iter().map(path), ", ")
    )
}

fn load(resources: &[String]) -> Mesh {
    mesh("higress-2.2", &resources.concat())
}

/// Those of the host a.test on port 80.
fn routes(resources: &[String]) -> Vec<Value> {
    let config = plan(&load(resources), &proxy(Role::Gateway, "")).config;
    let plain = config.routes.iter().find(|routes| routes["name"] == "http.80").unwrap();
    let host = items(&plain["virtual_hosts"]).iter().find(|host| host["domains"][0] == "a.test").unwrap();
    items(&host["routes"]).to_vec()
}

fn outline(resources: &[String]) -> String {
    let show = |route: &Value| {
        let matches = &route["match"];
        let name = text(&route["name"]).trim_start_matches("shop/");
        let paths = [("=", &matches["path"]), ("^", &matches["prefix"]), ("~", &matches["safe_regex"]["regex"])];
        let (sign, path) = paths.into_iter().find(|(_, path)| path.is_string()).unwrap();
        format!("{name}{sign}{}", text(path))
    };
    join(routes(resources).iter().map(show), " ")
}

#[test]
fn h3_a_path_is_matched_by_its_type_unless_an_annotation_makes_it_a_regex() {
    for (annotations, path, expected) in [
        ("", "Prefix /a/", "web=/a web^/a/"),
        ("", "ImplementationSpecific /", "web^/"),
        ("", "Exact /a/", "web=/a/"),
        ("N/use-regex: 'true'", "Exact /a", "web~/a.*"),
        ("N/use-regex: 'yes', H/use-regex: 'true'", "Exact /a", "web~/a.*"),
        ("N/use-regex: 'false', H/use-regex: 'true'", "Exact /a", "web=/a"),
        ("H/full-path-regex: 'true'", "Prefix /a", "web~/a$"),
        ("N/full-path-regex: 'true'", "Exact /a", "web=/a"),
        ("N/rewrite-target: /b", "Exact /a", "web=/a"),
        ("N/rewrite-target: /b", "Exact /a.html", "web~/a.html.*"),
        ("N/rewrite-target: /$1", "Exact /a", "web~/a.*"),
    ] {
        assert_eq!(outline(&[ingress("web", "a.test", annotations, &[path])]), expected, "{annotations} {path}");
    }
}

#[test]
fn h4_each_annotation_sets_its_part_of_the_route() {
    let bucket = "/typed_per_filter_config/envoy.filters.http.local_ratelimit/token_bucket";
    let cors = "/typed_per_filter_config/envoy.filters.http.cors";
    for (annotations, pointer, expected) in [
        ("N/ssl-redirect: 'true'", "/redirect/response_code", json!("PERMANENT_REDIRECT")),
        (
            "N/ssl-redirect: 'true', N/temporal-redirect: 'http://b.test:81/x?y'",
            "/redirect/host_redirect",
            json!("b.test:81"),
        ),
        (
            "N/permanent-redirect: 'http://b.test/x', N/permanent-redirect-code: '307'",
            "/redirect/response_code",
            json!("TEMPORARY_REDIRECT"),
        ),
        ("N/permanent-redirect: /x", "/redirect", Value::Null),
        ("N/rewrite-target: /b", "/route/regex_rewrite/pattern/regex", json!("/a")),
        ("N/rewrite-target: /b/$1", "/route/regex_rewrite/substitution", json!(r"/b/\1")),
        ("H/rewrite-path: /b/", "/route/prefix_rewrite", json!("/b/")),
        ("H/rewrite-path: /b", "/route/regex_rewrite/pattern/regex", json!("^/a(/.*)?")),
        ("N/upstream-vhost: b.test", "/route/host_rewrite_literal", json!("b.test")),
        ("N/ignore-path-case: 'true'", "/match/case_sensitive", json!(false)),
        ("H/match-method: 'get POST get'", "/match/headers/0/string_match/safe_regex/regex", json!("GET|POST")),
        ("H/prefix-match-pseudo-header-scheme: http", "/match/headers/0/name", json!(":scheme")),
        ("H/timeout: '7'", "/route/timeout", json!("7s")),
        ("N/proxy-next-upstream: 'error http_502'", "/route/retry_policy/retriable_status_codes", json!([502])),
        ("N/proxy-next-upstream-tries: '5'", "/route/retry_policy/retry_on", json!("5xx")),
        ("N/proxy-next-upstream: 'off'", "/route/retry_policy", Value::Null),
        (
            "N/mirror-target-service: 'x/copy:81'",
            "/route/request_mirror_policies/0/cluster",
            json!("outbound|81||copy.x.svc.cluster.local"),
        ),
        (
            "H/route-limit-rpm: '2', H/route-limit-rps: '9'",
            bucket,
            json!({"max_tokens": 10, "tokens_per_fill": 2, "fill_interval": "60s"}),
        ),
        ("H/route-limit-rps: '2', H/route-limit-burst-multiplier: '0'", bucket, Value::Null),
        ("H/response-header-control-update: \"x-a 'b c'\"", "/response_headers_to_add/0/header/value", json!("b c")),
        (
            "N/enable-cors: 'true', N/cors-allow-origin: 'https://*.b.test'",
            &format!("{cors}/allow_origin_string_match/0/safe_regex/regex"),
            json!(r".*\.b\.test"),
        ),
        ("N/cors-allow-origin: 'https://b.test'", cors, Value::Null),
    ] {
        let route = routes(&[ingress("web", "a.test", annotations, &["Prefix /a"])]).remove(0);
        assert_eq!(route.pointer(pointer).unwrap_or(&Value::Null), &expected, "{annotations}: {route}");
    }
}

#[test]
fn h5_routes_go_by_kind_then_length_then_conditions_and_a_wider_host_follows() {
    let resources = [
        ingress("a", "a.test", "N/app-root: /home", &["Prefix /", "Prefix /x", "Exact /e"]),
        ingress("b", "a.test", "N/use-regex: 'true'", &["Prefix /r", "Prefix /rr"]),
        ingress("c", "a.test", "H/exact-match-header-h: v", &["Exact /e", "Prefix /"]),
        ingress("d", "a.test", "H/match-method: GET", &["Exact /e"]),
        ingress("later", "a.test", "", &["Exact /e"]),
        ingress("any", "", "", &["Exact /w"]),
        ingress("wild", "*.test", "", &["Prefix /", "Exact /w"]),
        ingress("other", "*.example", "", &["Exact /o"]),
    ];
    assert_eq!(outline(&resources), "d=/e c=/e a=/e a=/x a^/x/ c^/ a.test-app-root=/ b~/rr.* b~/r.* a^/");
    // Only a host without a catch-all of its own leaves anything to a wider one.
    assert_eq!(outline(&resources[3..]), "d=/e later=/e wild=/w wild^/");
}

#[test]
fn h6_a_canary_goes_in_front_of_its_route_or_into_it() {
    let with = |annotations: &str, path| {
        let canary = ingress("next", "a.test", &format!("N/canary: 'true', {annotations}"), &[path]);
        [ingress("web", "a.test", "N/upstream-vhost: b.test", &["Exact /a"]), canary]
    };
    assert_eq!(outline(&with("N/canary-by-cookie: beta", "Exact /a")), "next=/a web=/a");
    assert_eq!(routes(&with("N/canary-by-header: h", "Exact /a"))[0]["route"]["host_rewrite_literal"], "b.test");
    assert_eq!(outline(&with("N/canary-by-header: h", "Prefix /a")), "web=/a");

    let shared = routes(&with("N/canary-weight: '1', N/canary-weight-total: '3'", "Exact /a"));
    let weights = items(&shared[0]["route"]["weighted_clusters"]["clusters"]).iter().map(|cluster| &cluster["weight"]);
    assert_eq!(join(weights, " "), "67 33");
}

#[test]
fn h7_h9_a_backend_gets_its_port_from_its_service_or_its_registry() {
    let bridge = "---\napiVersion: networking.higress.io/v1\nkind: McpBridge\n\
        metadata: {name: default, namespace: higress-system}\n\
        spec: {registries: [{name: llm, type: static, domain: '192.0.2.9:8000', port: 81}]}\n";
    let service = resource("Service", "web", "ports: [{name: a, port: 1}, {name: http, port: 82}]");
    let resource_backend = "{resource: {apiGroup: networking.higress.io, kind: McpBridge, name: default}}";
    for (annotations, backend, expected) in [
        ("", "{service: {name: web, port: {name: http}}}", "outbound|82||web.shop.svc.cluster.local"),
        ("H/destination: llm.static", resource_backend, "outbound|81||llm.static"),
        ("H/destination: '100% https://llm.dns:443 v2'", resource_backend, "outbound|443|v2|llm.dns"),
        (
            "N/default-backend: web",
            "{service: {name: gone, port: {number: 9}}}",
            "outbound|1||web.shop.svc.cluster.local",
        ),
    ] {
        let ingress = ingress("web", "a.test", annotations, &["Prefix /"]).replace(SERVICE, backend);
        assert_eq!(routes(&[ingress, bridge.to_owned(), service.clone()])[0]["route"]["cluster"], expected);
    }
}

#[test]
fn h2_an_annotation_that_the_routes_do_not_reflect_is_reported() {
    for (annotations, expected) in [
        ("N/enable-cors: 'true', N/cors-max-age: '5', H/comment: x, other.io/x: z", ""),
        ("N/auth-url: 'http://auth'", "not-modelled"),
        ("N/cors-max-age: '5'", "not-modelled"),
        ("N/backend-protocol: HTTPS", "not-modelled"),
        ("N/timeout: '5'", "not-modelled"),
        ("H/timeout: 5s", "resource-ignored"),
        ("N/whitelist-source-range: '192.0.2.0/33'", "resource-ignored"),
        ("N/upstream-vhost: a, H/upstream-vhost: b", "resource-ignored"),
        ("N/canary: 'true'", "resource-ignored"),
    ] {
        let findings = load(&[ingress("web", "a.test", annotations, &["Prefix /"])]).findings;
        assert_eq!(join(findings.iter().map(|finding| finding.code.name()), " "), expected, "{annotations}");
    }
}

#[test]
fn h1_a_rule_that_names_nothing_gets_the_nearest_name() {
    for (rule, expected) in [
        ("ingress: [shop/web], service: ['web.shop.svc.cluster.local:80']", ""),
        ("domain: ['*.test']", ""),
        ("ingress: [gone], configDisable: true", ""),
        ("ingress: [web]", "did you mean `shop/web`?"),
        ("domain: [a.tets]", "did you mean `a.test`?"),
        ("service: [web.shop]", "did you mean `web.shop.svc.cluster.local`?"),
        ("service: ['web.shop.svc.cluster.local:81']", "did you mean `web.shop.svc.cluster.local`?"),
    ] {
        let plugin = resource("WasmPlugin", "higress-system/guard", &format!("url: guard, matchRules: [{{{rule}}}]"));
        let resources = [ingress("web", "a.test", "", &["Prefix /"]), plugin.replace("istio.io", "higress.io")];
        assert_eq!(
            join(load(&resources).findings.into_iter().filter_map(|finding| finding.help), " "),
            expected,
            "{rule}"
        );
    }
}
