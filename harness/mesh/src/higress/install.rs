//! The resources that the chart and the controller add to a mesh (C5, C6, H9).

use std::sync::{Arc, OnceLock};

use chainproof_resources::dialect::HIGRESS_NAMESPACE;
use chainproof_resources::finding::Finding;
use chainproof_resources::names::{CORS, GOLANG_TYPE, HCM, HCM_TYPE, ROUTER, ROUTER_TYPE};
use chainproof_resources::{Kind, Manifest, Meta};
use chainproof_source::error::Result;
use chainproof_xds::proto::{any, type_url, typed_struct};
use serde::Deserialize;
use serde_json::{Value, json};

use super::generated::{Generated, manifests};
use super::settings::{Gzip, Settings};
use super::{findings, gateway_labels, registries};
use crate::ingress::{self, Annotations};

/// `current` has the latest version of each resource of the input.
pub fn installed(
    root_namespace: &str,
    settings: &Settings,
    current: &[&Meta],
    findings: &mut Vec<Finding>,
) -> Result<Vec<Arc<Manifest>>> {
    let mut asked = ingress_filters(root_namespace, current, findings)?;
    for bridge in current.iter().filter(|meta| meta.kind == Kind::McpBridge) {
        asked.extend(registries::services(bridge, root_namespace, findings)?);
    }
    Ok([own_manifests(root_namespace, settings)?, manifests(root_namespace, asked)?].concat())
}

/// Those that follow from the settings alone. Nearly every scenario of a suite has the stock ones, so they are kept.
fn own_manifests(root_namespace: &str, settings: &Settings) -> Result<Vec<Arc<Manifest>>> {
    static STOCK: OnceLock<Vec<Arc<Manifest>>> = OnceLock::new();
    let generate = || manifests(root_namespace, own_filters(root_namespace, settings));
    if root_namespace != HIGRESS_NAMESPACE || *settings != Settings::default() {
        return generate();
    }
    match STOCK.get() {
        Some(stock) => Ok(stock.clone()),
        None => generate().map(|stock| STOCK.get_or_init(|| stock).clone()),
    }
}

fn own_filters(root_namespace: &str, settings: &Settings) -> Vec<Generated> {
    let mut filters = vec![Generated::patches("global-option", global_options(settings))];
    if settings.gzip.enable {
        let patch = http_patch("INSERT_BEFORE", Some(CORS), compressor(&settings.gzip));
        filters.push(Generated::patches("higress-config-gzip", vec![patch]));
    }
    if settings.mcp_server.enable {
        filters
            .push(Generated::patches("higress-config-mcp-server", golang_filter("mcp-session", "INSERT_AFTER", CORS)));
        if !settings.mcp_server.servers.is_empty() {
            let patches = golang_filter("mcp-server", "INSERT_BEFORE", ROUTER);
            filters.push(Generated::patches("higress-config-mcp-server-server", patches));
        }
    }
    if settings.tracing.enable {
        let patches =
            vec![manager_patch(json!({"tracing": {}})), router_patch("MERGE", json!({"start_child_span": true}))];
        filters.push(Generated::patches("higress-config-tracing", patches));
    }

    let config = any("envoy.extensions.filters.http.custom_response.v3.CustomResponse", json!({}));
    let patch =
        http_patch("INSERT_FIRST", None, json!({"name": "envoy.filters.http.custom_response", "typed_config": config}));
    let spec = json!({"workloadSelector": {"labels": gateway_labels(root_namespace)}, "configPatches": [patch]});
    filters.push(Generated::new(Kind::EnvoyFilter, "higress-gateway-global-custom-response", spec).by_the_chart());
    filters
}

fn global_options(settings: &Settings) -> Vec<Value> {
    let downstream = &settings.downstream;
    let http2 = &downstream.http2;
    let idle = format!("{}s", downstream.idle_timeout);
    let mut patches = vec![manager_patch(json!({
        "common_http_protocol_options": {"idle_timeout": idle}, "stream_idle_timeout": idle,
        "max_request_headers_kb": downstream.max_request_headers_kb,
        "http2_protocol_options": {
            "max_concurrent_streams": http2.max_concurrent_streams,
            "initial_stream_window_size": http2.initial_stream_window_size,
            "initial_connection_window_size": http2.initial_connection_window_size,
        },
    }))];
    let merge = |apply_to, matches, value| json!({"applyTo": apply_to, "match": matches, "patch": {"operation": "MERGE", "value": value}});
    if settings.add_x_real_ip_header {
        let header =
            json!({"append": false, "header": {"key": "x-real-ip", "value": "%REQ(X-ENVOY-EXTERNAL-ADDRESS)%"}});
        patches.push(merge(
            "ROUTE_CONFIGURATION",
            json!({"context": "GATEWAY"}),
            json!({"request_headers_to_add": [header]}),
        ));
    }
    if settings.disable_x_envoy_headers {
        patches.push(router_patch("REPLACE", json!({"suppress_envoy_headers": true})));
    }
    if downstream.route_timeout > 0 {
        let forwarding = json!({"context": "GATEWAY", "routeConfiguration": {"vhost": {"route": {"action": "ROUTE"}}}});
        patches.push(merge(
            "HTTP_ROUTE",
            forwarding,
            json!({"route": {"timeout": format!("{}s", downstream.route_timeout)}}),
        ));
    }
    patches
}

