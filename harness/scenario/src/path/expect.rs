//! Compares the journeys of a request with its `expect`, which must hold on each of them.

use std::collections::BTreeSet;

use chainproof_mesh::Mesh;
use chainproof_network::Refusal;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::instrument::is_service_of;
use chainproof_observe::path::{Client, Ending, Hop, HopRole, Journey, Scheme};
use chainproof_observe::{Observation, Outcome};
use chainproof_source::Document;
use chainproof_text::some_of;
use chainproof_xds::proto::text;
use itertools::{Itertools, join};

use super::workloads::Parties;
use crate::expect::{self, Check};
use crate::format::Expect;
use crate::names::Names;
use crate::result::Failure;
use crate::stage::PathCase;

/// A failure's first line names no more clients than this. Its note has them all.
const NAMED_CLIENTS: usize = 8;

pub(super) struct PathCheck<'a> {
    document: &'a Document,
    mesh: &'a Mesh,
    path: &'a PathCase,
    parties: &'a Parties,
    breaches: Vec<Breach>,
}

/// One failure, however many clients have it.
struct Breach {
    failure: Failure,
    clients: Vec<String>,
    /// What became of each of their requests.
    stories: Vec<String>,
}

impl<'a> PathCheck<'a> {
    pub fn new(document: &'a Document, mesh: &'a Mesh, path: &'a PathCase, parties: &'a Parties) -> Self {
        Self { document, mesh, path, parties, breaches: Vec::new() }
    }

    /// `journeys` has one for each way that the client's request can take.
    pub fn add(&mut self, client: &Client, journeys: &[Journey], names: &Names) -> Result<()> {
        let expect = expect::resolve(&self.path.case, names, self.path.url.scheme == Scheme::Tcp, self.document)?;
        for journey in journeys {
            let failures = match self.unserved_config(journey) {
                Some(failure) => vec![failure],
                None => self.failures(journey, &expect),
            };
            if failures.is_empty() {
                self.refuse_unknown_host(client, journey)?;
                self.refuse_unknown_services(journey)?;
            }
            for failure in failures {
                self.record(failure, client, journey);
            }
        }
        if let Some(failure) = self.idle_servers(journeys) {
            for journey in journeys {
                self.record(failure.clone(), client, journey);
            }
        }
        Ok(())
    }

    pub fn into_failures(self) -> impl Iterator<Item = Failure> {
        self.breaches.into_iter().map(|Breach { failure, clients, stories }| {
            let clients: Vec<_> = clients.into_iter().dedup().collect();
            Failure {
                message: format!("{} (from {})", failure.message, some_of(&clients, NAMED_CLIENTS)),
                note: Some(stories.into_iter().unique().join("\n")),
                ..failure
            }
        })
    }

    fn record(&mut self, failure: Failure, client: &Client, journey: &Journey) {
        let story = self.story(client, journey);
        let client = client.name().to_owned();
        match self.breaches.iter_mut().find(|breach| breach.failure.message == failure.message) {
            Some(breach) => {
                breach.clients.push(client);
                breach.stories.push(story);
            }
            None => self.breaches.push(Breach { failure, clients: vec![client], stories: vec![story] }),
        }
    }

    fn story(&self, client: &Client, journey: &Journey) -> String {
        let ending = match journey.why(self.mesh) {
            Some(why) => why.words,
            None => format!("served by {}", journey.served_by().unwrap_or_default()),
        };
        format!("from {}, through {}: {ending}", client.name(), way(journey))
    }

    /// A misspelt host is never reached, whatever the policies say.
    fn refuse_unknown_host(&self, client: &Client, journey: &Journey) -> Result<()> {
        let Ending::Refused(unknown @ Refusal::UnknownName { .. }) = &journey.ending else { return Ok(()) };
        if !journey.hops.is_empty() {
            return Ok(());
        }
        let cause = format!("this request checks nothing from {}, since {unknown}", client.name());
        Err(Error::invalid(self.document.locate(&format!("{}/url", self.path.pointer)), cause))
    }

    /// A misspelt service gets no call and gives no answer. A request that is stopped may not meet the proxy that has it.
    fn refuse_unknown_services(&self, journey: &Journey) -> Result<()> {
        let services = &self.path.case.services;
        let is_known = |service: &String| {
            let mut clusters = journey.passages().flat_map(|passage| &passage.config().clusters);
            services.called.contains_key(service)
                || clusters.any(|cluster| is_service_of(service, text(&cluster["name"])))
        };
        let meets_no_envoy = journey.passages().next().is_none();
        match services.named.iter().find(|(service, _)| !is_known(service)) {
            Some((service, at)) if journey.is_reached() && !meets_no_envoy => {
                Err(Error::invalid(at.clone(), format!("no proxy on the way has a service `{service}`")))
            }
            _ => Ok(()),
        }
    }

    /// A real proxy would go on with its last good config, so the request proves nothing.
    fn unserved_config(&self, journey: &Journey) -> Option<Failure> {
        let mut outcomes = journey.hops.iter().filter_map(|hop| Some((hop, &hop.envoy.as_ref()?.deployment.outcome)));
        let (hop, outcome) = outcomes.find(|(_, outcome)| **outcome != Outcome::Served)?;
        Some(self.failure("", format!("the config of {} should be served, but it is {}", hop.pod.id, outcome.word())))
    }

