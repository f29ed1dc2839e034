//! What the Higress chart and controller contribute (C1 to C6).

mod rules;

use std::sync::{Arc, OnceLock};

use chainproof_source::Document;
use chainproof_source::error::Result;
use chainproof_xds::proto::{any, type_url, typed_struct};
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::rules::{Acting, NamePattern, PluginRule, PluginRules};
use super::admission::Admission;
use super::plugin::Code as PluginCode;
use super::{Attachment, Created, FailStrategy, Kind, Labels, Manifest, Meta, Plugin};
use crate::dialect::HIGRESS_NAMESPACE;
use crate::finding::Code;
use crate::names::{CORS, GOLANG_TYPE, HCM, HCM_TYPE, Layer, ROUTER, ROUTER_TYPE};

pub const CONFIG_MAP: &str = "higress-config";

/// The labels of the gateway pods (C6).
pub fn gateway_labels(root_namespace: &str) -> Labels {
    Labels::from([
        ("app".into(), "higress-gateway".into()),
        ("higress".into(), format!("{root_namespace}-higress-gateway")),
    ])
}

/// An Ingress annotation, under either of its prefixes.
pub fn annotation<'a>(ingress: &'a Manifest, key: &str) -> Option<&'a str> {
    let value = |prefix| ingress.annotations.get(&format!("{prefix}/{key}"));
    value("higress.io").or_else(|| value("nginx.ingress.kubernetes.io")).map(String::as_str)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rules {
    default_config: Option<Map<String, Value>>,
    default_config_disable: bool,
    match_rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    config: Map<String, Value>,
    config_disable: bool,
    ingress: Vec<String>,
    service: Vec<String>,
    domain: Vec<String>,
    route_type: Option<String>,
}

/// Turns a Higress WasmPlugin into the Istio one that the controller makes of it (C1 to C4), if any.
pub(super) fn convert_plugin(mut plugin: Plugin, root_namespace: &str, admission: &mut Admission) -> Option<Plugin> {
    let meta = plugin.meta.clone();
    if meta.namespace != root_namespace {
        let message = format!("{meta} is ignored: Higress reads its plugins in {root_namespace} only (C1)");
        admission.report(Code::ResourceIgnored, "/metadata/namespace", message, format!("move it to {root_namespace}"));
        return None;
    }
    let PluginCode::Wasm(wasm) = &mut plugin.code else { return None };
    if wasm.fail_strategy == FailStrategy::Reload {
        admission.refuse("W5", "/spec/failStrategy", "Higress has no FAIL_RELOAD", "use FAIL_CLOSE or FAIL_OPEN");
    }
    if wasm.plugin_config.is_none() {
        let rules: Rules = meta.document().read("/spec").inspect_err(|m| admission.refuse_mismatch("V16", m)).ok()?;
        wasm.plugin_config = configuration(rules, admission)?;
    }
    let selector = gateway_labels(root_namespace).into_iter().filter(|(key, _)| key == "higress").collect();
    Some(Plugin {
        attachment: Attachment { selector, targets: Vec::new() },
        layer: Layer::Http,
        traffic: Vec::new(),
        ..plugin
    })
}

/// C3. `None` when there is no filter (C4).
fn configuration(rules: Rules, admission: &mut Admission) -> Option<Option<Map<String, Value>>> {
    let mut enabled = Vec::new();
    for (index, mut rule) in rules.match_rules.into_iter().enumerate().filter(|(_, rule)| !rule.config_disable) {
        if let Some(route_type) = rule.route_type.filter(|route_type| route_type != "HTTP") {
            rule.ingress.fill(route_type);
        }
        let conditions =
            [("_match_route_", rule.ingress), ("_match_service_", rule.service), ("_match_domain_", rule.domain)];
        if conditions.iter().all(|(_, values)| values.is_empty()) {
            let message =
                format!("{} is not converted: a rule has no `ingress`, `service` or `domain` (C4)", admission.meta);
            admission.refusal = Some(super::admission::Refusal { rule: None, cause: message.clone() });
            let help = "add one of them, or move the config to `defaultConfig`";
            admission.report(Code::ResourceIgnored, &format!("/spec/matchRules/{index}"), message, help);
            return None;
        }
        let conditions = conditions.into_iter().filter(|(_, values)| !values.is_empty());
        rule.config.extend(conditions.map(|(key, values)| (key.to_owned(), values.into())));
        enabled.push(Value::Object(rule.config));
    }
    let mut config = rules.default_config.filter(|_| !rules.default_config_disable);
    if !enabled.is_empty() {
        config.get_or_insert_default().insert("_rules_".to_owned(), enabled.into());
    } else if rules.default_config_disable {
        let message =
            format!("{} adds no filter: its default config is disabled, and no rule is enabled (C4)", admission.meta);
        let at = admission.meta.locate("/spec/defaultConfigDisable");
        // This is how the console switches a plugin off, so it is no fault.
        let finding = Code::ResourceIgnored.at(at, message).help("enable a rule, if the plugin should run");
        admission.findings.push(crate::finding::Finding { severity: crate::finding::Severity::Note, ..finding });
        return None;
    }
    Some(config)
}

/// The key `higress` of the ConfigMap.
#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    gzip: Option<Feature>,
    tracing: Feature,
    mcp_server: Feature,
    disable_x_envoy_headers: bool,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
struct Feature {
    enable: bool,
    servers: Vec<Value>,
}

