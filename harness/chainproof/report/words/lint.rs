//! The summary of `lint`.

use chainproof_resources::finding::Severity;
use chainproof_scenario::answers::lint::Linted;
use chainproof_text::plural;
use itertools::join;

/// Such as `1 error, 0 warnings, 2 notes`.
pub fn counts(linted: &Linted) -> String {
    let nouns = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "note")];
    nouns.map(|(severity, noun)| plural(linted.count(severity), noun)).join(", ")
}

/// Such as `in istio-1.30, for 3 proxies`.
pub fn scope(linted: &Linted) -> String {
    let proxies = match &linted.proxies[..] {
        [] => "no proxy, since the input gives none".to_owned(),
        [only] => format!("the {only}"),
        several => format!("{} proxies", several.len()),
    };
    let mut scope = format!("in {}, for {proxies}", linted.control_plane);
    match &linted.environments[..] {
        [] => {}
        [only] => scope += &format!(" of {only}"),
        several => scope += &format!(" of {}", plural(several.len(), "environment")),
    }
    if let Some(validation) = &linted.validation
        && !validation.envoys.is_empty()
    {
        scope += &format!(", on Envoy {}", join(&validation.envoys, ", "));
    }
    scope
}
