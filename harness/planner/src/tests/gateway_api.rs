use chainproof_mesh::{Mesh, Role};
use chainproof_resources::finding::Code;
use serde_json::{Value, json};

use crate::testing::{mesh, plan, proxy, resource};

const HTTP: &str = "{name: a, port: 80, protocol: HTTP}";
const TO_CART: &str = "backendRefs: [{name: cart, port: 80}]";

fn api(kind: &str, id: &str, spec: &str) -> String {
    let version = if kind == "ReferenceGrant" { "v1beta1" } else { "v1" };
    resource("HTTPRoute", id, spec).replace("/v1\nkind: HTTPRoute", &format!("/{version}\nkind: {kind}"))
}

fn gateway(listeners: &str) -> String {
    api("Gateway", "edge", &format!("gatewayClassName: istio, listeners: [{listeners}]"))
}

fn route(kind: &str, id: &str, spec: &str) -> String {
    api(kind, id, &format!("parentRefs: [{{name: edge, namespace: shop}}], {spec}"))
}

fn warnings(mesh: &Mesh) -> usize {
    assert!(mesh.findings.iter().all(|finding| finding.code != Code::InvalidResource), "{:?}", mesh.findings);
    mesh.findings.iter().filter(|finding| finding.code == Code::ResourceIgnored).count()
}

/// Each listener that has routes, as `<listener>:<host>=<rule names>`.
fn attached(mesh: &Mesh) -> String {
    let servers = mesh.store.gateways.iter().flat_map(|gateway| &gateway.servers);
    let entries = servers.flat_map(|server| {
        let listener = server.gateway.rsplit(['~', '-']).next().unwrap();
        mesh.store.routes_by_gateway.get(&server.gateway).iter().map(move |routes| {
            let rules = itertools::join(routes.http.iter().map(|rule| &rule.name), ",");
            format!("{listener}:{}={rules}", routes.hosts[0])
        })
    });
    itertools::join(entries, " ")
}

#[test]
fn g4_a_route_attaches_to_the_listeners_that_allow_it() {
    let with = |extra: &str| format!("{{name: a, port: 80, protocol: HTTP, {extra}}}");
    let by_name = "{from: Selector, selector: {matchLabels: {kubernetes.io/metadata.name: pay}}}";
    let isolating = format!("{HTTP}, {{name: b, port: 80, protocol: HTTP, hostname: '*.x.com'}}");
    for (listeners, namespace, expected) in [
        (HTTP.to_owned(), "shop", "a:w.x.com=shop.r.0"),
        (HTTP.to_owned(), "pay", ""),
        (with("allowedRoutes: {namespaces: {from: All}}"), "pay", "a:w.x.com=pay.r.0"),
        (with(&format!("allowedRoutes: {{namespaces: {by_name}}}")), "pay", "a:w.x.com=pay.r.0"),
        (with(&format!("allowedRoutes: {{namespaces: {by_name}}}")), "shop", ""),
        (with("allowedRoutes: {kinds: [{kind: GRPCRoute}]}"), "shop", ""),
        (with("hostname: y.com"), "shop", ""),
        (isolating, "shop", "b:w.x.com=shop.r.0"),
    ] {
        let yaml = gateway(&listeners) + &route("HTTPRoute", &format!("{namespace}/r"), "hostnames: [w.x.com]");
        let mesh = mesh("istio-1.30", &yaml);
        assert_eq!((attached(&mesh).as_str(), warnings(&mesh)), (expected, usize::from(expected.is_empty())), "{yaml}");
    }
}

