//! The entries and files of one repository at one revision.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::git::{Dialogue, git, output};
use crate::error::{Error, Result};
use crate::location::SourceFile;
use crate::{files, limits};

/// How many links one path may lead through, as on Linux.
const MOST_LINKS: usize = 40;

/// A file and a link have the ID of their object.
#[derive(Clone)]
pub(super) enum Entry {
    File(String),
    Link(String),
    Submodule,
    /// With the names of its entries.
    Folder(Vec<PathBuf>),
}

pub(super) struct Tree {
    top: PathBuf,
    /// By their paths from the top.
    pub entries: BTreeMap<PathBuf, Entry>,
    objects: Dialogue,
    attributes: Dialogue,
}

impl Tree {
    pub fn list(top: PathBuf, revision: &str) -> Result<Self> {
        let wanted = format!("{revision}^{{tree}}");
        let id = output(git(&top).args(["rev-parse", "--verify", "--quiet", "--end-of-options", &wanted]));
        let id = id.map_err(|_| {
            let top = top.display();
            Error::usage(format!(
                "the repository in {top} has no revision `{revision}`. A shallow clone must fetch it first"
            ))
        })?;
        let listing = output(git(&top).args(["ls-tree", "-r", "-t", "-z"]).arg(OsStr::from_bytes(id.trim_ascii())))?;
        let mut entries: BTreeMap<_, _> = listing.split(|byte| *byte == 0).filter_map(parse_entry).collect();
        entries.insert(PathBuf::new(), Entry::Folder(Vec::new()));
        for path in Vec::from_iter(entries.keys().cloned()) {
            if let Some(Entry::Folder(names)) = path.parent().and_then(|folder| entries.get_mut(folder)) {
                names.extend(path.file_name().map(PathBuf::from));
            }
        }
        Ok(Self {
            objects: Dialogue::start(git(&top).args(["cat-file", "--batch"]))?,
            attributes: Dialogue::start(git(&top).args(["check-attr", "-z", "--stdin", "filter"]))?,
            entries,
            top,
        })
    }

    /// The path without links. One that leaves the repository comes back absolute. `None` if links go in a circle.
    pub fn resolve(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        let mut links_left = MOST_LINKS;
        self.follow_links(path, &mut links_left)
    }

    fn follow_links(&mut self, path: &Path, links_left: &mut usize) -> Result<Option<PathBuf>> {
        let mut resolved = PathBuf::new();
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if resolved.as_os_str().is_empty() => resolved = self.top.join(part),
                Component::ParentDir if resolved.is_relative() => {
                    resolved.pop();
                }
                _ => resolved.push(part),
            }
            if let Some(Entry::Link(id)) = self.entries.get(&resolved).cloned() {
                let Some(left) = links_left.checked_sub(1) else { return Ok(None) };
                *links_left = left;
                let target = self.object(&id).map_err(|error| Error::file(&resolved, error))?;
                let target = resolved.with_file_name(OsStr::from_bytes(&target));
                let Some(target) = self.follow_links(&target, links_left)? else { return Ok(None) };
                resolved = target;
            }
        }
        Ok(Some(resolved))
    }

    /// At most one byte more than a file may have.
    fn object(&mut self, id: &str) -> io::Result<Vec<u8>> {
        let replies = self.objects.ask(format!("{id}\n").as_bytes())?;
        let mut heading = String::new();
        replies.read_line(&mut heading)?;
        let size = heading.trim_end().rsplit(' ').next().and_then(|size| size.parse::<u64>().ok());
        let size = size.ok_or_else(|| io::Error::other(format!("git cannot read the object {id}")))?;
        let mut content = Vec::new();
        replies.take(size.min(limits::FILE_BYTES + 1)).read_to_end(&mut content)?;
        // The rest, and the line break that ends every object.
        io::copy(&mut replies.take(size + 1 - content.len() as u64), &mut io::sink())?;
        Ok(content)
    }

    /// Whether a checkout would pass the file through a program, as for git-crypt and LFS.
    fn is_filtered(&mut self, path: &Path) -> io::Result<bool> {
        let replies = self.attributes.ask(&[path.as_os_str().as_bytes(), b"\0"].concat())?;
        // The path, the attribute and its value.
        let fields = replies.split(0).take(3).collect::<io::Result<Vec<_>>>()?;
        Ok(fields.get(2).is_some_and(|value| value != b"unspecified"))
    }

    pub fn file(&mut self, path: &Path, id: &str, shown: &Path) -> Result<Arc<SourceFile>> {
        let content = if self.is_filtered(path).map_err(|error| Error::file(shown, error))? {
            output(git(&self.top).args(["cat-file", "--filters", "--path"]).arg(path).arg(id))?
        } else {
            self.object(id).map_err(|error| Error::file(shown, error))?
        };
        files::decode(shown.display().to_string(), &mut &content[..])
    }
}

/// From `MODE TYPE ID\tPATH`.
fn parse_entry(line: &[u8]) -> Option<(PathBuf, Entry)> {
    let tab = line.iter().position(|byte| *byte == b'\t')?;
    let facts = std::str::from_utf8(&line[..tab]).ok()?;
    let id = facts.rsplit(' ').next()?.to_owned();
    let entry = match facts.get(..6)? {
        "040000" => Entry::Folder(Vec::new()),
        "120000" => Entry::Link(id),
        "160000" => Entry::Submodule,
        _ => Entry::File(id),
    };
    Some((OsStr::from_bytes(&line[tab + 1..]).into(), entry))
}
