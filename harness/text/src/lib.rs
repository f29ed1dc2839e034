//! Small helpers for words and lists.

pub mod diff;
mod inert;

use std::collections::BTreeMap;

use inert::is_hazard;
pub use inert::{inert, inert_json};
use itertools::join;
use sha2::{Digest, Sha256};

/// The candidate that `wanted` is most likely a slip for.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (strsim::damerau_levenshtein(wanted, candidate), candidate));
    let (distance, best) = scored.min()?;
    (distance <= (wanted.len() / 4).clamp(2, 4)).then_some(best)
}

/// `. Did you mean …?`, or nothing.
pub fn suggestion<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(wanted, candidates).map(|best| format!(". Did you mean `{best}`?")).unwrap_or_default()
}

/// The keys in order, each with its values as they came.
pub fn sorted_groups<K: Ord, V>(entries: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: BTreeMap<K, Vec<V>> = BTreeMap::new();
    for (key, value) in entries {
        groups.entry(key).or_default().push(value);
    }
    groups.into_iter().collect()
}

/// The first `most` names, and how many more there are. "And 1 more" would be no shorter than that name.
pub fn some_of(names: &[String], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((shown, rest)) if rest.len() > 1 => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

pub fn plural(count: usize, noun: &str) -> String {
    let suffix = match (count, noun.ends_with("ch")) {
        (1, _) => "",
        (_, true) => "es",
        _ => "s",
    };
    format!("{count} {noun}{suffix}")
}

/// Spells out the control characters in a user's text, which a terminal or an XML reader would act on.
pub fn printable(text: &str) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut shown, c| {
        if is_hazard(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
        shown
    })
}

/// As [`printable`], for text that is meant to have several lines.
pub fn printable_lines(text: &str) -> String {
    join(text.lines().map(printable), "\n")
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// An error with its chain of causes, since transport errors say little on their own.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(|e| e.to_string()).collect();
    causes.dedup_by(|cause, outer| outer.contains(cause.as_str()));
    causes.join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_short() {
        let names = ["a", "b", "c", "d"].map(str::to_owned);
        assert_eq!([1, 3, 4].map(|count| some_of(&names[..count], 2)), ["a", "a, b, c", "a, b and 2 more"]);
    }
}