#[test]
fn g9_routes_for_one_host_are_ranked_together() {
    let rule = |matches: &str| format!("{{matches: [{{{matches}}}], {TO_CART}}}");
    let first = [rule("path: {value: /a}"), rule("path: {type: RegularExpression, value: /long/.*}")].join(", ");
    let second = [rule("path: {value: /a}, method: GET"), rule("path: {type: Exact, value: /}")].join(", ");
    let yaml = gateway(HTTP)
        + &route("HTTPRoute", "p", &format!("rules: [{first}]"))
        + &route("HTTPRoute", "q", &format!("rules: [{second}]"))
        + &route("GRPCRoute", "g", &format!("rules: [{}]", rule("method: {service: pay.Ledger}")));
    for (dialect, expected, dropped) in [
        ("istio-1.29", "a:*=shop.q.1,shop.q.0,shop.p.0,shop.p.1", 1),
        ("istio-1.30", "a:*=shop.q.1,shop.g.0,shop.q.0,shop.p.0,shop.p.1", 0),
    ] {
        let mesh = mesh(dialect, &yaml);
        assert_eq!((attached(&mesh).as_str(), warnings(&mesh)), (expected, dropped), "{dialect}");
    }
}

#[test]
fn g5_to_g8_what_a_rule_becomes() {
    let filter =
        |kind: &str, body: &str| format!("matches: [{{path: {{value: /a.b/}}}}], filters: [{{type: {kind}, {body}}}]");
    let strip = filter("URLRewrite", "urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}");
    let cors = filter("CORS", "cors: {allowOrigins: ['https://*.x.com']}") + ", " + TO_CART;
    let origin = "/typed_per_filter_config/envoy.filters.http.cors/allow_origin_string_match/0";
    let foreign = |name: &str| format!("backendRefs: [{{name: {name}, namespace: pay, port: 80}}]");
    let from = "from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}]";
    let grant = api("ReferenceGrant", "pay/open", &format!("{from}, to: [{{group: '', kind: Service, name: ledger}}]"));
    for (dialect, rule, pointer, expected) in [
        ("istio-1.30", format!("{strip}, {TO_CART}"), "/match/path_separated_prefix", json!("/a.b")),
        ("istio-1.30", format!("{strip}, {TO_CART}"), "/route/regex_rewrite/pattern/regex", json!(r"^/a\.b(/?)(.*)")),
        (
            "istio-1.30",
            filter("RequestRedirect", "requestRedirect: {scheme: https}"),
            "/redirect",
            json!({"scheme_redirect": "https", "path_redirect": "", "response_code": "FOUND"}),
        ),
        ("istio-1.27", cors.clone(), origin, json!({"exact": "https://*.x.com"})),
        ("istio-1.28", cors, origin, json!({"safe_regex": {"regex": r"^https://.*\.x\.com$"}})),
        (
            "istio-1.30",
            format!("timeouts: {{request: 9s, backendRequest: 2s}}, {TO_CART}"),
            "/route/timeout",
            json!("2s"),
        ),
        ("istio-1.30", foreign("ledger"), "/route/cluster", json!("outbound|80||ledger.pay.svc.cluster.local")),
        ("istio-1.30", foreign("vault"), "/route/cluster", json!("UnknownService")),
        ("istio-1.29", String::new(), "/direct_response/status", json!(500)),
        ("istio-1.30", String::new(), "/direct_response/status", json!(404)),
        ("istio-1.31", String::new(), "/direct_response/status", json!(500)),
    ] {
        let mesh = mesh(dialect, &(gateway(HTTP) + &grant + &route("HTTPRoute", "r", &format!("rules: [{{{rule}}}]"))));
        let config = plan(&mesh, &proxy(Role::Gateway, "gateway.networking.k8s.io/gateway-name=edge")).config;
        let built = &config.routes[0]["virtual_hosts"][0]["routes"][0];
        assert_eq!(built.pointer(pointer).unwrap_or(&Value::Null), &expected, "{dialect}: {rule}");
        assert_eq!(warnings(&mesh), usize::from(expected == "UnknownService"), "{rule}");
    }
}

