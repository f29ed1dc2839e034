//! The keys for traffic beyond one plain request and its reply: protocols, certificates, bodies, answers, attempts,
//! calls, mirrors and shares.

mod answers;
mod bodies;
mod check;
mod expected_body;
mod expected_headers;
mod expected_requests;
mod json;
mod messages;
mod shares;

use std::collections::BTreeMap;

pub use answers::Answers;
pub use bodies::Body;
pub(crate) use bodies::named_files;
use chainproof_observe::error::Result;
use chainproof_observe::path::{Scheme, Url};
use chainproof_observe::{HttpKind, Request, Script};
use chainproof_planner::config::{Tls, Wire};
use chainproof_source::{Location, pointer_step};
pub(crate) use check::unmet;
pub use expected_body::ExpectedBody;
pub use expected_headers::ExpectedHeaders;
use expected_headers::Message;
pub use expected_requests::ExpectedRequests;
use serde::Deserialize;
pub use shares::{Mirrors, Shares};

use crate::file::Scenario;
use crate::format::{self, Expect};

#[derive(Clone, Copy, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Http,
    Http2,
    Grpc,
    WebSocket,
    Tcp,
}

impl Protocol {
    pub fn wire(self) -> Wire {
        if self == Self::Tcp { Wire::Tcp } else { Wire::Http }
    }

    pub fn suits(self, scheme: Scheme) -> bool {
        match scheme {
            Scheme::Http | Scheme::Https => self != Self::Tcp,
            Scheme::Grpc => self == Self::Grpc,
            Scheme::Tcp => self == Self::Tcp,
        }
    }

    fn kind(self) -> HttpKind {
        match self {
            Self::Http | Self::Tcp => HttpKind::Plain,
            Self::Http2 => HttpKind::Http2,
            Self::Grpc => HttpKind::Grpc,
            Self::WebSocket => HttpKind::WebSocket,
        }
    }
}

impl Scenario {
    /// Gives the request its protocol and its client's certificate.
    pub(crate) fn shape_traffic(&self, request: &mut Request, written: &format::Request, pointer: &str) -> Result<()> {
        let (usual_protocol, usual_certificate) = match written.url.as_deref().map(str::parse::<Url>) {
            Some(url) => (url.is_ok_and(|url| url.scheme == Scheme::Grpc).then_some(Protocol::Grpc), None),
            None => (self.written.proxy.protocol, self.written.proxy.client_certificate),
        };
        if let Some(protocol) = written.protocol.or(usual_protocol) {
            request.set_kind(protocol.kind());
        }
        request.certificate = written.client_certificate.or(usual_certificate);
        match request.connection.tls {
            None if request.certificate.is_some() => request.connection.tls = Some(Tls::Mtls),
            Some(Tls::None) if written.client_certificate.is_some() => {
                let cause = "`client_certificate` needs a handshake, but `tls` is none";
                return Err(self.invalid(&format!("{pointer}/client_certificate"), cause));
            }
            _ => {}
        }
        if written.expect.echoed.is_some() && request.kind != HttpKind::WebSocket {
            return Err(self.invalid(&format!("{pointer}/expect/echoed"), "`echoed` needs `protocol: websocket`"));
        }
        Ok(())
    }

    /// Gives the request its body. Call it once the request has its protocol and its headers.
    pub(crate) fn add_body(&self, request: &mut Request, written: &format::Request, pointer: &str) -> Result<()> {
        let is_message = matches!(request.kind, HttpKind::Grpc | HttpKind::WebSocket);
        if let Some(body) = &written.body {
            // The headers of such a protocol do not describe its message.
            let headers = if is_message { &mut http::HeaderMap::new() } else { &mut request.headers };
            request.body = self.body(body, headers, &format!("{pointer}/body"))?;
        }
        let expect = &written.expect;
        let on_body = [("body_order", &expect.body_order), ("body_absent", &expect.body_absent)];
        if let Some((key, _)) = on_body.iter().find(|(_, names)| !names.is_empty())
            && request.body.is_empty()
            && !is_message
        {
            return Err(
                self.invalid(&format!("{pointer}/expect/{key}"), format!("`{key}` needs a request with a `body`"))
            );
        }
        if !written.gzip {
            return Ok(());
        }
        if written.body.is_none() || is_message {
            return Err(self.invalid(&format!("{pointer}/gzip"), "`gzip` needs a `body`, sent as `http` or `http2`"));
        }
        bodies::compress([&mut request.body], &mut request.headers)
    }

    /// Checks what is expected of messages, and reads the files that it names. Its services are added to `named`.
    pub(crate) fn prepare_messages(
        &self,
        expect: &mut Expect,
        named: &mut BTreeMap<String, Location>,
        pointer: &str,
    ) -> Result<()> {
        let at = |key: &str| format!("{pointer}/{key}");
        self.check_header_names(&expect.response_headers, Message::Response, &at("response_headers"))?;
        self.check_header_names(&expect.response_trailers, Message::Response, &at("response_trailers"))?;
        self.check_header_names(&expect.upstream_headers, Message::Request, &at("upstream_headers"))?;
        self.prepare_body(&mut expect.response_body, &at("response_body"))?;
        self.prepare_body(&mut expect.upstream_body, &at("upstream_body"))?;
        if let Some(attempts) = &mut expect.attempts {
            self.prepare_requests(attempts, named, &at("attempts"))?;
        }
        if expect.calls.as_ref().is_some_and(BTreeMap::is_empty) {
            return Err(self.invalid(&at("calls"), "`calls` names no service. For no call at all, write {'*': 0}"));
        }
        for (service, calls) in expect.calls.iter_mut().flatten() {
            let pointer = at(&format!("calls/{}", pointer_step(service)));
            named.insert(service.clone(), self.document.locate(&pointer));
            self.prepare_requests(calls, named, &pointer)?;
        }
        Ok(())
    }

    /// Has the script observe what is expected. `pointer` is that of the `expect`.
    pub(crate) fn watch_traffic(&self, script: &mut Script, expect: &Expect, pointer: &str) -> Result<()> {
        let mirrors = expect.mirrors.as_ref().and_then(Mirrors::fault).map(|cause| ("mirrors", cause));
        let shares = expect.shares.as_ref().and_then(Shares::fault_as_split).map(|cause| ("shares", cause));
        if let Some((key, cause)) = mirrors.or(shares) {
            return Err(self.invalid(&format!("{pointer}/{key}"), format!("`{key}` {cause}")));
        }
        if expect.streamed.is_some() && script.upstream_answers().all(|answer| answer.chunks.len() < 2) {
            let cause = "`streamed` needs an answer of the upstream with two `chunks` or more";
            return Err(self.invalid(&format!("{pointer}/streamed"), cause));
        }
        script.watches_streaming = expect.streamed.is_some();
        let on_bodies =
            [&expect.body_order, &expect.body_absent, &expect.response_body_order, &expect.response_body_absent];
        script.watches_body_order = on_bodies.iter().any(|names| !names.is_empty());
        script.watches_calls = expect.calls.is_some();
        let is_about_bodies = !expect.response_body.is_empty()
            || !expect.upstream_body.is_empty()
            || expect.attempts.as_ref().is_some_and(|attempts| !matches!(attempts, ExpectedRequests::Count(_)));
        let is_about_the_end = !expect.response_trailers.is_empty()
            || expect.grpc_status.is_some()
            || script.watches_streaming
            || script.watches_body_order
            || script.watches_calls;
        script.keeps_bodies = is_about_bodies || is_about_the_end;
        script.watches_mirrors = expect.mirrors.is_some();
        script.counts_shares = expect.shares.is_some();
        Ok(())
    }
}
