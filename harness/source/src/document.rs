//! One YAML document: its value, and the line of everything in it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::lines::Lines;
use crate::location::{Location, SourceFile};
use crate::patched::Patched;
use crate::pointer::{self, Path};
use crate::typed;

#[derive(Clone)]
pub struct Document {
    pub(crate) value: Value,
    pub(crate) lines: Lines,
    pub(crate) file: Arc<SourceFile>,
    pub(crate) patched: Patched,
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
    pub(crate) fn new(value: Value, lines: Lines, file: &Arc<SourceFile>) -> Self {
        Self { value, lines, file: file.clone(), patched: Patched::default() }
    }

    /// A document that no user wrote.
    pub fn generated(name: &str, value: Value) -> Self {
        let lines = Lines::blank(&value);
        Self::new(value, lines, &SourceFile::new(name, ""))
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The same document with another value. Lines stay right as long as existing entries keep their places.
    pub fn with_value(&self, value: Value) -> Self {
        Self { value, lines: self.lines.clone(), file: self.file.clone(), patched: self.patched.clone() }
    }

    /// Where the value at a JSON Pointer stands, or else its nearest ancestor that exists.
    pub fn locate(&self, pointer: &str) -> Location {
        let (_, lines) = self.descend(pointer);
        let own = Location::new(&self.file, lines.line);
        match self.patched.line_of(pointer) {
            Some(patch) => patch.clone().patching(own),
            None => own,
        }
    }

    /// From its first line to the line of its last value.
    pub fn span(&self) -> RangeInclusive<u32> {
        self.lines.line..=self.lines.last()
    }

    /// A copy of the part at a JSON Pointer, or of its nearest ancestor that exists.
    pub fn part(&self, pointer: &str) -> Self {
        let (value, lines) = self.descend(pointer);
        Self { patched: self.patched.within(pointer), ..Self::new(value.clone(), lines.clone(), &self.file) }
    }

    /// The part at a JSON Pointer, which leaves a null in its place.
    pub fn take(&mut self, pointer: &str) -> Option<Self> {
        let (_, lines) = self.descend(pointer);
        let lines = lines.clone();
        let value = self.value.pointer_mut(pointer)?.take();
        Some(Self { patched: self.patched.within(pointer), ..Self::new(value, lines, &self.file) })
    }

    /// Follows a JSON Pointer as far as it leads.
    fn descend(&self, pointer: &str) -> (&Value, &Lines) {
        let mut value = &self.value;
        let mut lines = &self.lines;
        for step in pointer::steps(pointer) {
            let Some((position, child)) = child_at(value, &step) else { break };
            value = child;
            lines = lines.children.get(position).unwrap_or(lines);
        }
        (value, lines)
    }

    /// The items of a list, or of the list under `key`.
    pub fn into_items(self, key: Option<&str>) -> Vec<Self> {
        let Self { value, lines, file, .. } = self;
        let document = |(value, lines)| Self::new(value, lines, &file);
        match value {
            Value::Array(items) => items.into_iter().zip(lines.children).map(document).collect(),
            Value::Object(map) => {
                let mut entries = map.into_iter().zip(lines.children);
                match entries.find(|((name, _), _)| Some(name.as_str()) == key) {
                    Some(((_, list), lines)) => document((list, lines)).into_items(None),
                    None => Vec::new(),
                }
            }
            _ => Vec::new(),
        }
    }

    /// Drops map entries whose value is null, as the Kubernetes API server does.
    pub fn prune_nulls(&mut self) {
        prune_nulls(&mut self.value, &mut self.lines);
    }

    /// Drops the map entries at these pointers, and those whose value is null.
    pub fn prune(&mut self, pointers: &[impl AsRef<str>]) {
        for pointer in pointers {
            if let Some(value) = self.value.pointer_mut(pointer.as_ref()) {
                *value = Value::Null;
            }
        }
        self.prune_nulls();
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
        let empty = Value::Object(Map::new());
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

/// The child that a step of a pointer names, with its position among the children.
fn child_at<'a>(value: &'a Value, step: &str) -> Option<(usize, &'a Value)> {
    match value {
        Value::Object(map) => {
            let (position, (_, child)) = map.iter().enumerate().find(|(_, (key, _))| *key == step)?;
            Some((position, child))
        }
        Value::Array(items) => {
            let position: usize = step.parse().ok()?;
            Some((position, items.get(position)?))
        }
        _ => None,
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
            for (field, lines) in map.values_mut().zip(&mut lines.children) {
                prune_nulls(field, lines);
            }
        }
        Value::Array(items) => {
            for (item, lines) in items.iter_mut().zip(&mut lines.children) {
                prune_nulls(item, lines);
            }
        }
        _ => {}
    }
}
