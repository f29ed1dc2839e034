//! Compares what Envoy did with what a request's `expect` says.

use chainproof_observe::error::{Error, Result};
use chainproof_observe::{CodeError, Observation};
use chainproof_planner::config::Chain;
use chainproof_resources::names::short;
use chainproof_source::{Document, Text};

use crate::format::Expect;
use crate::names::Names;
use crate::result::{Failure, Orders};
use crate::stage::RequestCase;
use crate::traffic;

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
        ("body_order", &mut expect.body_order[..], false),
        ("body_absent", &mut expect.body_absent[..], false),
        ("response_body_order", &mut expect.response_body_order[..], false),
        ("response_body_absent", &mut expect.response_body_absent[..], false),
    ];
    for (key, list, is_tcp) in lists {
        for (index, name) in list.iter_mut().enumerate() {
            let invalid = |cause| Error::invalid(document.locate(&format!("{}/{key}/{index}", case.pointer)), cause);
            let full = names.resolve(&name.0, is_tcp).map_err(invalid)?;
            if let Some(cause) = names.untraceable(&full, key.starts_with("response") || key.starts_with("body")) {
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
    expect.body_absent.extend(namesakes(&case.expect.body_absent));
    expect.response_body_absent.extend(namesakes(&case.expect.response_body_absent));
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
        self.check_body_order(expect, &mut failures);
        let unmet = traffic::unmet(expect, self.seen, &self.case.request);
        failures.extend(unmet.into_iter().map(|unmet| self.failure(&unmet.key, unmet.message)));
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

    fn check_body_order(&self, expect: &Expect, failures: &mut Vec<Failure>) {
        let Observation { body_order, response_body_order, .. } = self.seen;
        failures.extend(self.in_order("body_order", &expect.body_order, body_order));
        failures.extend(self.absent("body_absent", &expect.body_absent, body_order));
        failures.extend(self.in_order("response_body_order", &expect.response_body_order, response_body_order));
        let key = "response_body_absent";
        if response_body_order.is_empty() && !expect.response_body_absent.is_empty() {
            failures
                .push(self.failure(key, format!("`{key}` cannot hold, since no filter saw a response with a body")));
        } else {
            failures.extend(self.absent(key, &expect.response_body_absent, response_body_order));
        }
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
        let message = match key.rsplit_once('_') {
            Some(("body", _)) => format!("on the request's body, {message}"),
            Some(("response_body", _)) => format!("on the response's body, {message}"),
            _ => message,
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
