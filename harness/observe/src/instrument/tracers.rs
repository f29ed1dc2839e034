//! The configs of tracers and probes.

use chainproof_resources::names::*;
use chainproof_xds::proto::{any, compact, object};
use serde_json::{Value, json};

use super::marks::headers;
use super::native::NativeTracer;
use super::own::V8;
use super::protocol::{self, REQUEST_TRACE, RESPONSE_TRACE};

pub const WASM_TRACER: &[u8] = include_bytes!("../../tracers/dist/tracer.wasm");
const LUA_TRACER: &str = include_str!("../../tracers/lua/tracer.lua");

pub(super) const TRACER_NAME: &str = "chainproof";
pub(super) const MUTATION_TYPE: &str = "envoy.extensions.filters.http.header_mutation.v3.HeaderMutation";
pub(super) const NATIVE_TYPE: &str = "envoy.extensions.filters.http.dynamic_modules.v3.DynamicModuleFilter";

fn string_value(text: String) -> Value {
    any(STRING_VALUE_TYPE, object([("value", text.into())]))
}

pub(super) fn vm(id: &str, code: &Value) -> Value {
    json!({"vm_id": id, "runtime": V8, "code": {"local": code}})
}

pub(super) fn internal_listeners() -> Value {
    let config = any("envoy.extensions.bootstrap.internal_listener.v3.InternalListener", json!({}));
    json!({"name": "envoy.bootstrap.internal_listener", "typed_config": config})
}

/// The first keeps the tracer's VM alive between scenarios, since compiling it takes far longer than running one.
pub fn bootstrap_extensions(code: &Value) -> Value {
    let config = json!({"config": {"name": TRACER_NAME, "vm_config": vm(TRACER_NAME, code)}});
    let service = any("envoy.extensions.wasm.v3.WasmService", config);
    json!([{"name": "envoy.bootstrap.wasm", "typed_config": service}, internal_listeners()])
}

/// Tracers share a VM. One that is to trap gets an `own_vm`, so that it does not break the others.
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

pub(super) fn wasm_state(property: &str) -> String {
    format!("%FILTER_STATE(wasm.{property}:PLAIN)%")
}

/// Follows a Wasm tracer, and writes request headers for it. If Wasm wrote them, Envoy would pick the route again.
pub(super) fn relay() -> Value {
    let append = |(property, header)| object([("append", overwrite(header, wasm_state(property)))]);
    mutation([protocol::BODY_BYTES, protocol::RESUMED].map(append).into(), Vec::new())
}

pub(super) fn overwrite(key: &str, value: String) -> Value {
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

/// How connections come to a listener.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub is_behind_tunnel: bool,
    /// From the hop before, on a path.
    pub is_hop: bool,
}

/// Goes first in the network chain, and names the listener's version and the chain. Behind a tunnel it also does the
/// part of the tunnel's end, which hands on the client's identity.
pub(super) fn stamp(stamp: &str, Arrival { is_behind_tunnel, is_hop }: Arrival) -> Value {
    let state = |key: &str, format: &str| {
        let format = json!({"text_format_source": {"inline_string": format}});
        json!({"object_key": key, "factory_key": "envoy.string", "format_string": format})
    };
    let mut states = vec![state(headers::STAMP_STATE, stamp)];
    if is_hop {
        states.push(state(headers::TICKET_STATE, "%DYNAMIC_METADATA(chainproof:ticket)%"));
    }
    if is_behind_tunnel {
        states.push(state(headers::PRINCIPAL_STATE, "%DYNAMIC_METADATA(chainproof:principal)%"));
    }
    any("envoy.extensions.filters.network.set_filter_state.v3.Config", object([("on_new_connection", states.into())]))
}

/// Reads the client's PROXY header, which restores the addresses and the port that chains and policies match on.
pub(super) fn proxy_header_reader(Arrival { is_behind_tunnel, is_hop }: Arrival) -> Value {
    let rule = |kind: u8, key: &str| json!({"tlv_type": kind, "on_tlv_present": {"metadata_namespace": headers::METADATA, "key": key}});
    let principal = is_behind_tunnel.then(|| rule(headers::PRINCIPAL_TLV, "principal"));
    let ticket = is_hop.then(|| rule(headers::TICKET_TLV, headers::TICKET_KEY));
    any(PROXY_PROTOCOL_TYPE, compact(object([("rules", principal.into_iter().chain(ticket).collect())])))
}
