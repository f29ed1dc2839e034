//! The checks on a stage as a whole: what Envoy made of the config, the findings, and traffic during a change.

use chainproof_observe::error::{Error, Result};
use chainproof_observe::{Deployment, Observation, Outcome};
use chainproof_resources::finding::{Finding, Severity};
use chainproof_source::Location;

use crate::format::ListenerUpdate;
use crate::names::Names;
use crate::result::Failure;
use crate::stage::Expectations;

/// Whether Envoy served, rejected or held back the config as expected. `start` is where to point if the scenario does
/// not say which.
pub(crate) fn check_outcome(
    expected: &Expectations,
    outcome: &Outcome,
    names: &Names,
    start: &Location,
) -> Result<Option<Failure>> {
    let happened = match outcome.detail() {
        Some(detail) => format!("it is {}: {detail}", outcome.word()),
        None => "Envoy served it".to_owned(),
    };
    let failure = if let Some(text) = &expected.rejected {
        if matches!(outcome, Outcome::Rejected(message) if message.contains(&text.value)) {
            return Ok(None);
        }
        Failure::new(&text.at, format!("the config should be rejected with `{}`, but {happened}", text.value))
    } else if let Some(written) = &expected.warming {
        let name = names.resolve(&written.value, false).map_err(|cause| Error::invalid(written.at.clone(), cause))?;
        if matches!(outcome, Outcome::Warming(awaited) if awaited.contains(&name)) {
            return Ok(None);
        }
        Failure::new(&written.at, format!("the listener should wait for {name}, but {happened}"))
    } else {
        if *outcome == Outcome::Served {
            return Ok(None);
        }
        Failure::new(start, format!("the config should be served, but {happened}"))
    };
    Ok(Some(failure))
}

pub(crate) fn check_listener(expected: &Expectations, deployment: &Deployment) -> Option<Failure> {
    let expected = expected.listener.as_ref()?;
    // The old listener goes on serving when the new one is refused or held back.
    let is_replaced = deployment.outcome == Outcome::Served && deployment.replaces_listener;
    let message = match expected.value {
        ListenerUpdate::Kept if is_replaced => "the listener was replaced",
        ListenerUpdate::Replaced if !is_replaced => "the listener was kept",
        _ => return None,
    };
    Some(Failure::new(&expected.at, message.to_owned()))
}

pub(crate) fn check_findings(expected: &Expectations, found: &[Finding]) -> Vec<Failure> {
    let mut failures = Vec::new();
    let unexpected = |at, finding: &Finding| {
        Failure::new(at, format!("{} should not be reported, but is: {}", finding.code.name(), finding.message))
    };
    if let Some(codes) = &expected.findings {
        for code in &codes.value {
            if found.iter().all(|finding| finding.code != *code) {
                failures.push(Failure::new(&codes.at, format!("{} should be reported, but is not", code.name())));
            }
        }
        // An empty list allows notes alone.
        if codes.value.is_empty() {
            let serious = found.iter().filter(|finding| finding.severity != Severity::Note);
            failures.extend(serious.map(|finding| unexpected(&codes.at, finding)));
        }
    }
    if let Some(codes) = &expected.no_findings {
        let forbidden = found.iter().filter(|finding| codes.value.contains(&finding.code));
        failures.extend(forbidden.map(|finding| unexpected(&codes.at, finding)));
    }
    failures
}

/// Each request during a change must meet the old filters or the new ones, and never a mix. `during` starts with one
/// from before the change.
pub(crate) fn check_concurrent(during: &[Observation], after: &Observation) -> Option<String> {
    let Some(before) = during.first() else { return Some("no listener answered before the change".to_owned()) };
    let is_like =
        |a: &Observation, b: &Observation| (&a.network, &a.http, &a.response) == (&b.network, &b.http, &b.response);
    let odd = during.iter().find(|seen| !is_like(seen, before) && !is_like(seen, after))?;
    Some(format!("a request during the change saw neither the old order nor the new: {}", odd.http.join(", ")))
}
