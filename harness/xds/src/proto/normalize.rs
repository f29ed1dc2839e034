//! Parses JSON as a protobuf message as the control plane does: it drops unknown fields (P1), but refuses a value of the
//! wrong type (P2).

use std::fmt;

use chainproof_text::suggestion;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value, json};

use super::descriptors::{ANY, descriptor, has_special_json, wrapped_kind};
use super::json::items;
use super::packing::{any, config_type, is_typed_struct, message_name, type_url};
use super::scalar;

pub struct Normalized {
    pub value: Value,
    /// Fields that the message does not have.
    pub unknown: Vec<ParseError>,
    /// Members of one oneof that were written together.
    pub conflicts: Vec<ParseError>,
    /// Pointers to plain scalars that were written as false, 0 or empty, which protobuf reads as unset.
    pub zeros: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct ParseError {
    /// A JSON Pointer into the input.
    pub pointer: String,
    pub problem: Problem,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Problem {
    #[error("has no `@type`")]
    MissingType,
    #[error("names the type `{0}`, which the control plane does not know")]
    UnknownType(String),
    #[error("must be {0}")]
    Expected(String),
    #[error("makes `{kept}` and `{lost}` both set, and only `{kept}` counts")]
    Conflict { kept: String, lost: String },
    #[error("is not a field of {message}{hint}")]
    UnknownField { message: String, hint: String },
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.pointer.trim_start_matches('/').replace('/', ".").replace("~1", "/").as_str() {
            "" => write!(f, "the value {}", self.problem),
            field => write!(f, "`{field}` {}", self.problem),
        }
    }
}

/// Reads `value` as `message`. `knows` says which types an `Any` may hold; those without a descriptor stay opaque.
pub fn normalize(message: &str, value: &Value, knows: &dyn Fn(&str) -> bool) -> Result<Normalized, ParseError> {
    let mut reader =
        Reader { knows, pointer: String::new(), unknown: Vec::new(), conflicts: Vec::new(), zeros: Vec::new() };
    let descriptor = descriptor(message).ok_or_else(|| reader.error(Problem::UnknownType(message.to_owned())))?;
    let value = reader.message(&descriptor, value)?;
    Ok(Normalized { value, unknown: reader.unknown, conflicts: reader.conflicts, zeros: reader.zeros })
}

/// The config inside a TypedStruct as an ordinary `Any`, if its type is known and it parses.
pub fn unwrap_typed_struct(config: &Value) -> Option<Value> {
    if !is_typed_struct(config) {
        return None;
    }
    let message = config_type(config);
    let fields = normalize(message, config.get("value").unwrap_or(&json!({})), &|_| true).ok()?;
    Some(any(message, fields.value))
}

struct Reader<'a> {
    knows: &'a dyn Fn(&str) -> bool,
    pointer: String,
    unknown: Vec<ParseError>,
    conflicts: Vec<ParseError>,
    zeros: Vec<String>,
}

type Read = Result<Value, ParseError>;

