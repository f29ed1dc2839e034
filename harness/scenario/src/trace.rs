//! The whole trace of a run, as the text that a golden holds.

use std::fmt::Write;

use chainproof_observe::{Observation, Outcome};
use itertools::join;

use crate::path_result::PathResult;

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
        self.status(seen);
        self.filters("  ", seen);
    }

    /// `reply` is what the client got.
    pub fn path(&mut self, name: &str, reply: &Observation, way: &PathResult) {
        let _ = writeln!(self.0, "- request: {}\n  client: {}", scalar(name), scalar(&way.client));
        self.status(reply);
        let _ = match &way.served_by {
            Some(server) => writeln!(self.0, "  served_by: {}", scalar(server)),
            None => writeln!(self.0, "  reached: false"),
        };
        if !way.hops.is_empty() {
            self.0 += "  hops:\n";
        }
        for hop in &way.hops {
            let _ = writeln!(self.0, "  - proxy: {}\n    role: {}\n    tls: {}", scalar(&hop.proxy), hop.role, hop.tls);
            if let Some(seen) = &hop.observation {
                self.filters("    ", seen);
            }
        }
    }

    fn status(&mut self, seen: &Observation) {
        if let Some(status) = seen.status {
            let _ = writeln!(self.0, "  status: {status}");
        } else if seen.is_closed {
            self.0 += "  status: closed\n";
        }
    }

    fn filters(&mut self, indent: &str, seen: &Observation) {
        for (key, names) in [("network", &seen.network), ("http", &seen.http), ("response", &seen.response)] {
            if !names.is_empty() {
                let _ = writeln!(self.0, "{indent}{key}: [{}]", join(names.iter().map(|name| scalar(name)), ", "));
            }
        }
    }

    pub fn into_text(self) -> String {
        self.0
    }
}
