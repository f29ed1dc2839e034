//! Compares how a request travelled with what its `expect` says.

use std::fmt::Display;

use chainproof_observe::{HttpVersion, Observation, header_text};

use super::shares::Share;
use crate::format::Expect;

/// A key of `expect` that does not hold.
pub(crate) struct Unmet {
    pub key: &'static str,
    pub message: String,
}

const NO_REPLY: &str = "cannot hold, since no HTTP reply came";

/// `seen` is a lone proxy's, or that of the two ends of a path.
pub(crate) fn unmet(expect: &Expect, seen: &Observation) -> Vec<Unmet> {
    let traffic = &seen.traffic;
    // On a TCP connection, a count of nothing would hold whatever happened.
    let is_tcp = seen.status.is_none() && !seen.is_closed;
    let attempts = expect.attempts.and_then(|attempts| match traffic.attempts {
        _ if is_tcp => Some(NO_REPLY.to_owned()),
        got => (got != attempts).then(|| format!("should be {attempts}, but the upstream got {got}")),
    });
    let mirrors = match &expect.mirrors {
        Some(_) if is_tcp => Some(NO_REPLY.to_owned()),
        expected => expected.as_ref().and_then(|mirrors| mirrors.compare(&traffic.mirrors)),
    };
    let faults = [
        ("protocol", differs(expect.protocol, traffic.version)),
        ("upstream_protocol", differs(expect.upstream_protocol, traffic.upstream_version)),
        ("grpc_status", grpc_status(expect, seen)),
        ("response_trailers", trailers(expect, seen)),
        ("echoed", differs(expect.echoed, Some(traffic.is_echoed))),
        ("attempts", attempts),
        ("mirrors", mirrors),
        ("shares", shares(expect, seen)),
    ];
    faults.into_iter().filter_map(|(key, fault)| Some(Unmet { key, message: format!("`{key}` {}", fault?) })).collect()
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
    let show = |value: Option<&str>| value.map_or("absent".to_owned(), |value| format!("`{value}`"));
    expect.response_trailers.iter().find_map(|(name, expected)| {
        if seen.status.is_none() {
            return Some(NO_REPLY.to_owned());
        }
        let expected = expected.as_ref().map(|text| text.0.as_str());
        let observed = trailers.contains_key(name.as_str()).then(|| header_text(trailers, name));
        let observed = observed.as_deref();
        (expected != observed).then(|| format!("should have {name} {}, but it is {}", show(expected), show(observed)))
    })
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
