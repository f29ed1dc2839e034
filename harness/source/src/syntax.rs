//! Why a file is not YAML, in the user's terms.

use std::sync::Arc;

use crate::error::{Cause, Error};
use crate::{Location, SourceFile, limits};

pub(super) fn explain(file: &Arc<SourceFile>, error: &serde_saphyr::Error, expanded_bytes: usize) -> Error {
    let at = Location::new(file, error.location().map_or(1, |at| at.line() as u32));
    let message = error.to_string();
    let message = message.split(" at line ").next().unwrap_or_default().to_owned();
    let limit = |what: &str, limit: String| Cause::Limit { what: what.to_owned(), limit };
    let lower = message.to_lowercase();
    let cause = if expanded_bytes > limits::EXPANDED_BYTES {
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
