//! Compares what Envoy did with what a request's `expect` says.

use chainproof_observe::error::{Error, Result};
use chainproof_observe::{CodeError, Observation, header_text};
use chainproof_planner::config::Chain;
use chainproof_resources::names::short;
use chainproof_source::{Document, Text};
use chainproof_text::printable;

use crate::format::Expect;
use crate::names::Names;
use crate::result::{Failure, Orders};
use crate::stage::RequestCase;
use crate::traffic;

/// How much of a body a failure quotes.
const QUOTED_CHARACTERS: usize = 300;

/// Replaces each short name with the full one.
pub(crate) fn resolve(case: &RequestCase, names: &Names, is_tcp: bool, document: &Document) -> Result<Expect> {
    let mut expect = case.expect.clone();
    let lists = [
        ("order", &mut expect.order[..], is_tcp),
        ("exact_order", expect.exact_order.as_deref_mut().unwrap_or_default(), is_tcp),
        ("exact_network_order", expect.exact_network_order.as_deref_mut().unwrap_or_default(), true),
        ("absent", &mut expect.absent[..], is_tcp),
        ("answered_by", expect.answered_by.as_mut_slice(), is_tcp),
        ("response_order", &mut expect.response_order[..], false),
        ("response_absent", &mut expect.response_absent[..], false),
    ];
    for (key, list, is_tcp) in lists {
        for (index, name) in list.iter_mut().enumerate() {
            let invalid = |cause| Error::invalid(document.locate(&format!("{}/{key}/{index}", case.pointer)), cause);
            let full = names.resolve(&name.0, is_tcp).map_err(invalid)?;
            if let Some(cause) = names.untraceable(&full, key.starts_with("response")) {
                return Err(invalid(format!("`{}` {cause}", name.0)));
            }
            name.0 = full;
        }
    }
    // A patch may give its filter the very name that a plugin goes by, and the trace must then show neither.
    let namesakes = |written: &[Text]| -> Vec<Text> {
        written.iter().flat_map(|name| names.plugins_called(&name.0)).cloned().map(Text).collect()
    };
    expect.absent.extend(namesakes(&case.expect.absent));
    expect.response_absent.extend(namesakes(&case.expect.response_absent));
    Ok(expect)
}

pub(crate) struct Check<'a> {
    pub document: &'a Document,
    pub case: &'a RequestCase,
    pub seen: &'a Observation,
    /// Only to say why a filter is where it is.
    pub chain: Option<&'a Chain>,
}

