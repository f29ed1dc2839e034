use chainproof_mesh::Role;
use chainproof_resources::names::Layer;
use serde_json::{Value, json};

use super::{Authorization, jwt};
use crate::testing::{mesh, proxy, resource};

const PROVIDERS: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: istio}
data:
  mesh: |
    extensionProviders:
      - {name: grpc, envoyExtAuthzGrpc: {service: authz.shop.svc.cluster.local, port: '9000', timeout: 1m}}
      - {name: lost, envoyExtAuthzGrpc: {service: other/authz.shop.svc.cluster.local, port: 9000}}
      - {name: twice, envoyExtAuthzHttp: {service: other/authz.shop.svc.cluster.local, port: 80}}
      - {name: twice, envoyExtAuthzGrpc: {service: authz.shop.svc.cluster.local, port: 9000}}
      - {name: replaced, envoyExtAuthzGrpc: {service: authz.shop.svc.cluster.local, port: 9000}}
      - {name: replaced, prometheus: {}}
      - name: http
        envoyExtAuthzHttp:
          {service: authz.shop.svc.cluster.local, port: 80, statusOnError: '503', headersToUpstreamOnAllow: [x-*]}
";

/// The configs of the filters that the policies give, each written as its spec.
fn filters(dialect: &str, role: Role, layer: Layer, specs: &[&str]) -> Vec<Value> {
    let policies =
        specs.iter().enumerate().map(|(index, spec)| resource("AuthorizationPolicy", &format!("p{index}"), spec));
    let yaml =
        PROVIDERS.to_owned() + &resource("Service", "authz", "ports: [{port: 9000}]") + &policies.collect::<String>();
    let mesh = mesh(dialect, &yaml);
    assert!(mesh.findings.is_empty(), "{:#?}", mesh.findings);
    let policies = mesh.store.authorization.get("shop").iter().map(|policy| &**policy).collect();
    let chain = Authorization { mesh: &mesh, role, is_behind_tunnel: role == Role::Waypoint, layer, policies };
    chain.custom_filters().iter().chain(&chain.local_filters()).map(|filter| filter.config().clone()).collect()
}

fn first_rule(role: Role, layer: Layer, spec: &str) -> Value {
    filters("istio-1.30", role, layer, &[spec])[0]["rules"]["policies"]["ns[shop]-policy[p0]-rule[0]"].clone()
}

#[test]
fn az2_to_az4_each_condition_becomes_its_matcher() {
    let any_id = |id: Value| json!({"or_ids": {"ids": [id]}});
    let claim = |key: &str, pattern: Value| {
        let path = json!([{"key": "payload"}, {"key": key}]);
        json!({"metadata": {"filter": "envoy.filters.http.jwt_authn", "path": path, "value": {"string_match": pattern}}})
    };
    let in_namespace = json!({"safe_regex": {"regex": ".*/ns/a/.*"}});
    let block = json!({"address_prefix": "10.0.0.1", "prefix_len": 32});
    let token = [claim("iss", json!({"exact": "https://a"})), claim("sub", json!({"safe_regex": {"regex": ".+"}}))];
    for (role, source, expected) in [
        (Role::Gateway, "ipBlocks: [10.0.0.1]", any_id(json!({"direct_remote_ip": block}))),
        (Role::Gateway, "notRemoteIpBlocks: [10.0.0.1/32]", json!({"not_id": any_id(json!({"remote_ip": block}))})),
        (Role::Gateway, "requestPrincipals: ['https://a/*']", json!({"and_ids": {"ids": token}})),
        (Role::SidecarInbound, "namespaces: [a]", any_id(json!({"authenticated": {"principal_name": in_namespace}}))),
        (
            Role::Waypoint,
            "namespaces: [a]",
            any_id(json!({"filter_state": {"key": "io.istio.peer_principal", "string_match": in_namespace}})),
        ),
    ] {
        let rule = first_rule(role, Layer::Http, &format!("rules: [{{from: [{{source: {{{source}}}}}]}}]"));
        assert_eq!(rule["principals"], json!([{"and_ids": {"ids": [expected]}}]), "{source}");
        assert_eq!(rule["permissions"], json!([{"and_rules": {"rules": [{"any": true}]}}]));
    }
}