#[test]
fn g2_g3_which_listeners_become_servers() {
    let https = |certificate: &str| {
        format!("{{name: a, port: 443, protocol: HTTPS, tls: {{certificateRefs: [{certificate}]}}}}")
    };
    let tls = "{name: a, port: 443, protocol: TLS, tls: {mode: Passthrough}}";
    let tcp = "{name: a, port: 90, protocol: TCP}";
    let open = gateway(HTTP).replace("listeners:", "allowedListeners: {namespaces: {from: Same}}, listeners:");
    let set = |port| {
        api(
            "ListenerSet",
            "more",
            &format!("parentRef: {{name: edge}}, listeners: [{{name: b, port: {port}, protocol: HTTP}}]"),
        )
    };
    for (dialect, yaml, ports, dropped) in [
        ("istio-1.30", gateway(&https("{name: cert}")), &[443][..], 0),
        ("istio-1.30", gateway(&https("{name: cert, namespace: pay}")), &[], 1),
        ("istio-1.29", gateway(tls), &[], 1),
        ("istio-1.30", gateway(tls), &[443], 0),
        ("istio-1.30", gateway(tcp), &[], 1),
        ("istio-1.31", gateway(tcp), &[90], 0),
        ("istio-1.30", gateway(HTTP) + &set(81), &[80], 1),
        ("istio-1.30", open.clone() + &set(80), &[80, 80], 0),
        ("istio-1.31", open + &set(80), &[80], 1),
    ] {
        let mesh = mesh(dialect, &yaml);
        let found: Vec<_> = mesh.store.gateways[0].servers.iter().map(|server| server.port).collect();
        assert_eq!((&found[..], warnings(&mesh)), (ports, dropped), "{dialect}: {yaml}");
    }
}

#[test]
fn g10_a_route_for_a_service_belongs_to_the_mesh() {
    for (parent, expected) in [
        ("{group: '', kind: Service, name: cart}", vec![None]),
        ("{group: '', kind: Service, name: cart, port: 80}", vec![Some(80)]),
        ("{kind: Service, name: cart}", vec![]),
    ] {
        let rules = "rules: [{backendRefs: [{name: ledger, namespace: pay, port: 80}]}]";
        let mesh = mesh("istio-1.30", &api("HTTPRoute", "r", &format!("parentRefs: [{parent}], {rules}")));
        let rule = mesh.store.mesh_routes.first().map(|routes| &routes.http[0]);
        let ports = Vec::from_iter(rule.map(|rule| rule.r#match[0].port));
        assert_eq!(ports, expected, "{parent}");
        assert!(rule.is_none_or(|rule| rule.route[0].destination.host == "ledger.pay.svc.cluster.local"));
        assert_eq!(warnings(&mesh), usize::from(expected.is_empty()), "{parent}");
    }
}

#[test]
fn tl5_a_listener_is_dropped_unless_it_may_use_the_ca_of_its_clients() {
    const FOREIGN: &str = "{group: '', kind: ConfigMap, name: ca, namespace: pki}";
    let grant = |name: &str| {
        let from = "{group: gateway.networking.k8s.io, kind: Gateway, namespace: shop}";
        let spec = format!("{{from: [{from}], to: [{{group: '', kind: ConfigMap, {name}}}]}}");
        let head = "apiVersion: gateway.networking.k8s.io/v1beta1, kind: ReferenceGrant";
        format!("---\n{{{head}, metadata: {{name: a, namespace: pki}}, spec: {spec}}}\n")
    };
    for (references, grant, expected) in [
        ("{group: '', kind: Secret, name: ca}", String::new(), Some("kubernetes-gateway://shop/ca-cacert")),
        ("{group: '', kind: Service, name: ca}", String::new(), None),
        ("{group: '', kind: Secret, name: a}, {group: '', kind: Secret, name: b}", String::new(), None),
        (FOREIGN, String::new(), None),
        (FOREIGN, grant(""), Some("configmap://pki/ca-cacert")),
        (FOREIGN, grant("name: ca"), None),
        (FOREIGN, grant("name: ca-cacert"), Some("configmap://pki/ca-cacert")),
    ] {
        let listener = "{name: a, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}}";
        let checks = format!("tls: {{frontend: {{default: {{validation: {{caCertificateRefs: [{references}]}}}}}}}}");
        let yaml = gateway(listener).replace("listeners:", &format!("{checks}, listeners:")) + &grant;
        let mesh = mesh("istio-1.30", &yaml);
        let server = mesh.store.gateways.iter().flat_map(|gateway| &gateway.servers).next();
        let authority = server.map(|server| server.tls.as_ref().unwrap().ca_cert_credential_name.as_str());
        assert_eq!(authority, expected, "{references}, {grant}");
    }
}
