//! The parts of a Lua script that may be secret: its strings, its comments, and words and numbers that look like keys.

use std::ops::Range;

use crate::harmless::{is_amount, is_common, is_path, is_random, is_trivial};
use crate::telling::is_credential_parameter;

/// The first argument of these is the name of a header, of a cluster or of a module.
const TAKE_A_NAME: [&str; 7] = [":get(", ":add(", ":replace(", ":remove(", ":set(", ":httpCall(", "require("];
const TAKE_A_MESSAGE: [&str; 5] = ["error(", ":logInfo(", ":logWarn(", ":logErr(", ":logCritical("];

pub(crate) fn secret_parts(script: &str) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut at = 0;
    while let Some(first) = script[at..].chars().next() {
        let rest = &script[at..];
        let comment = if rest.starts_with("--") { 2 } else { 0 };
        let (inner, length) = if let Some((inner, length)) = long_bracket(&rest[comment..]) {
            (comment + inner.start..comment + inner.end, comment + length)
        } else if comment > 0 {
            let end = rest.find('\n').unwrap_or(rest.len());
            (end - rest[comment..end].trim_start().len()..end, end)
        } else if matches!(first, '"' | '\'') {
            let end = string_end(rest);
            (1..end, (end + 1).min(rest.len()))
        } else {
            let word = &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len())];
            if word.parse().map_or_else(|_| is_random(word), |number| !is_amount(number)) {
                parts.push(at..at + word.len());
            }
            at += word.len().max(first.len_utf8());
            continue;
        };
        if !is_harmless(&rest[inner.clone()], script[..at].trim_end()) {
            parts.push(at + inner.start..at + inner.end);
        }
        at += length;
    }
    parts
}

fn is_harmless(text: &str, code_before: &str) -> bool {
    let is_in_place_of_name = code_before.ends_with('[') && text.starts_with("x-");
    let is_name = is_in_place_of_name || TAKE_A_NAME.iter().any(|call| code_before.ends_with(call));
    let is_header = ["content-type", "content-length", ":authority", ":scheme"].contains(&text);
    let is_message = TAKE_A_MESSAGE.iter().any(|call| code_before.ends_with(call)) && is_sentence(text);
    is_name || is_header || is_message || text.len() < 4 || is_trivial(text) || is_path(text) || is_common(text)
}

/// A few ordinary words, none of which announces a credential.
fn is_sentence(text: &str) -> bool {
    let is_ordinary = |word: &str| {
        let word = word.trim_end_matches([':', ',', '.', '!']);
        word.len() <= 10 && word.bytes().all(|byte| byte.is_ascii_lowercase()) && !is_credential_parameter(word)
    };
    text.contains(' ') && text.to_ascii_lowercase().split(' ').all(is_ordinary)
}

/// The text inside `[==[ … ]==]`, and the length of it all.
fn long_bracket(code: &str) -> Option<(Range<usize>, usize)> {
    let after = code.strip_prefix('[')?;
    let level = after.len() - after.trim_start_matches('=').len();
    let inside = after[level..].strip_prefix('[')?;
    let start = level + 2;
    let end = start + inside.find(&format!("]{}]", "=".repeat(level))).unwrap_or(inside.len());
    Some((start..end, (end + start).min(code.len())))
}

/// Where the string that `code` starts with is closed, or else where its line ends.
fn string_end(code: &str) -> usize {
    let bytes = code.as_bytes();
    let mut at = 1;
    while at < bytes.len() && bytes[at] != bytes[0] && bytes[at] != b'\n' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at.min(bytes.len())
}
