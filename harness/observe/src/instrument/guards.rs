//! Keeps the trace whole across a filter of the user's that removes headers, as an allow list does.

use chainproof_xds::proto::any;
use serde_json::{Value, json};

use super::marks::headers::TICKET;
use super::own::own_filter;
use super::protocol::{REQUEST_TRACE, RESPONSE_TRACE};
use super::tracers;

const NAMESPACE: &str = "chainproof";
const ON_REQUEST: [&str; 2] = [REQUEST_TRACE, TICKET];

/// A format string for what the header held when it last went into a guarded filter.
pub(super) fn saved(header: &str) -> String {
    format!("%DYNAMIC_METADATA({NAMESPACE}:{header})%")
}

fn save(rules: &str, headers: &[&str]) -> Value {
    let rule =
        |header| json!({"header": header, "on_header_present": {"metadata_namespace": NAMESPACE, "key": header}});
    let config = json!({rules: Vec::from_iter(headers.iter().map(rule))});
    any("envoy.extensions.filters.http.header_to_metadata.v3.Config", config)
}

fn restore(header: &str) -> Value {
    json!({"append": {"header": {"key": header, "value": saved(header)}, "append_action": "ADD_IF_ABSENT"}})
}

pub(super) fn before(name: &str) -> [Value; 2] {
    [
        own_filter(&format!("save-request.{name}"), save("request_rules", &ON_REQUEST)),
        own_filter(&format!("restore-response.{name}"), tracers::mutation(vec![], vec![restore(RESPONSE_TRACE)])),
    ]
}

pub(super) fn after(name: &str) -> [Value; 2] {
    [
        own_filter(&format!("save-response.{name}"), save("response_rules", &[RESPONSE_TRACE])),
        own_filter(&format!("restore-request.{name}"), tracers::mutation(ON_REQUEST.map(restore).into(), vec![])),
    ]
}
