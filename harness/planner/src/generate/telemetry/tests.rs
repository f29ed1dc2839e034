use chainproof_mesh::Role;
use chainproof_xds::proto::{items, text};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::config::Filter;
use crate::testing::{mesh, names, plan, proxy, resource};
use crate::{Coverage, Options};

const COLLECTOR: &str = "service: collector.ops.svc.cluster.local, port: 9411";
const CLUSTER: &str = "outbound|9411||collector.ops.svc.cluster.local";

/// A mesh config, the collector's Service, and Telemetry for the mesh, the namespace and the workload, as far as given.
fn manifests(settings: &str, levels: &[&str]) -> String {
    let settings = json!(format!("{{{}}}", settings.replace("COLLECTOR", COLLECTOR)));
    let mut yaml = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: istio}}\ndata: {{mesh: {settings}}}\n");
    yaml += &resource("Service", "ops/collector", "ports: [{name: http, port: 9411}]");
    let places = [("istio-system/all", ""), ("all", ""), ("own", "selector: {matchLabels: {app: cart}},")];
    for ((id, selector), rules) in places.into_iter().zip(levels) {
        yaml += &resource("Telemetry", id, &format!("{selector} {rules}"));
    }
    yaml
}

/// A connection manager on the inbound side of the workload.
fn manager(dialect: &str, settings: &str, levels: &[&str]) -> Filter {
    let plan = plan(&mesh(dialect, &manifests(settings, levels)), &proxy(Role::SidecarInbound, "app=cart"));
    let inbound = plan.config.listeners.iter().filter(|listener| listener.name() == "virtualInbound");
    let mut filters = inbound.flat_map(|listener| &listener.chains).flat_map(|chain| &chain.filters);
    filters.find(|filter| filter.is_manager()).unwrap().clone()
}

fn logger(provider: &str) -> Value {
    let settings = format!("defaultProviders: {{accessLogging: [p]}}, extensionProviders: [{{name: p, {provider}}}]");
    manager("istio-1.30", &settings, &[]).config()["access_log"][0]["typed_config"].clone()
}

fn tracing(dialect: &str, provider: &str) -> Value {
    let settings = format!("defaultProviders: {{tracing: [p]}}, extensionProviders: [{{name: p, {provider}}}]");
    manager(dialect, &settings, &[]).config()["tracing"].clone()
}

#[test]
fn te2_the_last_level_that_names_providers_logs_and_the_mesh_s_file_is_the_fallback() {
    let settings = "accessLogFile: mesh, extensionProviders: [{name: a, envoyFileAccessLog: {path: a}}, \
        {name: b, envoyFileAccessLog: {path: b}}, {name: lost, envoyOtelAls: {service: nowhere, port: 1}}]";
    let a = "accessLogging: [{providers: [{name: a}], filter: {expression: x}}]";
    for (levels, expected) in [
        (&[][..], "mesh"),
        (&[a], "a:x"),
        (&[a, "accessLogging: [{providers: [{name: b}]}]"], "b:"),
        (&[a, "", "accessLogging: [{providers: [{name: B}, {name: a}]}]"], "a: b:"),
        (&[a, "accessLogging: [{filter: {expression: y}}]"], "a:x"),
        (&[a, "accessLogging: [{disabled: true}]"], ""),
        (&[a, "accessLogging: [{disabled: true}]", "accessLogging: [{}]"], "a:x"),
        (&[a, "accessLogging: [{match: {mode: CLIENT}, disabled: true}]"], "a:x"),
        (&["accessLogging: [{disabled: true}]"], "mesh"),
        (&["accessLogging: [{providers: [{name: lost}, {name: undefined}]}]"], "mesh"),
    ] {
        let describe = |log: &Value| match text(&log["typed_config"]["path"]) {
            "mesh" => "mesh".to_owned(),
            path => format!("{path}:{}", text(&log["filter"]["extension_filter"]["typed_config"]["expression"])),
        };
        let manager = manager("istio-1.30", settings, levels);
        assert_eq!(items(&manager.config()["access_log"]).iter().map(describe).join(" "), expected, "{levels:?}");
    }
}

