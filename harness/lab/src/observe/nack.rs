//! Envoy's message for a config that it rejects, without the copy of that config that it may hold.

use chainproof_envoy::{Breakdown, Envoy};
use chainproof_xds::proto;
use serde_json::Value;

const VERDICT: &str = "Proto constraint validation failed";
const CUT: &str = "...(truncated)";

pub(super) async fn readable(envoy: &Envoy, nack: String) -> Result<String, Breakdown> {
    if !nack.ends_with(CUT) {
        return Ok(without_dump(&nack));
    }
    // The verdict comes after the copy, and a NACK holds only 4 kB. The admin interface has all of a listener's message.
    let states = envoy.admin("/config_dump?resource=dynamic_listeners&mask=name,error_state.details");
    let states: Value =
        serde_json::from_str(&envoy.within(|| "its whole error".to_owned(), states).await?).unwrap_or_default();
    let whole = proto::find_within(&states, &|state| {
        Some((state["name"].as_str()?, state["error_state"]["details"].as_str()?))
    });
    Ok(without_dump(
        &whole.map_or(nack, |(name, details)| format!("Error adding/updating listener(s) {name}: {details}")),
    ))
}

/// The copy may hold keys, and holds the harness's own filters.
fn without_dump(message: &str) -> String {
    let subject =
        message.split_once(": ").map(|(subject, _)| subject).filter(|subject| subject.starts_with("Error adding"));
    let verdict = match message.rfind(VERDICT) {
        Some(start) => message[start..].lines().next().unwrap_or_default().to_owned(),
        None if message.ends_with(CUT) => format!("{VERDICT}, and Envoy cut its message off before the cause"),
        None => return message.trim().to_owned(),
    };
    subject.map_or(verdict.clone(), |subject| format!("{subject}: {verdict}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_of_the_config_is_dropped_and_the_verdict_kept() {
        let message = format!("Error adding/updating listener(s) a: \nkey: \"secret\"\n: {VERDICT} (x: is required)\n");
        assert_eq!(without_dump(&message), format!("Error adding/updating listener(s) a: {VERDICT} (x: is required)"));
        assert!(!without_dump(&format!("key: \"secret\"{CUT}")).contains("secret"));
        assert_eq!(without_dump("terminal filter must be last\n"), "terminal filter must be last");
    }
}