/// The EnvoyFilters of C5 and C6.
pub(super) fn installed_filters(
    root_namespace: &str,
    settings: &Settings,
    ingresses: &[&Meta],
) -> Result<Vec<Arc<Manifest>>> {
    /// Nearly every scenario of a suite has the stock install.
    static STOCK: OnceLock<Vec<Arc<Manifest>>> = OnceLock::new();
    let asked = ingress_filters(ingresses);
    if root_namespace != HIGRESS_NAMESPACE || *settings != Settings::default() || !asked.is_empty() {
        return install(root_namespace, settings, asked);
    }
    if let Some(stock) = STOCK.get() {
        return Ok(stock.clone());
    }
    install(root_namespace, settings, asked).map(|stock| STOCK.get_or_init(|| stock).clone())
}

fn install(root_namespace: &str, settings: &Settings, asked: Vec<(String, Vec<Value>)>) -> Result<Vec<Arc<Manifest>>> {
    let merge_manager = |fields| {
        let value = json!({"name": HCM, "typed_config": any(HCM_TYPE, fields)});
        json!({"applyTo": "NETWORK_FILTER", "match": on_manager(None), "patch": {"operation": "MERGE", "value": value}})
    };
    let router = |operation, fields| {
        http_patch(operation, Some(ROUTER), json!({"name": ROUTER, "typed_config": any(ROUTER_TYPE, fields)}))
    };
    let timeouts = json!({
        "common_http_protocol_options": {"idle_timeout": "180s"}, "max_request_headers_kb": 60, "stream_idle_timeout": "180s",
    });
    let mut options = vec![merge_manager(timeouts)];
    if settings.disable_x_envoy_headers {
        options.push(router("REPLACE", json!({"suppress_envoy_headers": true})));
    }
    let mut generated = vec![("global-option".to_owned(), options)];
    if settings.gzip.as_ref().is_none_or(|gzip| gzip.enable) {
        let gzip = any("envoy.extensions.compression.gzip.compressor.v3.Gzip", json!({}));
        let library = json!({"compressor_library": {"name": "text_optimized", "typed_config": gzip}});
        let config = any("envoy.extensions.filters.http.compressor.v3.Compressor", library);
        let value = json!({"name": "envoy.filters.http.compressor", "typed_config": config});
        generated.push(("higress-config-gzip".into(), vec![http_patch("INSERT_BEFORE", Some(CORS), value)]));
    }
    if settings.mcp_server.enable {
        generated.push(("higress-config-mcp-server".into(), golang_filter("mcp-session", "INSERT_AFTER", CORS)));
        if !settings.mcp_server.servers.is_empty() {
            generated.push((
                "higress-config-mcp-server-server".into(),
                golang_filter("mcp-server", "INSERT_BEFORE", ROUTER),
            ));
        }
    }
    if settings.tracing.enable {
        let patches = vec![merge_manager(json!({"tracing": {}})), router("MERGE", json!({"start_child_span": true}))];
        generated.push(("higress-config-tracing".into(), patches));
    }
    generated.extend(asked);

    let mut manifests = Vec::new();
    let mut add = |name: &str, created, spec: Value| -> Result<()> {
        let metadata = json!({"name": name, "namespace": root_namespace});
        let value = json!({"apiVersion": "networking.istio.io/v1alpha3", "kind": Kind::EnvoyFilter.name(), "metadata": metadata, "spec": spec});
        let manifest = Manifest::read(Document::generated("<Higress install>", value), 0)?;
        manifests.extend(manifest.map(|manifest| Arc::new(Manifest { created, installed: true, ..manifest })));
        Ok(())
    };
    for (name, patches) in generated {
        add(&name, Created::Generated, json!({"configPatches": patches}))?;
    }
    let config = any("envoy.extensions.filters.http.custom_response.v3.CustomResponse", json!({}));
    let patch =
        http_patch("INSERT_FIRST", None, json!({"name": "envoy.filters.http.custom_response", "typed_config": config}));
    let spec = json!({"workloadSelector": {"labels": gateway_labels(root_namespace)}, "configPatches": [patch]});
    add("higress-gateway-global-custom-response", Created::Installed, spec)?;
    Ok(manifests)
}

/// The filters that Ingress annotations ask for, each once.
fn ingress_filters(ingresses: &[&Meta]) -> Vec<(String, Vec<Value>)> {
    let asks_for_rpc = |ingress: &Manifest| annotation(ingress, "rpc-destination-name").is_some();
    let asks_for_sessions =
        |ingress: &Manifest| annotation(ingress, "load-balance").is_some_and(|lb| lb.eq_ignore_ascii_case("mcp-sse"));
    let filter = |asks: &dyn Fn(&Manifest) -> bool, resource: &str, name: &str, message: &str| {
        let ingress = ingresses.iter().find(|ingress| asks(&ingress.manifest))?;
        let config = typed_struct(&format!("envoy.extensions.filters.http.{name}.{message}"), json!({}));
        let value = json!({"name": format!("envoy.filters.http.{name}"), "typed_config": config});
        let resource = format!("istio-autogenerated-k8s-ingress-{resource}-{}", ingress.name);
        Some((resource, vec![http_patch("INSERT_BEFORE", Some(ROUTER), value)]))
    };
    let rpc = filter(&asks_for_rpc, "http2rpc", "http_dubbo_transcoder", "v3.HttpDubboTranscoder");
    let sessions =
        filter(&asks_for_sessions, "mcp-lb-route", "mcp_sse_stateful_session", "v3alpha.McpSseStatefulSession");
    rpc.into_iter().chain(sessions).collect()
}

fn on_manager(anchor: Option<&str>) -> Value {
    let filter = json!({"name": HCM, "subFilter": anchor.map(|name| json!({"name": name}))});
    json!({"context": "GATEWAY", "listener": {"filterChain": {"filter": filter}}})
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
