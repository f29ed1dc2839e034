//! The page of `send`: the path as a row of places, and below it each Envoy's chain.

use askama::Template;
use chainproof_observe::path::Security;
use chainproof_scenario::answers::send::{Sent, Way};
use chainproof_text::printable;

use super::picture::Picture;
use crate::report::words::explain::Fact;
use crate::report::words::send::{self as words, Stop};

#[derive(Template)]
#[template(path = "send.html")]
struct Page {
    request: String,
    client: String,
    client_role: &'static str,
    ending: Ending,
    places: Vec<Place>,
    other_ways_summary: Option<String>,
    other_ways: Vec<Ending>,
    notes: Vec<String>,
}

struct Ending {
    by: String,
    verdict: &'static str,
    place: String,
    why: String,
    blamed: Vec<Cause>,
}

struct Cause {
    resource: String,
    at: String,
}

struct Place {
    name: String,
    role: String,
    tls: &'static str,
    is_encrypted: bool,
    arrival: String,
    own_reply: Option<String>,
    facts: Vec<Fact>,
    /// Only an Envoy has one.
    picture: Option<Picture>,
}

pub fn send(sent: &Sent) -> askama::Result<String> {
    let left_out = sent.left_out.iter().map(|finding| format!("{}: {}", finding.at, finding.message));
    let notes = [words::basis(sent)].into_iter().chain(sent.gaps.notes()).chain(left_out);
    let page = Page {
        request: printable(&words::request_line(sent)),
        client: printable(sent.trip.client.name()),
        client_role: words::client_role(sent),
        ending: Ending::of(&sent.way),
        places: words::stops(sent).into_iter().map(Place::of).collect(),
        other_ways_summary: words::other_ways_summary(sent),
        other_ways: sent.other_ways.iter().map(Ending::of).collect(),
        notes: notes.map(|note| printable(&note)).collect(),
    };
    page.render()
}

impl Ending {
    fn of(way: &Way) -> Self {
        let causes = way.blamed.iter().map(|blamed| Cause {
            resource: printable(&blamed.resource.to_string()),
            at: blamed.at.as_ref().map(|at| printable(&at.to_string())).unwrap_or_default(),
        });
        Self {
            by: printable(&way.by),
            verdict: words::verdict(&way.journey),
            place: printable(&words::ending(&way.journey)),
            why: printable(&words::sentences(way).join(" ")),
            blamed: causes.collect(),
        }
    }
}

impl Place {
    fn of(stop: Stop) -> Self {
        let picture = stop.passage.map(|passage| {
            let mut picture = Picture::new("", passage.chain(), Some(&passage.seen), &passage.deployment.stand_ins);
            // Each router hands back the next hop's reply. Only the place that made a reply is marked.
            for step in picture.bands.iter_mut().flat_map(|band| &mut band.steps) {
                step.answer = step.answer.take().and(stop.own_reply.clone());
            }
            picture
        });
        Self {
            name: printable(stop.name),
            role: stop.role,
            tls: words::tls_word(stop.tls),
            is_encrypted: stop.tls != Security::None,
            arrival: printable(&stop.arrival),
            own_reply: stop.own_reply,
            facts: stop.facts.iter().map(|fact| Fact::new(fact.label, printable(&fact.text))).collect(),
            picture,
        }
    }
}
