//! The configs of tracers and probes.

use std::collections::BTreeMap;

use chainproof_resources::names::*;
use chainproof_source::Text;
use chainproof_xds::proto::{any, object};
use serde::Deserialize;
use serde_json::{Value, json};

use super::marks::headers;
use super::native::NativeTracer;
use super::protocol::{self, REQUEST_TRACE, RESPONSE_TRACE};

pub const WASM_TRACER: &[u8] = include_bytes!("../../tracers/dist/tracer.wasm");
const LUA_TRACER: &str = include_str!("../../tracers/lua/tracer.lua");

pub(super) const TRACER_NAME: &str = "chainproof";
pub(super) const MUTATION_TYPE: &str = "envoy.extensions.filters.http.header_mutation.v3.HeaderMutation";
pub(super) const NATIVE_TYPE: &str = "envoy.extensions.filters.http.dynamic_modules.v3.DynamicModuleFilter";

/// What a tracer does besides leaving its mark.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Behaviour {
    /// Answers with `else_status` when this request header is missing.
    pub require_header: Option<String>,
    pub else_status: Option<u16>,
    pub set_header: BTreeMap<String, Text>,
    /// Always answers, with this status.
    pub answer: Option<u16>,
    pub pause: bool,
    pub buffer_body: bool,
    pub trap: bool,
    pub close: bool,
    pub download: Option<Download>,
    pub r#as: Option<TracerKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Download {
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TracerKind {
    Wasm,
    Native,
    Lua,
}

impl Behaviour {
    pub(super) fn needs_wasm(&self) -> bool {
        self.pause || self.buffer_body || self.trap
    }

    /// The key at fault and what is wrong with it, if the tracers could not do this.
    pub fn fault(&self) -> Option<(&'static str, &'static str)> {
        let is_name = |name: &str| hyper::header::HeaderName::try_from(name).is_ok();
        let is_header =
            |(name, value): (&String, &Text)| is_name(name) && hyper::header::HeaderValue::try_from(&value.0).is_ok();
        let is_status = |status: Option<u16>| status.is_none_or(|status| (200..600).contains(&status));
        let checks = [
            (self.require_header.as_deref().is_none_or(is_name), "require_header", "is not a header name"),
            (self.set_header.iter().all(is_header), "set_header", "has a name or a value that HTTP does not allow"),
            (is_status(self.answer), "answer", "must be a status from 200 to 599"),
            (is_status(self.else_status), "else_status", "must be a status from 200 to 599"),
            (self.else_status.is_none() || self.require_header.is_some(), "else_status", "needs `require_header`"),
            (
                !self.needs_wasm() || self.r#as.is_none_or(|kind| kind == TracerKind::Wasm),
                "as",
                "must be wasm to pause, buffer or trap",
            ),
        ];
        checks.into_iter().find(|(holds, ..)| !holds).map(|(_, key, cause)| (key, cause))
    }

    /// In the format of [`super::protocol`].
    pub(super) fn settings(&self, mark: &str) -> String {
        let mut settings = format!("mark={mark}\n");
        let mut set = |key: &str, value: &dyn std::fmt::Display| settings.push_str(&format!("{key}={value}\n"));
        if let Some(header) = &self.require_header {
            set("require", &header.to_ascii_lowercase());
            set("else", &self.else_status.unwrap_or(401));
        }
        self.answer.iter().for_each(|status| set("answer", status));
        self.set_header
            .iter()
            .for_each(|(name, value)| set("set", &format!("{}:{}", name.to_ascii_lowercase(), value.0)));
        let flags = [("pause", self.pause), ("buffer", self.buffer_body), ("trap", self.trap), ("close", self.close)];
        flags.into_iter().filter(|(_, is_on)| *is_on).for_each(|(key, _)| set(key, &""));
        settings
    }
}

fn string_value(text: String) -> Value {
    any(STRING_VALUE_TYPE, object([("value", text.into())]))
}

pub(super) fn vm(id: &str, code: &Value) -> Value {
    json!({"vm_id": id, "runtime": "envoy.wasm.runtime.v8", "code": {"local": code}})
}

pub(super) fn internal_listeners() -> Value {
    let config = any("envoy.extensions.bootstrap.internal_listener.v3.InternalListener", json!({}));
    json!({"name": "envoy.bootstrap.internal_listener", "typed_config": config})
}

/// One keeps the tracer's VM alive between scenarios, since compiling it takes far longer than running one.
pub fn bootstrap_extensions(code: &Value) -> Value {
    let config = json!({"config": {"name": TRACER_NAME, "vm_config": vm(TRACER_NAME, code)}});
    let service = any("envoy.extensions.wasm.v3.WasmService", config);
    json!([{"name": "envoy.bootstrap.wasm", "typed_config": service}, internal_listeners()])
}

/// Tracers share a VM, unless one has an `own_vm` to break.
pub(super) fn wasm(layer: Layer, mut settings: String, code: &Value, own_vm: Option<&str>) -> Value {
    if layer == Layer::Network {
        settings.push_str("layer=network\n");
    }
    let config = object([
        ("name", TRACER_NAME.into()),
        ("vm_config", vm(own_vm.unwrap_or(TRACER_NAME), code)),
        ("configuration", string_value(settings)),
    ]);
    any(if layer == Layer::Network { NETWORK_WASM_TYPE } else { WASM_TYPE }, object([("config", config)]))
}

