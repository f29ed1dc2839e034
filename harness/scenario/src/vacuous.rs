//! Expectations that could not fail, or that are never checked. Each is an error in the scenario.

use chainproof_observe::error::{Error, Result};
use chainproof_resources::dialect::Dialect;
use chainproof_resources::finding::Code;

use crate::file::Scenario;
use crate::format::Expect;
use crate::stage::{RequestCase, Stage};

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
            if let Some(key) = group.iter().find(|key| !file[key].is_null())
                && self.dialects.iter().all(replaces)
            {
                let cause = format!("`{key}` is never checked: every dialect has its own under `by_dialect`");
                return Err(self.invalid(&format!("/{key}"), cause));
            }
        }
        Ok(())
    }

    pub(crate) fn check_stages(&self, stages: &[Stage], dialect: &Dialect) -> Result<()> {
        if stages.iter().all(|stage| stage.expected.is_empty()) {
            let cause = format!(
                "this scenario expects nothing in {}: add `expect` to a request, or `rejected` or `findings`",
                dialect.name
            );
            return Err(self.invalid("", cause));
        }
        for stage in stages {
            check_paths(stage)?;
            check_stage(stage)?;
            if let Some(webhook) = stage.webhook.as_ref().filter(|_| self.written.proxy.each) {
                let cause = "`proxy.each` would miss the chains that a `webhook` adds";
                return Err(Error::invalid(webhook.at.clone(), cause));
            }
            for case in stage.expected.all_requests() {
                self.check_request(case)?;
            }
        }
        Ok(())
    }

    /// Refuses an expectation that would hold whatever Envoy did.
    fn check_request(&self, case: &RequestCase) -> Result<()> {
        let RequestCase { expect, pointer, .. } = case;
        if *expect == Expect::default() && self.document.value().pointer(pointer).is_some() {
            return Err(self.invalid(pointer, "this `expect` holds whatever happens: fill it in, or leave it out"));
        }
        if expect.errors.iter().any(|text| text.0.trim().is_empty()) {
            return Err(self.invalid(&format!("{pointer}/errors"), "an empty text is found in any error"));
        }
        Ok(())
    }
}

/// Refuses a key that a stage's paths would not heed.
fn check_paths(stage: &Stage) -> Result<()> {
    let expected = &stage.expected;
    let of_one_proxy = [
        ("webhook", stage.webhook.as_ref().map(|webhook| &webhook.at)),
        ("withhold", stage.withheld.first().map(|name| &name.at)),
        ("rejected", expected.rejected.as_ref().map(|text| &text.at)),
        ("warming", expected.warming.as_ref().map(|name| &name.at)),
        ("concurrent", expected.concurrent.as_ref().filter(|_| expected.requests.is_empty())),
    ];
    match of_one_proxy.into_iter().find_map(|(key, at)| Some((key, at?))) {
        Some((key, at)) if !expected.paths.is_empty() => {
            Err(Error::invalid(at.clone(), format!("`{key}` is about one proxy, and cannot go with a request's `url`")))
        }
        _ => Ok(()),
    }
}

/// Refuses a key that lacks what it is about: a request, or a webhook.
fn check_stage(stage: &Stage) -> Result<()> {
    let expected = &stage.expected;
    if let Some(at) = &expected.concurrent
        && expected.requests.is_empty()
    {
        return Err(Error::invalid(at.clone(), "`concurrent` needs a request to send during the change"));
    }
    if stage.webhook.is_some() {
        return Ok(());
    }
    if let Some(counts) = &expected.counts {
        return Err(Error::invalid(counts.at.clone(), "`webhook_counts` has nothing to count: there is no `webhook`"));
    }
    if let Some(codes) = &expected.no_findings
        && codes.value.iter().any(|code| matches!(code, Code::WebhookFailed | Code::StaleCache))
    {
        return Err(Error::invalid(codes.at.clone(), "only a `webhook` can give this finding, and there is none"));
    }
    Ok(())
}
