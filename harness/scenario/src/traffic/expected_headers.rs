//! What is expected of headers and trailers.

use std::collections::BTreeMap;

use chainproof_observe::error::Result;
use chainproof_source::{Text, pointer_step};
use http::HeaderName;
use itertools::join;

use crate::file::Scenario;
use crate::format::Texts;

/// What a request has beside real headers.
const PSEUDO_HEADERS: [&str; 3] = [":path", ":authority", ":method"];

/// A text is all the lines of a header, joined with commas. A list is its lines, and null means absent.
pub type ExpectedHeaders = BTreeMap<String, Option<Texts>>;

/// A header that is not as expected, with both values in words.
pub(super) struct WrongHeader<'a> {
    pub name: &'a str,
    pub expected: String,
    pub observed: String,
}

fn shown<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    let lines = join(lines.into_iter().map(|line| format!("`{line}`")), " and then ");
    if lines.is_empty() { "absent".to_owned() } else { lines }
}

pub(super) fn wrong_headers(
    expected: &ExpectedHeaders,
    lines_of: impl Fn(&str) -> Vec<String>,
) -> Vec<WrongHeader<'_>> {
    let mut wrong = Vec::new();
    for (name, texts) in expected {
        let mut lines = lines_of(name);
        if matches!(texts, Some(Texts::One(_))) && lines.len() > 1 {
            lines = vec![lines.join(",")];
        }
        let meant = || texts.iter().flat_map(Texts::all).map(|Text(text)| text);
        if !meant().eq(&lines) {
            wrong.push(WrongHeader { name, expected: shown(meant()), observed: shown(&lines) });
        }
    }
    wrong
}

impl std::fmt::Display for WrongHeader<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} should be {}, but is {}", self.name, self.expected, self.observed)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Message {
    Request,
    Response,
}

impl Scenario {
    /// Refuses a name that no such message can have, or that each has and is to be absent.
    pub(super) fn check_header_names(&self, expected: &ExpectedHeaders, of: Message, pointer: &str) -> Result<()> {
        for (name, value) in expected {
            let is_pseudo = of == Message::Request && PSEUDO_HEADERS.contains(&name.as_str());
            let cause = if is_pseudo && value.as_ref().is_none_or(|texts| texts.all().is_empty()) {
                format!("every request has `{name}`, so it is never absent")
            } else if !is_pseudo && HeaderName::try_from(name).is_err() {
                format!("`{name}` is not a header name")
            } else {
                continue;
            };
            return Err(self.invalid(&format!("{pointer}/{}", pointer_step(name)), cause));
        }
        Ok(())
    }
}
