//! Turns a request as it is written into one that can be sent, with the answers that are scripted for it.

use std::collections::BTreeMap;

use chainproof_observe::error::Result;
use chainproof_observe::{Request, Script, Token};
use chainproof_planner::config::Connection;
use chainproof_source::{Location, pointer_step};

use crate::file::Scenario;
use crate::format::{self, Expect, WrittenToken};
use crate::stage::RequestCase;

impl Scenario {
    pub(crate) fn request_case(&self, written: &format::Request, pointer: &str) -> Result<RequestCase> {
        let invalid = |key: &str, cause: String| self.invalid(&format!("{pointer}/{key}"), cause);
        // The proxy's default connection says nothing about a path.
        let default = if written.url.is_some() { Connection::default() } else { self.connection() };
        let mut request = Request::new(written.connection().or(default));
        self.shape_traffic(&mut request, written, pointer)?;
        if let Some(method) = &written.method {
            request.set_method(method).map_err(|cause| invalid("method", cause))?;
        }
        if let Some(path) = &written.path {
            request.set_path(path).map_err(|cause| invalid("path", cause))?;
        }
        for (name, value) in &written.headers {
            request.add_header(name, &value.0).map_err(|cause| invalid("headers", cause))?;
        }
        request.connection.check().map_err(|cause| invalid("host", cause))?;
        request.body = written.body.clone().unwrap_or_default().0.into();
        request.token = written.token.as_ref().map(|token| match token {
            WrittenToken::Kind(kind) => Token { kind: *kind, ..Token::default() },
            WrittenToken::Full(token) => token.clone(),
        });

        let (mut script, called) = self.script(written, pointer)?;
        let pointer = format!("{pointer}/expect");
        script.keeps_bodies = self.checks_bodies(&written.expect, &pointer)?;
        self.watch_traffic(&mut script, &written.expect, &pointer)?;
        request.script = script.into();

        let name = written.name.clone().map_or_else(|| format!("{} {}", request.method, request.path), |name| name.0);
        Ok(RequestCase { name, request, called, expect: written.expect.clone(), pointer })
    }

    /// The request's own answers, over the scenario's. Also gives the line of each service that they name.
    fn script(&self, request: &format::Request, pointer: &str) -> Result<(Script, BTreeMap<String, Location>)> {
        let mut script = Script { server_certificate: request.server_certificate, ..Script::default() };
        let mut called = BTreeMap::new();
        let levels = [("", &self.written.upstream, &self.written.calls), (pointer, &request.upstream, &request.calls)];
        for (base, upstream, calls) in levels {
            if let Some(answer) = upstream {
                script.upstream = self.checked_answers(answer, &format!("{base}/upstream"))?;
            }
            for (service, answer) in calls {
                let pointer = format!("{base}/calls/{}", pointer_step(service));
                script.calls.insert(service.clone(), self.checked_answers(answer, &pointer)?);
                called.insert(service.clone(), self.document.locate(&pointer));
            }
        }
        Ok((script, called))
    }

    /// Whether something is expected of either body.
    fn checks_bodies(&self, expect: &Expect, pointer: &str) -> Result<bool> {
        let bodies = [("response_body", expect.response_body.all()), ("upstream_body", expect.upstream_body.all())];
        for (key, texts) in bodies {
            if texts.iter().any(|text| text.0.is_empty()) {
                let cause = format!("`{key}` has an empty text, which every body holds");
                return Err(self.invalid(&format!("{pointer}/{key}"), cause));
            }
        }
        Ok(bodies.iter().any(|(_, texts)| !texts.is_empty()))
    }
}
