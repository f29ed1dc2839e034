use chainproof_mesh::Role;
use chainproof_xds::proto::text;
use serde_json::Value;

use crate::config::Connection;
use crate::testing::{mesh, names, plan, proxy, resource};
use crate::{Options, plan as plan_with};

const HOST: &str = "a.pay.svc.cluster.local";

fn service() -> String {
    resource("Service", "pay/a", "ports: [{name: http, port: 80}]")
}

fn rule(id: &str, host: &str, more: &str) -> String {
    resource("DestinationRule", id, &format!("host: '{host}', {more}"))
}

fn clusters(role: Role, yaml: &str) -> Vec<Value> {
    let config = plan(&mesh("istio-1.30", yaml), &proxy(role, "app=cart")).config;
    config.clusters.into_iter().filter(|cluster| !text(&cluster["name"]).contains("upstream")).collect()
}

#[test]
fn cl1_each_kind_of_proxy_has_its_own_fixed_clusters() {
    let own = resource("Service", "cart", "selector: {app: cart}, ports: [{name: dns, port: 53, protocol: UDP}]");
    for (role, expected) in [
        (Role::Gateway, "BlackHoleCluster"),
        (Role::SidecarInbound, "BlackHoleCluster PassthroughCluster inbound|53|| InboundPassthroughCluster"),
    ] {
        assert_eq!(names(&clusters(role, &own)), expected);
    }
}

#[test]
fn cl3_the_nearest_namespace_with_a_rule_decides() {
    let subset = |id: &str, host: &str, more: &str| {
        rule(id, host, &format!("subsets: [{{name: {}}}], {more}", id.rsplit('/').next().unwrap()))
    };
    let root = subset("istio-system/root", "*.local", "");
    let owner = subset("pay/owner", "a", "");
    for (rules, expected) in [
        (root.clone(), "root"),
        (root.clone() + &owner, "owner"),
        (owner.clone() + &subset("shop/client", "*.local", ""), "client"),
        (owner.clone() + &subset("pay/second", "a", ""), "owner second"),
        (owner.clone() + &subset("other/stranger", HOST, ""), "owner"),
        (root + &subset("pay/private", "a", "exportTo: ['.']"), "root"),
        (owner.clone() + &subset("shop/picky", HOST, "workloadSelector: {matchLabels: {app: cart}}"), "picky"),
        (owner + &subset("shop/picky", HOST, "workloadSelector: {matchLabels: {app: other}}"), ""),
    ] {
        let clusters = clusters(Role::Gateway, &(service() + &rules));
        let subsets = clusters.iter().filter_map(|cluster| text(&cluster["name"]).split('|').nth(2));
        assert_eq!(itertools::join(subsets.filter(|subset| !subset.is_empty()), " "), expected, "{rules}");
    }
}

#[test]
fn cl4_and_cl5_the_service_and_its_rule_decide_a_cluster_s_type_and_socket() {
    let entry = |more: &str| {
        resource(
            "ServiceEntry",
            "a",
            &format!("hosts: [a.com], ports: [{{name: p, number: 80, protocol: HTTP}}], {more}"),
        )
    };
    let no_mtls = resource("PeerAuthentication", "pay/default", "mtls: {mode: DISABLE}");
    for (yaml, expected) in [
        (service(), "EDS LEAST_REQUEST automatic"),
        (service() + &no_mtls, "EDS LEAST_REQUEST plain"),
        (with_policy("tls: {mode: SIMPLE}, loadBalancer: {simple: ROUND_ROBIN}"), "EDS  tls"),
        (with_policy("tls: {mode: SIMPLE}, portLevelSettings: [{port: {number: 80}}]"), "EDS LEAST_REQUEST automatic"),
        (entry("resolution: DNS"), "STRICT_DNS LEAST_REQUEST plain"),
        (entry("resolution: NONE"), "ORIGINAL_DST CLUSTER_PROVIDED plain"),
    ] {
        let cluster = &clusters(Role::SidecarOutbound, &yaml)[0];
        let has = |field| cluster.get(field).is_some();
        let socket = if has("transport_socket_matches") {
            "automatic"
        } else if has("transport_socket") {
            "tls"
        } else {
            "plain"
        };
        assert_eq!(format!("{} {} {socket}", text(&cluster["type"]), text(&cluster["lb_policy"])), expected, "{yaml}");
    }
}

