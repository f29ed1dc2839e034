//! Documents that a tool made from others, with the lines of what the user wrote.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::document::Document;
use crate::lines::Lines;
use crate::location::SourceFile;

impl Document {
    /// A value that was made from this document. What the tool added has the line of the nearest part that holds it.
    pub fn made_into(&self, value: Value) -> Self {
        let lines = traced(&value, &self.value, &self.lines);
        Self::new(value, lines, &self.file)
    }

    /// The same value, at other lines of another file.
    pub fn moved_to(mut self, file: &Arc<SourceFile>, new_number: &dyn Fn(u32) -> u32) -> Self {
        self.lines.renumber(new_number);
        Self { file: file.clone(), ..self }
    }

    /// A map with this document as its one entry.
    pub fn under(self, key: &str) -> Self {
        let value = Value::Object(Map::from_iter([(key.to_owned(), self.value)]));
        Self::new(value, Lines::new(self.lines.line, vec![self.lines]), &self.file)
    }
}

fn traced(value: &Value, source: &Value, lines: &Lines) -> Lines {
    let child = |value: &Value, found: Option<(usize, &Value)>| match found
        .and_then(|(position, source)| Some((source, lines.children.get(position)?)))
    {
        Some((source, lines)) => traced(value, source, lines),
        None => traced(value, &Value::Null, &Lines::new(lines.line, Vec::new())),
    };
    let children = match value {
        Value::Object(fields) => {
            let written = |key: &String| {
                let mut entries = source.as_object().into_iter().flatten().enumerate();
                entries.find_map(|(position, (name, field))| (name == key).then_some((position, field)))
            };
            fields.iter().map(|(key, field)| child(field, written(key))).collect()
        }
        Value::Array(items) => {
            let written = source.as_array().map_or(&[][..], Vec::as_slice);
            items.iter().enumerate().map(|(index, item)| child(item, counterpart(item, index, written))).collect()
        }
        _ => Vec::new(),
    };
    Lines::new(lines.line, children)
}

/// A patch may have moved the item, or changed it where it stands.
fn counterpart<'a>(item: &Value, index: usize, written: &'a [Value]) -> Option<(usize, &'a Value)> {
    let in_place = written.get(index).map(|source| (index, source));
    let is_same =
        |(_, source): &(usize, &Value)| *source == item || item.get("name").is_some_and(|name| *name == source["name"]);
    in_place.filter(is_same).or_else(|| written.iter().enumerate().find(is_same)).or(in_place)
}
