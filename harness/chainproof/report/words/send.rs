//! The answer of `send` in words: how it ends, and each place that the request passes.

use chainproof_network::Place;
use chainproof_observe::path::{Client, Ending, Hop, Journey, Passage, Scheme, Security};
use chainproof_scenario::answers::send::{Sent, Way};
use chainproof_text::plural;

use super::explain::Fact;

/// A hop, or the server.
pub struct Stop<'a> {
    pub name: &'a str,
    pub role: String,
    /// The connection that comes to it.
    pub tls: Security,
    /// Where that is addressed to, and whose identity it shows.
    pub arrival: String,
    pub passage: Option<&'a Passage>,
    /// What it gives the client, if that is not simply what it got from the next one.
    pub own_reply: Option<String>,
    pub facts: Vec<Fact>,
}

/// Such as `GET http://cart/items`.
pub fn request_line(sent: &Sent) -> String {
    let trip = &sent.trip;
    if trip.url.scheme == Scheme::Tcp { trip.url.to_string() } else { format!("{} {}", trip.request.method, trip.url) }
}

pub fn client_role(sent: &Sent) -> &'static str {
    if matches!(sent.trip.client, Client::Outside) { "a client on the internet" } else { "the client" }
}

/// The first word of the verdict.
pub fn verdict(journey: &Journey) -> &'static str {
    if journey.is_reached() { "reached" } else { "stopped" }
}

/// The rest of it: where the request ended, and what the client got.
pub fn ending(journey: &Journey) -> String {
    let place = match (&journey.ending, journey.hops.last()) {
        (Ending::Served(server), _) => server.at.place.name().to_owned(),
        (Ending::NotUnderstood { server, .. }, _) => format!("at {}", server.at.place.name()),
        (Ending::Refused(refusal), Some(hop)) if refusal.policies().is_empty() => {
            format!("after {} ({})", hop.pod.id, hop.role)
        }
        (_, Some(hop)) => format!("at {} ({})", hop.pod.id, hop.role),
        (_, None) => "before any proxy".to_owned(),
    };
    let grpc =
        journey.reply.traffic.grpc_status.map(|code| format!(" with the gRPC status {code}")).unwrap_or_default();
    match journey.status() {
        Some(status) => format!("{place}: the client gets {status}{grpc}"),
        None if journey.is_reached() => place,
        None => format!("{place}: the client gets no reply"),
    }
}

/// Why it did not reach its server, as whole sentences.
pub fn sentences(way: &Way) -> Vec<String> {
    let whole = |sentence: &str| {
        let mut sentence = sentence.to_owned();
        // A name keeps its spelling.
        if ["a ", "it ", "no ", "on ", "plain ", "the "].iter().any(|word| sentence.starts_with(word)) {
            sentence[..1].make_ascii_uppercase();
        }
        if sentence.ends_with('?') { sentence } else { sentence + "." }
    };
    way.why.iter().flat_map(|why| why.split(". ")).map(whole).collect()
}

/// `None` if chance has no part in it.
pub fn other_ways_summary(sent: &Sent) -> Option<String> {
    let count = sent.other_ways.len();
    let unlike = sent.other_ways.iter().filter(|other| !other.ends_like(&sent.way)).count();
    let ways = plural(count, "other way");
    match (count, unlike) {
        (0, _) => None,
        (1, 0) => Some(format!("It could take {ways}, which ends alike")),
        (_, 0) => Some(format!("It could take {ways}, which end alike")),
        (1, _) => Some(format!("It could take {ways}, which ends otherwise")),
        (_, 1) => Some(format!("It could take {ways}, and 1 ends otherwise")),
        _ => Some(format!("It could take {ways}, and {unlike} end otherwise")),
    }
}

pub fn other_way(way: &Way) -> String {
    format!("by {}, {} {}", way.by, verdict(&way.journey), ending(&way.journey))
}

