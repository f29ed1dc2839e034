//! The keys for traffic beyond one plain request and its reply: protocols, certificates, attempts, mirrors and shares.

mod check;
mod shares;

use chainproof_observe::error::Result;
use chainproof_observe::path::{Scheme, Url};
use chainproof_observe::{Answers, HttpKind, Observation, Request, Script};
use chainproof_planner::config::{Tls, Wire};
use chainproof_resources::names::EXT_AUTHZ;
pub(crate) use check::unmet;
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

/// A note for a reply that this build of Envoy is known to get wrong, unlike the one that a release ships.
pub(crate) fn envoy_fault(envoy: &str, seen: &Observation) -> Option<String> {
    const NOTE: &str = "Envoy 1.37.0 drops the headers of an HTTP authorizer's denial, and ignores the status for its \
        errors. Later builds of 1.37 do not: to test those, set `min_envoy: \"1.38\"`";
    (envoy == "1.37.0" && seen.answered_by() == Some(EXT_AUTHZ)).then(|| NOTE.to_owned())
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

    /// Has the script observe what is expected. `pointer` is that of the `expect`.
    pub(crate) fn watch_traffic(&self, script: &mut Script, expect: &Expect, pointer: &str) -> Result<()> {
        let mirrors = expect.mirrors.as_ref().and_then(Mirrors::fault).map(|cause| ("mirrors", cause));
        let shares = expect.shares.as_ref().and_then(Shares::fault_as_split).map(|cause| ("shares", cause));
        if let Some((key, cause)) = mirrors.or(shares) {
            return Err(self.invalid(&format!("{pointer}/{key}"), format!("`{key}` {cause}")));
        }
        script.keeps_bodies |= !expect.response_trailers.is_empty() || expect.grpc_status.is_some();
        script.watches_mirrors = expect.mirrors.is_some();
        script.counts_shares = expect.shares.is_some();
        Ok(())
    }

    pub(crate) fn checked_answers(&self, answers: &Answers, pointer: &str) -> Result<Answers> {
        for (index, answer) in answers.all().iter().enumerate() {
            let Some((key, cause)) = answer.fault() else { continue };
            let pointer = match answers {
                Answers::Always(_) => format!("{pointer}/{key}"),
                Answers::InTurn(_) => format!("{pointer}/{index}/{key}"),
            };
            return Err(self.invalid(&pointer, format!("`{key}` {cause}")));
        }
        Ok(answers.clone())
    }
}
