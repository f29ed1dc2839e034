//! Compares what Envoy did with what a request's `expect` says.

use chainproof_observe::error::{Error, Result};
use chainproof_observe::{CodeError, Observation, header_text};
use chainproof_planner::config::Chain;
use chainproof_resources::names::short;
use chainproof_source::{Document, Text};

use crate::format::Expect;
use crate::stages::Wanted;
use crate::{Failure, Names};

/// Replaces each short name with the full one.
pub(crate) fn resolve(wanted: &Wanted, names: &Names, is_tcp: bool, document: &Document) -> Result<Expect> {
    let mut expect = wanted.expect.clone();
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
            let invalid = |cause| Error::invalid(document.locate(&format!("{}/{key}/{index}", wanted.pointer)), cause);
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
    expect.absent.extend(namesakes(&wanted.expect.absent));
    expect.response_absent.extend(namesakes(&wanted.expect.response_absent));
    Ok(expect)
}

pub(crate) struct Check<'a> {
    pub document: &'a Document,
    pub wanted: &'a Wanted,
    pub seen: &'a Observation,
    /// Only to say why a filter is where it is.
    pub chain: Option<&'a Chain>,
}

impl Check<'_> {
    pub fn failures(&self, expect: &Expect) -> Vec<Failure> {
        let seen = self.seen;
        let reached = [&seen.network[..], &seen.http].concat();
        if seen.is_unsent {
            let message = "it was not sent, because a connection manager with no HTTP filter never answers";
            return vec![self.failure("", message.to_owned())];
        }
        let expects_no_filter = expect.closed == Some(true) || expect.exact_network_order == Some(Vec::new());
        if seen.is_closed && reached.is_empty() && !expects_no_filter {
            let message = "Envoy closed the connection before any filter: no chain took it, or the handshake failed. \
                Check `port`, `tls` and `sni`, or expect `closed: true`";
            return vec![self.failure("", message.to_owned())];
        }
        let is_tcp = self.chain.is_some_and(|chain| chain.manager().is_none());
        let reply = seen
            .status
            .map_or(if seen.is_closed { "a closed connection" } else { "no HTTP reply" }.to_owned(), |status| {
                status.to_string()
            });
        let closed = if seen.is_closed { "closed" } else { "answered" };
        let checks = [
            self.equal("status", expect.status.map(|status| status.to_string()), &reply),
            self.equal(
                "closed",
                expect.closed.map(|is_closed| if is_closed { "closed" } else { "answered" }.to_owned()),
                closed,
            ),
            self.equal("filter_chain", expect.filter_chain.clone(), seen.filter_chain.as_deref().unwrap_or_default()),
            self.equal("route", expect.route.clone().map(|route| route.0), &seen.route),
            self.cluster(expect),
            self.in_order("order", &expect.order, &reached),
            expect
                .exact_order
                .as_ref()
                .and_then(|names| self.exactly("exact_order", names, if is_tcp { &seen.network } else { &seen.http })),
            expect
                .exact_network_order
                .as_ref()
                .and_then(|names| self.exactly("exact_network_order", names, &seen.network)),
            self.absent("absent", &expect.absent, &reached),
            self.equal(
                "answered_by",
                expect.answered_by.clone().map(|name| name.0),
                seen.answered_by().unwrap_or_default(),
            ),
            self.in_order("response_order", &expect.response_order, &seen.response),
            match seen.status {
                None if !expect.response_absent.is_empty() => Some(self.unanswered("response_absent")),
                _ => self.absent("response_absent", &expect.response_absent, &seen.response),
            },
        ];
        let response = expect.response_headers.iter().map(|(name, expected)| {
            let observed =
                seen.response_headers.contains_key(name.as_str()).then(|| header_text(&seen.response_headers, name));
            self.header("response_headers", name, expected, seen.status.map(|_| observed))
        });
        let upstream = expect.upstream_headers.iter().map(|(name, expected)| {
            self.header(
                "upstream_headers",
                name,
                expected,
                seen.upstream_request.as_ref().map(|_| seen.upstream_header(name)),
            )
        });
        // An error in a script is the likely cause of whatever else fails, so it comes first.
        self.code_errors(&expect.errors)
            .into_iter()
            .chain(checks.into_iter().chain(response).chain(upstream).flatten())
            .chain(self.body_failures(expect))
            .collect()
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

    pub(crate) fn failure(&self, key: &str, message: String) -> Failure {
        Failure::new(
            &self.document.locate(&format!("{}/{key}", self.wanted.pointer)),
            format!("{}: {message}", self.wanted.name),
        )
    }

    fn unanswered(&self, key: &str) -> Failure {
        self.failure(key, format!("`{key}` cannot hold, since no message arrived there"))
    }

    fn cluster(&self, expect: &Expect) -> Option<Failure> {
        match self.seen.split.as_ref().filter(|_| expect.cluster.is_some()) {
            Some(split) => {
                let message = format!("`cluster` cannot hold, since chance picks among {split}. Expect the `route`");
                Some(self.failure("cluster", message))
            }
            None => self.equal("cluster", expect.cluster.clone(), &self.seen.cluster),
        }
    }

    fn equal(&self, key: &str, expected: Option<String>, observed: &str) -> Option<Failure> {
        let expected = expected.filter(|expected| expected != observed)?;
        Some(self.failure(
            key,
            format!(
                "`{key}` should be {expected}, but Envoy gave {}",
                if observed.is_empty() { "none" } else { observed }
            ),
        ))
    }

    /// `observed` is `None` if no message arrived.
    fn header(
        &self,
        key: &str,
        name: &str,
        expected: &Option<Text>,
        observed: Option<Option<String>>,
    ) -> Option<Failure> {
        let Some(observed) = observed else { return Some(self.unanswered(key)) };
        let show = |value: Option<&str>| value.map_or("absent".to_owned(), |value| format!("`{value}`"));
        let (expected, observed) = (expected.as_ref().map(|text| text.0.as_str()), observed.as_deref());
        (expected != observed)
            .then(|| self.failure(key, format!("{name} should be {}, but is {}", show(expected), show(observed))))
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
        let orders = Some([expected.iter().map(|name| name.0.clone()).collect(), observed.to_vec()]);
        Failure {
            orders,
            culprit: Some(culprit.to_owned()),
            note: Some(note.replace(" ()", "")),
            ..self.failure(key, message)
        }
    }

    fn in_order(&self, key: &str, expected: &[Text], observed: &[String]) -> Option<Failure> {
        let mut remaining = observed.iter();
        let index = expected.iter().position(|name| !remaining.any(|seen| *seen == name.0))?;
        let culprit = &expected[index].0;
        let message = match index.checked_sub(1).filter(|_| observed.contains(culprit)) {
            Some(previous) => {
                format!("{} should come after {}, but does not", short(culprit), short(&expected[previous].0))
            }
            None => format!("{} was not reached", short(culprit)),
        };
        Some(self.misplaced(key, message, culprit, expected, observed))
    }

    fn exactly(&self, key: &str, expected: &[Text], observed: &[String]) -> Option<Failure> {
        let pairs = (0..expected.len().max(observed.len()))
            .map(|index| (expected.get(index).map(|name| &name.0), observed.get(index)));
        let (index, (wanted, seen)) = pairs.enumerate().find(|(_, (wanted, seen))| wanted != seen)?;
        let culprit = wanted.filter(|wanted| !observed.contains(wanted)).or(seen).or(wanted)?;
        let show = |name: Option<&String>| name.map_or("the end", |name| short(name)).to_owned();
        Some(self.misplaced(
            key,
            format!("place {} should be {}, but is {}", index + 1, show(wanted), show(seen)),
            culprit,
            expected,
            observed,
        ))
    }

    fn absent(&self, key: &str, names: &[Text], observed: &[String]) -> Option<Failure> {
        let culprit = &names.iter().find(|name| observed.contains(&name.0))?.0;
        Some(self.misplaced(key, format!("{} should not be reached, but was", short(culprit)), culprit, &[], observed))
    }
}