#[test]
fn te3_the_mesh_s_format_is_ended_or_parsed() {
    for (settings, pointer, expected) in [
        ("accessLogFormat: '%NO_SUCH%'", "/text_format_source/inline_string", "%NO_SUCH%\n"),
        ("accessLogFormat: '%REQ_WITHOUT_QUERY(:PATH)%'", "/formatters/0/name", "envoy.formatter.req_without_query"),
        (r#"accessLogEncoding: JSON, accessLogFormat: '{"a": "%PROTOCOL%"}'"#, "/json_format/a", "%PROTOCOL%"),
        ("accessLogEncoding: JSON, accessLogFormat: broken", "/json_format/start_time", "%START_TIME%"),
    ] {
        let manager = manager("istio-1.30", &format!("accessLogFile: /dev/stdout, {settings}"), &[]);
        let format = &manager.config()["access_log"][0]["typed_config"]["log_format"];
        assert_eq!(format.pointer(pointer), Some(&json!(expected)), "{settings}");
    }
}

#[test]
fn te4_each_kind_of_provider_has_its_logger() {
    for (provider, pointer, expected) in [
        ("envoyFileAccessLog: {}", "/path", json!("/dev/stdout")),
        ("envoyFileAccessLog: {omitEmptyValues: true}", "/log_format/omit_empty_values", json!(true)),
        ("envoyFileAccessLog: {logFormat: {labels: {}}}", "/log_format/json_format/protocol", json!("%PROTOCOL%")),
        (
            "envoyHttpAls: {COLLECTOR, additionalRequestHeadersToLog: [a]}",
            "/additional_request_headers_to_log",
            json!(["a"]),
        ),
        ("envoyHttpAls: {COLLECTOR}", "/common_config/grpc_service/envoy_grpc/cluster_name", json!(CLUSTER)),
        ("envoyTcpAls: {COLLECTOR}", "/common_config/log_name", json!("tcp_envoy_accesslog")),
        ("envoyOtelAls: {COLLECTOR, logFormat: {text: a}}", "/body/string_value", json!("a")),
        ("envoyOtelAls: {COLLECTOR, logFormat: {labels: {b: x, a: z}}}", "/attributes/values/0/key", json!("a")),
    ] {
        assert_eq!(logger(provider).pointer(pointer), Some(&expected), "{provider}");
    }
}

#[test]
fn te5_only_the_capturing_listeners_of_a_sidecar_log() {
    for (settings, expected) in [("", "virtualInbound virtualOutbound"), ("disableEnvoyListenerLog: true", "")] {
        let yaml = manifests(&format!("accessLogFile: /dev/stdout, {settings}"), &[]);
        let plan = plan(&mesh("istio-1.30", &yaml), &proxy(Role::SidecarInbound, "app=cart"));
        let logs = |body: &Value| body["access_log"][0]["filter"]["response_flag_filter"]["flags"] == json!(["NR"]);
        let logging = plan.config.listeners.iter().filter(|listener| logs(&listener.body));
        assert_eq!(logging.map(|listener| listener.name()).sorted().join(" "), expected);
    }
}

#[test]
fn te6_sampling_comes_from_the_last_rule_or_else_from_the_proxy() {
    let traced = "tracing: [{providers: [{name: p}], randomSamplingPercentage: 10}]";
    for (settings, levels, expected) in [
        ("", &[][..], json!({"value": 1.0})),
        ("defaultConfig: {tracing: {sampling: 2.5}}", &[], json!({"value": 2.5})),
        ("defaultConfig: {tracing: {sampling: 101}}", &[], json!({"value": 1.0})),
        ("enableTracing: false", &[], Value::Null),
        ("enableTracing: false", &[traced], json!({"value": 10.0})),
        ("", &[traced, "tracing: [{randomSamplingPercentage: 0}]"], json!({})),
        ("", &[traced, "tracing: [{match: {mode: CLIENT}, disableSpanReporting: true}]"], json!({"value": 10.0})),
        ("", &[traced, "tracing: [{disableSpanReporting: true}]"], Value::Null),
        ("", &["tracing: [{randomSamplingPercentage: 10}]"], Value::Null),
    ] {
        let all = format!("extensionProviders: [{{name: p, zipkin: {{COLLECTOR}}}}], {settings}");
        let manager = manager("istio-1.30", &all, levels);
        assert_eq!(manager.config()["tracing"]["random_sampling"], expected, "{settings} {levels:?}");
    }
}

#[test]
fn te7_each_kind_of_provider_has_its_tracer() {
    let by_http = "opentelemetry: {COLLECTOR, http: {path: v1//traces, timeout: 1m}, dynatraceSampler: {tenant: t}}";
    let conventional = "opentelemetry: {COLLECTOR, serviceAttributeEnrichment: OTEL_SEMANTIC_CONVENTIONS}";
    for (dialect, provider, pointer, expected) in [
        ("istio-1.28", "zipkin: {COLLECTOR}", "/collector_cluster", CLUSTER),
        ("istio-1.29", "zipkin: {COLLECTOR}", "/collector_service/http_uri/timeout", "5s"),
        ("istio-1.30", "datadog: {COLLECTOR}", "/service_name", "cart.shop"),
        ("istio-1.30", "skywalking: {COLLECTOR}", "/grpc_service/envoy_grpc/cluster_name", CLUSTER),
        ("istio-1.30", by_http, "/http_service/http_uri/uri", "collector.ops.svc.cluster.local/v1/traces"),
        ("istio-1.30", by_http, "/sampler/typed_config/http_service/http_uri/timeout", "60s"),
        ("istio-1.29", conventional, "/service_name", "cart.shop"),
        ("istio-1.30", conventional, "/service_name", "unknown_service"),
    ] {
        let config = &tracing(dialect, provider)["provider"]["typed_config"];
        assert_eq!(config.pointer(pointer), Some(&json!(expected)), "{dialect}: {provider}");
    }
    for unusable in
        ["zipkin: {service: nowhere, port: 1}", "prometheus: {}", "opentelemetry: {COLLECTOR, dynatraceSampler: {}}"]
    {
        assert_eq!(tracing("istio-1.30", unusable), Value::Null, "{unusable}");
    }
}

#[test]
fn te7_a_partial_plan_has_the_collector_s_cluster_if_the_proxy_does() {
    let settings = "defaultProviders: {tracing: [p]}, extensionProviders: [{name: p, zipkin: {COLLECTOR}}]";
    let alike = resource("Service", "ops/aaa", "ports: [{name: http, port: 9411}]");
    for (egress, expected) in [("*/*", true), ("./*", false)] {
        let sidecar = resource("Sidecar", "default", &format!("egress: [{{hosts: ['{egress}']}}]"));
        let mesh = mesh("istio-1.30", &(manifests(settings, &[]) + &alike + &sidecar));
        for role in [Role::SidecarInbound, Role::SidecarOutbound] {
            let options = Options { coverage: Coverage::Distinct, ..Options::default() };
            let plan = crate::plan(&mesh, &proxy(role, "app=cart"), options).unwrap();
            assert_eq!(names(&plan.config.clusters).contains(CLUSTER), expected, "{role}: {egress}");
        }
    }
}

#[test]
fn te8_a_telemetry_s_tags_replace_the_proxy_s() {
    let settings = "defaultProviders: {tracing: [p]}, extensionProviders: [{name: p, zipkin: {COLLECTOR}}], \
        defaultConfig: {tracing: {custom_tags: {own: {literal: {value: a}}}}}";
    for (tags, expected) in [("", "own"), ("customTags: {z: {header: {name: a}}, a: {formatter: {value: b}}}", "a z")] {
        let manager = manager("istio-1.30", settings, &[&format!("tracing: [{{enableIstioTags: false, {tags}}}]")]);
        let found = items(&manager.config()["tracing"]["custom_tags"]).iter().map(|tag| text(&tag["tag"])).join(" ");
        assert_eq!(found, expected);
    }
}

#[test]
fn te9_the_proxy_s_config_can_name_its_service() {
    for (naming, expected) in [
        ("serviceCluster: istio-proxy", "cart.shop"),
        ("serviceCluster: till", "till"),
        ("tracingServiceName: CANONICAL_NAME_ONLY", "cart"),
    ] {
        let providers = "defaultProviders: {tracing: [p]}, extensionProviders: [{name: p, datadog: {COLLECTOR}}]";
        let manager = manager("istio-1.30", &format!("{providers}, defaultConfig: {{{naming}}}"), &[]);
        assert_eq!(manager.config()["tracing"]["provider"]["typed_config"]["service_name"], expected);
    }
}

#[test]
fn te10_overrides_add_up_for_each_metric() {
    let off = "metrics: [{overrides: [{disabled: true}]}]";
    let tagged = "metrics: [{overrides: [{match: {metric: REQUEST_COUNT}, tagOverrides: {a: {value: b}}}]}]";
    let untagged = "metrics: [{overrides: [{match: {metric: REQUEST_COUNT}, tagOverrides: {a: {operation: REMOVE}}}]}]";
    let custom = "metrics: [{overrides: [{match: {customMetric: own}, disabled: true}]}]";
    let with_tag = json!({"name": "requests_total", "dimensions": {"a": "b"}});
    for (levels, expected) in [
        (&[][..], Some(Value::Null)),
        (&[tagged, off], None),
        (&[off, tagged], Some(json!([with_tag]))),
        (&[tagged, untagged], Some(json!([{"name": "requests_total", "tags_to_remove": ["a"]}]))),
        (&[custom, tagged], Some(json!([with_tag, {"name": "own", "drop": true}]))),
    ] {
        let manager = manager("istio-1.30", "defaultProviders: {metrics: [prometheus]}", levels);
        let stats = manager.http.iter().find(|filter| filter.name() == "istio.stats");
        assert_eq!(stats.map(|stats| stats.config()["metrics"].clone()), expected, "{levels:?}");
    }
}
