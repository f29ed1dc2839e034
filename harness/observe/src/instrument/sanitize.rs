//! Makes a real filter's config fit to run here: on stock Envoy, with nothing but the harness's servers to call.

use chainproof_xds::calls::called_cluster;
use chainproof_xds::contrib;
use chainproof_xds::proto::{self, take, text};
use serde_json::{Value, json};

use super::calls::{Call, implied_cluster};
use super::credentials::key_set;
use super::marks::headers;
use super::own::GRPC_CLUSTER;
use super::protocol::SERVICES_CLUSTER;
use super::{Instrumenter, Rig, draws, splits, user_code};

/// These write to files, or lead to filters and services that the harness does not run.
const DROPPED_FIELDS: [&str; 6] =
    ["access_log", "upstream_log", "access_log_options", "upstream_http_filters", "tunneling_config", "on_demand"];

/// The fakes answer in milliseconds, but not on a busy machine.
const FAKES_TIMEOUT: &str = "10s";

impl Instrumenter<'_> {
    /// Points a config at the loopback fakes, and drops what would write elsewhere. A call to a cluster that the plan
    /// is known to lack stays as it is, and so fails as it would on a real proxy, unless `calls` adds that cluster.
    pub(super) fn confine(&self, config: &mut Value) {
        let planned = self.config;
        let is_added = |name: &str| self.setup.called.keys().filter_map(|it| implied_cluster(it)).any(|it| it == name);
        let is_missing = |name: &str| {
            planned.missing_clusters.contains(name)
                && !is_added(name)
                && planned.clusters.iter().all(|cluster| cluster["name"] != name)
        };
        proto::walk_mut(config, &mut |message| {
            if !called_cluster(message).is_some_and(is_missing) {
                self.call_fakes(message);
                trust_test_key(message);
            }
            for field in DROPPED_FIELDS {
                take(message, field);
            }
        });
        match proto::packed_type(config).rsplit('.').next() {
            Some("ExternalProcessor") => config["message_timeout"] = FAKES_TIMEOUT.into(),
            Some("RateLimit") => config["timeout"] = FAKES_TIMEOUT.into(),
            _ => {}
        }
    }

    /// Each call says which service it was meant for, so that a script can answer it.
    fn call_fakes(&self, message: &mut Value) {
        let Some(called) = called_service(message) else { return };
        let call = Call { run: self.rig.suffixed(""), cluster: called.to_owned() };
        let marker = json!([{"key": headers::AUTHORIZE, "value": call.marker()}]);
        let timeout = |own: &Value| if self.setup.extras.call_timeouts { own.clone() } else { FAKES_TIMEOUT.into() };
        if let Some(service) = message.get_mut("grpc_service").filter(|service| service.is_object()) {
            let target = json!({"cluster_name": GRPC_CLUSTER});
            let fake =
                json!({"envoy_grpc": target, "timeout": timeout(&service["timeout"]), "initial_metadata": marker});
            *service = proto::compact(fake);
        }
        if let Some(service) = message.get_mut("http_service").filter(|service| service.get("server_uri").is_some()) {
            let timeout = timeout(&service["server_uri"]["timeout"]);
            service["server_uri"] = json!({"uri": "http://localhost", "cluster": SERVICES_CLUSTER, "timeout": timeout});
            json_patch::merge(service, &json!({"authorization_request": {"headers_to_add": marker}}));
        }
    }
}

/// `None` for a message that calls no service. One that does may still name none.
fn called_service(message: &Value) -> Option<&str> {
    let service = message.get("grpc_service").or(message.get("http_service"))?;
    Some(called_cluster(message).unwrap_or(text(&service["google_grpc"]["target_uri"])))
}

fn trust_test_key(message: &mut Value) {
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
                if !draws::is_drawn_by_client(message) {
                    splits::settle(message, &self.preference);
                }
            }
        });
    }
}

/// Why a config cannot run as it is, whatever its type.
pub(super) fn obstacle(config: &Value) -> Option<String> {
    proto::find_within(config, &|message| match (proto::field(message, "filename").as_str(), message.get("@type")) {
        (Some(file), _) => Some(format!("it reads {file}, a file of the real proxy's")),
        (_, Some(_)) if !contrib::is_stock(proto::config_type(message)) => {
            Some(format!("stock Envoy has no {}", proto::config_type(message)))
        }
        _ => None,
    })
}
