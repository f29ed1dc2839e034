//! Expectations that could not fail, or that are never checked. Each is an error in the scenario.

use chainproof_observe::error::{Error, Result};
use chainproof_resources::dialect::Dialect;
use chainproof_resources::finding::Code;
use chainproof_source::{Location, pointer_step};
use hyper::header::HeaderName;

use crate::Scenario;
use crate::format::Expect;
use crate::stages::{Stage, Wanted};

/// What `upstream_headers` takes beside real headers.
const PSEUDO_HEADERS: [&str; 3] = [":path", ":authority", ":method"];

/// The top-level keys that `by_dialect` can replace, in the groups that are replaced together.
const REPLACEABLE: [&[&str]; 5] =
    [&["requests", "rejected", "warming"], &["findings"], &["no_findings"], &["steps"], &["known_failure"]];

impl Scenario {
    /// Refuses a top-level expectation that every dialect replaces.
    pub(crate) fn check_replaced_keys(&self) -> Result<()> {
        let file = self.document.value();
        for group in REPLACEABLE {
            let replaces = |dialect: &&Dialect| {
                let own = self.variant(dialect).map(|key| &file["by_dialect"][key]);
                own.is_some_and(|own| group.iter().any(|key| !own[key].is_null()))
            };
            let written = group.iter().find(|key| !file[key].is_null());
            if let Some(key) = written.filter(|_| self.dialects.iter().all(replaces)) {
                let cause = format!("`{key}` is never checked: every dialect has its own under `by_dialect`");
                return Err(Error::invalid(self.document.locate(&format!("/{key}")), cause));
            }
        }
        Ok(())
    }

    pub(crate) fn check_stages(&self, stages: &[Stage], dialect: &Dialect) -> Result<()> {
        if stages.iter().all(|stage| stage.wants.is_empty()) {
            let cause = format!(
                "this scenario expects nothing in {}: add `expect` to a request, or `rejected` or `findings`",
                dialect.name
            );
            return Err(Error::invalid(self.document.locate(""), cause));
        }
        for stage in stages {
            if let Some((at, cause)) = idle_in_stage(stage) {
                return Err(Error::invalid(at.clone(), cause));
            }
            for wanted in &stage.wants.requests {
                if let Some((pointer, cause)) = self.idle_in_request(wanted) {
                    return Err(Error::invalid(self.document.locate(&pointer), cause));
                }
            }
        }
        Ok(())
    }

    /// The pointer of an expectation that would hold whatever Envoy did, and why.
    fn idle_in_request(&self, wanted: &Wanted) -> Option<(String, String)> {
        let Wanted { expect, pointer, .. } = wanted;
        if *expect == Expect::default() && self.document.value().pointer(pointer).is_some() {
            return Some((
                pointer.clone(),
                "this `expect` holds whatever happens: fill it in, or leave it out".to_owned(),
            ));
        }
        if expect.errors.iter().any(|text| text.0.trim().is_empty()) {
            return Some((format!("{pointer}/errors"), "an empty text is found in any error".to_owned()));
        }
        let tables = [("response_headers", &expect.response_headers), ("upstream_headers", &expect.upstream_headers)];
        let mut headers = tables.into_iter().flat_map(|(key, table)| table.iter().map(move |header| (key, header)));
        headers.find_map(|(key, (name, value))| {
            let is_pseudo = key == "upstream_headers" && PSEUDO_HEADERS.contains(&name.as_str());
            let cause = match (is_pseudo, value) {
                (true, None) => format!("every request has `{name}`, so it is never absent"),
                (false, _) if HeaderName::try_from(name).is_err() => format!("`{name}` is not a header name"),
                _ => return None,
            };
            Some((format!("{pointer}/{key}/{}", pointer_step(name)), cause))
        })
    }
}

fn idle_in_stage(stage: &Stage) -> Option<(&Location, &'static str)> {
    let wants = &stage.wants;
    if let Some(at) = wants.concurrent.as_ref().filter(|_| wants.requests.is_empty()) {
        return Some((at, "`concurrent` needs a request to send during the change"));
    }
    if stage.webhook.is_some() {
        return None;
    }
    if let Some((_, at)) = &wants.counts {
        return Some((at, "`webhook_counts` has nothing to count: there is no `webhook`"));
    }
    let (codes, at) = wants.no_findings.as_ref()?;
    let needs_webhook = codes.iter().any(|code| matches!(code, Code::WebhookFailed | Code::StaleCache));
    needs_webhook.then_some((at, "only a `webhook` can give this finding, and there is none"))
}
