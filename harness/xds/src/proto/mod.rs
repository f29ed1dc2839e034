//! Envoy config as proto3 JSON, read and merged by its protobuf descriptors.
//!
//! Everything past this module sees the normal form: snake_case names, no unknown fields, enums by name, numbers as
//! numbers, and no plain scalar at its zero value, since protobuf cannot tell that from an unset one.

mod assemble;
mod merge;
mod normalize;
mod scalar;

use std::sync::LazyLock;

pub use assemble::assemble;
pub use merge::{Lost, TypeMismatch, merge, merge_any};
pub use normalize::{Normalized, ParseError, Problem, normalize};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, ReflectMessage, SerializeOptions};
pub use scalar::{duration, parse_duration, parse_timestamp};
use serde_json::{Value, json};

pub const LISTENER: &str = "envoy.config.listener.v3.Listener";
pub const FILTER_CHAIN: &str = "envoy.config.listener.v3.FilterChain";
pub const ROUTE_CONFIGURATION: &str = "envoy.config.route.v3.RouteConfiguration";
pub const CLUSTER: &str = "envoy.config.cluster.v3.Cluster";
pub const EXTENSION_CONFIG: &str = "envoy.config.core.v3.TypedExtensionConfig";
pub const ANY: &str = "google.protobuf.Any";
const TYPED_STRUCTS: [&str; 2] = ["udpa.type.v1.TypedStruct", "xds.type.v3.TypedStruct"];

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin")).as_slice())
        .expect("the build script writes a valid descriptor set")
});

pub fn descriptor(message: &str) -> Option<MessageDescriptor> {
    POOL.get_message_by_name(message)
}

pub fn type_url(message: &str) -> String {
    ["type.googleapis.com/", message].concat()
}

/// The message that a type URL names.
pub fn message_name(url: &str) -> &str {
    url.rfind('/').map_or(url, |slash| &url[slash + 1..])
}

/// As `message[key]`. Most messages have so few fields that comparing their names is quicker than hashing one.
pub fn field<'a>(message: &'a Value, key: &str) -> &'a Value {
    match message {
        Value::Object(fields) if fields.len() <= 8 => {
            fields.iter().find(|(name, _)| *name == key).map_or(&Value::Null, |(_, value)| value)
        }
        other => &other[key],
    }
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

/// As `json!`, which would copy the values.
pub fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().collect()
}

/// Leaves out the fields that are null, empty or false, as the normal form does.
pub fn compact(mut message: Value) -> Value {
    if let Value::Object(fields) = &mut message {
        fields.retain(|_, value| {
            !(value.is_null() || *value == "" || *value == false || value.as_array().is_some_and(Vec::is_empty))
        });
    }
    message
}

pub fn typed_struct(message: &str, fields: Value) -> Value {
    any(TYPED_STRUCTS[0], object([("type_url", type_url(message).into()), ("value", fields)]))
}

/// The config inside a TypedStruct as an ordinary `Any`, if its type is known and it parses.
pub fn unwrap_typed_struct(config: &Value) -> Option<Value> {
    let message = Some(config).filter(|config| is_typed_struct(config)).map(config_type)?;
    let fields = normalize(message, config.get("value").unwrap_or(&json!({})), &|_| true).ok()?;
    Some(any(message, fields.value))
}

pub fn port(value: &Value) -> Option<u16> {
    value.as_u64()?.try_into().ok()
}

/// Calls `visit` on every map in a message, outermost first.
pub fn walk_mut(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    if value.is_object() {
        visit(value);
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| walk_mut(field, visit)),
        Value::Array(items) => items.iter_mut().for_each(|item| walk_mut(item, visit)),
        _ => {}
    }
}

/// The first answer that `test` gives for a map in a message.
pub fn find_within<'a, T>(value: &'a Value, test: &impl Fn(&'a Value) -> Option<T>) -> Option<T> {
    match value {
        Value::Object(fields) => test(value).or_else(|| fields.values().find_map(|field| find_within(field, test))),
        Value::Array(items) => items.iter().find_map(|item| find_within(item, test)),
        _ => None,
    }
}

/// Puts each `Any` that has no descriptor into a TypedStruct, so that the message can be encoded.
pub fn wrap_opaque(message: &mut Value) {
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

/// The items of a list field, which may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The items of the list field `key`, without creating it.
pub fn items_mut<'a>(message: &'a mut Value, key: &str) -> &'a mut [Value] {
    message.get_mut(key).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Removes a field, keeping the order of the others.
pub fn take(message: &mut Value, key: &str) -> Option<Value> {
    message.as_object_mut()?.shift_remove(key)
}

pub fn take_list(message: &mut Value, key: &str) -> Vec<Value> {
    match take(message, key) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("not a valid {message}: {cause}")]
pub struct CodecError {
    message: String,
    cause: String,
}

fn codec_error(message: &str, cause: impl ToString) -> CodecError {
    CodecError { message: message.to_owned(), cause: cause.to_string() }
}

fn known(message: &str) -> Result<MessageDescriptor, CodecError> {
    descriptor(message).ok_or_else(|| codec_error(message, "unknown type"))
}

pub fn encode(message: &str, value: &Value) -> Result<Vec<u8>, CodecError> {
    Ok(DynamicMessage::deserialize(known(message)?, value)
        .map_err(|error| codec_error(message, error))?
        .encode_to_vec())
}

/// Decodes a message. An `Any` of a type with no descriptor becomes an empty TypedStruct of that type.
pub fn decode(message: &str, bytes: &[u8]) -> Result<Value, CodecError> {
    let mut decoded = DynamicMessage::decode(known(message)?, bytes).map_err(|error| codec_error(message, error))?;
    wrap_unknown_types(&mut decoded);
    let options = SerializeOptions::new().use_proto_field_name(true);
    decoded.serialize_with_options(serde_json::value::Serializer, &options).map_err(|error| codec_error(message, error))
}

fn wrap_unknown_types(message: &mut DynamicMessage) {
    use prost_reflect::Value as Field;
    fn visit(field: &mut Field) {
        match field {
            Field::Message(message) => wrap_unknown_types(message),
            Field::List(items) => items.iter_mut().for_each(visit),
            Field::Map(entries) => entries.values_mut().for_each(visit),
            _ => {}
        }
    }
    if message.descriptor().full_name() != ANY {
        return message.fields_mut().for_each(|(_, field)| visit(field));
    }
    let Ok(prost_types::Any { type_url: mut url, value }) = message.transcode_to() else { return };
    let payload = match descriptor(message_name(&url)).and_then(|inner| DynamicMessage::decode(inner, &*value).ok()) {
        Some(mut inner) => {
            wrap_unknown_types(&mut inner);
            inner.encode_to_vec()
        }
        // A TypedStruct's first field is its type URL, just as a StringValue's is its string.
        None => std::mem::replace(&mut url, type_url(TYPED_STRUCTS[1])).encode_to_vec(),
    };
    message.set_field_by_name("type_url", Field::String(url));
    message.set_field_by_name("value", Field::Bytes(payload.into()));
}