#[test]
fn a_connection_pool_sets_the_timeout_and_the_limits_that_it_names() {
    let pool = "trafficPolicy: {connectionPool: {tcp: {connectTimeout: 1m, maxConnections: 5}}}";
    let cluster = &clusters(Role::Gateway, &(service() + &rule("pay/a", "a", pool)))[0];
    assert_eq!(cluster["connect_timeout"], "60s");
    let limits = &cluster["circuit_breakers"]["thresholds"][0];
    assert_eq!([&limits["max_connections"], &limits["max_requests"]], [5, u32::MAX]);
}

#[test]
fn cl6_a_cluster_is_assumed_only_where_the_input_is_silent_on_its_service() {
    let pod = "---\n{apiVersion: v1, kind: Pod, metadata: {name: cart, labels: {app: cart}}, spec: {}}\n";
    let with_subsets = rule("far/b", "b.far.svc.cluster.local", "subsets: [{name: v1}]");
    let unseen = rule("elsewhere/b", "b.far.svc.cluster.local", "subsets: [{name: v1}]");
    for (destination, more, is_literal, expected) in [
        ("host: b.far.svc.cluster.local", "", true, true),
        ("host: b.far.svc.cluster.local", pod, false, true),
        ("host: b.far.svc.cluster.local", pod, true, false),
        ("host: b.far.svc.cluster.local, subset: v2", "", false, true),
        ("host: b.far.svc.cluster.local, subset: v1", &with_subsets, false, true),
        ("host: b.far.svc.cluster.local, subset: v2", &with_subsets, false, false),
        ("host: b.far.svc.cluster.local, subset: v1", &unseen, false, false),
        ("host: b", "", false, false),
        ("host: b.com", "", false, false),
        ("host: a, port: {number: 81}", "", false, false),
        ("host: a, subset: v2", "", false, false),
    ] {
        let routes = resource(
            "VirtualService",
            "pay/a",
            &format!("hosts: [a], http: [{{route: [{{destination: {{{destination}}}}}]}}]"),
        );
        let options = Options { connections: &[Connection::default()], is_literal, ..Options::default() };
        let mesh = mesh("istio-1.30", &(service() + &routes + more));
        let config = plan_with(&mesh, &proxy(Role::SidecarOutbound, "app=cart"), options).unwrap().config;
        let wanted = &config.routes[0]["virtual_hosts"][0]["routes"][0]["route"]["cluster"];
        assert_eq!(config.clusters.iter().any(|cluster| cluster["name"] == *wanted), expected, "{destination} {more}");
    }
}

const OPTIONS: &str = "/typed_extension_protocol_options/envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
const TLS: &str = "/transport_socket/typed_config";
const CHECKS: &str = "/transport_socket/typed_config/common_tls_context/combined_validation_context";

fn with_policy(policy: &str) -> String {
    service() + &rule("pay/a", "a", &format!("trafficPolicy: {{{policy}}}"))
}

/// The value at `pointer` in the cluster whose name starts so, as compact JSON.
fn field(dialect: &str, role: Role, yaml: &str, name: &str, pointer: &str) -> String {
    let config = plan(&mesh(dialect, yaml), &proxy(role, "app=cart")).config;
    let cluster = config.clusters.iter().find(|cluster| text(&cluster["name"]).starts_with(name)).unwrap();
    cluster.pointer(pointer).unwrap_or_default().to_string()
}

fn on_gateway(dialect: &str, yaml: &str, pointer: &str) -> String {
    field(dialect, Role::Gateway, yaml, "outbound|80||a.", pointer)
}

