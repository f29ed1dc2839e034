//! The parser's events with aliases expanded, counted against the stated limits.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde_saphyr::granit_parser::{self as parser, Parser, StrInput};

use super::problem::{Failure, Problem};
use super::repair::Repair;
use super::scalar::Scalar;
use super::tag::{Shape, Tag};
use crate::limits;

#[derive(Clone)]
pub(super) enum Event<'a> {
    Scalar(Scalar<'a>),
    ListStart,
    MapStart,
    /// Of the innermost list or map, or of the file.
    End,
}

/// What stands in the text.
#[derive(Clone)]
enum Written<'a> {
    Event(Event<'a>),
    /// With the place in the recording of the value that it repeats.
    Alias(Range<usize>),
}

/// A value with an anchor, whose end is still to come.
struct OpenAnchor {
    id: usize,
    /// How many lists and maps are around it.
    depth: usize,
    /// Its place in the recording.
    start: usize,
}

pub(super) struct Events<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    /// Of the latest event. All that an alias repeats is on the alias's line.
    line: u32,
    depth: usize,
    /// All that is written under the anchors of this document.
    recording: Vec<Written<'a>>,
    open_anchors: Vec<OpenAnchor>,
    /// The place in the recording of each anchor's value.
    anchors: HashMap<usize, Range<usize>>,
    /// What is left of each alias that is being expanded, outermost first.
    replays: Vec<Range<usize>>,
    spent: Spent,
}

/// How much of each limit the file has used.
#[derive(Default)]
struct Spent {
    values: usize,
    replayed_events: usize,
    text_bytes: usize,
}

impl<'a> Events<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            parser: Parser::new_from_str_with_options(text, parser::options! { emit_comments: false }),
            line: 1,
            depth: 0,
            recording: Vec::new(),
            open_anchors: Vec::new(),
            anchors: HashMap::new(),
            replays: Vec::new(),
            spent: Spent::default(),
        }
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    /// A failure at the latest event.
    pub fn fail(&self, problem: Problem) -> Failure {
        Failure { line: self.line, problem }
    }

    /// The values of the documents follow each other, with nothing between them.
    pub fn next(&mut self) -> Result<Event<'a>, Failure> {
        loop {
            let written = match self.next_replayed() {
                Some(written) => written,
                None => self.next_parsed()?,
            };
            match written {
                Written::Alias(value) => self.replays.push(value),
                Written::Event(event) => {
                    self.count(&event).map_err(|problem| self.fail(problem))?;
                    return Ok(event);
                }
            }
        }
    }

    /// Passes over the rest of the value that starts with `first`.
    pub fn skip(&mut self, first: &Event) -> Result<(), Failure> {
        if matches!(first, Event::ListStart | Event::MapStart) {
            let inside = self.depth;
            while self.depth >= inside {
                self.next()?;
            }
        }
        Ok(())
    }

    fn count(&mut self, event: &Event) -> Result<(), Problem> {
        match event {
            Event::Scalar(scalar) => {
                self.spent.values += 1;
                self.spent.text_bytes += scalar.text.len();
            }
            Event::ListStart | Event::MapStart => {
                self.spent.values += 1;
                self.depth += 1;
            }
            Event::End => self.depth = self.depth.saturating_sub(1),
        }
        if !self.replays.is_empty() {
            self.spent.replayed_events += 1;
        }

        if self.spent.replayed_events > limits::ALIAS_EVENTS || self.recording.len() > limits::ALIAS_EVENTS {
            Err(Problem::TooManyAliasedValues)
        } else if self.spent.values > limits::NODES {
            Err(Problem::TooManyValues)
        } else if self.depth > limits::NESTING {
            Err(Problem::TooDeep)
        } else if self.spent.text_bytes > limits::EXPANDED_BYTES {
            Err(Problem::TooMuchText)
        } else {
            Ok(())
        }
    }

    fn next_replayed(&mut self) -> Option<Written<'a>> {
        loop {
            match self.replays.last_mut()?.next() {
                Some(index) => return Some(self.recording[index].clone()),
                None => self.replays.pop(),
            };
        }
    }

    fn next_parsed(&mut self) -> Result<Written<'a>, Failure> {
        while let Some(parsed) = self.parser.next() {
            let (event, span) = parsed?;
            self.line = span.start.line() as u32;
            if matches!(&event, parser::Event::Scalar { style, .. } if style.is_plain())
                && let Some(repair) = span.byte_range().and_then(|word| Repair::of_trailing_colon(self.text, word))
            {
                return Err(self.fail(Problem::Irregular(repair)));
            }
            let anchor = event.anchor_id();
            if let Some(written) = self.translate(event).map_err(|problem| self.fail(problem))? {
                self.record(&written, anchor);
                return Ok(written);
            }
        }
        Ok(Written::Event(Event::End))
    }

    /// `None` for an event that is no part of a value.
    fn translate(&mut self, event: parser::Event<'a>) -> Result<Option<Written<'a>>, Problem> {
        let checked = |tag: Option<Cow<parser::Tag>>, shape| Tag::read(tag.as_deref(), shape);
        let event = match event {
            parser::Event::Scalar { value, style, tag, .. } => {
                Event::Scalar(Scalar { text: value, is_plain: style.is_plain(), tag: checked(tag, Shape::Scalar)? })
            }
            parser::Event::SequenceStart { tag, .. } => {
                checked(tag, Shape::List)?;
                Event::ListStart
            }
            parser::Event::MappingStart { tag, .. } => {
                checked(tag, Shape::Map)?;
                Event::MapStart
            }
            parser::Event::SequenceEnd { .. } | parser::Event::MappingEnd { .. } => Event::End,
            parser::Event::Alias { anchor_id, .. } => return Ok(Some(Written::Alias(self.anchored(anchor_id)?))),
            parser::Event::DocumentStart { .. } => {
                self.recording.clear();
                self.anchors.clear();
                return Ok(None);
            }
            _ => return Ok(None),
        };
        Ok(Some(Written::Event(event)))
    }

    fn anchored(&self, id: usize) -> Result<Range<usize>, Problem> {
        match self.anchors.get(&id) {
            Some(value) => Ok(value.clone()),
            // A value that holds itself has no end.
            None if self.open_anchors.iter().any(|open| open.id == id) => Err(Problem::TooDeep),
            None => Err(Problem::UnknownAnchor),
        }
    }

    fn record(&mut self, written: &Written<'a>, anchor: Option<usize>) {
        if let Some(id) = anchor {
            self.open_anchors.push(OpenAnchor { id, depth: self.depth, start: self.recording.len() });
        }
        let Some(innermost) = self.open_anchors.last() else { return };
        self.recording.push(written.clone());
        let is_complete = match written {
            Written::Event(Event::Scalar(_)) => self.depth == innermost.depth,
            Written::Event(Event::End) => self.depth == innermost.depth + 1,
            _ => false,
        };
        if is_complete {
            self.anchors.insert(innermost.id, innermost.start..self.recording.len());
            self.open_anchors.pop();
        }
    }
}
