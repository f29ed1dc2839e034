//! Why a file is not YAML, in the user's terms.

use std::sync::Arc;

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

use super::repair::Repair;
use crate::error::{Cause, Error};
use crate::limits;
use crate::location::{Location, SourceFile};

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("{0}")]
    Syntax(String),
    #[error("too many comments with no space before them, or unquoted words in brackets that end in a colon")]
    Irregular(Repair),
    #[error("alias references unknown anchor")]
    UnknownAnchor,
    #[error("expected string scalar")]
    KeyNotScalar,
    #[error("cannot deserialize null into string; use Option<String>")]
    NullKey,
    #[error("YAML merge value must be mapping or sequence of mappings")]
    MergeOfScalar,

    #[error("unsupported tag `{0}`")]
    MisplacedTag(String),
    /// A scalar is not what its tag says.
    #[error("invalid {0}")]
    NotA(&'static str),
    #[error("unexpected value for unit")]
    NotNull,
    #[error("cannot deserialize tagged scalar into string")]
    NotText,
    #[error("invalid !!binary base64")]
    NotBase64,
    #[error("!!binary scalar is not valid UTF-8 so cannot be stored into string")]
    BinaryNotUtf8,

    // Each of these names what is past its limit.
    #[error("nesting")]
    TooDeep,
    #[error("the number of values")]
    TooManyValues,
    #[error("alias expansion")]
    TooManyAliasedValues,
    #[error("the text after alias expansion")]
    TooMuchText,
}

impl Problem {
    /// The limit that was passed, if that is the problem.
    fn limit(&self) -> Option<String> {
        match self {
            Self::TooDeep => Some(format!("{} levels", limits::NESTING)),
            Self::TooManyValues => Some(limits::NODES.to_string()),
            Self::TooManyAliasedValues => Some(format!("{} values", limits::ALIAS_EVENTS)),
            Self::TooMuchText => Some(format!("{} MB", limits::EXPANDED_BYTES >> 20)),
            _ => None,
        }
    }
}

pub(super) struct Failure {
    pub line: u32,
    pub problem: Problem,
}

impl From<ScanError> for Failure {
    fn from(error: ScanError) -> Self {
        let problem = match error.kind() {
            ErrorKind::UnknownAnchor => Problem::UnknownAnchor,
            ErrorKind::RecursionLimitExceeded => Problem::TooDeep,
            ErrorKind::CommentNotSeparated => match error.marker().byte_offset() {
                Some(place) => Problem::Irregular(Repair::SpaceBefore(place)),
                None => Problem::Syntax(error.info()),
            },
            _ => Problem::Syntax(error.info()),
        };
        Self { line: error.marker().line() as u32, problem }
    }
}

impl Failure {
    /// Names the likely cause where the lines nearby show one.
    pub fn explain(self, file: &Arc<SourceFile>) -> Error {
        let Self { line, problem } = self;
        let error_at = |line, cause| Error::input(Location::new(file, line), cause);
        if let Some(limit) = problem.limit() {
            error_at(line, Cause::Limit { what: problem.to_string(), limit })
        } else if let Some(line) = template_line(file, line) {
            error_at(line, Cause::Template)
        } else if let Some(LookAlike { line, character, name }) = look_alike(file, line) {
            let code = u32::from(character);
            let cause = format!("{problem}. This line has {name} (U+{code:04X}), which YAML reads as text");
            error_at(line, Cause::Syntax(cause))
        } else {
            error_at(line, Cause::Syntax(problem.to_string()))
        }
    }
}

/// The `count` lines that end with the line `last`, each with its number.
fn lines_up_to(file: &SourceFile, last: u32, count: u32) -> impl Iterator<Item = (u32, &str)> {
    (1..=last).zip(file.text.lines()).skip(last.saturating_sub(count) as usize)
}

/// The template action that made parsing fail: on the failing line, or the directive just above it.
fn template_line(file: &SourceFile, failed: u32) -> Option<u32> {
    let (number, _) = lines_up_to(file, failed, 3).find(|(_, line)| has_template_action(line))?;
    Some(number)
}

fn has_template_action(line: &str) -> bool {
    let code = line.trim_start().trim_start_matches("- ");
    let value = code.split_once(": ").map_or("", |(_, value)| value.trim_start());
    code.starts_with("{{") || value.starts_with("{{") || line.contains("{{-") || line.contains("{{ ")
}

/// A character that passes for YAML's punctuation, as web pages and input methods leave them.
struct LookAlike {
    line: u32,
    character: char,
    name: &'static str,
}

const LOOK_ALIKES: [(char, &str); 3] =
    [('\u{a0}', "a no-break space"), ('\u{3000}', "a full-width space"), ('\u{ff1a}', "a full-width colon")];

/// The parser often fails one line after such a character.
fn look_alike(file: &SourceFile, failed: u32) -> Option<LookAlike> {
    lines_up_to(file, failed, 2).find_map(|(line, text)| {
        // Past a key's own colon, or in a comment, they are ordinary text.
        let key = text.split(": ").next()?.split('#').next()?;
        let (character, name) = LOOK_ALIKES.into_iter().find(|(character, _)| key.contains(*character))?;
        Some(LookAlike { line, character, name })
    })
}
