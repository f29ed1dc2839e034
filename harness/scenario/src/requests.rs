//! Turns a request as it is written into one that can be sent, with the answers that are scripted for it.

use chainproof_observe::error::Result;
use chainproof_observe::{Request, Script, Token};
use chainproof_planner::config::Connection;
use chainproof_source::pointer_step;

use crate::file::Scenario;
use crate::format::{self, WrittenToken};
use crate::stage::{RequestCase, Services};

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
        for (name, values) in &written.headers {
            if name.eq_ignore_ascii_case("host") && values.all().len() > 1 {
                return Err(invalid("headers", "a request has one `host`".to_owned()));
            }
            for value in values.all() {
                request.add_header(name, &value.0).map_err(|cause| invalid("headers", cause))?;
            }
        }
        request.connection.check().map_err(|cause| invalid("host", cause))?;
        self.add_body(&mut request, written, pointer)?;
        request.token = written.token.as_ref().map(|token| match token {
            WrittenToken::Kind(kind) => Token { kind: *kind, ..Token::default() },
            WrittenToken::Full(token) => token.clone(),
        });

        let (mut script, mut services) = self.script(written, pointer)?;
        let pointer = format!("{pointer}/expect");
        let mut expect = written.expect.clone();
        self.prepare_messages(&mut expect, &mut services.named, &pointer)?;
        self.watch_traffic(&mut script, &expect, &pointer)?;
        request.script = script.into();

        let name = written.name.clone().map_or_else(|| format!("{} {}", request.method, request.path), |name| name.0);
        Ok(RequestCase { name, request, services, expect, pointer })
    }

    /// The request's own answers, over the scenario's.
    fn script(&self, request: &format::Request, pointer: &str) -> Result<(Script, Services)> {
        let mut script = Script { server_certificate: request.server_certificate, ..Script::default() };
        let mut services = Services::default();
        let file = &self.written;
        let levels = [
            ("", &file.upstream, &file.upstreams, &file.calls),
            (pointer, &request.upstream, &request.upstreams, &request.calls),
        ];
        for (base, upstream, upstreams, calls) in levels {
            if let Some(answers) = upstream {
                script.upstream = self.answers(answers, &format!("{base}/upstream"))?;
                // A request that says what the upstream answers means that of any service.
                script.upstreams.clear();
            }
            let by_service = [
                ("upstreams", upstreams, &mut script.upstreams, &mut services.named),
                ("calls", calls, &mut script.calls, &mut services.called),
            ];
            for (key, written, scripted, lines) in by_service {
                for (service, answers) in written {
                    let pointer = format!("{base}/{key}/{}", pointer_step(service));
                    scripted.insert(service.clone(), self.answers(answers, &pointer)?);
                    lines.insert(service.clone(), self.document.locate(&pointer));
                }
            }
        }
        Ok((script, services))
    }
}
