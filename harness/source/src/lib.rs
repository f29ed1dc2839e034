//! Reading YAML and JSON files into values that know their lines.

mod document;
pub mod error;
mod files;
mod json;
pub mod limits;
mod node;
pub mod pointer;
mod revision;
mod syntax;
mod typed;
mod yaml;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use document::{Document, Mismatch, RepeatedKey, Text};
pub use files::{read, write_atomically, write_new, yaml_files};
pub use pointer::escape as pointer_step;
pub use revision::{Contents, Revision};
pub use typed::describe;
pub use yaml::{check_count, parse, parse_own, to_yaml};

pub struct SourceFile {
    /// The path as the user gave it.
    pub name: String,
    pub text: String,
    /// Where each line starts, once one has been asked for.
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    pub const STDIN: &str = "<stdin>";

    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), line_starts: OnceLock::new() })
    }
}

#[derive(Clone)]
pub struct Location {
    pub file: Arc<SourceFile>,
    pub line: u32,
}

impl Location {
    pub fn new(file: &Arc<SourceFile>, line: u32) -> Self {
        Self { file: file.clone(), line: line.max(1) }
    }

    pub fn line_text(&self) -> Option<&str> {
        let text = &self.file.text;
        let find_starts = || std::iter::once(0).chain(text.match_indices('\n').map(|(index, _)| index + 1)).collect();
        let start = *self.file.line_starts.get_or_init(find_starts).get(self.line as usize - 1)?;
        text[start..].lines().next()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line)
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