pub(super) fn native(tracer: &NativeTracer, settings: String) -> Value {
    let module = json!({"name": tracer.module, "do_not_close": true});
    any(
        NATIVE_TYPE,
        object([
            ("dynamic_module_config", module),
            ("filter_name", TRACER_NAME.into()),
            ("filter_config", string_value(settings)),
        ]),
    )
}

/// By default Envoy picks the route again after a script has written any request header, be it only a mark.
pub(super) fn lua(settings: &str, reroutes: bool) -> Value {
    let source = format!("local config = {}\n{LUA_TRACER}", super::user_code::quoted(settings));
    let code = object([("inline_string", source.into())]);
    any(LUA_TYPE, object([("default_source_code", code), ("clear_route_cache", reroutes.into())]))
}

fn wasm_state(property: &str) -> String {
    format!("%FILTER_STATE(wasm.{property}:PLAIN)%")
}

/// Follows a Wasm tracer, and writes the request headers that would make Envoy pick the route again if it did.
pub(super) fn relay() -> Value {
    let append = |(property, header)| object([("append", overwrite(header, wasm_state(property)))]);
    mutation([protocol::BODY_BYTES, protocol::RESUMED].map(append).into(), Vec::new())
}

fn overwrite(key: &str, value: String) -> Value {
    object([
        ("header", object([("key", key.into()), ("value", value.into())])),
        ("append_action", "OVERWRITE_IF_EXISTS_OR_ADD".into()),
    ])
}

pub(super) fn mutation(request: Vec<Value>, response: Vec<Value>) -> Value {
    any(
        MUTATION_TYPE,
        object([(
            "mutations",
            object([("request_mutations", request.into()), ("response_mutations", response.into())]),
        )]),
    )
}

/// Unlike Lua and Wasm, `header_mutation` leaves the route alone when it writes a header.
pub(super) fn probe(request: Option<&str>, response: Option<&str>) -> Value {
    let append =
        |side: &str, key: &str, mark: &str| object([("append", overwrite(key, format!("%{side}({key})% {mark}")))]);
    mutation(
        Vec::from_iter(request.map(|mark| append("REQ", REQUEST_TRACE, mark))),
        Vec::from_iter(response.map(|mark| append("RESP", RESPONSE_TRACE, mark))),
    )
}

/// What a response carries back to the client.
pub(super) fn report_headers() -> [Value; 11] {
    [
        // For a filter that removed the trace and then answered. Envoy does not overwrite with an empty value.
        (REQUEST_TRACE, super::guards::saved(REQUEST_TRACE)),
        (REQUEST_TRACE, format!("%REQ({REQUEST_TRACE})%")),
        (headers::NETWORK, format!("%FILTER_STATE({}:PLAIN)%", headers::NETWORK_STATE)),
        (headers::STAMP, format!("%FILTER_STATE({}:PLAIN)%", headers::STAMP_STATE)),
        (headers::ROUTE, "%ROUTE_NAME%".to_owned()),
        (headers::CLUSTER, "%UPSTREAM_CLUSTER_RAW%".to_owned()),
        (headers::SPLIT, super::splits::MARK.to_owned()),
        (headers::REPLIER, format!("%FILTER_STATE({}:PLAIN)%", headers::REPLIER_STATE)),
        (headers::DETAILS, "%RESPONSE_CODE_DETAILS%".to_owned()),
        (headers::PRINCIPAL, format!("%DOWNSTREAM_PEER_URI_SAN%%FILTER_STATE({}:PLAIN)%", headers::PRINCIPAL_STATE)),
        (headers::WASM_MARKS, wasm_state(protocol::PLACED_MARKS)),
    ]
    .map(|(key, value)| overwrite(key, value))
}

/// Goes first in the chain: it clears the trace that a client may have sent, and reports on every response.
pub(super) fn collector() -> Value {
    mutation(vec![json!({"remove": REQUEST_TRACE})], report_headers().map(|header| object([("append", header)])).into())
}

/// Goes first in the network chain, and names the listener's version and the chain. Behind a tunnel it also does the
/// part of the tunnel's end, which hands on the client's identity.
pub(super) fn stamp(stamp: &str, is_behind_tunnel: bool) -> Value {
    let state = |key: &str, format: &str| json!({"object_key": key, "factory_key": "envoy.string", "format_string": {"text_format_source": {"inline_string": format}}});
    let mut states = vec![state(headers::STAMP_STATE, stamp)];
    states
        .extend(is_behind_tunnel.then(|| state(headers::PRINCIPAL_STATE, "%DYNAMIC_METADATA(chainproof:principal)%")));
    any("envoy.extensions.filters.network.set_filter_state.v3.Config", object([("on_new_connection", states.into())]))
}

/// Reads the client's PROXY header, which restores the addresses and the port that chains and policies match on.
pub(super) fn proxy_header_reader(is_behind_tunnel: bool) -> Value {
    let rule = json!({"tlv_type": headers::PRINCIPAL_TLV, "on_tlv_present": {"metadata_namespace": "chainproof", "key": "principal"}});
    any(PROXY_PROTOCOL_TYPE, if is_behind_tunnel { json!({"rules": [rule]}) } else { json!({}) })
}
