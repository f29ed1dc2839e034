//! The secrets that have been learnt, and finding them in text.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::Range;

use base64::Engine;
use serde_json::Value;

use crate::harmless;
use crate::placeholder::REDACTED;
use crate::walk::{self, Visitor};
use crate::words::Words;
use crate::zones::Zone;

/// A longer secret is searched for in parts, so that the work at each word of a text is bounded.
const NEEDLE_WORDS: usize = 16;
/// Text before an ellipsis counts as the start of a secret only if it is at least this long.
const CUT_BYTES: usize = 5;
/// Kubernetes allows no longer label.
const NAME_BYTES: usize = 63;
/// No report quotes a line that is longer.
const QUOTED_BYTES: usize = 400;

/// Where a match is taken for the secret, and not for the same words by chance.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Reach {
    /// Only in a line or a value of the input.
    Input,
    /// Also where a message quotes it.
    Quoted,
    Anywhere,
}

#[derive(Default)]
pub struct Secrets {
    pub(crate) are_shown: bool,
    /// Each whole secret, with a number that tells it from the others.
    pub(crate) numbers: HashMap<String, usize>,
    /// The secrets, their lines and their telling parts, as [`Words::joined`].
    needles: BTreeMap<String, Reach>,
    /// How the needles start. Most words of a text need no other look.
    openings: HashSet<[u8; 2]>,
    /// The names of resources, hosts and fields, which reports are made of.
    names: HashSet<String>,
    pub(crate) scripts: HashSet<String>,
}

impl Visitor for Secrets {
    fn secret(&mut self, text: &str, zone: Zone) -> Option<String> {
        if zone == Zone::Unused {
            if text.len() <= QUOTED_BYTES {
                for line in text.lines() {
                    self.add_needle(line, Reach::Input);
                }
            }
        } else if !self.numbers.contains_key(text) {
            self.numbers.insert(text.to_owned(), self.numbers.len() + 1);
            self.add_lines(text);
            let decoded = base64::engine::general_purpose::STANDARD.decode(text.trim_start_matches("Basic "));
            if let Some(decoded) = decoded.ok().and_then(|bytes| String::from_utf8(bytes).ok()) {
                self.add_lines(&decoded);
            }
            // Protobuf's text format writes other characters as numbers.
            if !text.is_ascii() {
                self.add_lines(&text.replace(|c: char| !c.is_ascii(), " "));
            }
        }
        None
    }

    fn name(&mut self, text: &str) {
        if !self.names.contains(text) {
            let domains = text.match_indices('.').take(NEEDLE_WORDS).map(|(dot, _)| &text[dot + 1..]);
            self.names.extend(domains.chain([text]).map(str::to_owned));
        }
    }

    fn script(&mut self, text: &str) {
        self.scripts.insert(text.to_owned());
    }
}

impl Secrets {
    pub(crate) fn learn(&mut self, document: &Value, zone: Zone) {
        if !self.are_shown {
            walk::visit(document, zone, self);
        }
    }

    pub(crate) fn learn_file_name(&mut self, path: &str) {
        let stems = path.split('/').map(|name| name.split('.').next().unwrap_or(name));
        self.names.extend(stems.map(str::to_owned));
    }

    /// Code may take a secret apart, as a script does that logs the token of `Bearer TOKEN`.
    fn add_lines(&mut self, text: &str) {
        for line in text.lines() {
            self.add_needle(line, reach_of(line));
            let pieces = line.split(|c: char| !c.is_alphanumeric() && !"-_./+".contains(c));
            let pieces: Vec<_> = pieces.map(|piece| piece.trim_matches(['.', '/'])).collect();
            let is_prose = pieces.len() > 3 && !line.contains('=');
            for piece in pieces.into_iter().filter(|piece| piece.len() >= 6 && piece.len() < line.len()) {
                if !(is_prose && is_plain(piece)) {
                    self.add_needle(piece, reach_of(piece));
                }
            }
            for word in line.split(|c: char| !c.is_alphanumeric()).filter(|word| harmless::is_random(word)) {
                self.add_needle(word, Reach::Anywhere);
            }
        }
    }

    fn add_needle(&mut self, text: &str, reach: Reach) {
        let words = Words::of(text);
        for first in (0..words.list.len()).step_by(NEEDLE_WORDS) {
            // The last part overlaps the one before it, since a few words alone could be anyone's.
            let first = first.min(words.list.len().saturating_sub(NEEDLE_WORDS));
            let needle = words.joined_from(first, NEEDLE_WORDS);
            self.openings.extend(needle.as_bytes().first_chunk::<2>());
            let known = self.needles.entry(needle.to_owned()).or_insert(reach);
            if reach > *known {
                *known = reach;
            }
        }
    }

    /// Any text, without the secrets in it.
    pub fn hide(&self, text: &str) -> String {
        self.hide_within(text, Reach::Quoted)
    }

    /// Secrets that do not reach as far as `least` are left alone.
    pub(crate) fn hide_within(&self, text: &str, least: Reach) -> String {
        let mut shown = String::with_capacity(text.len());
        let mut copied = 0;
        for found in self.find(text, least) {
            if found.start >= copied {
                shown.extend([&text[copied..found.start], REDACTED]);
            }
            copied = copied.max(found.end);
        }
        shown + &text[copied..]
    }

