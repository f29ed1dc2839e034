//! A request's scripted answers, and what it expects of the two bodies.

use std::collections::BTreeMap;

use chainproof_observe::error::{Error, Result};
use chainproof_observe::{Answer, Script};
use chainproof_source::{Location, pointer_step};
use chainproof_text::printable;

use crate::expect::Check;
use crate::format::{Expect, Request};
use crate::{Failure, Scenario};

const QUOTED_CHARACTERS: usize = 300;

impl Scenario {
    /// The request's own answers, over the scenario's. Also gives the line of each service that they name.
    pub(crate) fn script(&self, request: &Request, pointer: &str) -> Result<(Script, BTreeMap<String, Location>)> {
        let refuse = |pointer: String, cause| Err(Error::invalid(self.document.locate(&pointer), cause));
        let checked = |answer: &Answer, pointer: &str| match answer.fault() {
            Some((key, cause)) => refuse(format!("{pointer}/{key}"), format!("`{key}` {cause}")),
            None => Ok(answer.clone()),
        };
        let (mut script, mut called) = (Script::default(), BTreeMap::new());
        let levels = [("", &self.written.upstream, &self.written.calls), (pointer, &request.upstream, &request.calls)];
        for (base, upstream, calls) in levels {
            if let Some(answer) = upstream {
                script.upstream = checked(answer, &format!("{base}/upstream"))?;
            }
            for (service, answer) in calls {
                let pointer = format!("{base}/calls/{}", pointer_step(service));
                script.calls.insert(service.clone(), checked(answer, &pointer)?);
                called.insert(service.clone(), self.document.locate(&pointer));
            }
        }
        let Expect { response_body, upstream_body, .. } = &request.expect;
        for (key, texts) in [("response_body", response_body.all()), ("upstream_body", upstream_body.all())] {
            if texts.iter().any(|text| text.0.is_empty()) {
                refuse(
                    format!("{pointer}/expect/{key}"),
                    format!("`{key}` has an empty text, which every body holds"),
                )?;
            }
            script.keeps_bodies |= !texts.is_empty();
        }
        Ok((script, called))
    }
}

impl Check<'_> {
    pub(crate) fn body_failures(&self, expect: &Expect) -> Vec<Failure> {
        let seen = self.seen;
        let sides = [
            ("response_body", &expect.response_body, seen.status.map(|_| &seen.response_body)),
            ("upstream_body", &expect.upstream_body, seen.upstream_request.as_ref().map(|_| &seen.upstream_body)),
        ];
        let mut failures = Vec::new();
        for (key, texts, body) in sides {
            let body = body.map(|bytes| String::from_utf8_lossy(bytes));
            for text in texts.all().iter().filter(|text| body.as_ref().is_none_or(|body| !body.contains(&text.0))) {
                let found = match body.as_deref() {
                    None => "no message arrived there".to_owned(),
                    Some("") => "it is empty".to_owned(),
                    Some(body) => {
                        format!("it is `{}`", printable(&String::from_iter(body.chars().take(QUOTED_CHARACTERS))))
                    }
                };
                failures.push(self.failure(key, format!("`{key}` should hold `{}`, but {found}", text.0)));
            }
        }
        failures
    }
}
