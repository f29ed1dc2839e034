//! The keys for traffic beyond one plain request and its reply: protocols, certificates, attempts, mirrors and shares.

mod check;
mod shares;

use chainproof_observe::error::Result;
use chainproof_observe::{Answers, HttpKind, Request, Script};
use chainproof_planner::config::{Tls, Wire};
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
        let usual = &self.written.proxy;
        if let Some(protocol) = written.protocol.or(usual.protocol) {
            request.set_kind(protocol.kind());
        }
        request.certificate = written.client_certificate.or(usual.client_certificate);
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
