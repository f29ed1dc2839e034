use serde_json::{Value, json};

use crate::dialect::Dialect;
use crate::kind::Definition;
use crate::schema::{Judge, Objection, ObjectionKind};

/// Each objection as `pointer`, with `?` for an unknown field and `!` for what only the webhook refuses.
fn objections(dialect: &str, object: &Value) -> String {
    let definition = Definition::of(object).unwrap();
    let dialect = Dialect::named(dialect).unwrap();
    let all = definition.check_envelope(object, dialect).into_iter().chain(definition.check_spec(object, dialect));
    let marked = all.map(|Objection { pointer, kind, .. }| match kind {
        ObjectionKind::UnknownField(_) => pointer + "?",
        ObjectionKind::Invalid { by: Judge::Webhook, .. } => pointer + "!",
        ObjectionKind::Invalid { .. } => pointer,
    });
    itertools::join(marked, " ")
}

fn yaml(text: &str) -> Value {
    chainproof_source::parse(&chainproof_source::SourceFile::new("test", text)).unwrap()[0].value().clone()
}

/// `kind` may have the start of its group before it, as in `gateway.Gateway`.
fn object(kind: &str, spec: &str) -> Value {
    let (group, kind) = kind.split_once('.').unwrap_or(("", kind));
    let found = Definition::with_schemas().find(|known| known.kind == kind && known.group.starts_with(group)).unwrap();
    let version = format!("{}/{}", found.group, found.versions[0]);
    let spec = spec
        .replace("$TO", "route: [{destination: {host: a}}]")
        .replace("$PORT", "hosts: ['*'], port: {number: 1, name: a");
    json!({"apiVersion": version.trim_start_matches('/'), "kind": kind, "metadata": {"name": "it"}, "spec": yaml(&format!("{{{spec}}}"))})
}

#[test]
fn vk3_and_vk4_each_fault_is_named_once_at_its_place() {
    #[rustfmt::skip]
    let cases = [
        ("VirtualService", "hosts: [a], http: [{$TO, timeout: 1m30s}]", ""),
        ("VirtualService", "hosts: [a], http: [{$TO, timeout: 5}]", "/spec/http/0/timeout"),
        ("VirtualService", "hosts: [a], http: [{$TO, timeuot: 5s}]", "/spec/http/0/timeuot?"),
        ("VirtualService", "hosts: [a], http: [{$TO, redirect: {uri: /}}]", "/spec/http/0!"),
        ("VirtualService", "hosts: [a], http: [{$TO, match: [{uri: {regex: '(?!a)'}}]}]", "/spec/http/0/match/0/uri/regex!"),
        ("VirtualService", "hosts: [a], http: [{$TO, match: [{uri: {exact: /, prefix: /}}]}]", "/spec/http/0/match/0/uri"),
        ("VirtualService", "hosts: [a], http: [{$TO, retries: {attempts: 2, retryOn: '5xx, reset'}}]", "/spec/http/0/retries/retryOn!"),
        ("VirtualService", "hosts: ['*'], http: [{$TO}]", "/spec!"),
        ("VirtualService", "hosts: ['*.a', b.a], gateways: [g], http: [{$TO}]", "/spec/hosts!"),
        ("VirtualService", "hosts: [a], http: [[]]", "/spec/http/0"),
        ("Gateway", "servers: [{$PORT, protocol: HTTP}, tls: {httpsRedirect: true}}]", ""),
        ("Gateway", "servers: [{$PORT, protocol: HTTPS}}]", "/spec/servers/0!"),
        ("Gateway", "servers: [{$PORT, protocol: HTTPS}, tls: {mode: SIMPLE}}]", "/spec/servers/0/tls!"),
        ("Gateway", "servers: [{$PORT}}]", "/spec/servers/0/port"),
        ("Gateway", "servers: [{$PORT, protocol: HTTP}}, {$PORT, protocol: TCP}}]", "/spec/servers!"),
        ("Gateway", "servers: [{port: {number: 1, name: a, protocol: TCP}, hosts: [192.0.2.1, localhost]}]", "/spec/servers/0/hosts/1!"),
        ("Gateway", "servers: [{port: {number: 1, name: a, protocol: TCP}, hosts: ['./*.a', '*-dev.a']}]", "/spec/servers/0/hosts/1!"),
        ("Sidecar", "egress: [{hosts: [./*, ~/*]}]", ""),
        ("Sidecar", "egress: [{hosts: [./cart]}]", "/spec/egress/0/hosts/0!"),
        ("Sidecar", "egress: [{hosts: [a.example.com]}]", "/spec/egress/0/hosts/0!"),
        ("DestinationRule", "host: a, subsets: [{name: v1}, {name: v1}]", "/spec/subsets!"),
        ("DestinationRule", "host: a, trafficPolicy: {tls: {mode: MUTUAL}}", "/spec/trafficPolicy/tls!"),
        ("ServiceEntry", "hosts: ['*.a.com'], resolution: DNS", "/spec!"),
        ("ServiceEntry", "hosts: [a], endpoints: [{address: 10.0.0.1}]", "/spec"),
        ("AuthorizationPolicy", "", ""),
        ("AuthorizationPolicy", "action: DENY", "/spec!"),
        ("AuthorizationPolicy", "rules: [{to: [{operation: {ports: [80]}}]}]", "/spec/rules/0/to/0/operation/ports/0"),
        ("AuthorizationPolicy", "rules: [{to: [{operation: {paths: ['/{**}/{*}']}}]}]", "/spec/rules/0/to/0/operation/paths/0!"),
        ("AuthorizationPolicy", "rules: [{when: [{key: source.user, values: [a]}]}]", "/spec/rules/0/when/0/key!"),
        ("AuthorizationPolicy", "action: CUSTOM, provider: {name: p}, rules: [{from: [{source: {namespaces: [a]}}]}]", "/spec!"),
        ("RequestAuthentication", "jwtRules: [{issuer: a, jwks: secret}]", "/spec/jwtRules/0/jwks!"),
        ("PeerAuthentication", "portLevelMtls: {80: {mode: STRICT}}", "/spec"),
        ("WasmPlugin", "url: 'registry.example.com:5000/auth:1'", "/spec/url"),
        ("WasmPlugin", "url: 'registry.example.com/auth:1', selector: {matchLabels: {canary: yes}}", "/spec/selector/matchLabels/canary"),
        ("HTTPRoute", "rules: [{backendRefs: [{name: a}]}]", "/spec/rules/0/backendRefs/0"),
        ("HTTPRoute", "rules: [{filters: [{type: URLRewrite}]}]", "/spec/rules/0/filters/0"),
        ("HTTPRoute", "rules: [{filters: [{type: URLRewrite, urlRewrite: {hostname: a}}]}]", ""),
        ("gateway.Gateway", "gatewayClassName: istio, listeners: [{name: a, port: 1, protocol: TCP, hostname: a}]", "/spec/listeners/0"),
        ("Deployment", "replicas: 2, template: {metadata: {labels: {version: 1}}}", "/spec/template/metadata/labels/version"),
        ("Deployment", "selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: c}}}", "/spec"),
        ("Ingress", "rules: [{http: {paths: [{path: /, backend: {service: {name: a, port: {number: 1}}}}]}}]", "/spec/rules/0/http/paths/0"),
        ("McpBridge", "registries: [{type: dns, domian: a, port: '80'}]", "/spec/registries/0/domian? /spec/registries/0/port"),
        ("Service", "ports: [{port: 1}, {port: 2}]", "/spec/ports"),
    ];
    for (kind, spec, expected) in cases {
        assert_eq!(objections("istio-1.30", &object(kind, spec)), expected, "{kind} {spec}");
    }
}

