//! Messages that are packed into an `Any`, or into a TypedStruct inside one.

use serde_json::{Map, Value};

use super::descriptors::descriptor;
use super::json::{field, object, take, text};

const UDPA_TYPED_STRUCT: &str = "udpa.type.v1.TypedStruct";
pub(super) const XDS_TYPED_STRUCT: &str = "xds.type.v3.TypedStruct";
const TYPED_STRUCTS: [&str; 2] = [UDPA_TYPED_STRUCT, XDS_TYPED_STRUCT];

pub fn type_url(message: &str) -> String {
    ["type.googleapis.com/", message].concat()
}

/// The message that a type URL names.
pub fn message_name(url: &str) -> &str {
    url.rfind('/').map_or(url, |slash| &url[slash + 1..])
}

/// The message in an `Any`. For a TypedStruct that is the wrapper.
pub fn packed_type(any: &Value) -> &str {
    message_name(text(field(any, "@type")))
}

pub fn is_typed_struct(any: &Value) -> bool {
    TYPED_STRUCTS.contains(&packed_type(any))
}

/// The message that Envoy makes of an `Any`, looking through a TypedStruct.
pub fn config_type(any: &Value) -> &str {
    match packed_type(any) {
        wrapper if TYPED_STRUCTS.contains(&wrapper) => message_name(text(&any["type_url"])),
        message => message,
    }
}

/// Packs the fields of a message into an `Any`.
pub fn any(message: &str, fields: Value) -> Value {
    let mut packed = serde_json::Map::with_capacity(1 + fields.as_object().map_or(0, serde_json::Map::len));
    packed.insert("@type".to_owned(), type_url(message).into());
    if let Value::Object(fields) = fields {
        packed.extend(fields);
    }
    Value::Object(packed)
}

pub fn typed_struct(message: &str, fields: Value) -> Value {
    any(UDPA_TYPED_STRUCT, object([("type_url", type_url(message).into()), ("value", fields)]))
}

/// Puts each `Any` that has no descriptor into a TypedStruct, so that the message can be encoded. The empty one
/// of a Wasm plugin with no settings has no type at all, and is left out.
pub fn wrap_opaque(message: &mut Value) {
    if message.get("vm_config").is_some() && message["configuration"].as_object().is_some_and(Map::is_empty) {
        take(message, "configuration");
    }
    let is_opaque = |value: &Value| !field(value, "@type").is_null() && descriptor(packed_type(value)).is_none();
    match message {
        _ if is_typed_struct(message) => {}
        _ if is_opaque(message) => {
            let name = packed_type(message).to_owned();
            take(message, "@type");
            *message = typed_struct(&name, message.take());
        }
        Value::Object(fields) => fields.values_mut().for_each(wrap_opaque),
        Value::Array(items) => items.iter_mut().for_each(wrap_opaque),
        _ => {}
    }
}
