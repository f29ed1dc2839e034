//! The buffer limit that a plugin sets on Higress (H12).
//!
//! Most modules of the Go SDK can set one, and few requests are large enough for it to matter. So on an Envoy that is
//! too old to apply it, a run goes on until a request shows that it would have mattered.

use serde_json::Value;

use super::{Change, Instrumenter, fork_module};
use crate::{Need, Observation};

/// Envoy's own, for a listener that states none.
const USUAL_LIMIT: u64 = 1 << 20;
/// Envoy's response code details for a body that outgrew the buffer.
const OVERFLOWS: [&str; 2] = ["request_payload_too_large", "response_payload_too_large"];

impl Instrumenter<'_> {
    /// Puts the harness's module on both sides of the filters that run a plugin, if that can set the limit.
    pub(super) fn with_buffer_limit(&mut self, name: &str, filters: Vec<Value>) -> Vec<Value> {
        let mut adapted = self.out.adapted.iter().filter(|adapted| adapted.name == name);
        if !adapted.any(|adapted| adapted.changes.contains(&Change::BufferLimit)) {
            return filters;
        }
        let least = Need::BufferLimit(name.to_owned()).least();
        if fork_module::LIBRARY.is_empty() || self.rig.version.is_none_or(|version| version < least) {
            self.out.code.unheeded_limits.push(name.to_owned());
            return filters;
        }
        let beside = |side| fork_module::filter(fork_module::BUFFER_LIMIT, &format!("{side}.{name}"), String::new());
        [vec![beside("before")], filters, vec![beside("behind")]].concat()
    }
}

/// Whether the request might have ended otherwise, had Envoy heeded the limits of these plugins.
pub(crate) fn missed(unheeded: &[String], listener: &Value, seen: &Observation) -> Option<Need> {
    let usual = listener["per_connection_buffer_limit_bytes"].as_u64().unwrap_or(USUAL_LIMIT);
    let has_overflowed = OVERFLOWS.contains(&seen.details.as_str()) || seen.is_body_cut;
    let has_mattered = seen.asked_limits.iter().any(|&asked| has_overflowed || u64::from(asked) < usual);
    // Once a plugin has let a response's headers pass, Envoy can only end the connection, and then reports nothing.
    let was_dropped = seen.is_closed && !seen.traffic.attempts.is_empty();
    let plugin = unheeded.iter().rfind(|name| seen.http.contains(name)).or(unheeded.last())?;
    (has_mattered || was_dropped).then(|| Need::BufferLimit(plugin.clone()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_limit_is_missed_if_it_was_asked_for_and_could_change_the_result() {
        let listener = json!({"per_connection_buffer_limit_bytes": 32768});
        let cases: [(&[u32], &str, bool); 5] = [
            (&[1 << 20], "request_payload_too_large", true),
            (&[1 << 20], "response_payload_too_large", true),
            (&[1 << 20], "via_upstream", false),
            (&[1 << 20, 100], "via_upstream", true),
            (&[], "request_payload_too_large", false),
        ];
        for (asked, details, expected) in cases {
            let seen = Observation { asked_limits: asked.into(), details: details.into(), ..Observation::default() };
            assert_eq!(missed(&["plugin".into()], &listener, &seen).is_some(), expected, "{asked:?} {details}");
            assert_eq!(missed(&[], &listener, &seen), None);
        }
    }
}
