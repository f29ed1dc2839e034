//! Messages to and from protobuf's wire format.

use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor, ReflectMessage, SerializeOptions, Value as Field};
use serde_json::Value;

use super::descriptors::{ANY, descriptor};
use super::packing::{XDS_TYPED_STRUCT, message_name, type_url};

#[derive(Debug, thiserror::Error)]
#[error("not a valid {message}: {cause}")]
pub struct CodecError {
    message: String,
    cause: String,
}

pub(super) fn codec_error(message: &str, cause: impl ToString) -> CodecError {
    CodecError { message: message.to_owned(), cause: cause.to_string() }
}

pub(super) fn known(message: &str) -> Result<MessageDescriptor, CodecError> {
    descriptor(message).ok_or_else(|| codec_error(message, "unknown type"))
}

pub fn encode(message: &str, value: &Value) -> Result<Vec<u8>, CodecError> {
    let parsed = DynamicMessage::deserialize(known(message)?, value).map_err(|error| codec_error(message, error))?;
    Ok(parsed.encode_to_vec())
}

/// Decodes a message. An `Any` of a type with no descriptor becomes an empty TypedStruct of that type.
pub fn decode(message: &str, bytes: &[u8]) -> Result<Value, CodecError> {
    let mut decoded = DynamicMessage::decode(known(message)?, bytes).map_err(|error| codec_error(message, error))?;
    wrap_unknown_types(&mut decoded);
    let options = SerializeOptions::new().use_proto_field_name(true);
    decoded.serialize_with_options(serde_json::value::Serializer, &options).map_err(|error| codec_error(message, error))
}

fn wrap_unknown_types(message: &mut DynamicMessage) {
    if message.descriptor().full_name() == ANY {
        wrap_if_unknown(message);
    } else {
        for (_, field) in message.fields_mut() {
            wrap_unknown_types_in(field);
        }
    }
}

fn wrap_unknown_types_in(field: &mut Field) {
    match field {
        Field::Message(message) => wrap_unknown_types(message),
        Field::List(items) => items.iter_mut().for_each(wrap_unknown_types_in),
        Field::Map(entries) => entries.values_mut().for_each(wrap_unknown_types_in),
        _ => {}
    }
}

fn wrap_if_unknown(any: &mut DynamicMessage) {
    let Ok(prost_types::Any { type_url: url, value }) = any.transcode_to() else { return };
    let decoded = descriptor(message_name(&url)).and_then(|inner| DynamicMessage::decode(inner, &*value).ok());
    let payload = match decoded {
        Some(mut inner) => {
            wrap_unknown_types(&mut inner);
            inner.encode_to_vec()
        }
        None => {
            any.set_field_by_name("type_url", Field::String(type_url(XDS_TYPED_STRUCT)));
            // A TypedStruct's first field is its type URL, just as a StringValue's is its string.
            url.encode_to_vec()
        }
    };
    any.set_field_by_name("value", Field::Bytes(payload.into()));
}
