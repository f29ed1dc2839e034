//! Builds values and their lines from events.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;

use serde_json::map::Entry as Slot;
use serde_json::{Map, Value};

use super::events::{Event, Events};
use super::problem::{Failure, Problem};
use super::scalar::Version;
use crate::lines::Lines;

pub(super) struct Node {
    pub value: Value,
    pub lines: Lines,
}

/// The root of each document.
pub(super) fn read(text: &str, version: Version) -> Result<Vec<Node>, Failure> {
    let mut reader = Reader { events: Events::new(text), version };
    let mut roots = Vec::new();
    while let Some(first) = reader.next_inside()? {
        roots.push(reader.node(first, Place::Object)?);
    }
    Ok(roots)
}

/// Where in a document the reader is, as far as it takes to know an object's own `metadata`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Object,
    Metadata,
    Elsewhere,
}

impl Place {
    fn below(self, key: &str) -> Self {
        match (self, key) {
            (Self::Object, "metadata") => Self::Metadata,
            (Self::Object, "items") => Self::Object,
            _ => Self::Elsewhere,
        }
    }
}

struct Entry {
    key: String,
    /// Its line is that of the key.
    node: Node,
}

struct Reader<'a> {
    events: Events<'a>,
    version: Version,
}

impl<'a> Reader<'a> {
    /// The first event of the next item or key. `None` at the end of the list, the map or the file.
    fn next_inside(&mut self) -> Result<Option<Event<'a>>, Failure> {
        Ok(match self.events.next()? {
            Event::End => None,
            event => Some(event),
        })
    }

    /// Reads the value that starts with `first`.
    fn node(&mut self, first: Event, place: Place) -> Result<Node, Failure> {
        let line = self.events.line();
        let value = match first {
            Event::ListStart => return self.list(line, place),
            Event::MapStart => return Ok(into_map(line, self.entries(place)?)),
            Event::Scalar(scalar) => scalar.into_value(self.version).map_err(|problem| self.events.fail(problem))?,
            Event::End => Value::Null,
        };
        Ok(Node { value, lines: Lines::new(line, Vec::new()) })
    }

    fn list(&mut self, line: u32, place: Place) -> Result<Node, Failure> {
        let mut items = Vec::new();
        let mut children = Vec::new();
        while let Some(first) = self.next_inside()? {
            let item = self.node(first, place)?;
            items.push(item.value);
            children.push(item.lines);
        }
        items.shrink_to_fit();
        Ok(Node { value: Value::Array(items), lines: Lines::new(line, children) })
    }

    /// A map's own entries, and then those that `<<` adds.
    fn entries(&mut self, place: Place) -> Result<Vec<Entry>, Failure> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        while let Some(first) = self.next_inside()? {
            if matches!(&first, Event::Scalar(key) if key.is_merge_key()) {
                let source = self.events.next()?;
                self.merge(source, place, &mut merged)?;
            } else {
                entries.extend(self.entry(first, place)?);
            }
        }
        if !merged.is_empty() {
            let mut taken: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
            entries.extend(merged.into_iter().filter(|entry| taken.insert(entry.key.clone())));
        }
        Ok(entries)
    }

    /// `None` for an object's `managedFields`, which are half of a cluster export and of no use here.
    fn entry(&mut self, key: Event, place: Place) -> Result<Option<Entry>, Failure> {
        let line = self.events.line();
        let Event::Scalar(key) = key else {
            // A syntax error inside it says more.
            self.events.skip(&key)?;
            return Err(Failure { line, problem: Problem::KeyNotScalar });
        };
        let key = key.into_key(self.version).map_err(|problem| self.events.fail(problem))?;

        let first = self.events.next()?;
        if place == Place::Metadata && key == "managedFields" {
            self.events.skip(&first)?;
            return Ok(None);
        }
        let mut node = self.node(first, place.below(&key))?;
        node.lines.line = line;
        Ok(Some(Entry { key, node }))
    }

    /// Reads the value of a `<<`, which is a map or a list of maps.
    fn merge(&mut self, first: Event, place: Place, merged: &mut Vec<Entry>) -> Result<(), Failure> {
        match first {
            Event::MapStart => merged.extend(self.entries(place)?),
            Event::ListStart => {
                while let Some(item) = self.next_inside()? {
                    self.merge(item, place, merged)?;
                }
            }
            Event::Scalar(scalar) if scalar.is_null() => {}
            _ => return Err(self.events.fail(Problem::MergeOfScalar)),
        }
        Ok(())
    }
}

/// Of two entries with one key, the later wins, in the place of the earlier.
fn into_map(line: u32, entries: Vec<Entry>) -> Node {
    let mut map = Map::with_capacity(entries.len());
    let mut children = Vec::with_capacity(entries.len());
    let mut repeats = Vec::new();
    for Entry { key, node } in entries {
        match map.entry(key) {
            Slot::Vacant(slot) => {
                slot.insert(node.value);
                children.push(node.lines);
            }
            Slot::Occupied(mut slot) => {
                slot.insert(node.value);
                repeats.push((slot.key().clone(), node.lines));
            }
        }
    }
    if !repeats.is_empty() {
        let positions: HashMap<_, _> = map.keys().zip(0..).collect();
        for (key, lines) in repeats {
            let earlier: &mut Lines = &mut children[positions[&key]];
            *earlier = Lines { replaced: NonZeroU32::new(earlier.line), ..lines };
        }
    }
    Node { value: Value::Object(map), lines: Lines::new(line, children) }
}
