//! YAML text to documents, within the stated limits.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::document::Lines;
use super::{Document, Location, SourceFile};
use crate::error::{Cause, Error, Result};
use crate::limits;

thread_local! {
    /// Text read from the current file. The parser's budgets count an alias's events, but not its bytes.
    static EXPANDED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// The file's documents, without the empty ones.
pub fn parse(file: &Arc<SourceFile>) -> Result<Vec<Document>> {
    check_count(file, b",\n", limits::NODES)?;
    EXPANDED_BYTES.set(0);
    let nodes: Vec<Spanned<Node>> =
        serde_saphyr::from_multiple_with_options(&file.text, options()).map_err(|error| explain(file, &error))?;
    let documents = nodes.into_iter().filter(|node| !node.value.0.is_null()).map(|node| {
        let (value, lines) = with_line(line_of(&node), node.value);
        Document { value, lines, file: file.clone() }
    });
    Ok(documents.collect())
}

/// Refuses a file with more `separators` than it may have values, long before a parser would have counted them.
pub fn check_count(file: &SourceFile, separators: &[u8], limit: usize) -> Result<()> {
    if file.text.len() <= limit || file.text.bytes().filter(|byte| separators.contains(byte)).count() <= limit {
        return Ok(());
    }
    let cause = Cause::Limit { what: "the number of values".to_owned(), limit: limit.to_string() };
    Err(Error::input(Location::new(&SourceFile::new(&file.name, ""), 1), cause))
}

pub fn to_yaml(value: &Value) -> String {
    // JSON is YAML, should the writer ever refuse a value.
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

fn options() -> serde_saphyr::Options {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = limits::NESTING;
    budget.max_nodes = limits::NODES;
    budget.max_events = usize::MAX;
    budget.max_documents = usize::MAX;
    budget.max_aliases = usize::MAX;
    budget.max_anchors = usize::MAX;
    budget.max_merge_keys = usize::MAX;
    budget.max_total_scalar_bytes = usize::MAX;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = limits::ALIAS_EVENTS;
    // A plugin may be called `n`. Fields that want a boolean take `yes` and `off` themselves.
    options.strict_booleans = true;
    options.emit_comments = false;
    options.with_snippet = false;
    options
}

fn explain(file: &Arc<SourceFile>, error: &serde_saphyr::Error) -> Error {
    let at = Location::new(file, error.location().map_or(1, |at| at.line() as u32));
    let message = error.to_string();
    let message = message.split(" at line ").next().unwrap_or_default().to_owned();
    let limit = |what: &str, limit: String| Cause::Limit { what: what.to_owned(), limit };
    let lower = message.to_lowercase();
    let cause = if EXPANDED_BYTES.get() > limits::EXPANDED_BYTES {
        limit("the text after alias expansion", format!("{} MB", limits::EXPANDED_BYTES >> 20))
    } else if lower.contains("replay") || lower.contains("recorded") {
        limit("alias expansion", format!("{} values", limits::ALIAS_EVENTS))
    } else if lower.contains("depth") || lower.contains("recursion") || lower.contains("nesting") {
        limit("nesting", format!("{} levels", limits::NESTING))
    } else if lower.contains("budget") {
        limit("the number of values", limits::NODES.to_string())
    } else if let Some(line) = template_line(file, at.line) {
        return Error::input(Location::new(file, line), Cause::Template);
    } else if let Some((line, found, name)) = look_alike(file, at.line) {
        let cause = format!("{message}. This line has {name} (U+{:04X}), which YAML reads as text", found as u32);
        return Error::input(Location::new(file, line), Cause::Syntax(cause));
    } else {
        Cause::Syntax(message)
    };
    Error::input(at, cause)
}

/// The template action that made parsing fail: on the failing line, or the directive just above it.
fn template_line(file: &SourceFile, failed: u32) -> Option<u32> {
    let opens_action = |line: &str| {
        let code = line.trim_start().trim_start_matches("- ");
        code.starts_with("{{") || code.split_once(": ").is_some_and(|(_, value)| value.trim_start().starts_with("{{"))
    };
    let lines = (1..=failed).zip(file.text.lines());
    let nearby = lines.filter(|(number, line)| !line.trim().is_empty() && number + 3 > failed);
    nearby.filter(|(_, line)| opens_action(line) || line.contains("{{-") || line.contains("{{ ")).map(|(n, _)| n).next()
}

/// A character that passes for YAML's punctuation, as web pages and input methods leave them. The parser often fails
/// one line after it.
fn look_alike(file: &SourceFile, failed: u32) -> Option<(u32, char, &'static str)> {
    let names =
        [('\u{a0}', "a no-break space"), ('\u{3000}', "a full-width space"), ('\u{ff1a}', "a full-width colon")];
    let mut nearby = (1..=failed).zip(file.text.lines()).filter(|(number, _)| number + 1 >= failed);
    nearby.find_map(|(number, line)| {
        // Past a key's own colon, or in a comment, they are ordinary text.
        let key = line.split(": ").next()?.split('#').next()?;
        names.into_iter().find(|(found, _)| key.contains(*found)).map(|(found, name)| (number, found, name))
    })
}

struct Node(Value, Box<[Lines]>);

fn line_of<T>(spanned: &Spanned<T>) -> u32 {
    spanned.referenced.line() as u32
}

fn with_line(line: u32, Node(value, children): Node) -> (Value, Lines) {
    (value, Lines { line, children })
}

fn spend<E: de::Error>(text: &str) -> Result<(), E> {
    EXPANDED_BYTES.set(EXPANDED_BYTES.get() + text.len());
    if EXPANDED_BYTES.get() > limits::EXPANDED_BYTES { Err(E::custom("too much text")) } else { Ok(()) }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

fn leaf<E>(value: impl Into<Value>) -> Result<Node, E> {
    Ok(Node(value.into(), Box::default()))
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        leaf(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        leaf(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        leaf(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        leaf(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Node, E> {
        spend(value)?;
        leaf(value)
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        leaf(())
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        leaf(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Node, A::Error> {
        let (mut items, mut children) = (Vec::new(), Vec::new());
        while let Some(item) = input.next_element::<Spanned<Node>>()? {
            let (value, lines) = with_line(line_of(&item), item.value);
            items.push(value);
            children.push(lines);
        }
        items.shrink_to_fit();
        Ok(Node(Value::Array(items), children.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Node, A::Error> {
        let (mut entries, mut children) = (Vec::new(), Vec::new());
        while let Some(key) = input.next_key::<Spanned<String>>()? {
            spend(&key.value)?;
            // Half of a cluster export, and of no use here.
            if key.value == "managedFields" {
                input.next_value::<IgnoredAny>()?;
                continue;
            }
            let (value, lines) = with_line(line_of(&key), input.next_value()?);
            entries.push((key.value, value));
            children.push(lines);
        }
        Ok(Node(Value::Object(Map::from_iter(entries)), children.into()))
    }
}
