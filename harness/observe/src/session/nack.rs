//! Envoy's message for a config that it rejects, without the harness's names or the copy of that config.

use std::collections::HashSet;

use chainproof_envoy::{Breakdown, Envoy};
use chainproof_xds::proto::items;
use itertools::join;
use serde_json::Value;

use crate::instrument::{CHECK_MARK, ROUTES_LISTENER, without_tags};

const VERDICT: &str = "Proto constraint validation failed";
const UNPARSED: &str = "Unable to parse JSON as proto";
const CUT: &str = "...(truncated)";
const LISTENERS: &str = "Error adding/updating listener(s) ";

/// There is a NACK for each type that Envoy rejected. `suffix` is what the run's names end with.
pub(crate) async fn readable(envoy: &Envoy, nacks: Vec<String>, suffix: &str) -> Result<String, Breakdown> {
    let mut faults = Vec::new();
    for nack in nacks {
        let is_cut = nack.ends_with(CUT);
        let whole = if is_cut { whole_errors(envoy, suffix).await? } else { Vec::new() };
        match nack.strip_prefix(LISTENERS) {
            _ if !whole.is_empty() => faults.extend(whole),
            Some(listed) => faults.extend(split_listeners(listed, suffix)),
            None => faults.push(Fault { listener: None, cause: nack }),
        }
    }
    Ok(describe(faults, suffix))
}

struct Fault {
    listener: Option<String>,
    cause: String,
}

/// The verdict comes after a copy of the config, and a NACK holds only 4 kB. The admin interface has all of a
/// listener's message.
async fn whole_errors(envoy: &Envoy, suffix: &str) -> Result<Vec<Fault>, Breakdown> {
    let states = envoy.admin("/config_dump?resource=dynamic_listeners&mask=name,error_state.details");
    let states = envoy.within(|| "its whole error".to_owned(), states).await?;
    let states: Value = serde_json::from_str(&states).unwrap_or_default();
    let fault = |state: &Value| {
        let listener = state["name"].as_str().filter(|name| name.contains(suffix))?;
        Some(Fault { listener: Some(listener.to_owned()), cause: state["error_state"]["details"].as_str()?.to_owned() })
    };
    Ok(items(&states["configs"]).iter().filter_map(fault).collect())
}

/// Envoy starts a line with each listener's name.
fn split_listeners(listed: &str, suffix: &str) -> Vec<Fault> {
    let mut faults: Vec<Fault> = Vec::new();
    for line in listed.lines() {
        let named = line.split_once(&format!("{suffix}: ")).filter(|(name, _)| !name.contains(": "));
        match (named, faults.last_mut()) {
            (Some((name, cause)), _) => faults.push(Fault { listener: Some(name.to_owned()), cause: cause.to_owned() }),
            (None, Some(fault)) => fault.cause.extend(["\n", line]),
            (None, None) => faults.push(Fault { listener: None, cause: line.to_owned() }),
        }
    }
    faults
}

/// A listener that is dialled is also validated as planned, and so are its routes. Each fault is said once.
fn describe(faults: Vec<Fault>, suffix: &str) -> String {
    let plain = |text: &str| without_tags(&without_check_marks(&text.replace(suffix, "")));
    let mut said = HashSet::new();
    let lines = faults.iter().filter_map(|fault| {
        let cause = plain(&without_dump(&fault.cause));
        // Lua's name for a script is its start, cut short.
        let gist = cause.rsplit("\"]:").next().unwrap_or_default().to_owned();
        said.insert(gist).then(|| match fault.listener.as_deref().map(plain) {
            Some(listener) if listener == ROUTES_LISTENER => format!("Error in a route configuration: {cause}"),
            Some(listener) => format!("{LISTENERS}{listener}: {cause}"),
            None => cause,
        })
    });
    join(lines, "\n")
}

fn without_check_marks(text: &str) -> String {
    let mut pieces = text.split(CHECK_MARK);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |plain, piece| plain + piece.trim_start_matches(|c: char| c.is_ascii_digit()))
}

/// A message without Envoy's copy of the rejected config, which may hold keys and holds the harness's own filters.
pub fn without_dump(message: &str) -> String {
    let subject =
        message.split_once(": ").map(|(subject, _)| subject).filter(|subject| subject.starts_with("Error adding"));
    let verdict = match message.rfind(VERDICT) {
        Some(start) => message[start..].lines().next().unwrap_or_default().to_owned(),
        None if message.ends_with(CUT) => format!("{VERDICT}, and Envoy cut its message off before the cause"),
        // The copy of a TypedStruct comes last.
        None if message.contains(UNPARSED) => match message.split_once("): {") {
            Some((cause, _copy)) => return join(cause.split_whitespace(), " ") + ")",
            None => return message.trim().to_owned(),
        },
        None => return message.trim().to_owned(),
    };
    subject.map_or(verdict.clone(), |subject| format!("{subject}: {verdict}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_of_the_config_is_dropped_and_the_verdict_kept() {
        let message = format!("Error adding/updating cluster(s) a: \nkey: \"secret\"\n: {VERDICT} (x: is required)\n");
        assert_eq!(without_dump(&message), format!("Error adding/updating cluster(s) a: {VERDICT} (x: is required)"));
        assert_eq!(without_dump(&format!("{UNPARSED} (bad  key): {{\"secret\":1}}")), format!("{UNPARSED} (bad key)"));
        assert!(!without_dump(&format!("key: \"secret\"{CUT}")).contains("secret"));
        assert_eq!(without_dump("terminal filter must be last\n"), "terminal filter must be last");
    }

    #[test]
    fn each_fault_is_said_once_and_under_the_users_names() {
        let listed = format!("a~run1: no\nrouter\na{CHECK_MARK}2~run1: no\nrouter\nb{CHECK_MARK}2~run1: no address\n");
        let expected = format!("{LISTENERS}a: no\nrouter\n{LISTENERS}b: no address");
        assert_eq!(describe(split_listeners(&listed, "~run1"), "~run1"), expected);
    }
}