#[test]
fn cl7_limits_and_ejection_follow_the_rule_and_the_release() {
    let budget = "/circuit_breakers/thresholds/0/retry_budget/budget_percent/value";
    let never = "outlierDetection: {consecutive5xxErrors: 0}";
    for (dialect, policy, pointer, expected) in [
        ("istio-1.27", "retryBudget: {}", budget, "0.2"),
        ("istio-1.28", "retryBudget: {}", budget, "20.0"),
        ("istio-1.28", never, "/circuit_breakers/thresholds/0/track_remaining", "true"),
        ("istio-1.29", never, "/circuit_breakers/thresholds/0/track_remaining", "null"),
        ("istio-1.30", never, "/outlier_detection/enforcing_consecutive_5xx", "0"),
        (
            "istio-1.30",
            "outlierDetection: {consecutive5xxErrors: 2}",
            "/outlier_detection/enforcing_consecutive_5xx",
            "100",
        ),
        (
            "istio-1.30",
            "connectionPool: {tcp: {tcpKeepalive: {time: 1m1.5s}}}",
            "/upstream_connection_options/tcp_keepalive",
            r#"{"keepalive_time":61}"#,
        ),
    ] {
        assert_eq!(on_gateway(dialect, &with_policy(policy), pointer), expected, "{dialect} {policy}");
    }
}

