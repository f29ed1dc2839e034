//! The resources that the chart and the controller add to a mesh (C5, C6, H9).

use std::sync::{Arc, OnceLock};

use chainproof_resources::dialect::HIGRESS_NAMESPACE;
use chainproof_resources::finding::Finding;
use chainproof_resources::names::{CORS, HIGRESS_CONFIG_MAP, ROUTER};
use chainproof_resources::{Kind, Manifest, Meta};
use chainproof_source::error::Result;
use chainproof_xds::proto::{any, typed_struct};
use serde::Deserialize;
use serde_json::{Value, json};

use super::generated::{Generated, manifests};
use super::patches::{http_patch, manager_patch, merge_into_each, merge_where, router_patch};
use super::settings::{GivenSettings, Gzip, Settings};
use super::{Controller, Secrets, findings, mcp, registries};
use crate::ingress::Annotations;

pub struct Installer<'a> {
    pub root_namespace: &'a str,
    pub controller: &'a Controller,
    pub given: &'a GivenSettings,
    pub secrets: &'a Secrets<'a>,
}

impl Installer<'_> {
    /// `current` has the latest version of each resource of the input.
    pub fn manifests(&self, current: &[&Meta], findings: &mut Vec<Finding>) -> Result<Vec<Arc<Manifest>>> {
        let &Self { root_namespace, controller, given, .. } = self;
        let watched: Vec<_> = current.iter().copied().filter(|meta| controller.watches(&meta.namespace)).collect();
        let ingresses: Vec<_> = watched.iter().copied().filter(|meta| controller.serves(meta)).collect();
        let mut asked = mcp::filters(given, &ingresses, root_namespace, findings);
        self.fill_secrets(&mut asked, "/mcpServer", findings);
        if given.settings.tracing.enable {
            let patches = given.settings.tracing.patches(root_namespace);
            let mut tracing = [Generated::patches("higress-config-tracing", patches)];
            self.fill_secrets(&mut tracing, "/tracing", findings);
            asked.extend(tracing);
        }
        asked.extend(ingress_filters(root_namespace, &watched, ingresses, findings)?);
        for bridge in watched.iter().filter(|meta| meta.kind == Kind::McpBridge) {
            asked.extend(registries::services(bridge, root_namespace, findings)?);
        }
        Ok([self.own_manifests()?, manifests(root_namespace, asked)?].concat())
    }

    /// `setting` is the pointer of what they are made from.
    fn fill_secrets(&self, generated: &mut [Generated], setting: &str, findings: &mut Vec<Finding>) {
        let Some(at) = self.given.locate(setting) else { return };
        let holder = format!("`{}` in {HIGRESS_CONFIG_MAP}", &setting[1..]);
        for Generated { spec, .. } in generated {
            if let Some(filled) = self.secrets.fill(spec, &holder, &|_| at.clone(), findings) {
                *spec = filled;
            }
        }
    }

    /// Those that follow from the settings alone. Nearly every scenario of a suite has the stock ones, so they are kept.
    fn own_manifests(&self) -> Result<Vec<Arc<Manifest>>> {
        static STOCK: OnceLock<Vec<Arc<Manifest>>> = OnceLock::new();
        let &Self { root_namespace, controller, given, .. } = self;
        let generate = || manifests(root_namespace, own_filters(root_namespace, controller, &given.settings));
        if root_namespace != HIGRESS_NAMESPACE
            || given.settings != Settings::default()
            || *controller != Controller::default()
        {
            return generate();
        }
        match STOCK.get() {
            Some(stock) => Ok(stock.clone()),
            None => generate().map(|stock| STOCK.get_or_init(|| stock).clone()),
        }
    }
}

fn own_filters(root_namespace: &str, controller: &Controller, settings: &Settings) -> Vec<Generated> {
    let mut filters = vec![Generated::patches("global-option", global_options(settings))];
    if settings.gzip.enable {
        let patch = http_patch("INSERT_BEFORE", Some(CORS), compressor(&settings.gzip));
        filters.push(Generated::patches("higress-config-gzip", vec![patch]));
    }

    let config = any("envoy.extensions.filters.http.custom_response.v3.CustomResponse", json!({}));
    let patch =
        http_patch("INSERT_FIRST", None, json!({"name": "envoy.filters.http.custom_response", "typed_config": config}));
    let spec =
        json!({"workloadSelector": {"labels": controller.gateway_labels(root_namespace)}, "configPatches": [patch]});
    let name = format!("{}-global-custom-response", controller.gateway_name);
    filters.push(Generated::new(Kind::EnvoyFilter, &name, spec).by_the_chart());
    filters
}

/// The limits and timeouts of every listener, connection manager and cluster (H51).
fn global_options(settings: &Settings) -> Vec<Value> {
    let Settings { downstream, upstream, .. } = settings;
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
    patches.push(merge_into_each(
        "LISTENER",
        json!({"per_connection_buffer_limit_bytes": downstream.connection_buffer_limits}),
    ));
    patches.push(merge_into_each(
        "CLUSTER",
        json!({
            "common_http_protocol_options": {"idle_timeout": format!("{}s", upstream.idle_timeout)},
            "per_connection_buffer_limit_bytes": upstream.connection_buffer_limits,
        }),
    ));
    if settings.add_x_real_ip_header {
        let header =
            json!({"append": false, "header": {"key": "x-real-ip", "value": "%REQ(X-ENVOY-EXTERNAL-ADDRESS)%"}});
        patches.push(merge_into_each("ROUTE_CONFIGURATION", json!({"request_headers_to_add": [header]})));
    }
    if settings.disable_x_envoy_headers {
        patches.push(router_patch("REPLACE", json!({"suppress_envoy_headers": true})));
    }
    if downstream.route_timeout > 0 {
        let forwarding = json!({"routeConfiguration": {"vhost": {"route": {"action": "ROUTE"}}}});
        patches.push(merge_where(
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
        "request_direction_config": {
            "common_config": {"enabled": {"default_value": false, "runtime_key": "request_compressor_enabled"}},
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
fn ingress_filters(
    root_namespace: &str,
    current: &[&Meta],
    mut ingresses: Vec<&Meta>,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Generated>> {
    let mut dubbo_services = Vec::new();
    for meta in current.iter().filter(|meta| meta.kind == Kind::Http2Rpc) {
        let spec: Http2Rpc = meta.read_spec()?;
        if spec.dubbo.is_some() && meta.namespace == root_namespace {
            dubbo_services.push(meta.name.as_str());
        }
    }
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
