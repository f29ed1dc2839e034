//! Hiding secrets in output that has a structure to keep.

use std::collections::HashSet;

use serde_json::Value;

use crate::harmless;
use crate::known::{Reach, Secrets};
use crate::placeholder::{self, REDACTED};
use crate::walk::{self, Visitor, json_in};
use crate::zones::Zone;

impl Secrets {
    /// JSON as text. Its keys are chainproof's own, unless they look like nothing that it would write.
    pub fn hide_in_json(&self, json: &str) -> String {
        let mut shown = String::with_capacity(json.len());
        let mut rest = json;
        while let Some((before, inside)) = rest.split_once('"') {
            let (text, after) = inside.split_at(json_string_length(inside));
            let is_own_key =
                after.starts_with("\":") && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
            let text = if is_own_key { text.to_owned() } else { self.hide(text) };
            shown.extend([before, "\"", &text, "\""]);
            rest = after.get(1..).unwrap_or_default();
        }
        shown + rest
    }

    /// HTML or XML in which all text has been escaped. The tags and the style sheet are left as they are.
    pub fn hide_in_markup(&self, markup: &str) -> String {
        let mut shown = String::with_capacity(markup.len());
        for part in markup.split_inclusive('<') {
            let (tag, text) = part.split_at(part.find('>').map_or(0, |end| end + 1));
            let mut holds_text = false;
            for piece in tag.split_inclusive('"') {
                shown += &if holds_text { self.hide(piece) } else { piece.to_owned() };
                holds_text = ["title=\"", "message=\"", "name=\"", "label=\""].iter().any(|name| piece.ends_with(name));
            }
            shown += &if tag.starts_with("style") { text.to_owned() } else { self.hide(text) };
        }
        shown
    }

    /// A field's old and new value. A script's new secrets are marked, so that the line that changed still shows.
    pub fn hide_in_change(&self, field: &str, from: &Value, to: &Value) -> [Value; 2] {
        let is_script = |value: &Value| value.as_str().is_some_and(|text| self.scripts.contains(text));
        if !is_script(from) || !is_script(to) {
            return [from, to].map(|value| self.hide_in_config(field, value));
        }
        let mut redact = Redact::default();
        let old = replaced(from, Zone::Script, &mut redact);
        redact.marks_new = true;
        [old, replaced(to, Zone::Script, &mut redact)]
    }

    /// A value of Envoy's config, in which a secret is hidden however short or common it is.
    pub(crate) fn hide_in_config(&self, field: &str, value: &Value) -> Value {
        match value {
            Value::Object(fields) => {
                fields.iter().map(|(name, inner)| (self.hide(name), self.hide_in_config(name, inner))).collect()
            }
            Value::Array(items) => items.iter().map(|item| self.hide_in_config(field, item)).collect(),
            Value::Number(number) if self.numbers.contains_key(&number.to_string()) => REDACTED.into(),
            Value::String(text) if self.scripts.contains(text) => replaced(value, Zone::Script, &mut Redact::default()),
            Value::String(text) if harmless::names_something(&harmless::folded(field), text) => self.hide(text).into(),
            Value::String(text) if self.numbers.contains_key(text) => REDACTED.into(),
            Value::String(text) => match json_in(text) {
                Some(inner) => self.hide_in_config(field, &inner).to_string().into(),
                None => self.hide(text).into(),
            },
            _ => value.clone(),
        }
    }

    /// A line of a file that has been learnt. Its comment was not learnt, and so is left out.
    pub fn hide_in_line(&self, line: &str) -> String {
        if self.are_shown {
            return line.to_owned();
        }
        let shown = self.hide_within(line, Reach::Input);
        match shown.split_once(" #") {
            Some((code, _comment)) => code.trim_end().to_owned(),
            None => shown,
        }
    }

    /// A line of a file that could not be read, so that any value may be secret. Its keys and punctuation stay.
    pub fn hide_in_unread_line(&self, line: &str) -> String {
        if self.are_shown {
            return line.to_owned();
        }
        let is_mark = |c: char| c.is_whitespace() || ":：,[]{}\"'".contains(c);
        let mut shown = String::new();
        let mut rest = line;
        while !rest.is_empty() {
            let (word, after) = rest.split_at(rest.find(is_mark).unwrap_or(rest.len()));
            let (marks, after) = after.split_at(after.find(|c| !is_mark(c)).unwrap_or(after.len()));
            let stays = is_structure(&shown, word, marks, after.is_empty());
            shown.extend([if stays { word } else { REDACTED }, marks]);
            rest = after;
        }
        shown
    }

    /// A manifest that is fit to commit. Equal secrets get equal placeholders, so what matched before still does.
    pub fn with_placeholders(&self, manifest: &Value) -> Value {
        if self.are_shown {
            return manifest.clone();
        }
        replaced(manifest, Zone::Outside, &mut Placeholders(self))
    }

    /// What [`Self::with_placeholders`] puts in the place of this text, if it is a secret.
    pub fn placeholder(&self, text: &str) -> Option<String> {
        self.numbers.get(text).copied().map(placeholder::numbered)
    }
}

/// The length of a JSON string's text, given all that follows its opening quote.
fn json_string_length(inside: &str) -> usize {
    let mut is_escaped = false;
    for (index, byte) in inside.bytes().enumerate() {
        if byte == b'"' && !is_escaped {
            return index;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    inside.len()
}

/// Whether a word of a line of YAML is a key, a part of a template or too short to be secret. `marks` follow it.
fn is_structure(before: &str, word: &str, marks: &str, is_last_word: bool) -> bool {
    let before = before.trim_end_matches(['"', '\'']).trim_end();
    let starts_entry = before.is_empty() || before.ends_with(['{', ',', '-']);
    let colon = marks.trim_start_matches(['"', '\'']);
    let has_colon = colon.starts_with('：') || (colon.starts_with(':') && (marks.len() > 1 || is_last_word));
    let is_key = starts_entry && has_colon && !harmless::has_random_word(word);
    let is_template = before.ends_with("{{") || word.starts_with(".Values.");
    is_key || is_template || word.len() < 2
}

/// A copy of the value, with the visitor's answers in the place of its secrets.
fn replaced(value: &Value, zone: Zone, visitor: &mut dyn Visitor) -> Value {
    walk::visit(value, zone, visitor).unwrap_or_else(|| value.clone())
}

#[derive(Default)]
struct Redact {
    /// The secrets from before `marks_new` was set.
    met: HashSet<String>,
    marks_new: bool,
}

impl Visitor for Redact {
    fn secret(&mut self, text: &str, _: Zone) -> Option<String> {
        if !self.marks_new {
            self.met.insert(text.to_owned());
        }
        Some(if self.met.contains(text) { REDACTED.to_owned() } else { format!("{REDACTED}(new)") })
    }
}

struct Placeholders<'a>(&'a Secrets);

impl Visitor for Placeholders<'_> {
    fn secret(&mut self, text: &str, zone: Zone) -> Option<String> {
        Some(match self.0.placeholder(text) {
            // Envoy would refuse anything else for a private key. This word is known from its dumps.
            _ if zone != Zone::Script && text.contains("PRIVATE KEY-----") => REDACTED.to_owned(),
            // It also checks the form of `basic_auth`'s users.
            Some(user) if zone == Zone::Envoy && text.contains(":{SHA}") => {
                format!("{user}:{{SHA}}{}=", "A".repeat(27))
            }
            placeholder => placeholder.unwrap_or_else(|| REDACTED.to_owned()),
        })
    }
}
