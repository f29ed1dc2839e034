//! Finding, reading and writing files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Location, SourceFile};
use crate::error::{Cause, Error, Result};
use crate::limits;

/// The path itself, or the YAML and JSON files below a folder in name order. Hidden entries are passed over.
pub fn yaml_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible) {
        let entry = entry.map_err(|error| Error::file(path, error.into()))?;
        let extension = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_file() && ["yaml", "yml", "json"].iter().any(|e| extension.eq_ignore_ascii_case(e)) {
            found.push(entry.into_path());
        }
    }
    Ok(found)
}

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Arc<SourceFile>> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
    let failed = |error| Error::file(&name, error);
    let too_large = || {
        let limit = format!("{} MB", limits::FILE_BYTES >> 20);
        Error::input(
            Location::new(&SourceFile::new(&name, ""), 1),
            Cause::Limit { what: "the file's size".into(), limit },
        )
    };
    if !is_stdin && fs::metadata(path).map_err(failed)?.len() > limits::FILE_BYTES {
        return Err(too_large());
    }
    let input: Box<dyn Read> =
        if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(failed)?) };
    let mut input = input.take(limits::FILE_BYTES + 1);
    let mut text = String::new();
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.strip_bom(true).build(&mut input).read_to_string(&mut text).map_err(failed)?;
    if input.limit() == 0 {
        return Err(too_large());
    }
    Ok(SourceFile::new(name, text))
}

/// A reader sees the old content or the new, never a part.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.write_all(content)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| Error::file(path, error))
}
