//! Builds values and their lines from the YAML parser's output.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::num::NonZeroU32;

use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use crate::document::Lines;
use crate::limits;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalars {
    /// `no` is false and 0755 is octal, as for kubectl.
    Yaml11,
    Yaml12,
}

/// Where in a document the parser is, as far as it takes to know an object's own `metadata`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Object,
    Metadata,
    Elsewhere,
}

// `Spanned` takes no seed, so what the visitor needs to know cannot be passed down.
thread_local! {
    /// Text read from the current file. The parser's budgets count an alias's events, but not its bytes.
    static EXPANDED_BYTES: Cell<usize> = const { Cell::new(0) };
    static PLACE: Cell<Place> = const { Cell::new(Place::Object) };
    static SCALARS: Cell<Scalars> = const { Cell::new(Scalars::Yaml11) };
    /// The file's text, while numbers that overflow are to keep their spelling.
    static SPELLING: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub(super) struct Failure {
    pub error: Box<serde_saphyr::Error>,
    /// The text that had been read by then.
    pub expanded_bytes: usize,
}

pub(super) fn read(
    text: &str,
    options: serde_saphyr::Options,
    scalars: Scalars,
    keeps_spelling: bool,
) -> Result<Vec<(Value, Lines)>, Failure> {
    EXPANDED_BYTES.set(0);
    PLACE.set(Place::Object);
    SCALARS.set(scalars);
    SPELLING.set(keeps_spelling.then(|| text.to_owned()));
    let nodes = serde_saphyr::from_multiple_with_options::<Spanned<Node>>(text, options);
    let documents = nodes.map(|nodes| nodes.into_iter().map(placed).collect());
    SPELLING.set(None);
    documents.map_err(|error| Failure { error: error.into(), expanded_bytes: EXPANDED_BYTES.get() })
}

enum Node {
    Value(Value, Vec<Lines>),
    Overflow,
}

fn placed(node: Spanned<Node>) -> (Value, Lines) {
    let line = node.referenced.line() as u32;
    let Node::Value(value, children) = node.value else {
        let span = node.defined.span();
        let spelling = SPELLING.with_borrow(|text| {
            let start = span.byte_offset()? as usize;
            Some(text.as_ref()?.get(start..start + span.byte_len()? as usize)?.to_owned())
        });
        return (spelling.into(), Lines::new(line, Vec::new()));
    };
    (value, Lines::new(line, children))
}

fn spend<E: de::Error>(text: &str) -> Result<(), E> {
    let spent = EXPANDED_BYTES.get() + text.len();
    EXPANDED_BYTES.set(spent);
    if spent > limits::EXPANDED_BYTES { Err(E::custom("too much text")) } else { Ok(()) }
}

/// kubectl turns a key that YAML 1.1 reads as a boolean into `true` or `false`.
fn key_text(key: Spanned<String>) -> String {
    let is_plain = key.value.len() <= 3 && key.defined.span().len() == key.value.len() as u64;
    match key.value.as_str() {
        _ if !is_plain || SCALARS.get() == Scalars::Yaml12 => key.value,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => "true".to_owned(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => "false".to_owned(),
        _ => key.value,
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

fn leaf<E>(value: impl Into<Value>) -> Result<Node, E> {
    Ok(Node::Value(value.into(), Vec::new()))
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

    fn visit_i128<E>(self, value: i128) -> Result<Node, E> {
        leaf(value as f64)
    }

    fn visit_u128<E>(self, value: u128) -> Result<Node, E> {
        leaf(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        let is_whole = value.fract() == 0.0 && value.abs() < i64::MAX as f64;
        match value {
            _ if !value.is_finite() => Ok(Node::Overflow),
            // In the JSON that kubectl sends, 1.0 is 1.
            _ if is_whole && SCALARS.get() == Scalars::Yaml11 => leaf(value as i64),
            _ => leaf(value),
        }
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
        while let Some((value, lines)) = input.next_element()?.map(placed) {
            items.push(value);
            children.push(lines);
        }
        items.shrink_to_fit();
        Ok(Node::Value(Value::Array(items), children))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Node, A::Error> {
        let (place, keeps_spelling) = (PLACE.get(), SPELLING.with_borrow(Option::is_some));
        let mut entries = Vec::new();
        while let Some(key) = input.next_key::<Spanned<String>>()? {
            spend(&key.value)?;
            PLACE.set(match (place, key.value.as_str()) {
                // Half of a cluster export, and of no use here.
                (Place::Metadata, "managedFields") => {
                    input.next_value::<IgnoredAny>()?;
                    continue;
                }
                (Place::Object, "metadata") => Place::Metadata,
                (Place::Object, "items") => Place::Object,
                _ => Place::Elsewhere,
            });
            let (value, lines) = match keeps_spelling {
                true => placed(input.next_value()?),
                false => match input.next_value()? {
                    Node::Value(value, children) => (value, Lines::new(0, children)),
                    Node::Overflow => return Err(de::Error::custom("a number is too large")),
                },
            };
            let line = key.referenced.line() as u32;
            entries.push((key_text(key), value, Lines { line, ..lines }));
        }
        PLACE.set(place);
        Ok(into_map(entries))
    }
}

/// Of two entries with one key, the later wins.
fn into_map(entries: Vec<(String, Value, Lines)>) -> Node {
    let mut map = Map::with_capacity(entries.len());
    let mut children: Vec<Lines> = Vec::with_capacity(entries.len());
    let mut repeats = Vec::new();
    for (key, value, lines) in entries {
        match map.entry(key) {
            serde_json::map::Entry::Vacant(entry) => {
                entry.insert(value);
                children.push(lines);
            }
            serde_json::map::Entry::Occupied(mut entry) => {
                entry.insert(value);
                repeats.push((entry.key().clone(), lines));
            }
        }
    }
    if !repeats.is_empty() {
        let places: std::collections::HashMap<_, _> = map.keys().zip(0..).collect();
        for (key, lines) in repeats {
            let earlier = &mut children[places[&key]];
            *earlier = Lines { replaced: NonZeroU32::new(earlier.line), ..lines };
        }
    }
    Node::Value(Value::Object(map), children)
}
