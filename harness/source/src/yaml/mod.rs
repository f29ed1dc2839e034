//! YAML text to documents, within the stated limits.

mod events;
mod problem;
mod repair;
mod scalar;
mod tag;
#[cfg(test)]
mod tests;
mod tree;

use std::borrow::Cow;
use std::sync::Arc;

use problem::{Failure, Problem};
use repair::Repair;
use scalar::Version;
use serde_json::Value;

use crate::document::Document;
use crate::error::{Cause, Error, Result};
use crate::location::{Location, SourceFile};
use crate::{json, limits};

/// The file's documents as kubectl reads them, without the empty ones.
pub fn parse(file: &Arc<SourceFile>) -> Result<Vec<Document>> {
    parse_as(file, Version::Yaml11)
}

/// The documents of a file of chainproof's own. There `no` is a word and a repeated key an error, but the manifests
/// inside it are read as by [`parse`].
pub fn parse_own(file: &Arc<SourceFile>) -> Result<Vec<Document>> {
    let mut documents = parse_as(file, Version::Yaml12)?;
    for document in &documents {
        if !is_manifest(&document.value) {
            refuse_repeated_keys(document)?;
        }
    }
    if may_read_two_ways(&file.text) {
        for (own, for_kubectl) in documents.iter_mut().zip(parse(file)?) {
            take_manifests(&mut own.value, for_kubectl.value);
        }
    }
    Ok(documents)
}

/// Whether any word, be it only in a comment, could be a scalar on which YAML 1.1 and 1.2 differ.
fn may_read_two_ways(text: &str) -> bool {
    const BOOLEANS: [&str; 8] = ["y", "n", "yes", "no", "on", "off", "true", "false"];
    let is_doubtful = |word: &str| match word.trim_start_matches(['+', '-']).as_bytes() {
        b"true" | b"false" | b"0" => false,
        [b'1'..=b'9', rest @ ..] => rest.len() > 17 || rest.iter().any(|byte| b"._eE".contains(byte)),
        [b'0' | b'.' | b'!', ..] => true,
        _ => BOOLEANS.iter().any(|boolean| word.eq_ignore_ascii_case(boolean)),
    };
    let is_boundary = |c: char| c.is_whitespace() || matches!(c, ',' | ':' | '[' | ']' | '{' | '}' | '\u{feff}');
    text.split(is_boundary).any(is_doubtful)
}

fn is_manifest(value: &Value) -> bool {
    value.get("apiVersion").is_some()
}

fn refuse_repeated_keys(document: &Document) -> Result<()> {
    let Some(repeat) = document.repeated_keys().into_iter().next() else { return Ok(()) };
    let cause = format!("`{}` is also on line {}", repeat.key, repeat.earlier_line);
    Err(Error::input(repeat.at, Cause::Syntax(cause)))
}

/// Replaces each manifest in `own` by the same one as kubectl reads it.
fn take_manifests(own: &mut Value, for_kubectl: Value) {
    match (own, for_kubectl) {
        (own, manifest) if is_manifest(&manifest) => *own = manifest,
        (Value::Array(own), Value::Array(for_kubectl)) => {
            for (own, for_kubectl) in own.iter_mut().zip(for_kubectl) {
                take_manifests(own, for_kubectl);
            }
        }
        (Value::Object(own), Value::Object(for_kubectl)) => {
            for (own, for_kubectl) in own.values_mut().zip(for_kubectl.into_values()) {
                take_manifests(own, for_kubectl);
            }
        }
        _ => {}
    }
}

fn parse_as(file: &Arc<SourceFile>, version: Version) -> Result<Vec<Document>> {
    if crate::is_encrypted(file.text.as_bytes()) {
        return Err(Error::input(Location::without_text(&file.name, 1), Cause::Encrypted));
    }
    limits::check_count(file, b",\n", limits::NODES)?;
    if let Some(documents) = json::parse(file) {
        return Ok(documents);
    }
    let roots = read_repairing(without_inner_marks(&file.text), version).map_err(|failure| failure.explain(file))?;
    let filled = roots.into_iter().filter(|root| !root.value.is_null());
    Ok(filled.map(|root| Document::new(root.value, root.lines, file)).collect())
}

fn read_repairing(mut text: Cow<str>, version: Version) -> Result<Vec<tree::Node>, Failure> {
    for _ in 0..Repair::most_in(&text) {
        let read = tree::read(&text, version);
        match &read {
            Err(Failure { problem: Problem::Irregular(repair), .. }) => match repair.apply(&text) {
                Some(repaired) => text = repaired.into(),
                None => return read,
            },
            _ => return read,
        }
    }
    tree::read(&text, version)
}

/// kubectl reads each document by itself, so files that were joined may each have a byte order mark.
fn without_inner_marks(text: &str) -> Cow<'_, str> {
    if text.contains("\n\u{feff}") { text.replace("\n\u{feff}", "\n").into() } else { text.into() }
}

pub fn to_yaml(value: &Value) -> String {
    // JSON is YAML, should the writer ever refuse a value.
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}
