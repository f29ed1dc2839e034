//! Encodes a resource from parts, most of which the caller has met before.
//!
//! On the wire a message is its fields one after another, in any order, so each can be encoded alone.

use prost::Message;
use prost::encoding::bytes::encode as append_field;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use serde::de::value::MapDeserializer;
use serde_json::Value;

use super::codec::{CodecError, codec_error, known};
use super::descriptors::ANY;
use super::json::text;
use super::packing::packed_type;
use crate::names::HCM_TYPE;

/// The fields that lead from a listener to its filters.
const PATH: [&str; 4] = ["filter_chains", "default_filter_chain", "filters", "http_filters"];
/// The fields that the caller's encoder gets.
const PARTS: [&str; 6] =
    ["virtual_hosts", "typed_config", "config_discovery", "listener_filters", "access_log", "local_reply_config"];

/// Does what [`super::encode`] does. The caller may put a number in the place of a part, and gets that back.
type PartEncoder<'a> = dyn FnMut(&str, &Value) -> Result<bytes::Bytes, CodecError> + 'a;

pub fn assemble(message: &str, value: &Value, part: &mut PartEncoder) -> Result<Vec<u8>, CodecError> {
    assemble_as(known(message)?, value, part)
}

fn assemble_as(descriptor: MessageDescriptor, value: &Value, part: &mut PartEncoder) -> Result<Vec<u8>, CodecError> {
    let message = descriptor.full_name();
    let written = value.as_object().ok_or_else(|| codec_error(message, "not a map"))?;
    let mut wire = Vec::new();
    let mut others = Vec::new();
    for (key, value) in written.iter().filter(|(key, _)| *key != "@type") {
        if let Some((number, name)) = name_field(&descriptor, key, value) {
            prost::encoding::string::encode(number, name, &mut wire);
            continue;
        }
        let Some(SeparateField { number, message: inner, items }) = separate_field(&descriptor, key, value) else {
            others.push((key.as_str(), value));
            continue;
        };
        for item in items {
            if inner.full_name() == ANY && packed_type(item) == HCM_TYPE {
                let type_url = text(&item["@type"]).to_owned();
                let value = assemble(HCM_TYPE, item, part)?;
                append_field(number, &prost_types::Any { type_url, value }.encode_to_vec(), &mut wire);
            } else if PATH.contains(&key.as_str()) {
                append_field(number, &assemble_as(inner.clone(), item, part)?, &mut wire);
            } else {
                append_field(number, &part(inner.full_name(), item)?, &mut wire);
            }
        }
    }
    if !others.is_empty() {
        let others = DynamicMessage::deserialize(descriptor.clone(), MapDeserializer::new(others.into_iter()));
        wire.extend(others.map_err(|error| codec_error(message, error))?.encode_to_vec());
    }
    Ok(wire)
}

/// Most filters hold only a name beside their config, and so need no reflection.
fn name_field<'a>(of: &MessageDescriptor, key: &str, value: &'a Value) -> Option<(u32, &'a String)> {
    let ("name", Value::String(name)) = (key, value) else { return None };
    Some((of.get_field_by_name(key)?.number(), name))
}

/// A field whose messages are each encoded alone.
struct SeparateField<'a> {
    number: u32,
    message: MessageDescriptor,
    items: &'a [Value],
}

fn separate_field<'a>(of: &MessageDescriptor, key: &str, value: &'a Value) -> Option<SeparateField<'a>> {
    if !PATH.contains(&key) && !PARTS.contains(&key) {
        return None;
    }
    let field = of.get_field_by_name(key)?;
    let items = match value {
        Value::Array(items) if field.is_list() => items,
        Value::Object(_) | Value::Number(_) if !field.is_list() => std::slice::from_ref(value),
        _ => return None,
    };
    Some(SeparateField { number: field.number(), message: field.kind().as_message()?.clone(), items })
}
