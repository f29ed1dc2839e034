//! Compares the messages at both ends, and those that filters sent, with a request's `expect`.

use chainproof_observe::instrument::is_service_of;
use chainproof_observe::{Observation, Received, Request, header_lines};
use chainproof_source::pointer_step;

use super::check::{NO_REPLY, Unmet, is_tcp};
use super::expected_body::content;
use super::expected_headers::wrong_headers;
use super::expected_requests::listed;
use crate::format::Expect;

const NO_MESSAGE: &str = "no message arrived there";

pub(super) fn headers(expect: &Expect, seen: &Observation) -> Vec<Unmet> {
    let of_response =
        seen.status.map(|_| wrong_headers(&expect.response_headers, |name| header_lines(&seen.response_headers, name)));
    let of_request =
        seen.upstream_request.as_ref().map(|got| wrong_headers(&expect.upstream_headers, |name| got.header(name)));
    let ends = [
        ("response_headers", &expect.response_headers, of_response),
        ("upstream_headers", &expect.upstream_headers, of_request),
    ];
    let mut unmet = Vec::new();
    for (key, expected, wrong) in ends {
        match wrong {
            Some(wrong) => unmet.extend(wrong.iter().map(|header| Unmet::at(key, header.to_string()))),
            None if expected.is_empty() => {}
            None => unmet.push(Unmet::of_key(key, format!("cannot hold, since {NO_MESSAGE}"))),
        }
    }
    unmet
}

pub(super) fn bodies(expect: &Expect, seen: &Observation, request: &Request) -> Vec<Unmet> {
    let response = seen.status.map(|_| (&seen.response_headers, &seen.response_body));
    let forwarded = seen.upstream_request.as_ref().map(|got| (&got.headers, &got.body));
    let ends =
        [("response_body", &expect.response_body, response), ("upstream_body", &expect.upstream_body, forwarded)];
    let mut unmet = Vec::new();
    for (key, expected, message) in ends {
        let faults = expected.faults(|| {
            let (headers, body) = message.ok_or(NO_MESSAGE)?;
            content(headers, body, request)
        });
        unmet.extend(faults.into_iter().map(|fault| Unmet::of_key(key, fault)));
    }
    unmet
}

pub(super) fn attempts(expect: &Expect, seen: &Observation, request: &Request) -> Vec<Unmet> {
    let Some(expected) = &expect.attempts else { return Vec::new() };
    let got = Vec::from_iter(&seen.traffic.attempts);
    if is_tcp(seen) {
        return vec![Unmet::of_key("attempts", NO_REPLY)];
    }
    if got.len() != expected.count() {
        let fault = format!("should be {}, but the upstream got {}{}", expected.count(), got.len(), listed(&got));
        return vec![Unmet::of_key("attempts", fault)];
    }
    let unmet = |(index, fault)| Unmet::at(format!("attempts/{index}"), format!("attempt {}: {fault}", index + 1));
    expected.faults(&got, request).into_iter().map(unmet).collect()
}

pub(super) fn calls(expect: &Expect, seen: &Observation, request: &Request) -> Vec<Unmet> {
    let mut unmet = Vec::new();
    for (service, expected) in expect.calls.iter().flatten() {
        let key = format!("calls/{}", pointer_step(service));
        let got: Vec<&Received> =
            seen.traffic.calls.iter().filter(|call| is_service_of(service, &call.cluster)).collect();
        if is_tcp(seen) {
            return vec![Unmet::of_key("calls", NO_REPLY)];
        } else if got.len() != expected.count() {
            let made = format!("filters made {}{}", got.len(), listed(&got));
            unmet.push(Unmet::at(key, format!("`calls` to {service} should be {}, but {made}", expected.count())));
        } else {
            unmet.extend(expected.faults(&got, request).into_iter().map(|(index, fault): (usize, _)| {
                Unmet::at(format!("{key}/{index}"), format!("call {} to {service}: {fault}", index + 1))
            }));
        }
    }
    unmet
}
