//! The parts of a document that a patch in another file has set.

use serde_json::Value;

use crate::document::Document;
use crate::location::Location;
use crate::pointer;

/// Each part by its JSON Pointer, with the line that set it. Of two for one part, the later holds.
#[derive(Clone, Default)]
pub(crate) struct Patched(Vec<(String, Location)>);

impl Patched {
    /// The line that set this part, or else the nearest part that holds it.
    pub fn line_of(&self, pointer: &str) -> Option<&Location> {
        let holding = self.0.iter().filter(|(part, _)| pointer::is_within(pointer, part));
        holding.max_by_key(|(part, _)| part.len()).map(|(_, at)| at)
    }

    /// The same, for the document that the part at `pointer` makes.
    pub fn within(&self, pointer: &str) -> Self {
        let whole = self.line_of(pointer).map(|at| (String::new(), at.clone()));
        let inside = self.0.iter().filter(|(part, _)| pointer::is_within(part, pointer));
        Self(whole.into_iter().chain(inside.map(|(part, at)| (part[pointer.len()..].to_owned(), at.clone()))).collect())
    }
}

impl Document {
    /// Gives the lines of `patch` to what it sets at `pointer`: all that both have, and that `original` did not.
    pub fn credit_patch(&mut self, pointer: &str, patch: &Document, original: &Value) {
        let Some(result) = self.value.pointer(pointer) else { return };
        let parts = Parts { result, patch: &patch.value, original: original.pointer(pointer).unwrap_or(&Value::Null) };
        let mut set = Vec::new();
        parts.find_set(pointer, "", &mut set);
        self.patched.0.extend(set.into_iter().map(|(part, in_patch)| (part, patch.locate(&in_patch))));
    }
}

/// One part as each document has it.
#[derive(Clone, Copy)]
struct Parts<'a> {
    result: &'a Value,
    patch: &'a Value,
    original: &'a Value,
}

impl Parts<'_> {
    /// Adds the pointers, in the result and in the patch, of each part that the patch sets.
    fn find_set(mut self, in_result: &str, in_patch: &str, set: &mut Vec<(String, String)>) {
        if self.result == self.original {
            return;
        }
        if self.result == self.patch {
            set.push((in_result.to_owned(), in_patch.to_owned()));
            // All of it is written in the patch, whatever the original had too.
            self.original = &Value::Null;
        }
        for (key, result) in self.result.as_object().into_iter().flatten() {
            let Some(patch) = self.patch.get(key) else { continue };
            let step = pointer::escape(key);
            let parts = Self { result, patch, original: &self.original[key] };
            parts.find_set(&format!("{in_result}/{step}"), &format!("{in_patch}/{step}"), set);
        }
        for (index, result) in self.result.as_array().into_iter().flatten().enumerate() {
            let Some((position, patch)) = same_item(result, self.patch) else { continue };
            let original = same_item(result, self.original).map_or(&Value::Null, |(_, item)| item);
            let parts = Self { result, patch, original };
            parts.find_set(&format!("{in_result}/{index}"), &format!("{in_patch}/{position}"), set);
        }
    }
}

/// Kubernetes merges the items of most of its lists by name.
fn same_item<'a>(item: &Value, list: &'a Value) -> Option<(usize, &'a Value)> {
    let is_same = |other: &Value| other == item || item.get("name").is_some_and(|name| *name == other["name"]);
    list.as_array()?.iter().enumerate().find(|(_, other)| is_same(other))
}

#[cfg(test)]
mod tests {
    use crate::{SourceFile, parse};

    #[test]
    fn a_part_has_the_line_of_the_patch_that_set_it() {
        let document = |name, text| parse(&SourceFile::new(name, text)).unwrap().remove(0);
        let base = document("base", "kept: 1\nset: 1\npods:\n- {name: a, size: 1}\n- {name: b, size: 1}\nhosts: [x]");
        let patch = document("patch", "kept: 1\nset: 2\nlost: 2\npods:\n- {name: b, size: 2}\nhosts:\n- x\n- z");
        let result = "{kept: 1, set: 2, lost: 3, pods: [{name: b, size: 2}, {name: a, size: 1}], hosts: [x, z]}";
        let mut rendered = base.made_into(document("", result).value().clone());
        rendered.credit_patch("", &patch, base.value());
        for (pointer, line, in_resource) in [
            ("/kept", "base:1", "base:1"),
            ("/set", "patch:2", "base:2"),
            ("/lost", "base:1", "base:1"),
            ("/pods/0/size", "patch:5", "base:5"),
            ("/pods/1/size", "base:4", "base:4"),
            ("/hosts/0", "patch:7", "base:6"),
            ("/hosts/1/missing", "patch:8", "base:6"),
        ] {
            let at = rendered.locate(pointer);
            assert_eq!([at.to_string(), at.in_resource().to_string()], [line, in_resource], "{pointer}");
        }
        assert_eq!(rendered.part("/hosts").locate("/1").to_string(), "patch:8");
    }
}
