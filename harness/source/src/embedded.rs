//! YAML inside a string of another document, as a ConfigMap's entry holds it.

use crate::document::Document;
use crate::error::{Error, Kind, Result};
use crate::location::{Location, SourceFile};
use crate::{pointer, yaml};

impl Document {
    /// The YAML that the text at a JSON Pointer holds, with its lines in this file.
    pub fn embedded(&self, pointer: &str) -> Result<Option<Self>> {
        let start = self.locate(pointer);
        // Only in a literal block is each line of the text a line of the file.
        let is_block = start.line_text().is_some_and(|line| line.contains(": |"));
        let outer_line = |inner_line: u32| if is_block { start.line + inner_line } else { start.line };

        let text: String = self.read(pointer)?;
        let mut documents = yaml::parse(&SourceFile::new("", text)).map_err(|error| match error.kind() {
            Kind::Input { at, cause } => {
                let message = format!("in `{}`: {cause}", pointer::dotted(pointer));
                Error::invalid(Location::new(&start.file, outer_line(at.line)), message)
            }
            _ => error,
        })?;
        let Some(mut inner) = documents.pop() else { return Ok(None) };
        inner.prune_nulls();
        // Text that a patch has set is found by the patch's line, and still belongs to this document's.
        let own = start.in_resource();
        inner.lines.renumber(&|line| if start.is_in_patch() { own.line } else { outer_line(line) });
        inner.file = self.file.clone();
        inner.patched = self.patched.within(pointer);
        Ok(Some(inner))
    }
}
