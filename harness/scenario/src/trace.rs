//! The whole trace of a run, as the text that a golden holds.

use std::fmt::Write;

use chainproof_observe::{Observation, Outcome};
use itertools::join;

/// How every trace starts.
pub(crate) const OPENING: &str = "- outcome: ";

/// Holds only what is the same on every Envoy version and runtime.
#[derive(Default)]
pub(crate) struct Trace(String);

/// As YAML, in quotes unless it is plainly harmless.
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
        if let Some(status) = seen.status {
            let _ = writeln!(self.0, "  status: {status}");
        } else if seen.is_closed {
            self.0 += "  status: closed\n";
        }
        for (key, names) in [("network", &seen.network), ("http", &seen.http), ("response", &seen.response)] {
            if !names.is_empty() {
                let _ = writeln!(self.0, "  {key}: [{}]", join(names.iter().map(|name| scalar(name)), ", "));
            }
        }
    }

    pub fn into_text(self) -> String {
        self.0
    }
}
