//! Files as they were at a git revision. They may hold secrets, so they go from git to memory and never to disk.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::files::{self, is_yaml};
use crate::{SourceFile, limits};

/// As on Linux.
const MOST_LINKS: usize = 40;

/// The repository's index and work tree are not touched.
pub struct Revision {
    name: String,
    /// By the top of their work trees.
    trees: BTreeMap<PathBuf, Tree>,
    /// Those below the paths. A revision does not hold their files.
    pub submodules: Vec<String>,
}

/// What a path of the work tree held at the revision.
pub struct Contents {
    /// In name order, and named as in the work tree.
    pub files: Vec<Arc<SourceFile>>,
    pub is_folder: bool,
}

impl Revision {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), trees: BTreeMap::new(), submodules: Vec::new() }
    }

    /// The file at a path, or the YAML and JSON files below it. `None` if the revision has none.
    pub fn read(&mut self, path: &Path) -> Result<Option<Contents>> {
        let (top, within) = place_in_repository(path)?;
        let tree = match self.trees.entry(top.clone()) {
            std::collections::btree_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::btree_map::Entry::Vacant(place) => place.insert(Tree::list(top, &self.name)?),
        };
        let mut walk = Walk { tree, above: Vec::new(), files: Vec::new(), submodules: &mut self.submodules };
        walk.visit(&within, path)?;
        let is_folder = walk.files.first().is_some_and(|file| Path::new(&file.name) != path);
        Ok((!walk.files.is_empty()).then_some(Contents { files: walk.files, is_folder }))
    }
}

/// With the ID of its object.
#[derive(Clone)]
enum Entry {
    File(String),
    Link(String),
    Submodule,
    /// With the names of its entries.
    Folder(Vec<PathBuf>),
}

struct Tree {
    top: PathBuf,
    /// By their paths from the top.
    entries: BTreeMap<PathBuf, Entry>,
    objects: Dialogue,
    attributes: Dialogue,
}

impl Tree {
    fn list(top: PathBuf, revision: &str) -> Result<Self> {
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
    fn resolve(&mut self, path: &Path, links_left: &mut usize) -> Result<Option<PathBuf>> {
        let mut resolved = PathBuf::new();
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if resolved.as_os_str().is_empty() => resolved = self.top.join(part),
                Component::ParentDir if resolved.is_relative() => drop(resolved.pop()),
                _ => resolved.push(part),
            }
            if let Some(Entry::Link(id)) = self.entries.get(&resolved).cloned() {
                let Some(left) = links_left.checked_sub(1) else { return Ok(None) };
                *links_left = left;
                let target = self.object(&id).map_err(|error| Error::file(&resolved, error))?;
                let target = resolved.with_file_name(OsStr::from_bytes(&target));
                let Some(target) = self.resolve(&target, links_left)? else { return Ok(None) };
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

    fn file(&mut self, path: &Path, id: &str, shown: &Path) -> Result<Arc<SourceFile>> {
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

/// Finds in a tree what [`files::yaml_files`] would find in a checkout of it.
struct Walk<'a> {
    tree: &'a mut Tree,
    /// The folders that are being read. A link back to one leads to nothing new.
    above: Vec<PathBuf>,
    files: Vec<Arc<SourceFile>>,
    submodules: &'a mut Vec<String>,
}

impl Walk<'_> {
    /// `shown` is the user's name for `path`.
    fn visit(&mut self, path: &Path, shown: &Path) -> Result<()> {
        let mut links_left = MOST_LINKS;
        let Some(path) = self.tree.resolve(path, &mut links_left)? else { return Ok(()) };
        let is_wanted = self.above.is_empty() || is_yaml(shown);
        match self.tree.entries.get(&path).cloned() {
            Some(Entry::File(id)) if is_wanted => self.files.push(self.tree.file(&path, &id, shown)?),
            Some(Entry::Submodule) => self.submodules.push(path.display().to_string()),
            Some(Entry::Folder(names)) if !self.above.contains(&path) => {
                self.above.push(path.clone());
                for name in names.iter().filter(|name| !name.as_os_str().as_bytes().starts_with(b".")) {
                    self.visit(&path.join(name), &shown.join(name))?;
                }
                self.above.pop();
            }
            // What is outside the repository has no revisions.
            None if path.is_absolute() && (path.is_dir() || (is_wanted && path.exists())) => {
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

/// A git command that answers one question after another. It ends when its input closes, however this process ends.
struct Dialogue {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Dialogue {
    fn start(command: &mut Command) -> Result<Self> {
        // With `GIT_FLUSH=0` in the environment, git would hold its answers back.
        let spawned = command.env("GIT_FLUSH", "1").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| Error::file("git", error))?;
        let replies = BufReader::new(child.stdout.take().expect("its output is piped"));
        Ok(Self { child, replies })
    }

    fn ask(&mut self, question: &[u8]) -> io::Result<&mut BufReader<ChildStdout>> {
        self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(question)?;
        Ok(&mut self.replies)
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.child.wait();
    }
}

/// The top of the work tree, and the path from there. The path need not exist any more.
fn place_in_repository(path: &Path) -> Result<(PathBuf, PathBuf)> {
    let absolute = std::path::absolute(path).map_err(|error| Error::file(path, error))?;
    let folder = absolute.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(&absolute);
    let answer = output(git(folder).args(["rev-parse", "--show-toplevel", "--show-prefix"])).map_err(|error| {
        Error::usage(format!("{} is not in a git work tree that can be read: {error}", path.display()))
    })?;
    let mut lines = answer.split(|byte| *byte == b'\n').map(|line| Path::new(OsStr::from_bytes(line)));
    let top = lines.next().unwrap_or(folder);
    let prefix = lines.next().unwrap_or(Path::new(""));
    Ok((top.into(), prefix.iter().chain(absolute.strip_prefix(folder).unwrap_or(path)).collect()))
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).stdin(Stdio::null());
    // Git sets these for a hook, where they would hide the repository that the path is in.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let done = command.output().map_err(|error| Error::file("git", error))?;
    if !done.status.success() {
        return Err(Error::usage(format!("git: {}", String::from_utf8_lossy(&done.stderr).trim_end())));
    }
    Ok(done.stdout)
}
