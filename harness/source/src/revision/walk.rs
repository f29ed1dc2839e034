//! Finds in a tree what [`files::yaml_files`] would find in a checkout of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::tree::{Entry, Tree};
use crate::error::Result;
use crate::files::{self, is_hidden, is_yaml};
use crate::location::SourceFile;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    All,
    /// Those that a sparse checkout leaves out.
    Skipped,
}

/// `shown` is the user's name for `path`.
pub(super) fn read(tree: &mut Tree, path: &Path, shown: &Path, wanted: Wanted) -> Result<Vec<Arc<SourceFile>>> {
    let mut walk = Walk { tree, wanted, above: Vec::new(), files: Vec::new() };
    walk.visit(path, shown)?;
    Ok(walk.files)
}

struct Walk<'a> {
    tree: &'a mut Tree,
    wanted: Wanted,
    /// The folders that are being read. A link back to one leads to nothing new.
    above: Vec<PathBuf>,
    files: Vec<Arc<SourceFile>>,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path, shown: &Path) -> Result<()> {
        let Some(path) = self.tree.resolve(path)? else { return Ok(()) };
        let is_input = self.above.is_empty() || is_yaml(shown);
        let wants_all = self.wanted == Wanted::All;
        match self.tree.entries.get(&path).cloned() {
            Some(Entry::File(file)) if is_input && (wants_all || (file.is_skipped && !shown.exists())) => {
                let content = self.tree.content(&file)?;
                self.files.push(files::decode(shown.display().to_string(), &mut &content[..])?);
            }
            Some(Entry::Folder(names)) if !self.above.contains(&path) => {
                self.above.push(path.clone());
                for name in names.iter().filter(|name| !is_hidden(name.as_os_str())) {
                    self.visit(&path.join(name), &shown.join(name))?;
                }
                self.above.pop();
            }
            // What is outside the repository has no revisions.
            None if wants_all && path.is_absolute() && (path.is_dir() || (is_input && path.exists())) => {
                for file in files::yaml_files(&path)? {
                    let name: PathBuf = shown.iter().chain(file.strip_prefix(&path).unwrap_or(&file)).collect();
                    self.files.push(SourceFile::new(name.display().to_string(), files::read(&file)?.text.as_str()));
                }
            }
            _ => {}
        }
        Ok(())
    }
}
