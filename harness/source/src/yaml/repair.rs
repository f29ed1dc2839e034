//! Text that kubectl reads and the YAML standard does not, rewritten so that both read it alike.

use std::ops::Range;

/// Each repair has the file read again. They may add up to this much reading, which bounds their number.
const BYTES_TO_READ_AGAIN: usize = 16 << 20;
const FEWEST_ALLOWED: usize = 4;

/// Places are in bytes. No repair adds a line.
#[derive(Debug)]
pub(super) enum Repair {
    /// A comment follows a quote or a bracket directly.
    SpaceBefore(usize),
    /// A word in brackets ends in a colon, as in `[2001:db8::]`, and so looks like a key.
    Quote(Range<usize>),
}

impl Repair {
    pub fn most_in(text: &str) -> usize {
        (BYTES_TO_READ_AGAIN / text.len().max(1)).max(FEWEST_ALLOWED)
    }

    /// For the plain scalar at `word`, if kubectl takes the colon behind it as a part of it.
    pub fn of_trailing_colon(text: &str, word: Range<usize>) -> Option<Self> {
        let ends_item = matches!(text.as_bytes().get(word.end..)?, [b':', b',' | b']' | b'}', ..]);
        (ends_item && !word.is_empty()).then_some(Self::Quote(word.start..word.end + 1))
    }

    pub fn apply(&self, text: &str) -> Option<String> {
        Some(match self {
            Self::SpaceBefore(place) => format!("{} {}", text.get(..*place)?, text.get(*place..)?),
            Self::Quote(word) => {
                let quoted = text.get(word.clone())?.replace('\'', "''");
                format!("{}'{quoted}'{}", text.get(..word.start)?, text.get(word.end..)?)
            }
        })
    }
}
