//! `send` for a terminal: the verdict, the path from top to bottom, and what the answer rests on.

use std::fmt::Write;

use anstyle::Style;
use chainproof_observe::path::{Blamed, Passage};
use chainproof_scenario::Verdict;
use chainproof_scenario::answers::send::{Sent, Way};
use chainproof_text::printable;
use itertools::Itertools;

use super::diagnostics::findings;
use super::style::{BOLD, DIM, indent, paint, verdict_style};
use crate::report::words::explain::Fact;
use crate::report::words::send::{self as words, Stop};

/// Behind the name of a filter that one of the user's resources adds. Bold type alone would be lost in a log.
const OWN_MARK: &str = "*";

pub fn send(sent: &Sent) -> String {
    let mut parts = vec![verdict(sent), path(sent)];
    if let Some(summary) = words::other_ways_summary(sent) {
        let ways: String = sent.other_ways.iter().map(|way| other_way(way, &sent.way)).collect();
        parts.push(format!("{summary}:\n{}", indent(&ways)));
    }
    parts.push(notes(sent));
    if !sent.left_out.is_empty() {
        parts.push(findings(&sent.left_out));
    }
    parts.join("\n")
}

fn style_of(is_reached: bool) -> Style {
    verdict_style(if is_reached { Verdict::Pass } else { Verdict::Fail })
}

fn verdict(sent: &Sent) -> String {
    let journey = &sent.way.journey;
    let word = paint(style_of(journey.is_reached()), words::verdict(journey).to_uppercase());
    let is_by_chance = sent.other_ways.iter().any(|other| !other.ends_like(&sent.way));
    let doubt = if is_by_chance {
        paint(verdict_style(Verdict::Skip), ", but another way ends otherwise")
    } else {
        String::new()
    };
    format!("{word} {}{doubt}\n{}", paint(BOLD, words::ending(journey)), indent(&reasons(&sent.way)))
}

/// Each sentence and each resource on a line of its own.
fn reasons(way: &Way) -> String {
    let sentences = words::sentences(way).into_iter().map(|sentence| printable(&sentence) + "\n");
    let place = |Blamed { resource, at }: &Blamed| {
        Some(format!("{} {}  {}\n", paint(DIM, "-->"), printable(&at.as_ref()?.to_string()), paint(DIM, resource)))
    };
    sentences.chain(way.blamed.iter().filter_map(place)).collect()
}

fn path(sent: &Sent) -> String {
    let client = paint(BOLD, sent.trip.client.name());
    let mut out = format!("{client}  {}\n", printable(&words::request_line(sent)));
    for stop in words::stops(sent) {
        let arrival = if stop.arrival.is_empty() { String::new() } else { paint(DIM, format!(" {}", stop.arrival)) };
        let _ = writeln!(out, "  ↓ {}{arrival}", words::tls_word(stop.tls));
        let reply = stop.own_reply.as_deref();
        let filters = stop.passage.map(|passage| filter_lines(passage, reply)).unwrap_or_default();
        let unplaced = reply.filter(|_| filters.is_empty()).map(answer_mark).unwrap_or_default();
        let _ = writeln!(out, "{}  {}{unplaced}", paint(BOLD, stop.name), stop.role);
        out += &filters;
        out += &facts(&stop);
    }
    out
}

fn line(label: &str, text: &str) -> String {
    format!("    {} {text}\n", paint(DIM, format!("{label:7}")))
}

fn facts(stop: &Stop) -> String {
    stop.facts.iter().map(|Fact { label, text }| line(label, &printable(text))).collect()
}

fn answer_mark(reply: &str) -> String {
    format!(" {}", paint(style_of(false), format!("← {reply}")))
}

/// The network filters of an HTTP chain are left out, unless one is the user's or gave the reply.
fn filter_lines(passage: &Passage, reply: Option<&str>) -> String {
    let seen = &passage.seen;
    let names = seen.network.iter().chain(&seen.http).collect_vec();
    let answerer = reply.and(names.iter().rposition(|name| Some(name.as_str()) == seen.answered_by()));
    let is_own = |place: usize| passage.users_resource(names[place]).is_some();
    let word = |(place, label): (usize, String)| {
        let name = if is_own(place) { paint(BOLD, label + OWN_MARK) } else { paint(DIM, label) };
        name + &reply.filter(|_| Some(place) == answerer).map(answer_mark).unwrap_or_default()
    };
    let words = seen.labels().concat().into_iter().enumerate().map(word).collect_vec();
    let (network, http) = words.split_at(seen.network.len());
    let is_telling = http.is_empty() || (0..network.len()).any(|place| is_own(place) || Some(place) == answerer);
    let layers = [("network", if is_telling { network } else { &[] }), ("http", http)];
    layers.iter().filter(|(_, words)| !words.is_empty()).map(|(label, words)| line(label, &words.join(" > "))).collect()
}

fn other_way(way: &Way, first: &Way) -> String {
    let heading = words::other_way(way);
    if way.ends_like(first) {
        return printable(&heading) + "\n";
    }
    format!("{}\n{}", paint(style_of(way.journey.is_reached()), heading), indent(&reasons(way)))
}

fn notes(sent: &Sent) -> String {
    let has_own = sent.way.journey.passages().any(|passage| {
        passage.seen.network.iter().chain(&passage.seen.http).any(|name| passage.users_resource(name).is_some())
    });
    let legend = if has_own { format!(". {OWN_MARK} marks a filter that your resources add") } else { String::new() };
    let mut out = paint(DIM, words::basis(sent) + &legend) + "\n";
    for note in sent.gaps.notes() {
        let _ = writeln!(out, "{} {}", paint(verdict_style(Verdict::Skip), "note:"), printable(&note));
    }
    out
}
