//! One YAML document: its value, and the line of everything in it.

use std::num::NonZeroU32;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Location, SourceFile};
use crate::error::{Error, Kind, Result};
use crate::pointer::{self, Path};
use crate::typed;

/// Has the shape of the value that it belongs to: one child for each list item or map entry, in order.
#[derive(Clone, Default)]
pub(super) struct Lines {
    pub line: u32,
    /// The line of an earlier entry with the same key, which this one replaced.
    pub replaced: Option<NonZeroU32>,
    pub children: Box<[Lines]>,
}

impl Lines {
    pub fn new(line: u32, children: Vec<Lines>) -> Self {
        Self { line, replaced: None, children: children.into() }
    }

    fn renumber(&mut self, new: &dyn Fn(u32) -> u32) {
        self.line = new(self.line);
        self.children.iter_mut().for_each(|child| child.renumber(new));
    }

    fn blank(value: &Value) -> Self {
        let children = match value {
            Value::Array(items) => items.iter().map(Self::blank).collect(),
            Value::Object(fields) => fields.values().map(Self::blank).collect(),
            _ => Vec::new(),
        };
        Self::new(0, children)
    }
}

#[derive(Clone)]
pub struct Document {
    pub(super) value: Value,
    pub(super) lines: Lines,
    pub(super) file: Arc<SourceFile>,
}

/// A value that does not fit the type that it was read as.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub at: Location,
    pub message: String,
}

/// A key that stands twice in one map.
pub struct RepeatedKey {
    pub key: String,
    pub at: Location,
    pub earlier_line: u32,
}

impl From<Mismatch> for Error {
    fn from(mismatch: Mismatch) -> Self {
        Error::invalid(mismatch.at, mismatch.message)
    }
}

