//! The harness's dynamic module for what only Higress's Envoy does. Its source is in `wasm-plugins/higress`.

#[allow(dead_code, reason = "shared with the module, which uses the rest")]
#[path = "../../tracers/shared/fork.rs"]
mod shared;

use chainproof_resources::names::STRING_VALUE_TYPE;
use chainproof_xds::proto::any;
use serde_json::{Value, json};
pub use shared::*;

use super::own::own_filter;
use super::tracers::NATIVE_TYPE;

/// Empty on a platform where Envoy could not load it.
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/higress.so"));
/// The name under which Envoy looks for it.
pub const FILE: &str = "libchainproof_higress.so";

/// `job` picks what the module does, and `beside` is the filter that it does it for.
pub(super) fn filter(job: &str, beside: &str, settings: String) -> Value {
    let config = json!({
        "dynamic_module_config": {"name": "chainproof_higress", "do_not_close": true},
        "filter_name": job,
        "filter_config": any(STRING_VALUE_TYPE, json!({"value": settings})),
    });
    own_filter(&format!("{job}.{beside}"), any(NATIVE_TYPE, config))
}
