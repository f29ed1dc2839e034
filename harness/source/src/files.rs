//! Finding, reading and writing files.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use crate::error::{Cause, Error, Result};
use crate::limits;
use crate::location::{Location, SourceFile};

const GIT_CRYPT_MARK: &[u8] = b"\0GITCRYPT\0";

/// The path itself, or the YAML and JSON files below a folder in name order. Hidden entries are passed over.
pub fn yaml_files(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = files_below(path)?;
    files.retain(|file| file == path || is_yaml(file));
    Ok(files)
}

/// The same for files of every type.
pub fn files_below(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
    let mut found = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => found.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => pass_over_or_refuse(error, path)?,
        }
    }
    Ok(found)
}

/// Only a link that hides no input is passed over.
fn pass_over_or_refuse(error: walkdir::Error, root: &Path) -> Result<()> {
    let failed = error.path().unwrap_or(root).to_owned();
    // A link back to a folder above has no cause, and leads to nothing new.
    let Some(cause) = error.into_io_error() else { return Ok(()) };
    let is_dead_link = failed.is_symlink() && !failed.exists();
    let is_wanted = is_yaml(&failed) && !failed.file_name().is_some_and(is_hidden);
    if is_dead_link && !is_wanted { Ok(()) } else { Err(Error::file(&failed, cause)) }
}

pub(crate) fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

pub fn is_yaml(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Arc<SourceFile>> {
    if path == Path::new("-") {
        return decode(SourceFile::STDIN.to_owned(), &mut io::stdin());
    }
    let name = path.display().to_string();
    let failed = |error| Error::file(path, error);
    if fs::metadata(path).map_err(failed)?.len() > limits::FILE_BYTES {
        return Err(too_large(&name));
    }
    decode(name, &mut File::open(path).map_err(failed)?)
}

/// For a file that need not be text.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let failed = |error| Error::file(path, error);
    if fs::metadata(path).map_err(failed)?.len() > limits::FILE_BYTES {
        return Err(too_large(&path.display().to_string()));
    }
    fs::read(path).map_err(failed)
}

fn too_large(name: &str) -> Error {
    let limit = format!("{} MB", limits::FILE_BYTES >> 20);
    Error::input(Location::without_text(name, 1), Cause::Limit { what: "the file's size".into(), limit })
}

/// Whether git-crypt has encrypted a file.
pub fn is_encrypted(bytes: &[u8]) -> bool {
    bytes.starts_with(GIT_CRYPT_MARK)
}

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub fn decode(name: String, input: &mut dyn Read) -> Result<Arc<SourceFile>> {
    let mut input = input.take(limits::FILE_BYTES + 1);
    let mut bytes = Vec::new();
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.strip_bom(true).build(&mut input).read_to_end(&mut bytes).map_err(|error| Error::file(&name, error))?;
    if input.limit() == 0 {
        return Err(too_large(&name));
    }
    if is_encrypted(&bytes) {
        // The rest is no text. Parsing reports it.
        bytes.truncate(GIT_CRYPT_MARK.len());
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.iter().filter(|byte| **byte == b'\n').count() + 1;
        Error::input(Location::without_text(&name, line as u32), Cause::Encoding)
    })?;
    Ok(SourceFile::new(name, text))
}

/// A reader sees the old content or the new, never a part.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let written = draft_beside(path, content).and_then(|draft| Ok(draft.persist(path)?));
    written.map(drop).map_err(|error| Error::file(path, error))
}

/// As [`write_atomically`], but fails if anything is at that path, even if it came only just now.
pub fn write_new(path: &Path, content: &[u8]) -> Result<()> {
    let written = draft_beside(path, content).and_then(|draft| Ok(draft.persist_noclobber(path)?));
    written.map(drop).map_err(|error| Error::file(path, error))
}

fn draft_beside(path: &Path, content: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    draft.write_all(content)?;
    Ok(draft)
}
