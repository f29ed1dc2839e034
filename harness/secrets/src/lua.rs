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
        if let Some(Literal { text, length }) = comment(rest).or_else(|| string(rest)) {
            if !is_harmless(&rest[text.clone()], script[..at].trim_end()) {
                parts.push(at + text.start..at + text.end);
            }
            at += length;
        } else {
            let word = &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len())];
            if looks_like_key(word) {
                parts.push(at..at + word.len());
            }
            at += word.len().max(first.len_utf8());
        }
    }
    parts
}

fn looks_like_key(word: &str) -> bool {
    match word.parse() {
        Ok(number) => !is_amount(number),
        Err(_) => is_random(word),
    }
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

/// A string or a comment at the start of some code.
struct Literal {
    /// Without its delimiters.
    text: Range<usize>,
    /// With them.
    length: usize,
}

fn comment(code: &str) -> Option<Literal> {
    const DASHES: &str = "--";
    let body = code.strip_prefix(DASHES)?;
    let Literal { text, length } = long_bracket(body).unwrap_or_else(|| {
        let end = body.find('\n').unwrap_or(body.len());
        Literal { text: end - body[..end].trim_start().len()..end, length: end }
    });
    let shift = DASHES.len();
    Some(Literal { text: shift + text.start..shift + text.end, length: shift + length })
}

/// A string that is not closed ends with its line.
fn string(code: &str) -> Option<Literal> {
    let bytes = code.as_bytes();
    let [quote @ (b'"' | b'\''), ..] = bytes else { return long_bracket(code) };
    let mut end = 1;
    while end < bytes.len() && bytes[end] != *quote && bytes[end] != b'\n' {
        end += if bytes[end] == b'\\' { 2 } else { 1 };
    }
    Some(Literal { text: 1..end.min(bytes.len()), length: (end + 1).min(bytes.len()) })
}

/// Such as `[==[ … ]==]`.
fn long_bracket(code: &str) -> Option<Literal> {
    let after = code.strip_prefix('[')?;
    let level = after.len() - after.trim_start_matches('=').len();
    let inside = after[level..].strip_prefix('[')?;
    let bracket_length = level + 2;
    let end = bracket_length + inside.find(&format!("]{}]", "=".repeat(level))).unwrap_or(inside.len());
    Some(Literal { text: bracket_length..end, length: (end + bracket_length).min(code.len()) })
}