impl Document {
    /// A document that no user wrote.
    pub fn generated(name: &str, value: Value) -> Self {
        Self { lines: Lines::blank(&value), value, file: SourceFile::new(name, "") }
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The same document with another value. Lines stay right as long as existing entries keep their places.
    pub fn with_value(&self, value: Value) -> Self {
        Self { value, lines: self.lines.clone(), file: self.file.clone() }
    }

    /// Where the value at a JSON Pointer stands, or else its nearest ancestor that exists.
    pub fn locate(&self, pointer: &str) -> Location {
        Location::new(&self.file, self.descend(pointer).1.line)
    }

    /// From its first line to the line of its last value.
    pub fn span(&self) -> std::ops::RangeInclusive<u32> {
        fn last(lines: &Lines) -> u32 {
            lines.children.iter().map(last).fold(lines.line, u32::max)
        }
        self.lines.line..=last(&self.lines)
    }

    /// A copy of the part at a JSON Pointer, or of its nearest ancestor that exists.
    pub fn part(&self, pointer: &str) -> Self {
        let (value, lines) = self.descend(pointer);
        Self { value: value.clone(), lines: lines.clone(), file: self.file.clone() }
    }

    /// The part at a JSON Pointer, which leaves a null in its place.
    pub fn take(&mut self, pointer: &str) -> Option<Self> {
        let lines = self.descend(pointer).1.clone();
        Some(Self { value: self.value.pointer_mut(pointer)?.take(), lines, file: self.file.clone() })
    }

    fn descend(&self, pointer: &str) -> (&Value, &Lines) {
        let (mut value, mut lines) = (&self.value, &self.lines);
        for step in pointer::steps(pointer) {
            let child = match value {
                Value::Object(map) => {
                    map.iter().enumerate().find(|(_, (key, _))| **key == step).map(|(i, (_, v))| (i, v))
                }
                Value::Array(items) => step.parse().ok().and_then(|index: usize| Some((index, items.get(index)?))),
                _ => None,
            };
            let Some((index, child)) = child else { break };
            (value, lines) = (child, lines.children.get(index).unwrap_or(lines));
        }
        (value, lines)
    }

    /// The items of a list, or of the list under `key`.
    pub fn into_items(self, key: Option<&str>) -> Vec<Self> {
        let Self { value, lines, file } = self;
        let (list, lines) = match value {
            Value::Object(map) => {
                let mut entries = map.into_iter().zip(lines.children);
                entries.find(|((name, _), _)| Some(name.as_str()) == key).map(|((_, v), l)| (v, l)).unwrap_or_default()
            }
            list => (list, lines),
        };
        let Value::Array(items) = list else { return Vec::new() };
        items.into_iter().zip(lines.children).map(|(value, lines)| Self { value, lines, file: file.clone() }).collect()
    }

    /// Drops map entries whose value is null, as the Kubernetes API server does.
    pub fn prune_nulls(&mut self) {
        prune_nulls(&mut self.value, &mut self.lines);
    }

    /// Drops the map entries at these pointers, and those whose value is null.
    pub fn prune(&mut self, pointers: &[impl AsRef<str>]) {
        for pointer in pointers {
            self.value.pointer_mut(pointer.as_ref()).map(Value::take);
        }
        self.prune_nulls();
    }

    /// The YAML that the text at a JSON Pointer holds, as a ConfigMap's entry does, with its lines in this file.
    pub fn embedded(&self, pointer: &str) -> Result<Option<Self>> {
        let start = self.locate(pointer);
        let is_block = start.line_text().is_some_and(|line| line.contains(": |"));
        let outer_line = |line: u32| start.line + if is_block { line } else { 0 };
        let text: String = self.read(pointer)?;
        let parsed = crate::parse(&SourceFile::new("", text)).map_err(|error| match error.kind() {
            Kind::Input { at, cause } => {
                let message = format!("in `{}`: {cause}", pointer::dotted(pointer));
                Error::invalid(Location::new(&self.file, outer_line(at.line)), message)
            }
            _ => error,
        });
        Ok(parsed?.pop().map(|mut inner| {
            inner.prune_nulls();
            inner.lines.renumber(&outer_line);
            Self { file: self.file.clone(), ..inner }
        }))
    }

    pub fn repeated_keys(&self) -> Vec<RepeatedKey> {
        let mut found = Vec::new();
        self.find_repeats(&self.value, &self.lines, &mut found);
        found
    }

    fn find_repeats(&self, value: &Value, lines: &Lines, found: &mut Vec<RepeatedKey>) {
        for ((key, value), lines) in value.as_object().into_iter().flatten().zip(&lines.children) {
            if let Some(earlier) = lines.replaced {
                let at = Location::new(&self.file, lines.line);
                found.push(RepeatedKey { key: key.clone(), at, earlier_line: earlier.get() });
            }
            if !lines.children.is_empty() {
                self.find_repeats(value, lines, found);
            }
        }
        for (item, lines) in value.as_array().into_iter().flatten().zip(&lines.children) {
            self.find_repeats(item, lines, found);
        }
    }

    /// Reads the part at a JSON Pointer. A missing part reads as an empty map.
    pub fn read<T: DeserializeOwned>(&self, pointer: &str) -> Result<T, Mismatch> {
        self.read_noting_unknown(pointer, |_| ())
    }

    /// As [`Self::read`], and passes the pointer of each field that `T` does not have.
    pub fn read_noting_unknown<T: DeserializeOwned>(
        &self,
        pointer: &str,
        unknown: impl FnMut(String),
    ) -> Result<T, Mismatch> {
        let empty = Value::Object(Default::default());
        match typed::read(self.value.pointer(pointer).unwrap_or(&empty), &Path::At(pointer)) {
            Ok((typed, unread)) => {
                unread.into_iter().for_each(unknown);
                Ok(typed)
            }
            Err(misfit) => {
                let place = misfit.pointer.unwrap_or_default();
                let field = if place.is_empty() { String::new() } else { format!("`{}`: ", pointer::dotted(&place)) };
                Err(Mismatch { at: self.locate(&place), message: field + &misfit.message })
            }
        }
    }
}

fn prune_nulls(value: &mut Value, lines: &mut Lines) {
    match value {
        Value::Object(map) => {
            if map.values().any(Value::is_null) {
                let entries = map.values().zip(std::mem::take(&mut lines.children));
                lines.children = entries.filter(|(value, _)| !value.is_null()).map(|(_, lines)| lines).collect();
                map.retain(|_, value| !value.is_null());
            }
            map.values_mut().zip(&mut lines.children).for_each(|(value, lines)| prune_nulls(value, lines));
        }
        Value::Array(items) => items.iter_mut().zip(&mut lines.children).for_each(|(v, lines)| prune_nulls(v, lines)),
        _ => {}
    }
}

/// A string that people also type unquoted as a number or a boolean, such as a header value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) if number.is_f64() => {
                // YAML has already turned 1.30 into 1.3.
                Err(serde::de::Error::custom(
                    "this reads as a decimal number, which loses its spelling: put it in quotes",
                ))
            }
            scalar @ (Value::Number(_) | Value::Bool(_)) => Ok(Self(scalar.to_string())),
            _ => Err(serde::de::Error::custom("expected text")),
        }
    }
}

impl schemars::JsonSchema for Text {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "integer", "boolean"]})
    }
}