#[test]
fn az6_an_http_condition_drops_an_allow_rule_and_widens_a_deny_rule() {
    let rules = "rules: [{to: [{operation: {paths: [/a], ports: ['80']}}]}]";
    assert_eq!(first_rule(Role::SidecarInbound, Layer::Network, rules), Value::Null);
    let widened = first_rule(Role::SidecarInbound, Layer::Network, &format!("action: DENY, {rules}"));
    let on_port = json!({"or_rules": {"rules": [{"destination_port": 80}]}});
    assert_eq!(widened["permissions"], json!([{"and_rules": {"rules": [on_port]}}]));
}

#[test]
fn az1_a_policy_with_no_rules_matches_nothing() {
    assert_eq!(first_rule(Role::Gateway, Layer::Http, "")["principals"], json!([{"not_id": {"any": true}}]));
}

#[test]
fn az7_and_az8_a_provider_is_asked_if_it_is_usable_and_alone() {
    let summary = |dialect, layer, providers: &[&str]| {
        let specs: Vec<_> =
            providers.iter().map(|name| format!("action: CUSTOM, provider: {{name: {name}}}, rules: [{{}}]")).collect();
        let configs = filters(dialect, Role::Gateway, layer, &Vec::from_iter(specs.iter().map(String::as_str)));
        let word = |config: &Value| match config["filter_enabled_metadata"]["value"]["string_match"]["prefix"].as_str()
        {
            Some(prefix) => prefix.to_owned(),
            None if config["rules"]["action"] == "DENY" => "deny".to_owned(),
            None => "mark".to_owned(),
        };
        itertools::join(configs.iter().map(word), " ")
    };
    for (dialect, layer, providers, expected) in [
        ("istio-1.29", Layer::Http, &["grpc"][..], "mark istio-ext-authz"),
        ("istio-1.30", Layer::Network, &["grpc", "grpc"], "mark istio-ext-authz-grpc"),
        ("istio-1.30", Layer::Network, &["http"], ""),
        ("istio-1.30", Layer::Http, &["lost"], "deny"),
        ("istio-1.30", Layer::Http, &["undefined"], "deny"),
        ("istio-1.30", Layer::Network, &["twice"], "mark istio-ext-authz-twice"),
        ("istio-1.30", Layer::Http, &["replaced"], "deny"),
        ("istio-1.29", Layer::Http, &["grpc", "http"], "deny"),
        ("istio-1.30", Layer::Http, &["grpc", "http"], "deny deny"),
    ] {
        assert_eq!(summary(dialect, layer, providers), expected, "{dialect} {providers:?}");
    }
}

#[test]
fn az8_a_providers_settings_reach_the_filter() {
    let asking = |name| {
        let spec = format!("action: CUSTOM, provider: {{name: {name}}}, rules: [{{}}]");
        filters("istio-1.30", Role::Gateway, Layer::Http, &[&spec]).remove(1)
    };
    assert_eq!(asking("grpc")["grpc_service"]["timeout"], "60s");
    let http = asking("http");
    assert_eq!(http["status_on_error"], json!({"code": "ServiceUnavailable"}));
    let passed_on = json!({"allowed_upstream_headers": {"patterns": [{"prefix": "x-", "ignore_case": true}]}});
    assert_eq!(http["http_service"]["authorization_response"], passed_on);
}

#[test]
fn az9_jwt_rules_differ_by_release_and_role() {
    let rule = "jwtRules: [{issuer: a, jwksUri: 'https://a/keys', spaceDelimitedClaims: [roles]}]";
    for (dialect, role, claims, clears) in [
        ("istio-1.27", Role::Gateway, json!(["scope", "permission"]), json!(true)),
        ("istio-1.28", Role::SidecarInbound, json!(["permission", "roles", "scope"]), Value::Null),
    ] {
        let mesh = mesh(dialect, &resource("RequestAuthentication", "jwt", rule));
        let filter = jwt::filter(&mesh, &proxy(role, ""), vec![&mesh.store.authentication.get("shop")[0]]).unwrap();
        let provider = &filter.config()["providers"]["origins-0"];
        assert_eq!(provider["normalize_payload_in_metadata"]["space_delimited_claims"], claims);
        assert_eq!(provider["clear_route_cache"], clears);
        assert_eq!(provider["local_jwks"]["inline_string"], r#"{"keys":[],"jwksUri":"https://a/keys"}"#);
    }
}