fn compressor(gzip: &Gzip) -> Value {
    let library = json!({
        "memory_level": gzip.memory_level, "window_bits": gzip.window_bits,
        "compression_level": gzip.compression_level, "compression_strategy": gzip.compression_strategy,
    });
    let config = json!({
        "response_direction_config": {
            "common_config": {"min_content_length": gzip.min_content_length, "content_type": gzip.content_type},
            "disable_on_etag_header": gzip.disable_on_etag_header,
        },
        "compressor_library": {
            "name": "text_optimized", "typed_config": any("envoy.extensions.compression.gzip.compressor.v3.Gzip", library),
        },
    });
    json!({"name": "envoy.filters.http.compressor", "typed_config": any("envoy.extensions.filters.http.compressor.v3.Compressor", config)})
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Http2Rpc {
    dubbo: Option<Value>,
}

/// The filters that Ingress annotations ask for, each once.
fn ingress_filters(root_namespace: &str, current: &[&Meta], findings: &mut Vec<Finding>) -> Result<Vec<Generated>> {
    let mut dubbo_services = Vec::new();
    for meta in current.iter().filter(|meta| meta.kind == Kind::Http2Rpc) {
        let spec: Http2Rpc = meta.read_spec()?;
        if spec.dubbo.is_some() && meta.namespace == root_namespace {
            dubbo_services.push(meta.name.as_str());
        }
    }
    let mut ingresses: Vec<_> = current.iter().filter(|meta| ingress::is_served(meta)).collect();
    ingresses.sort_by_key(|meta| (meta.created, &meta.name, &meta.namespace));
    let mut first_for_rpc = None;
    let mut first_for_sessions = None;
    for ingress in ingresses {
        let annotations = Annotations::of(ingress);
        match annotations.own().text("rpc-destination-name") {
            Some(name) if dubbo_services.contains(&name.as_str()) => first_for_rpc = first_for_rpc.or(Some(ingress)),
            Some(name) => {
                let at = annotations.locate("rpc-destination-name");
                findings.push(findings::unknown_dubbo_service(ingress, at, root_namespace, &name, &dubbo_services));
            }
            None => {}
        }
        if keeps_mcp_sessions(&annotations) {
            first_for_sessions = first_for_sessions.or(Some(ingress));
        }
    }
    let filter = |ingress: &Meta, resource: &str, name: &str, message: &str| {
        let config = typed_struct(&format!("envoy.extensions.filters.http.{name}.{message}"), json!({}));
        let value = json!({"name": format!("envoy.filters.http.{name}"), "typed_config": config});
        let resource = format!("istio-autogenerated-k8s-ingress-{resource}-{}", ingress.name);
        Generated::patches(&resource, vec![http_patch("INSERT_BEFORE", Some(ROUTER), value)])
    };
    let rpc =
        first_for_rpc.map(|ingress| filter(ingress, "http2rpc", "http_dubbo_transcoder", "v3.HttpDubboTranscoder"));
    let sessions = first_for_sessions
        .map(|ingress| filter(ingress, "mcp-lb-route", "mcp_sse_stateful_session", "v3alpha.McpSseStatefulSession"));
    Ok(rpc.into_iter().chain(sessions).collect())
}

/// Balancing by a hash goes before `load-balance`.
fn keeps_mcp_sessions(annotations: &Annotations) -> bool {
    let under = annotations.either();
    let is_hashed = under.text("affinity").is_some_and(|kind| kind == "cookie") || under.has("upstream-hash-by");
    !is_hashed && under.text("load-balance").is_some_and(|policy| policy.eq_ignore_ascii_case("mcp-sse"))
}

fn on_manager(anchor: Option<&str>) -> Value {
    let filter = json!({"name": HCM, "subFilter": anchor.map(|name| json!({"name": name}))});
    json!({"context": "GATEWAY", "listener": {"filterChain": {"filter": filter}}})
}

fn manager_patch(fields: Value) -> Value {
    let value = json!({"name": HCM, "typed_config": any(HCM_TYPE, fields)});
    json!({"applyTo": "NETWORK_FILTER", "match": on_manager(None), "patch": {"operation": "MERGE", "value": value}})
}

fn router_patch(operation: &str, fields: Value) -> Value {
    http_patch(operation, Some(ROUTER), json!({"name": ROUTER, "typed_config": any(ROUTER_TYPE, fields)}))
}

fn http_patch(operation: &str, anchor: Option<&str>, value: Value) -> Value {
    json!({"applyTo": "HTTP_FILTER", "match": on_manager(anchor), "patch": {"operation": operation, "value": value}})
}

fn golang_filter(plugin: &str, operation: &str, anchor: &str) -> Vec<Value> {
    let name = format!("golang-filter-{plugin}");
    let discovery = json!({"config_source": {"ads": {}}, "type_urls": [type_url(GOLANG_TYPE)]});
    let config =
        json!({"name": name, "typed_config": any(GOLANG_TYPE, json!({"library_id": plugin, "plugin_name": plugin}))});
    vec![
        http_patch(operation, Some(anchor), json!({"name": name, "config_discovery": discovery})),
        json!({"applyTo": "EXTENSION_CONFIG", "patch": {"operation": "ADD", "value": config}}),
    ]
}