/// What ran, and what the answer rests on.
pub fn basis(sent: &Sent) -> String {
    match sent.envoy {
        Some(version) => format!("{}, on Envoy {version}", sent.dialect),
        None => format!("{}, and no Envoy is on the way", sent.dialect),
    }
}

pub fn stops(sent: &Sent) -> Vec<Stop<'_>> {
    let journey = &sent.way.journey;
    let stopper = journey.hops.len().checked_sub(1).filter(|_| journey.server().is_none());
    let hops = journey.hops.iter().enumerate().map(|(place, hop)| Stop::of_hop(hop, Some(place) == stopper));
    hops.chain(Stop::of_server(sent)).collect()
}

pub fn tls_word(tls: Security) -> &'static str {
    match tls {
        Security::None => "plain text",
        Security::Tls => "TLS",
        Security::Mtls => "mTLS",
        Security::Hbone => "HBONE",
    }
}

impl<'a> Stop<'a> {
    fn of_hop(hop: &'a Hop, has_stopped_it: bool) -> Self {
        let passage = hop.envoy.as_ref();
        let own_reply = match passage.map(|passage| &passage.seen).and_then(|seen| Some((seen.status?, &seen.details)))
        {
            Some((status, details)) => (details != "via_upstream").then(|| status.to_string()),
            None => has_stopped_it.then(|| "closed".to_owned()),
        };
        Self {
            name: &hop.pod.id,
            role: if passage.is_some() { hop.role.to_string() } else { format!("{}, modelled", hop.role) },
            tls: hop.tls,
            arrival: passage.map(|passage| arrival(passage, hop.tls)).unwrap_or_default(),
            passage,
            own_reply,
            facts: passage.map(facts).unwrap_or_default(),
        }
    }

    fn of_server(sent: &'a Sent) -> Option<Self> {
        let journey = &sent.way.journey;
        let server = journey.server()?;
        let role = match &server.at.place {
            Place::Pod(_) => "the server",
            Place::Outside(_) | Place::Service(_) => "a server outside the cluster",
            Place::Unseen(_) => "a server that the input does not show",
        };
        let host = journey.reply.upstream_header(":authority").unwrap_or_default();
        let got = journey.reply.upstream_request.as_ref();
        let got = got.map(|line| Fact::new("gets", format!("{} {}, for the host {host}", line.method, line.path)));
        Some(Self {
            name: server.at.place.name(),
            role: role.to_owned(),
            tls: journey.server_tls?,
            arrival: format!("to port {}", server.at.port()),
            passage: None,
            own_reply: None,
            facts: Vec::from_iter(got),
        })
    }
}

fn arrival(passage: &Passage, tls: Security) -> String {
    let Passage { destination, dial, seen, .. } = passage;
    let mut words = match destination.place {
        Place::Pod(_) => format!("to port {}", destination.port()),
        _ => format!("to {destination}"),
    };
    // The server name of the mesh's own mTLS only repeats the cluster.
    if let Some(name) = dial.sni.as_ref().filter(|_| tls == Security::Tls) {
        words += &format!(", for the server name {name}");
    }
    if !seen.principal.is_empty() {
        words += &format!(", as {}", seen.principal.trim_start_matches("spiffe://"));
    }
    words
}

fn facts(Passage { seen, logged, .. }: &Passage) -> Vec<Fact> {
    let mut facts = vec![
        Fact::new("route", &seen.route),
        Fact::new("cluster", &seen.cluster),
        Fact::new("split", seen.split.clone().unwrap_or_default()),
    ];
    facts.retain(|fact| !fact.text.is_empty());
    facts.extend(seen.replayed.iter().map(|earlier| Fact::new("again", earlier.to_string())));
    if logged.attempts > 1 {
        facts.push(Fact::new("tried", format!("{} times", logged.attempts)));
    }
    facts.extend(seen.code_errors.iter().map(|error| Fact::new("error", error.to_string())));
    facts.extend(seen.code_logs.iter().map(|line| Fact::new("logged", line)));
    facts
}