impl Reader<'_> {
    fn error(&self, problem: Problem) -> ParseError {
        ParseError { pointer: self.pointer.clone(), problem }
    }

    fn expected(&self, what: impl Into<String>) -> ParseError {
        self.error(Problem::Expected(what.into()))
    }

    /// Runs `read` one step further down the pointer.
    fn within<T>(&mut self, step: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let parent = self.pointer.len();
        self.pointer.push('/');
        if step.contains(['~', '/']) {
            self.pointer.push_str(&step.replace('~', "~0").replace('/', "~1"));
        } else {
            self.pointer.push_str(step);
        }
        let result = read(self);
        self.pointer.truncate(parent);
        result
    }

    fn message(&mut self, message: &MessageDescriptor, value: &Value) -> Read {
        if let Some(kind) = wrapped_kind(message) {
            return self.single(&kind, value);
        }
        let unchanged = |fits: bool, what: &str| if fits { Ok(value.clone()) } else { Err(self.expected(what)) };
        match message.full_name() {
            ANY => self.any(value),
            "google.protobuf.Duration" => {
                let duration = value.as_str().and_then(scalar::duration);
                duration.map(Value::from).ok_or_else(|| self.expected("a duration such as 5s or 100ms"))
            }
            "google.protobuf.Struct" => unchanged(value.is_object(), "a map"),
            "google.protobuf.ListValue" => unchanged(value.is_array(), "a list"),
            "google.protobuf.Value" => Ok(value.clone()),
            "google.protobuf.Timestamp" | "google.protobuf.FieldMask" => unchanged(value.is_string(), "a string"),
            _ => self.fields(message, value, Map::new()),
        }
    }

    fn any(&mut self, value: &Value) -> Read {
        let written = value.as_object().ok_or_else(|| self.expected("a map"))?;
        // Envoy dumps an empty `Any` this way. A control plane's parser, which knows no type without a name, refuses it.
        if written.is_empty() && (self.knows)("") {
            return Ok(Value::Null);
        }
        let url = written.get("@type").and_then(Value::as_str).ok_or_else(|| self.error(Problem::MissingType))?;
        let name = message_name(url);
        if !(self.knows)(name) {
            return Err(self.within("@type", |reader| reader.error(Problem::UnknownType(name.to_owned()))));
        }
        let mut packed = Map::from_iter([("@type".to_owned(), type_url(name).into())]);
        match descriptor(name) {
            None => {
                let fields = written.iter().filter(|(key, _)| *key != "@type");
                packed.extend(fields.map(|(key, value)| (key.clone(), value.clone())));
            }
            Some(inner) if has_special_json(&inner) => {
                let payload = self.within("value", |reader| reader.message(&inner, &value["value"]))?;
                packed.insert("value".to_owned(), payload);
            }
            Some(inner) => return self.fields(&inner, value, packed),
        }
        Ok(Value::Object(packed))
    }

    fn fields(&mut self, message: &MessageDescriptor, value: &Value, mut read: Map<String, Value>) -> Read {
        let written = value.as_object().ok_or_else(|| self.expected("a map"))?;
        for (key, value) in written.iter().filter(|(key, value)| *key != "@type" && !value.is_null()) {
            self.within(key, |reader| reader.entry(message, key, value, &mut read))?;
        }
        Ok(Value::Object(read))
    }

    /// Adds one written field to those that have been `read`, unless it counts as unset.
    fn entry(
        &mut self,
        message: &MessageDescriptor,
        key: &str,
        value: &Value,
        read: &mut Map<String, Value>,
    ) -> Result<(), ParseError> {
        let Some(field) = message.get_field_by_name(key).or_else(|| message.get_field_by_json_name(key)) else {
            self.note_unknown(message, key);
            return Ok(());
        };
        let value = self.field(&field, value)?;
        if !self.claim_oneof(&field, read) {
            return Ok(());
        }
        let is_empty = value.is_null() || (field.is_list() && items(&value).is_empty());
        if !field.supports_presence() && scalar::is_zero(&field.kind(), &value) {
            self.zeros.push(self.pointer.clone());
        } else if !is_empty {
            read.insert(field.name().to_owned(), value);
        }
        Ok(())
    }

    fn note_unknown(&mut self, message: &MessageDescriptor, key: &str) {
        let fields: Vec<_> = message.fields().collect();
        let hint = suggestion(key, fields.iter().map(FieldDescriptor::name));
        self.unknown.push(self.error(Problem::UnknownField { message: message.name().into(), hint }));
    }

    /// Whether the field counts. Of two members of a oneof, the control plane's parser keeps the one declared later.
    fn claim_oneof(&mut self, field: &FieldDescriptor, read: &mut Map<String, Value>) -> bool {
        let Some(oneof) = field.containing_oneof() else { return true };
        let Some(rival) = oneof.fields().find(|member| member != field && read.contains_key(member.name())) else {
            return true;
        };
        let position = |wanted: &FieldDescriptor| oneof.fields().position(|member| member == *wanted);
        let is_later = position(field) > position(&rival);
        let (kept, lost) = if is_later { (field, &rival) } else { (&rival, field) };
        let conflict = Problem::Conflict { kept: kept.name().to_owned(), lost: lost.name().to_owned() };
        self.conflicts.push(self.error(conflict));
        if is_later {
            read.shift_remove(rival.name());
        }
        is_later
    }

    fn field(&mut self, field: &FieldDescriptor, value: &Value) -> Read {
        match field.kind() {
            Kind::Message(entry) if field.is_map() => self.map(&entry.map_entry_value_field().kind(), value),
            kind if field.is_list() => self.list(&kind, value),
            kind => self.single(&kind, value),
        }
    }

    fn map(&mut self, kind: &Kind, value: &Value) -> Read {
        let written = value.as_object().ok_or_else(|| self.expected("a map"))?;
        let mut read = Map::new();
        for (key, value) in written {
            read.insert(key.clone(), self.within(key, |reader| reader.single(kind, value))?);
        }
        Ok(Value::Object(read))
    }

    fn list(&mut self, kind: &Kind, value: &Value) -> Read {
        let written = value.as_array().ok_or_else(|| self.expected("a list"))?;
        let mut read = Vec::with_capacity(written.len());
        for (index, item) in written.iter().enumerate() {
            read.push(self.within(&index.to_string(), |reader| reader.single(kind, item))?);
        }
        Ok(Value::Array(read))
    }

    fn single(&mut self, kind: &Kind, value: &Value) -> Read {
        match kind {
            Kind::Message(message) => self.message(message, value),
            _ => scalar::read(kind, value).map_err(|what| self.expected(what)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{CLUSTER, EXTENSION_CONFIG};

    fn read(message: &str, value: Value) -> Result<Normalized, ParseError> {
        normalize(message, &value, &|name| name == "known.Config")
    }

    #[test]
    fn p1_takes_either_spelling_quoted_numbers_and_go_durations() {
        let written =
            json!({"connectTimeout": "1m30.5s", "per_connection_buffer_limit_bytes": "10", "lbPolicy": 1, "nmae": 1});
        let read = read(CLUSTER, written).unwrap();
        let expected = json!({"connect_timeout": "90.500s", "per_connection_buffer_limit_bytes": 10, "lb_policy": "LEAST_REQUEST"});
        assert_eq!(read.value, expected);
        assert_eq!(read.unknown[0].to_string(), "`nmae` is not a field of Cluster. Did you mean `name`?");
    }

    #[test]
    fn p1_keeps_the_member_of_a_oneof_that_is_declared_last() {
        for written in [json!({"grpc_status": 14, "http_status": 503}), json!({"http_status": 503, "grpc_status": 14})]
        {
            let read = read("envoy.extensions.filters.http.fault.v3.FaultAbort", written).unwrap();
            assert_eq!((read.value, read.conflicts.len()), (json!({"grpc_status": 14}), 1));
        }
    }

    #[test]
    fn p2_refuses_wrong_json_types_and_unknown_enum_names() {
        assert_eq!(read(CLUSTER, json!({"name": 5})).err().unwrap().to_string(), "`name` must be a string");
        assert!(matches!(read(CLUSTER, json!({"type": "STATIK"})).err().unwrap().problem, Problem::Expected(_)));
    }

    #[test]
    fn p2_keeps_a_known_type_with_no_descriptor_as_written_and_refuses_an_unknown_one() {
        let config = |message| json!({"typed_config": any(message, json!({"libraryId": "x"}))});
        assert_eq!(read(EXTENSION_CONFIG, config("known.Config")).unwrap().value, config("known.Config"));
        assert_eq!(read(EXTENSION_CONFIG, config("other.Config")).err().unwrap().pointer, "/typed_config/@type");
    }
}
