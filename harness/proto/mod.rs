//! Envoy config as proto3 JSON, read and merged by its protobuf descriptors.
//!
//! Everything past this module sees the normal form: snake_case names, no unknown fields, enums by name, numbers as
//! numbers, and no plain scalar at its zero value, since protobuf cannot tell that from an unset one.

mod linked;
mod merge;
mod normalize;
mod scalar;

use std::sync::LazyLock;

pub use linked::Linked;
pub use merge::{Lost, TypeMismatch, merge, merge_any};
pub use normalize::{Normalized, ParseError, Problem, normalize};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};
use serde_json::{Value, json};

pub const LISTENER: &str = "envoy.config.listener.v3.Listener";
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
    format!("type.googleapis.com/{message}")
}

/// The message that a type URL names.
pub fn message_name(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}

/// The message in an `Any`. For a TypedStruct that is the wrapper.
pub fn packed_type(any: &Value) -> &str {
    message_name(any["@type"].as_str().unwrap_or_default())
}

pub fn is_typed_struct(any: &Value) -> bool {
    TYPED_STRUCTS.contains(&packed_type(any))
}

/// The message that Envoy makes of an `Any`, looking through a TypedStruct.
pub fn config_type(any: &Value) -> &str {
    if is_typed_struct(any) { message_name(any["type_url"].as_str().unwrap_or_default()) } else { packed_type(any) }
}

/// Packs the fields of a message into an `Any`.
pub fn any(message: &str, fields: Value) -> Value {
    let mut packed = serde_json::Map::from_iter([("@type".to_owned(), type_url(message).into())]);
    if let Value::Object(fields) = fields {
        packed.extend(fields);
    }
    Value::Object(packed)
}

pub fn typed_struct(message: &str, fields: Value) -> Value {
    any(TYPED_STRUCTS[0], json!({"type_url": type_url(message), "value": fields}))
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

#[derive(Debug, thiserror::Error)]
#[error("not a valid {message}: {cause}")]
pub struct CodecError {
    message: String,
    cause: String,
}

fn codec_error(message: &str, cause: impl ToString) -> CodecError {
    CodecError { message: message.to_owned(), cause: cause.to_string() }
}

pub fn encode(message: &str, value: &Value) -> Result<Vec<u8>, CodecError> {
    let descriptor = descriptor(message).ok_or_else(|| codec_error(message, "unknown type"))?;
    Ok(DynamicMessage::deserialize(descriptor, value).map_err(|error| codec_error(message, error))?.encode_to_vec())
}

/// Decodes a message. An `Any` of a type with no descriptor becomes an empty TypedStruct of that type.
pub fn decode(message: &str, bytes: &[u8]) -> Result<Value, CodecError> {
    let descriptor = descriptor(message).ok_or_else(|| codec_error(message, "unknown type"))?;
    let mut decoded = DynamicMessage::decode(descriptor, bytes).map_err(|error| codec_error(message, error))?;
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
