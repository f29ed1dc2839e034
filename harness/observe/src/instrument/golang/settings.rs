//! What the host is told about a filter. `wasm-plugins/golang/config.rs` reads it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chainproof_xds::proto::any;
use prost::Message;
use serde_json::{Value, json};

use crate::instrument::tracers::NATIVE_TYPE;

pub const GOLANG_HOST: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/golang-host.so"));
/// The name under which Envoy looks for it.
pub const GOLANG_HOST_FILE: &str = "libchainproof_golang.so";
const MODULE: &str = "chainproof_golang";

#[derive(Clone, Message)]
pub struct Settings {
    /// By which the host's log names the filter.
    #[prost(string, tag = "1")]
    pub mark: String,
    #[prost(string, tag = "2")]
    pub library: String,
    #[prost(string, tag = "3")]
    pub plugin_name: String,
    /// The filter's `plugin_config`, or all the configs that hold on a route, the least specific first.
    #[prost(bytes = "vec", repeated, tag = "4")]
    pub configs: Vec<Vec<u8>>,
    /// For each config of a route. Those with the same key are one, which Go parses once.
    #[prost(string, repeated, tag = "5")]
    pub config_keys: Vec<String>,
    #[prost(bool, tag = "6")]
    pub can_inject: bool,
    #[prost(bool, tag = "7")]
    pub can_refresh_route: bool,
    /// Whether Envoy forgets that a module has stopped one direction once the other passes it.
    #[prost(bool, tag = "8")]
    pub is_half_duplex: bool,
}

impl Settings {
    /// As the config of a dynamic module, or of one on a route.
    pub(super) fn packed(&self, message: &str) -> Value {
        let settings = any("google.protobuf.BytesValue", json!({"value": STANDARD.encode(self.encode_to_vec())}));
        any(message, json!({"dynamic_module_config": module(), "filter_config": settings}))
    }
}

/// The config of one of the host's filters that need no settings.
pub(super) fn helper(name: &str) -> Value {
    any(NATIVE_TYPE, json!({"dynamic_module_config": module(), "filter_name": name}))
}

fn module() -> Value {
    // Go finds the calls into Envoy among the global symbols.
    json!({"name": MODULE, "do_not_close": true, "load_globally": true})
}
