//! Makes a real filter's config fit to run here: on stock Envoy, with nothing but the harness's servers to call.

use chainproof_planner::config::Config;
use chainproof_xds::calls::called_cluster;
use chainproof_xds::proto::{self, take, text};
use serde_json::{Value, json};

use super::credentials::key_set;
use super::marks::headers;
use super::own::GRPC_CLUSTER;
use super::protocol::SERVICES_CLUSTER;
use super::{Rig, splits, user_code};

/// These write to files, or lead to filters and services that the harness does not run.
const DROPPED_FIELDS: [&str; 6] =
    ["access_log", "upstream_log", "access_log_options", "upstream_http_filters", "tunneling_config", "on_demand"];

/// Points a config at the loopback fakes, and drops what would write elsewhere. A call to a cluster that `planned`
/// is known to lack stays as it is, and so fails as it would on a real proxy.
pub(super) fn confine(config: &mut Value, planned: &Config) {
    let is_missing = |name: &str| {
        planned.missing_clusters.contains(name) && planned.clusters.iter().all(|cluster| cluster["name"] != name)
    };
    proto::walk_mut(config, &mut |message| {
        if !called_cluster(message).is_some_and(is_missing) {
            call_fakes(message);
        }
        for field in DROPPED_FIELDS {
            take(message, field);
        }
    });
    // The fakes answer in milliseconds, but not on a busy machine.
    match proto::packed_type(config).rsplit('.').next() {
        Some("ExternalProcessor") => config["message_timeout"] = "10s".into(),
        Some("RateLimit") => config["timeout"] = "10s".into(),
        _ => {}
    }
}

fn call_fakes(message: &mut Value) {
    if let Some(service) = message.get_mut("grpc_service").filter(|service| service.is_object()) {
        *service = json!({"envoy_grpc": {"cluster_name": GRPC_CLUSTER}, "timeout": "10s"});
    }
    if let Some(service) = message.get_mut("http_service").filter(|service| service.get("server_uri").is_some()) {
        service["server_uri"] = json!({"uri": "http://localhost", "cluster": SERVICES_CLUSTER, "timeout": "10s"});
        let marker = json!([{"key": headers::AUTHORIZE, "value": "1"}]);
        json_patch::merge(service, &json!({"authorization_request": {"headers_to_add": marker}}));
    }
    if take(message, "remote_jwks").is_some() || message.get("local_jwks").is_some() {
        message["local_jwks"] = key_set(text(&message["local_jwks"]["inline_string"]));
    }
}

/// Istio's Envoy has kinds of filter state that stock Envoy lacks. All of them hold a string.
pub(super) fn stock_filter_state(message: &mut Value) {
    let Some(key) = proto::field(message, "object_key").as_str() else { return };
    let kind = message["factory_key"].as_str().unwrap_or(key);
    if kind.trim_start_matches("io.").starts_with("istio.") && message.get("factoryKey").is_none() {
        message["factory_key"] = "envoy.string".into();
    }
}

/// The client's address comes in a PROXY header, and Envoy's "direct" address would be the harness's own.
fn match_stated_source(message: &mut Value) {
    if proto::field(message, "direct_remote_ip").is_object() {
        message["source_ip"] = take(message, "direct_remote_ip").into();
    }
    if let Some(package) = text(proto::field(message, "@type")).strip_suffix(".DirectSourceIPInput") {
        message["@type"] = format!("{package}.SourceIPInput").into();
    }
}

impl Rig<'_> {
    /// Has a real piece of config act as on a real proxy, and the same on every run. Banned Lua in it is silenced.
    pub(super) fn adjust(&self, config: &mut Value) {
        if self.code_ban.is_some() {
            user_code::silence_lua(config);
        }
        proto::walk_mut(config, &mut |message| {
            stock_filter_state(message);
            if self.is_pooled() {
                match_stated_source(message);
                splits::settle(message, &self.preference);
            }
        });
    }
}

/// Why a config cannot run as it is, whatever its type.
pub(super) fn obstacle(config: &Value) -> Option<String> {
    proto::find_within(config, &|message| match (proto::field(message, "filename").as_str(), message.get("@type")) {
        (Some(file), _) => Some(format!("it reads {file}, a file of the real proxy's")),
        (_, Some(_)) if proto::descriptor(proto::config_type(message)).is_none() => {
            Some(format!("stock Envoy has no {}", proto::config_type(message)))
        }
        _ => None,
    })
}