#[test]
fn cl8_an_upgrade_keeps_the_pool_s_streams_since_1_28() {
    let yaml = with_policy("connectionPool: {http: {h2UpgradePolicy: UPGRADE, maxConcurrentStreams: 7}}");
    let pointer = format!("{OPTIONS}/explicit_http_config/http2_protocol_options");
    assert_eq!(on_gateway("istio-1.27", &yaml, &pointer), "{}");
    assert_eq!(on_gateway("istio-1.28", &yaml, &pointer), r#"{"max_concurrent_streams":7}"#);
}

#[test]
fn cl9_a_rule_s_tls_says_what_is_asked_for_and_checked() {
    let automatic = format!("{OPTIONS}/upstream_http_protocol_options");
    let root = format!("{CHECKS}/validation_context_sds_secret_config/name");
    for (tls, pointer, expected) in [
        ("mode: SIMPLE", automatic.as_str(), r#"{"auto_sni":true,"auto_san_validation":true}"#),
        ("mode: SIMPLE, subjectAltNames: [b]", &automatic, r#"{"auto_sni":true}"#),
        ("mode: SIMPLE, sni: b", &automatic, "null"),
        ("mode: SIMPLE", &root, r#""file-root:system""#),
        ("mode: MUTUAL, credentialName: b", &root, r#""kubernetes://b-cacert""#),
        ("mode: SIMPLE, insecureSkipVerify: true", CHECKS, "null"),
        ("mode: ISTIO_MUTUAL", &root, r#""ROOTCA""#),
    ] {
        assert_eq!(on_gateway("istio-1.30", &with_policy(&format!("tls: {{{tls}}}")), pointer), expected, "{tls}");
    }
}

#[test]
fn cl9_a_sidecar_gets_a_secret_only_from_a_rule_that_selects_it() {
    let policy = "trafficPolicy: {tls: {mode: SIMPLE, sni: b, credentialName: b}}";
    for (selector, expected) in [("", "null"), ("workloadSelector: {matchLabels: {app: cart}}", r#""b""#)] {
        let yaml = service() + &rule("shop/a", HOST, &format!("{policy}, {selector}"));
        let sni = field("istio-1.30", Role::SidecarOutbound, &yaml, "outbound|80||a.", &format!("{TLS}/sni"));
        assert_eq!(sni, expected);
    }
}

#[test]
fn cl10_failover_needs_outlier_detection_and_a_hash_has_a_default_ring() {
    let failover = "loadBalancer: {localityLbSetting: {failover: [{from: a, to: b}]}}";
    let detected = format!("{failover}, outlierDetection: {{minHealthPercent: 5}}");
    let weighted = r#"{"locality_weighted_lb_config":{},"healthy_panic_threshold":{"value":5.0}}"#;
    for (dialect, policy, pointer, expected) in [
        ("istio-1.30", failover, "/common_lb_config", "{}"),
        ("istio-1.31", failover, "/common_lb_config", r#"{"healthy_panic_threshold":{}}"#),
        ("istio-1.30", &detected, "/common_lb_config", weighted),
        ("istio-1.30", "loadBalancer: {consistentHash: {}}", "/ring_hash_lb_config/minimum_ring_size", "1024"),
        ("istio-1.30", "loadBalancer: {simple: PASSTHROUGH}", "/eds_cluster_config", "null"),
    ] {
        assert_eq!(on_gateway(dialect, &with_policy(policy), pointer), expected, "{dialect} {policy}");
    }
}

#[test]
fn cl12_a_backend_tls_policy_goes_before_a_rule_until_1_31() {
    let policy = |target: &str| {
        format!(
            "---\n{{apiVersion: gateway.networking.k8s.io/v1, kind: BackendTLSPolicy, metadata: {{name: a, namespace: pay}}, \
            spec: {{targetRefs: [{{group: '', kind: Service, {target}}}], \
            validation: {{hostname: policy, wellKnownCACertificates: System}}}}}}\n"
        )
    };
    let own_tls = with_policy("tls: {mode: SIMPLE, sni: rule}");
    for (dialect, target, others, expected) in [
        ("istio-1.27", "name: a", service(), "null"),
        ("istio-1.28", "name: a", service(), r#""policy""#),
        ("istio-1.30", "name: a, sectionName: http", service(), r#""policy""#),
        ("istio-1.30", "name: a, sectionName: other", service(), "null"),
        ("istio-1.30", "name: a", own_tls.clone(), r#""policy""#),
        ("istio-1.31", "name: a", own_tls, r#""rule""#),
        ("istio-1.31", "name: a", with_policy("loadBalancer: {simple: RANDOM}"), r#""policy""#),
    ] {
        assert_eq!(
            on_gateway(dialect, &(others + &policy(target)), &format!("{TLS}/sni")),
            expected,
            "{dialect} {target}"
        );
    }
}

#[test]
fn cl13_a_sidecar_s_pool_goes_before_the_rule_s_on_the_way_in() {
    let served = resource("Service", "cart", "selector: {app: cart}, ports: [{name: http, port: 80}]")
        + &rule("cart", "cart", "trafficPolicy: {connectionPool: {tcp: {connectTimeout: 2s}}}");
    for (sidecar, expected) in [
        ("egress: [{hosts: ['./*']}]", r#""2s""#),
        ("egress: [{hosts: ['pay/*']}]", r#""10s""#),
        ("inboundConnectionPool: {tcp: {connectTimeout: 3s}}", r#""3s""#),
    ] {
        let yaml = served.clone() + &resource("Sidecar", "default", sidecar);
        assert_eq!(field("istio-1.30", Role::SidecarInbound, &yaml, "inbound|80||", "/connect_timeout"), expected);
    }
}

fn pod(name: &str, account: &str, mode: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Pod, spec: {{serviceAccountName: {account}}}, \
        metadata: {{name: {name}, namespace: pay, labels: {{app: a, security.istio.io/tlsMode: {mode}}}}}}}\n"
    )
}

#[test]
fn cl9_mtls_expects_the_service_accounts_of_all_endpoints() {
    let yaml = resource("Service", "pay/a", "selector: {app: a}, ports: [{name: http, port: 80}]")
        + &rule("pay/a", "a", "trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}")
        + &pod("one", "z", "istio")
        + &pod("two", "b", "istio");
    assert_eq!(
        on_gateway("istio-1.30", &yaml, &format!("{CHECKS}/default_validation_context/match_subject_alt_names")),
        r#"[{"exact":"spiffe://cluster.local/ns/pay/sa/b"},{"exact":"spiffe://cluster.local/ns/pay/sa/z"}]"#
    );
}

#[test]
fn cl5_a_headless_service_gets_mtls_only_if_all_its_pods_take_it() {
    let headless = resource("Service", "pay/a", "clusterIP: None, selector: {app: a}, ports: [{name: http, port: 80}]");
    for (mode, expected) in [("istio", r#""envoy.transport_sockets.tls""#), ("disabled", "null")] {
        let yaml = headless.clone() + &pod("one", "a", "istio") + &pod("two", "a", mode);
        let socket = field("istio-1.30", Role::SidecarOutbound, &yaml, "outbound|80||a.", "/transport_socket/name");
        assert_eq!(socket, expected);
    }
}
