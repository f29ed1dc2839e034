//! The words of an edit or of a change, by which the two are matched.

use std::collections::HashSet;

use chainproof_resources::Meta;
use serde_json::Value;

/// The fields that say which item of a list this is.
const NAMING_FIELDS: [&str; 6] = ["name", "host", "hosts", "hostnames", "match", "issuer"];

/// Names and values in one spelling, so that `failureModeAllow` meets `failure_mode_allow`.
#[derive(Default)]
pub(super) struct Words(HashSet<String>);

impl Words {
    /// What names the resource, and the list items on the way to a field of it.
    pub fn around(meta: &Meta, pointer: &str) -> Self {
        let mut words = Self::default();
        words.add_text(&meta.name);
        let ends = pointer.match_indices('/').map(|(end, _)| end).skip(1);
        for parent in ends.filter_map(|end| meta.document().value().pointer(&pointer[..end])) {
            for field in NAMING_FIELDS {
                words.add_value(&parent[field]);
            }
        }
        words
    }

    pub fn add_change(&mut self, path: &str, from: &Value, to: &Value) {
        for field in path.split('/').filter(|step| step.parse::<usize>().is_err()) {
            self.add_text(&field.replace("~1", "/"));
        }
        self.add_value(from);
        self.add_value(to);
    }

    pub fn add_value(&mut self, value: &Value) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::Number(number) => self.add_text(&number.to_string()),
            Value::String(text) => self.add_text(text),
            Value::Array(items) => {
                for item in items {
                    self.add_value(item);
                }
            }
            Value::Object(fields) => {
                for (key, inner) in fields {
                    self.add_text(key);
                    self.add_value(inner);
                }
            }
        }
    }

    pub fn add_text(&mut self, text: &str) {
        let is_separator = |letter: char| !letter.is_alphanumeric() && !matches!(letter, '-' | '_');
        let words = text.split(is_separator).filter(|word| !word.is_empty());
        self.0.extend(words.map(|word| word.replace('_', "").to_lowercase()));
    }

    pub fn into_set(self) -> HashSet<String> {
        self.0
    }
}
