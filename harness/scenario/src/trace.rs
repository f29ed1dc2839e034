//! The whole trace of a run, as the text that a golden holds.

use std::fmt::Write;

use chainproof_observe::{Observation, Outcome};
use itertools::join;

/// How every trace starts.
pub(crate) const OPENING: &str = "- outcome: ";

/// Holds only what is the same on every Envoy version and runtime.
#[derive(Default)]
pub(crate) struct Trace(String);

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || " ._-/~".contains(c))
        && !text.ends_with(' ');
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

impl Trace {
    pub fn stage(&mut self, name: Option<&str>, outcome: &Outcome) {
        let _ = match name {
            Some(name) => writeln!(self.0, "- step: {}\n  outcome: {}", scalar(name), outcome.word()),
            None => writeln!(self.0, "{OPENING}{}", outcome.word()),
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
