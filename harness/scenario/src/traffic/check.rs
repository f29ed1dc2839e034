//! Compares how a request travelled with what its `expect` says.

use std::fmt::Display;

use chainproof_observe::{HttpVersion, Observation, Request, header_lines};

use super::expected_headers::{WrongHeader, wrong_headers};
use super::messages;
use super::shares::Share;
use crate::format::Expect;

/// A key of `expect` that does not hold.
pub(crate) struct Unmet {
    /// A JSON Pointer from `expect` on.
    pub key: String,
    pub message: String,
}

impl Unmet {
    pub(super) fn at(key: impl Into<String>, message: String) -> Self {
        Self { key: key.into(), message }
    }

    /// The key is the subject of the message.
    pub(super) fn of_key(key: &str, fault: impl Display) -> Self {
        Self::at(key, format!("`{key}` {fault}"))
    }
}

pub(super) const NO_REPLY: &str = "cannot hold, since no HTTP reply came";

/// On a TCP connection, a count of nothing would hold whatever happened.
pub(super) fn is_tcp(seen: &Observation) -> bool {
    seen.status.is_none() && !seen.is_closed
}

/// `seen` is a lone proxy's, or that of the two ends of a path.
pub(crate) fn unmet(expect: &Expect, seen: &Observation, request: &Request) -> Vec<Unmet> {
    let traffic = &seen.traffic;
    let mirrors = match &expect.mirrors {
        Some(_) if is_tcp(seen) => Some(NO_REPLY.to_owned()),
        expected => expected.as_ref().and_then(|mirrors| mirrors.compare(&traffic.mirrors)),
    };
    let faults = [
        ("protocol", differs(expect.protocol, traffic.version)),
        ("upstream_protocol", differs(expect.upstream_protocol, traffic.upstream_version)),
        ("grpc_status", grpc_status(expect, seen)),
        ("response_trailers", trailers(expect, seen)),
        ("echoed", differs(expect.echoed, Some(traffic.is_echoed))),
        ("streamed", streamed(expect, seen)),
        ("mirrors", mirrors),
        ("shares", shares(expect, seen)),
    ];
    let mut unmet = messages::headers(expect, seen);
    unmet.extend(messages::bodies(expect, seen, request));
    unmet.extend(messages::attempts(expect, seen, request));
    unmet.extend(messages::calls(expect, seen, request));
    unmet.extend(faults.into_iter().filter_map(|(key, fault)| Some(Unmet::of_key(key, fault?))));
    unmet
}

fn streamed(expect: &Expect, seen: &Observation) -> Option<String> {
    let fault = match (expect.streamed?, seen.traffic.is_streamed) {
        (true, Some(true)) | (false, Some(false)) => return None,
        (true, Some(false)) => {
            "should be true, but the client got none of the body while the upstream kept its last chunk back. \
            A filter buffers the reply"
        }
        (false, Some(true)) => "should be false, but the client had a part of the body before the last chunk was sent",
        (_, None) if seen.upstream_request.is_none() => "cannot hold, since the request did not come to the upstream",
        (_, None) => "cannot hold, since the last attempt's answer had no chunks to stream, or was cut off",
    };
    Some(fault.to_owned())
}

fn differs<T: PartialEq + Display>(expected: Option<T>, observed: Option<T>) -> Option<String> {
    let expected = expected.filter(|expected| Some(expected) != observed.as_ref())?;
    let observed = observed.map_or("none".to_owned(), |observed| observed.to_string());
    Some(format!("should be {expected}, but Envoy gave {observed}"))
}

fn grpc_status(expect: &Expect, seen: &Observation) -> Option<String> {
    let mut fault = differs(expect.grpc_status, seen.traffic.grpc_status)?;
    if seen.traffic.upstream_version == Some(HttpVersion::Http1) {
        fault.push_str(". The call came to the upstream as HTTP/1.1: declare its Service's port as grpc or http2");
    }
    Some(fault)
}

fn trailers(expect: &Expect, seen: &Observation) -> Option<String> {
    // A gRPC call that fails at once has its trailers in its headers.
    let is_cut_short = seen.traffic.trailers.is_empty() && seen.traffic.grpc_status.is_some();
    let trailers = if is_cut_short { &seen.response_headers } else { &seen.traffic.trailers };
    if seen.status.is_none() && !expect.response_trailers.is_empty() {
        return Some(NO_REPLY.to_owned());
    }
    let wrong = wrong_headers(&expect.response_trailers, |name| header_lines(trailers, name));
    let WrongHeader { name, expected, observed } = wrong.first()?;
    Some(format!("should have {name} {expected}, but it is {observed}"))
}

fn shares(expect: &Expect, seen: &Observation) -> Option<String> {
    let expected = expect.shares.as_ref()?;
    let counted: Vec<_> = seen.traffic.shares.iter().map(|(cluster, percent)| Share::new(cluster, *percent)).collect();
    if seen.status.is_none() {
        Some(NO_REPLY.to_owned())
    } else if !counted.is_empty() {
        expected.compare(&counted)
    } else if seen.cluster.is_empty() {
        Some("cannot hold, since the request met no split".to_owned())
    } else {
        expected.compare(&[Share::new(&seen.cluster, 100.0)])
    }
}