    /// In the order of their starts. They may overlap.
    pub(crate) fn find(&self, text: &str, least: Reach) -> Vec<Range<usize>> {
        if self.needles.is_empty() {
            return Vec::new();
        }
        let words = Words::of(text);
        let may_open_needle = |&first: &usize| {
            let opening = words.joined_from(first, NEEDLE_WORDS).as_bytes().first_chunk::<2>();
            opening.is_some_and(|opening| self.openings.contains(opening))
        };
        let starts = (0..words.list.len()).filter(may_open_needle);
        starts.filter_map(|first| self.longest_match(text, &words, first, least)).collect()
    }

    /// Starts at the word with the index `first`, and takes one more word for as long as some secret starts so.
    fn longest_match(&self, text: &str, words: &Words, first: usize, least: Reach) -> Option<Range<usize>> {
        let start = &words.list[first];
        let mut longest = None;
        for last in words.list[first..].iter().take(NEEDLE_WORDS) {
            let range = start.in_text.start..last.in_text.end;
            let after = &text[range.end..];
            let end = last.in_joined + last.in_text.len();
            // Without the space behind it, the last word may also be the start of a longer one.
            let open_ended = &words.joined[start.in_joined..end];
            let whole = &words.joined[start.in_joined..=end];

            let Some(begun) = self.reach_of_first(Included(open_ended), open_ended) else { break };
            let is_cut = open_ended.len() >= CUT_BYTES && ends_early(after, least) && !harmless::is_common(open_ended);
            let reach = match self.needles.get(whole) {
                Some(&reach) => Some(reach),
                None if is_cut => Some(begun),
                None => None,
            };
            let counts = match reach {
                Some(Reach::Quoted) if least == Reach::Quoted => is_quoted(&text[..range.start], after),
                Some(reach) => reach >= least,
                None => false,
            };
            if counts && !self.is_in_name(text, range.clone()) {
                longest = Some(range);
            }
            if self.reach_of_first(Excluded(whole), whole).is_none() {
                break;
            }
        }
        longest
    }

    /// Whether the match is a name, a part of one as `limit` is of `rate-limit`, a namespace and a name, or the start of
    /// a Service's host.
    fn is_in_name(&self, text: &str, found: Range<usize>) -> bool {
        let widened = |marks: &[u8]| {
            let is_of_name = |byte: &&u8| byte.is_ascii_alphanumeric() || marks.contains(*byte);
            let before = text.as_bytes()[..found.start].iter().rev().take(NAME_BYTES).take_while(is_of_name).count();
            let after = text.as_bytes()[found.end..].iter().take(NAME_BYTES).take_while(is_of_name).count();
            &text[found.start - before..found.end + after]
        };
        let matched = &text[found.clone()];
        let is_made_of_names = |candidate: &str| candidate.split('/').all(|name| self.names.contains(name));
        let is_of_service = |(name, namespace)| self.names.contains(name) && self.names.contains(namespace);
        self.names.contains(matched)
            || [matched, widened(b"-_"), widened(b"-_.")].into_iter().any(is_made_of_names)
            || (text[found.end..].starts_with(".svc.") && matched.split_once('.').is_some_and(is_of_service))
    }

    /// The reach of the first needle from `bound` on, if it starts with `start`.
    fn reach_of_first(&self, bound: Bound<&str>, start: &str) -> Option<Reach> {
        let (needle, reach) = self.needles.range::<str, _>((bound, Unbounded)).next()?;
        needle.starts_with(start).then_some(*reach)
    }
}

/// Only letters and spaces.
fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphabetic() || c == ' ')
}

/// The shorter and more ordinary a secret is, the likelier it is that other text has the same words.
fn reach_of(secret: &str) -> Reach {
    match secret.chars().filter(|c| c.is_alphanumeric()).map(char::len_utf8).sum() {
        _ if harmless::is_common(secret) || harmless::is_trivial(secret) => Reach::Input,
        0..4 => Reach::Input,
        4..6 => Reach::Quoted,
        6..8 if is_plain(secret) => Reach::Quoted,
        _ => Reach::Anywhere,
    }
}

/// Whether the text was cut here. A line of the input may also end in the middle of a value.
fn ends_early(after: &str, least: Reach) -> bool {
    let after = after.strip_prefix(|c: char| !c.is_alphanumeric() && !".…".contains(c)).unwrap_or(after);
    after.starts_with("...") || after.starts_with('…') || (least == Reach::Input && after.is_empty())
}

/// Whether what stands between the two is a whole value, in quotes or after a sign such as `=`.
fn is_quoted(before: &str, after: &str) -> bool {
    let goes_on =
        after.strip_prefix([' ', '-', '_', '.', '/']).is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
    let openers = ["\"", "'", "`", "=", "= ", ": ", "&quot;", "&apos;", "&#34;", "&#39;"];
    !goes_on && openers.iter().any(|opener| before.ends_with(opener))
}