    fn failures(&self, journey: &Journey, expect: &Expect) -> Vec<Failure> {
        let of_the_way = [
            self.ending(journey, expect),
            self.status(journey, expect),
            self.via(journey),
            self.picked("route", expect.route.as_ref().map(|route| route.0.as_str()), journey, |seen| &seen.route),
            self.picked("cluster", expect.cluster.as_deref(), journey, |seen| &seen.cluster),
        ];
        let seen = as_one_trace(journey);
        let rest = Expect { status: None, route: None, cluster: None, ..expect.clone() };
        let check = Check { document: self.document, case: &self.path.case, seen: &seen, chain: None };
        of_the_way.into_iter().flatten().chain(check.differences(&rest)).collect()
    }

    /// At most one of `reached`, `served_by` and `stopped_by` fails, since the others would only repeat it.
    fn ending(&self, journey: &Journey, expect: &Expect) -> Option<Failure> {
        let Parties { served_by, stopped_by, .. } = self.parties;
        let is_server = journey.served_by().is_some_and(|server| served_by.contains(server));
        let is_stopper = journey.stopped_by().is_some_and(|hop| stopped_by.iter().any(|name| name.is(hop)));
        let (key, expected) = if expect.reached == Some(!journey.is_reached()) {
            ("reached", (!journey.is_reached()).to_string())
        } else if !served_by.is_empty() && !is_server {
            ("served_by", join(served_by, " and "))
        } else if !stopped_by.is_empty() && !is_stopper {
            ("stopped_by", join(stopped_by, " or "))
        } else {
            return None;
        };
        let happened = match (journey.served_by(), journey.stopped_by()) {
            (Some(server), _) => format!("{server} serves it"),
            (None, Some(hop)) => format!("it ends at {}", hop_name(hop)),
            (None, None) => "it ends before any proxy".to_owned(),
        };
        Some(self.failure(key, format!("`{key}` should be {expected}, but {happened}")))
    }

    /// `served_by` is the whole set, so each of its workloads must get the request on some way.
    fn idle_servers(&self, journeys: &[Journey]) -> Option<Failure> {
        let expected = &self.parties.served_by;
        let servers: BTreeSet<_> =
            journeys.iter().map(|way| way.served_by().map(str::to_owned)).collect::<Option<_>>()?;
        if !servers.is_subset(expected) || servers == *expected {
            return None;
        }
        let idle = join(expected.difference(&servers), " or ");
        let message = format!("`served_by` should be {}, but no way leads to {idle}", join(expected, " and "));
        Some(self.failure("served_by", message))
    }

    fn status(&self, journey: &Journey, expect: &Expect) -> Option<Failure> {
        let expected = expect.status.filter(|&status| journey.status() != Some(status))?;
        let reply = journey.status().map_or("no reply".to_owned(), |status| status.to_string());
        Some(self.failure("status", format!("`status` should be {expected}, but the client got {reply}")))
    }

    fn via(&self, journey: &Journey) -> Option<Failure> {
        let via = &self.parties.via;
        let mut remaining = journey.hops.iter();
        let index = via.iter().position(|name| !remaining.any(|hop| name.is(hop)))?;
        let missed = &via[index];
        let message = match via[..index].last() {
            Some(earlier) if journey.hops.iter().any(|hop| missed.is(hop)) => {
                format!("it should pass {missed} after {earlier}, but does not")
            }
            _ => format!("it should pass {missed}, but does not"),
        };
        Some(self.failure("via", message))
    }

    /// Some Envoy on the way must have picked the route or the cluster.
    fn picked(
        &self,
        key: &str,
        expected: Option<&str>,
        journey: &Journey,
        field: fn(&Observation) -> &String,
    ) -> Option<Failure> {
        let names = journey.passages().map(|passage| field(&passage.seen).as_str());
        let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        let expected = expected.filter(|expected| !names.contains(expected))?;
        let found = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Some(self.failure(key, format!("`{key}` should be {expected} on some hop, but Envoy gave {found}")))
    }

    fn failure(&self, key: &str, message: String) -> Failure {
        let case = &self.path.case;
        Failure::new(&self.document.locate(&format!("{}/{key}", case.pointer)), format!("{}: {message}", case.name))
    }
}

fn hop_name(hop: &Hop) -> String {
    let modelled = if hop.role == HopRole::Ztunnel { ", modelled" } else { "" };
    format!("{} ({}{modelled})", hop.pod.id, hop.role)
}

fn way(journey: &Journey) -> String {
    if journey.hops.is_empty() { "no proxy".to_owned() } else { join(journey.hops.iter().map(hop_name), " > ") }
}

/// What the two ends saw, with the filters of all hops as if they were one chain.
fn as_one_trace(journey: &Journey) -> Observation {
    let hops: Vec<_> = journey.passages().map(|passage| &passage.seen).collect();
    Observation {
        http: hops.iter().flat_map(|seen| seen.network.iter().chain(&seen.http)).cloned().collect(),
        response: hops.iter().rev().flat_map(|seen| &seen.response).cloned().collect(),
        body_order: hops.iter().flat_map(|seen| &seen.body_order).cloned().collect(),
        response_body_order: hops.iter().rev().flat_map(|seen| &seen.response_body_order).cloned().collect(),
        // A reply that is made nearer to the client replaces one from further on.
        late_answerer: hops.iter().find_map(|seen| seen.late_answerer.clone()),
        code_errors: hops.iter().flat_map(|seen| &seen.code_errors).cloned().collect(),
        ..journey.reply.clone()
    }
}
