//! Goldens: the whole trace of a run, in insta's snapshot format.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use chainproof_text::join;

use super::Failure;
use crate::error::Result;
use crate::observe::{Observation, Outcome};

/// As insta writes it for the scenario tests.
const HEADER: &str = "---\nsource: harness/tests/scenarios.rs\n---\n";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum GoldenMode {
    #[default]
    Compare,
    Bless,
    /// The caller compares.
    Leave,
}

/// Holds only what is the same on every Envoy version and runtime.
#[derive(Default)]
pub(super) struct Golden(String);

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || " ._-/~".contains(c))
        && !text.ends_with(' ');
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

impl Golden {
    pub fn stage(&mut self, name: Option<&str>, outcome: &Outcome) {
        let _ = match name {
            Some(name) => writeln!(self.0, "- step: {}\n  outcome: {}", scalar(name), outcome.word()),
            None => writeln!(self.0, "- outcome: {}", outcome.word()),
        };
    }

    pub fn request(&mut self, name: &str, seen: &Observation) {
        let _ = writeln!(self.0, "- request: {}", scalar(name));
        let status = seen.status.map(|status| status.to_string()).or(seen.is_closed.then(|| "closed".to_owned()));
        let lists = [("network", &seen.network), ("http", &seen.http), ("response", &seen.response)];
        let lists = lists.map(|(key, names)| {
            (key, (!names.is_empty()).then(|| format!("[{}]", join(names.iter().map(|name| scalar(name)), ", "))))
        });
        for (key, value) in [("status", status)].into_iter().chain(lists) {
            self.0.extend(value.map(|value| format!("  {key}: {value}\n")));
        }
    }

    pub fn into_text(self) -> String {
        self.0
    }
}

/// `stem` is the golden's path without its dialect and extension.
pub(super) fn path(stem: &Path, dialect: &str, version: &str) -> PathBuf {
    let named = |tail: String| {
        let mut path = stem.as_os_str().to_owned();
        path.push(tail);
        PathBuf::from(path)
    };
    Some(named(format!("@{dialect}@{version}.snap")))
        .filter(|own| own.exists())
        .unwrap_or_else(|| named(format!("@{dialect}.snap")))
}

pub(super) fn check(path: &Path, text: &str, mode: GoldenMode) -> Result<Option<Failure>> {
    if mode == GoldenMode::Leave {
        return Ok(None);
    }
    let file = path.exists().then(|| chainproof_source::read(path)).transpose()?;
    let held = file.as_ref().map(|file| {
        let body = file.text.lines().skip(1).skip_while(|line| *line != "---").skip(1);
        format!("{}\n", join(body.map(str::trim_end), "\n").trim())
    });
    Ok(match (held, mode) {
        (Some(held), _) if held == text => None,
        (_, GoldenMode::Bless) => {
            chainproof_source::write_atomically(path, [HEADER, text].concat().as_bytes()).map(|()| None)?
        }
        (Some(held), _) => {
            // One name a line, so that the diff shows the one that moved.
            let [held, text] =
                [&held, text].map(|text| text.replace(": [", ":\n    ").replace(", ", "\n    ").replace("]\n", "\n"));
            let diff =
                similar::TextDiff::from_lines(&held, &text).unified_diff().header("golden", "observed").to_string();
            let message = format!(
                "the trace differs from the golden {}. If the change is meant, rerun with --bless",
                path.display()
            );
            Some(Failure { message, note: Some(diff), ..Failure::default() })
        }
        (None, _) => {
            let message =
                format!("the golden {} is missing. Rerun with --bless, and read what it writes", path.display());
            Some(Failure { message, ..Failure::default() })
        }
    })
}
