//! A file that has been read, and a line in it.

use std::fmt;
use std::sync::{Arc, OnceLock};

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

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let after_breaks = self.text.match_indices('\n').map(|(index, _)| index + 1);
            std::iter::once(0).chain(after_breaks).collect()
        })
    }
}

#[derive(Clone)]
pub struct Location {
    pub file: Arc<SourceFile>,
    pub line: u32,
    /// For a line of a patch, the line of the resource that it applies to.
    target: Option<Box<Location>>,
}

impl Location {
    pub fn new(file: &Arc<SourceFile>, line: u32) -> Self {
        Self { file: file.clone(), line: line.max(1), target: None }
    }

    pub(crate) fn patching(self, target: Self) -> Self {
        Self { target: Some(Box::new(target)), ..self }
    }

    pub(crate) fn is_in_patch(&self) -> bool {
        self.target.is_some()
    }

    /// The same line, or for a line of a patch the nearest one in the resource that it applies to.
    pub fn in_resource(&self) -> &Self {
        self.target.as_deref().unwrap_or(self)
    }

    /// In a file that was refused, and whose text is therefore not to be quoted.
    pub(crate) fn without_text(name: &str, line: u32) -> Self {
        Self::new(&SourceFile::new(name, ""), line)
    }

    pub fn line_text(&self) -> Option<&str> {
        let start = *self.file.line_starts().get(self.line as usize - 1)?;
        self.file.text[start..].lines().next()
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
