//! Finds an earlier match that takes every request of a later one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chainproof_resources::{HttpMatch, Pattern, StringMatch, selects};

/// How many matches with one path are compared, so that a long list takes linear time.
const MOST_COMPARED: usize = 64;

/// The matches so far, each with its place in the list, by their path.
#[derive(Default)]
pub(super) struct Earlier<'a> {
    by_path: HashMap<&'a str, Vec<(usize, &'a HttpMatch)>>,
    prefix_lengths: BTreeSet<usize>,
}

impl<'a> Earlier<'a> {
    pub fn add(&mut self, place: usize, entry: &'a HttpMatch) {
        if let Pattern::Prefix(prefix) = path(entry) {
            self.prefix_lengths.insert(prefix.len());
        }
        let alike = self.by_path.entry(text(path(entry))).or_default();
        if alike.len() < MOST_COMPARED {
            alike.push((place, entry));
        }
    }

    /// The place of the first that hides `later`.
    pub fn hiding(&self, later: &HttpMatch) -> Option<usize> {
        let whole = text(path(later));
        let prefixes = self.prefix_lengths.range(..whole.len()).filter_map(|&length| whole.get(..length));
        let near = prefixes.chain([whole, "/"]).filter_map(|path| self.by_path.get(path)).flatten();
        near.filter(|(_, earlier)| hides(earlier, later)).map(|&(place, _)| place).min()
    }
}

/// Every way to ask for any path is given as the prefix `/`.
pub(super) fn path(entry: &HttpMatch) -> Pattern<'_> {
    match entry.uri.as_ref().map(StringMatch::pattern) {
        None | Some(Pattern::Present | Pattern::Regex(".*")) => Pattern::Prefix("/"),
        Some(pattern) => pattern,
    }
}

pub(super) fn text(pattern: Pattern<'_>) -> &str {
    match pattern {
        Pattern::Exact(text) | Pattern::Prefix(text) | Pattern::Regex(text) => text,
        Pattern::Present => "",
    }
}

/// Whether it takes every request of the ports and the clients that it is for (R4).
pub(super) fn is_catch_all(entry: &HttpMatch) -> bool {
    path(entry) == Pattern::Prefix("/")
        && [&entry.method, &entry.scheme, &entry.authority].iter().all(|field| field.is_none())
        && [&entry.headers, &entry.without_headers, &entry.query_params].iter().all(|fields| fields.is_empty())
}

pub(super) fn hides(earlier: &HttpMatch, later: &HttpMatch) -> bool {
    let single = |earlier: &Option<StringMatch>, later: &Option<StringMatch>| {
        earlier
            .as_ref()
            .is_none_or(|wide| later.as_ref().is_some_and(|narrow| covers(wide.pattern(), narrow.pattern())))
    };
    let takes_path = path(earlier) == Pattern::Prefix("/")
        || (covers(path(earlier), path(later)) && (earlier.ignore_uri_case || !later.ignore_uri_case));
    takes_path
        && single(&earlier.method, &later.method)
        && single(&earlier.scheme, &later.scheme)
        && single(&earlier.authority, &later.authority)
        && each(&earlier.headers, &later.headers, covers)
        && each(&earlier.query_params, &later.query_params, covers)
        && each(&earlier.without_headers, &later.without_headers, |one, other| one == other)
        && earlier.port.is_none_or(|port| later.port == Some(port))
        && takes_clients(earlier, later)
}

fn each(
    earlier: &BTreeMap<String, StringMatch>,
    later: &BTreeMap<String, StringMatch>,
    holds: fn(Pattern, Pattern) -> bool,
) -> bool {
    earlier.iter().all(|(name, wide)| later.get(name).is_some_and(|narrow| holds(wide.pattern(), narrow.pattern())))
}

/// A match with `gateways` ignores its sources (R3).
fn takes_clients(earlier: &HttpMatch, later: &HttpMatch) -> bool {
    match (&earlier.gateways[..], &later.gateways[..]) {
        ([], []) => {
            selects(&earlier.source_labels, &later.source_labels)
                && (earlier.source_namespace.is_empty() || earlier.source_namespace == later.source_namespace)
        }
        ([], _) => earlier.source_labels.is_empty() && earlier.source_namespace.is_empty(),
        (_, []) => false,
        (wide, narrow) => narrow.iter().all(|gateway| wide.contains(gateway)),
    }
}

/// A regular expression is known to cover only itself.
fn covers(wide: Pattern, narrow: Pattern) -> bool {
    match (wide, narrow) {
        (Pattern::Present, _) => true,
        (Pattern::Prefix(start), Pattern::Prefix(text) | Pattern::Exact(text)) => text.starts_with(start),
        _ => wide == narrow,
    }
}
