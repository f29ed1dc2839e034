//! Checks the ids that a scenario lists under `rules`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use chainproof_analysis::Hint;

use crate::file::Scenario;

/// Each rule starts a list item or a table row with its id.
static IDS: LazyLock<BTreeSet<Id>> = LazyLock::new(|| {
    let starts =
        include_str!("../rules.md").lines().filter_map(|line| line.strip_prefix("- **").or(line.strip_prefix("| ")));
    starts.filter_map(|rest| Id::parse(rest.split(['*', ' ']).next()?)).collect()
});

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Id {
    letters: String,
    number: u32,
}

impl Id {
    fn parse(written: &str) -> Option<Self> {
        let (letters, digits) = written.split_at(written.find(|c: char| !c.is_ascii_alphabetic())?);
        let number = digits.parse().ok().filter(|_| !letters.is_empty() && !digits.starts_with('+'))?;
        Some(Self { letters: letters.to_owned(), number })
    }
}

impl Scenario {
    /// One for each id that looks like a rule's and is none. They fail nothing, since a team may have ids of its own.
    pub(crate) fn unknown_rules(&self) -> impl Iterator<Item = Hint> {
        self.written.rules.iter().enumerate().filter_map(|(index, written)| {
            let hint =
                Hint::new(self.document.locate(&format!("/rules/{index}")), format!("there is no rule {written}"));
            Some(hint.help(way_out(written)?))
        })
    }
}

/// `None` for a rule's id, and for one whose letters no rule has.
fn way_out(written: &str) -> Option<String> {
    if Id::parse(written).is_some_and(|id| IDS.contains(&id)) {
        return None;
    }
    let id = Id::parse(&written.to_ascii_uppercase())?;
    let Id { letters, number } = &id;
    if IDS.contains(&id) {
        return Some(format!("write {letters}{number}"));
    }
    let last = IDS.iter().rfind(|known| known.letters == *letters)?.number;
    Some(format!(
        "take the id from chainproof's docs/ordering.md, where the last with these letters is {letters}{last}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_id_that_looks_like_a_rule_s_must_be_one() {
        for (written, expected) in [
            ("M2", None),
            ("V16", None),
            ("m2", Some("write M2")),
            ("M99", Some("letters is M")),
            ("SEC-12", None),
            ("JIRA123", None),
            ("", None),
        ] {
            let found = way_out(written);
            assert_eq!(found.is_some(), expected.is_some(), "{written}");
            assert!(found.unwrap_or_default().contains(expected.unwrap_or_default()), "{written}");
        }
    }
}