#[test]
fn a_release_has_only_its_own_fields_and_higress_has_no_webhook() {
    let by_domain = object("AuthorizationPolicy", "rules: [{from: [{source: {trustDomains: [a]}}]}]");
    assert_eq!(objections("istio-1.29", &by_domain), "/spec/rules/0/from/0/source/trustDomains?");
    assert_eq!(objections("istio-1.30", &by_domain), "");
    let dynamic = object("ServiceEntry", "hosts: ['*.a'], resolution: DYNAMIC_DNS");
    assert_eq!(["istio-1.27", "istio-1.28"].map(|dialect| objections(dialect, &dynamic)), ["/spec/resolution", ""]);
    assert_eq!(objections("higress-2.2", &object("AuthorizationPolicy", "action: DENY")), "");
}

#[test]
fn vk1_and_vk2_hold_for_what_stands_around_the_spec() {
    let cases = [
        ("v1alpha3", "metadata: {name: a.b, labels: {a.io/b: c}}, status: {}", ""),
        ("v1", "metadata: {name: a}", "/apiVersion"),
        ("v1alpha3", "metadata: {name: Body_Limit}", "/metadata/name"),
        ("v1alpha3", "metadata: {name: 1}", "/metadata/name"),
        ("v1alpha3", "metadata: {name: a, namespace: a.b}", "/metadata/namespace"),
        ("v1alpha3", "metadata: {name: a, labels: {a: 1, b: c d}}", "/metadata/labels/a /metadata/labels/b"),
        ("v1alpha3", "metadata: {name: a, namepsace: b}, configPatches: []", "/metadata/namepsace? /configPatches?"),
        (
            "v1alpha3",
            "metadata: {name: a, annotations: {istio.io/dry-run: 'true'}}",
            "/metadata/annotations/istio.io~1dry-run!",
        ),
    ];
    for (version, rest, expected) in cases {
        let object = yaml(&format!("{{apiVersion: networking.istio.io/{version}, kind: EnvoyFilter, {rest}}}"));
        assert_eq!(objections("istio-1.30", &object), expected, "{rest}");
    }
}
