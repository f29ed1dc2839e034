//! The checks on a stage as a whole: what Envoy made of the config, the findings, and traffic during a change.

use chainproof_observe::error::{Error, Result};
use chainproof_observe::{Deployment, Observation, Outcome};
use chainproof_resources::finding::{Code, Finding, Severity};
use chainproof_source::Location;
use itertools::join;

use crate::format::ListenerFate;
use crate::stages::Wants;
use crate::{Failure, Names};

/// `start` is where to point when nothing was said of the outcome, and `found` may tell why it is not served.
pub(crate) fn check_deployment(
    wants: &Wants,
    deployment: &Deployment,
    names: &Names,
    start: &Location,
    found: &[Finding],
) -> Result<Option<Failure>> {
    let outcome = &deployment.outcome;
    let happened =
        outcome.detail().map_or("Envoy served it".to_owned(), |detail| format!("it is {}: {detail}", outcome.word()));
    let warming = wants.warming.as_ref().map(|(name, at)| {
        Ok::<_, Error>((names.resolve(name, false).map_err(|cause| Error::invalid(at.clone(), cause))?, at))
    });
    let unexpected = match (outcome, &wants.rejected, warming.transpose()?) {
        (Outcome::Rejected(message), Some((text, _)), _) if message.contains(text) => None,
        (_, Some((text, at)), _) => {
            Some(Failure::new(at, format!("the config should be rejected with `{text}`, but {happened}")))
        }
        (Outcome::Warming(names), _, Some((name, _))) if names.contains(&name) => None,
        (_, _, Some((name, at))) => {
            Some(Failure::new(at, format!("the listener should wait for {name}, but {happened}")))
        }
        (Outcome::Served, ..) => None,
        _ => {
            let causes = found.iter().filter(|f| {
                matches!(f.code, Code::AfterTerminal | Code::MissingTerminal | Code::MissingName | Code::EcdsMissing)
            });
            let note = Some(join(causes.map(|finding| format!("{}: {}", finding.at, finding.message)), "\n"))
                .filter(|note| !note.is_empty());
            Some(Failure { note, ..Failure::new(start, format!("the config should be served, but {happened}")) })
        }
    };
    // The old listener goes on serving when the new one is refused or held back.
    let is_replaced = *outcome == Outcome::Served && deployment.replaces_listener;
    let wrong_fate = wants.listener.as_ref().filter(|(fate, _)| (*fate == ListenerFate::Replaced) != is_replaced);
    let fate = if is_replaced { "replaced" } else { "kept" };
    Ok(unexpected.or(wrong_fate.map(|(_, at)| Failure::new(at, format!("the listener was {fate}")))))
}

pub(crate) fn check_findings(wants: &Wants, found: &[Finding]) -> Vec<Failure> {
    let mut failures = Vec::new();
    let unwanted = |at, finding: &Finding| {
        Failure::new(at, format!("{} should not be reported, but is: {}", finding.code.name(), finding.message))
    };
    if let Some((codes, at)) = &wants.findings {
        let missing = codes.iter().filter(|code| found.iter().all(|finding| finding.code != **code));
        failures
            .extend(missing.map(|code| Failure::new(at, format!("{} should be reported, but is not", code.name()))));
        failures.extend(
            found
                .iter()
                .filter(|finding| codes.is_empty() && finding.severity != Severity::Note)
                .map(|finding| unwanted(at, finding)),
        );
    }
    if let Some((codes, at)) = &wants.no_findings {
        failures
            .extend(found.iter().filter(|finding| codes.contains(&finding.code)).map(|finding| unwanted(at, finding)));
    }
    failures
}

/// `during` starts with a request from before the change.
pub(crate) fn blend(during: &[Observation], after: &Observation) -> Option<String> {
    let Some(before) = during.first() else { return Some("no listener answered before the change".to_owned()) };
    let is_like =
        |a: &Observation, b: &Observation| (&a.network, &a.http, &a.response) == (&b.network, &b.http, &b.response);
    let odd = during.iter().find(|seen| !is_like(seen, before) && !is_like(seen, after))?;
    Some(format!("a request during the change saw neither the old order nor the new: {}", odd.http.join(", ")))
}
