//! The line of each part of a value.

use std::num::NonZeroU32;

use serde_json::Value;

/// Has the shape of the value that it belongs to: one child for each list item or map entry, in order.
#[derive(Clone, Default)]
pub(crate) struct Lines {
    pub line: u32,
    /// The line of an earlier entry with the same key, which this one replaced.
    pub replaced: Option<NonZeroU32>,
    pub children: Box<[Lines]>,
}

impl Lines {
    pub fn new(line: u32, children: Vec<Lines>) -> Self {
        Self { line, replaced: None, children: children.into() }
    }

    /// For a value that stands in no file.
    pub fn blank(value: &Value) -> Self {
        let children = match value {
            Value::Array(items) => items.iter().map(Self::blank).collect(),
            Value::Object(fields) => fields.values().map(Self::blank).collect(),
            _ => Vec::new(),
        };
        Self::new(0, children)
    }

    pub fn last(&self) -> u32 {
        self.children.iter().map(Self::last).fold(self.line, u32::max)
    }

    pub fn renumber(&mut self, new_number: &dyn Fn(u32) -> u32) {
        self.line = new_number(self.line);
        for child in &mut self.children {
            child.renumber(new_number);
        }
    }
}
