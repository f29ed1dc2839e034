//! Keeps track of what the model takes from a resource, so that the rest can be reported.

use std::borrow::Cow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chainproof_source::pointer::is_within;
use chainproof_source::{Document, Mismatch};
use serde::de::DeserializeOwned;

#[derive(Default)]
pub struct Reading(Mutex<Notes>);

/// Places in the resource, as JSON Pointers.
#[derive(Default)]
pub struct Notes {
    /// Fields that the API server drops, so that no control plane sees them.
    pub pruned: Vec<String>,
    /// Fields that no reader has. `None` until the spec is read.
    pub unread: Option<Vec<String>>,
    /// Values that a reader cannot model.
    pub left_out: Vec<LeftOut>,
}

/// A part of a resource that the model has no place for.
pub struct LeftOut {
    pub pointer: String,
    /// Such as "the filter type ExtensionRef".
    pub what: String,
}

impl LeftOut {
    pub fn new(pointer: impl Into<String>, what: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), what: what.into() }
    }
}

impl Reading {
    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads what the API server leaves of `spec`, and notes the fields that no reader so far has had.
    pub fn read_spec<T: DeserializeOwned>(&self, document: &Document) -> Result<T, Mismatch> {
        let mut notes = self.notes();
        let mut document = Cow::Borrowed(document);
        if !notes.pruned.is_empty() {
            document.to_mut().prune(&notes.pruned);
        }
        let mut unread = Vec::new();
        let spec = document.read_noting_unknown("/spec", |pointer| unread.push(pointer))?;
        notes.unread = Some(match notes.unread.take() {
            Some(earlier) => unread_by_both(&earlier, &unread),
            None => unread,
        });
        Ok(spec)
    }
}

fn unread_by_both(first: &[String], second: &[String]) -> Vec<String> {
    let covered = |pointer: &&String, others: &[String]| others.iter().any(|other| is_within(pointer, other));
    let from_second = second.iter().filter(|pointer| covered(pointer, first) && !first.contains(pointer));
    first.iter().filter(|pointer| covered(pointer, second)).chain(from_second).cloned().collect()
}