impl Check<'_> {
    pub fn failures(&self, expect: &Expect) -> Vec<Failure> {
        let seen = self.seen;
        if seen.is_unsent {
            let message = "it was not sent, because a connection manager with no HTTP filter never answers";
            return vec![self.failure("", message.to_owned())];
        }
        let expects_no_filter = expect.closed == Some(true) || expect.exact_network_order == Some(Vec::new());
        if seen.is_closed && seen.network.is_empty() && seen.http.is_empty() && !expects_no_filter {
            let message = "Envoy closed the connection before any filter: no chain took it, or the handshake failed. \
                Check `port`, `tls` and `sni`, or expect `closed: true`";
            return vec![self.failure("", message.to_owned())];
        }
        self.differences(expect)
    }

    /// The same for a request that may well have met no filter.
    pub fn differences(&self, expect: &Expect) -> Vec<Failure> {
        let reached = [&self.seen.network[..], &self.seen.http].concat();
        // An error in a script is the likely cause of whatever else fails, so it comes first.
        let mut failures = self.code_errors(&expect.errors);
        self.check_reply(expect, &mut failures);
        self.check_filters(expect, &reached, &mut failures);
        self.check_headers(expect, &mut failures);
        self.check_bodies(expect, &mut failures);
        failures
            .extend(traffic::unmet(expect, self.seen).into_iter().map(|unmet| self.failure(unmet.key, unmet.message)));
        failures
    }

    fn check_reply(&self, expect: &Expect, failures: &mut Vec<Failure>) {
        let seen = self.seen;
        if let Some(status) = expect.status {
            let reply = match seen.status {
                Some(status) => status.to_string(),
                None if seen.is_closed => "a closed connection".to_owned(),
                None => "no HTTP reply".to_owned(),
            };
            failures.extend(self.equal("status", &status.to_string(), &reply));
        }
        if let Some(closed) = expect.closed {
            let word = |is_closed| if is_closed { "closed" } else { "answered" };
            failures.extend(self.equal("closed", word(closed), word(seen.is_closed)));
        }
        if let Some(chain) = &expect.filter_chain {
            failures.extend(self.equal("filter_chain", chain, seen.filter_chain.as_deref().unwrap_or_default()));
        }
        if let Some(route) = &expect.route {
            failures.extend(self.equal("route", &route.0, &seen.route));
        }
        if let Some(cluster) = &expect.cluster {
            failures.extend(self.cluster(cluster));
        }
    }

    fn check_filters(&self, expect: &Expect, reached: &[String], failures: &mut Vec<Failure>) {
        let seen = self.seen;
        failures.extend(self.in_order("order", &expect.order, reached));
        if let Some(names) = &expect.exact_order {
            let is_tcp = self.chain.is_some_and(|chain| chain.manager().is_none());
            failures.extend(self.exactly("exact_order", names, if is_tcp { &seen.network } else { &seen.http }));
        }
        if let Some(names) = &expect.exact_network_order {
            failures.extend(self.exactly("exact_network_order", names, &seen.network));
        }
        failures.extend(self.absent("absent", &expect.absent, reached));
        if let Some(name) = &expect.answered_by {
            failures.extend(self.equal("answered_by", &name.0, seen.answered_by().unwrap_or_default()));
        }
        failures.extend(self.in_order("response_order", &expect.response_order, &seen.response));
        if seen.status.is_none() && !expect.response_absent.is_empty() {
            failures.push(self.unanswered("response_absent"));
        } else {
            failures.extend(self.absent("response_absent", &expect.response_absent, &seen.response));
        }
    }

    fn check_headers(&self, expect: &Expect, failures: &mut Vec<Failure>) {
        let seen = self.seen;
        for (name, expected) in &expect.response_headers {
            if seen.status.is_none() {
                failures.push(self.unanswered("response_headers"));
                continue;
            }
            let headers = &seen.response_headers;
            let observed = headers.contains_key(name.as_str()).then(|| header_text(headers, name));
            failures.extend(self.header("response_headers", name, expected, observed));
        }
        for (name, expected) in &expect.upstream_headers {
            if seen.upstream_request.is_none() {
                failures.push(self.unanswered("upstream_headers"));
                continue;
            }
            failures.extend(self.header("upstream_headers", name, expected, seen.upstream_header(name)));
        }
    }

    fn check_bodies(&self, expect: &Expect, failures: &mut Vec<Failure>) {
        let seen = self.seen;
        let response = seen.status.is_some().then_some(&seen.response_body[..]);
        for text in expect.response_body.all() {
            failures.extend(self.body("response_body", &text.0, response));
        }
        let upstream = seen.upstream_request.is_some().then_some(&seen.upstream_body[..]);
        for text in expect.upstream_body.all() {
            failures.extend(self.body("upstream_body", &text.0, upstream));
        }
    }

    /// `body` is `None` if no message arrived.
    fn body(&self, key: &str, text: &str, body: Option<&[u8]>) -> Option<Failure> {
        let found = match body.map(String::from_utf8_lossy) {
            None => "no message arrived there".to_owned(),
            Some(body) if body.contains(text) => return None,
            Some(body) if body.is_empty() => "it is empty".to_owned(),
            Some(body) => format!("it is `{}`", printable(&String::from_iter(body.chars().take(QUOTED_CHARACTERS)))),
        };
        Some(self.failure(key, format!("`{key}` should hold `{text}`, but {found}")))
    }

    /// Each error must hold one of the texts, and each text must be in an error.
    fn code_errors(&self, texts: &[Text]) -> Vec<Failure> {
        let errors = &self.seen.code_errors;
        let holds = |error: &CodeError, text: &Text| error.to_string().contains(&text.0);
        let unexpected = errors.iter().filter(|error| !texts.iter().any(|text| holds(error, text))).map(|error| {
            let failure = self.failure("errors", error.to_string());
            let note = Some("if the error is meant, list a part of its text under `expect.errors`".to_owned());
            Failure { at: error.at.clone().or(failure.at), note, ..failure }
        });
        let missing = texts.iter().filter(|text| !errors.iter().any(|error| holds(error, text)));
        let missing =
            missing.map(|text| self.failure("errors", format!("Envoy logged no Lua or Wasm error with `{}`", text.0)));
        unexpected.chain(missing).collect()
    }

    fn failure(&self, key: &str, message: String) -> Failure {
        Failure::new(
            &self.document.locate(&format!("{}/{key}", self.case.pointer)),
            format!("{}: {message}", self.case.name),
        )
    }

    fn unanswered(&self, key: &str) -> Failure {
        self.failure(key, format!("`{key}` cannot hold, since no message arrived there"))
    }

    fn cluster(&self, expected: &str) -> Option<Failure> {
        let Some(split) = &self.seen.split else { return self.equal("cluster", expected, &self.seen.cluster) };
        let message =
            format!("`cluster` cannot hold, since chance picks among {split}. Expect the `route` or the `shares`");
        Some(self.failure("cluster", message))
    }

    fn equal(&self, key: &str, expected: &str, observed: &str) -> Option<Failure> {
        if expected == observed {
            return None;
        }
        let observed = if observed.is_empty() { "none" } else { observed };
        Some(self.failure(key, format!("`{key}` should be {expected}, but Envoy gave {observed}")))
    }

    fn header(&self, key: &str, name: &str, expected: &Option<Text>, observed: Option<String>) -> Option<Failure> {
        let expected = expected.as_ref().map(|text| text.0.as_str());
        let observed = observed.as_deref();
        if expected == observed {
            return None;
        }
        let show = |value: Option<&str>| value.map_or("absent".to_owned(), |value| format!("`{value}`"));
        Some(self.failure(key, format!("{name} should be {}, but is {}", show(expected), show(observed))))
    }

    fn misplaced(&self, key: &str, message: String, culprit: &str, expected: &[Text], observed: &[String]) -> Failure {
        let planned = self.chain.into_iter().flat_map(Chain::all_filters).find(|(_, filter)| filter.name() == culprit);
        let note = match planned.map(|(_, filter)| &filter.origin) {
            Some(origin) => {
                format!("{} is from {}: {} ({})", short(culprit), origin.source, origin.reason, origin.rules.join(", "))
            }
            None => format!(
                "{} is not in this chain. `chainproof explain` on this file says what became of each patch",
                short(culprit)
            ),
        };
        let expected = expected.iter().map(|name| name.0.clone()).collect();
        Failure {
            orders: Some(Orders { expected, observed: observed.to_vec() }),
            culprit: Some(culprit.to_owned()),
            note: Some(note.replace(" ()", "")),
            ..self.failure(key, message)
        }
    }

    fn in_order(&self, key: &str, expected: &[Text], observed: &[String]) -> Option<Failure> {
        let mut remaining = observed.iter();
        let index = expected.iter().position(|name| !remaining.any(|seen| *seen == name.0))?;
        let culprit = &expected[index].0;
        let message = if index > 0 && observed.contains(culprit) {
            format!("{} should come after {}, but does not", short(culprit), short(&expected[index - 1].0))
        } else {
            format!("{} was not reached", short(culprit))
        };
        Some(self.misplaced(key, message, culprit, expected, observed))
    }

    fn exactly(&self, key: &str, expected: &[Text], observed: &[String]) -> Option<Failure> {
        let expected_at = |index: usize| expected.get(index).map(|name| &name.0);
        let index = (0..expected.len().max(observed.len())).find(|&index| expected_at(index) != observed.get(index))?;
        let meant = expected_at(index);
        let seen = observed.get(index);
        // A filter that never ran is more to blame than the one in its place.
        let culprit = meant.filter(|meant| !observed.contains(meant)).or(seen).or(meant)?;
        let show = |name: Option<&String>| name.map_or("the end", |name| short(name)).to_owned();
        let message = format!("place {} should be {}, but is {}", index + 1, show(meant), show(seen));
        Some(self.misplaced(key, message, culprit, expected, observed))
    }

    fn absent(&self, key: &str, names: &[Text], observed: &[String]) -> Option<Failure> {
        let culprit = &names.iter().find(|name| observed.contains(&name.0))?.0;
        Some(self.misplaced(key, format!("{} should not be reached, but was", short(culprit)), culprit, &[], observed))
    }
}
