//! Tar, gzip and zip files, in memory.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// What a file in an archive holds.
pub enum Content {
    Text(&'static str),
    /// A copy of a file on this machine.
    File(PathBuf),
}

/// A tar file whose entries any user may read and run. Absolute names lose their leading slash.
pub fn pack(files: BTreeMap<PathBuf, Content>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let bytes = match content {
            Content::Text(text) => text.into(),
            Content::File(path) => std::fs::read(path)?,
        };
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, name.strip_prefix("/").unwrap_or(&name), &bytes[..])?;
    }
    archive.into_inner()
}

/// One file of a zip archive.
pub fn unzip(archive: &[u8], name: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    zip::ZipArchive::new(io::Cursor::new(archive))?.by_name(name)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x1f\x8b")
}

pub fn is_tar(bytes: &[u8]) -> bool {
    bytes.get(257..262) == Some(b"ustar")
}

/// `None` if it unpacks to more than `limit` bytes.
pub fn gunzip(bytes: &[u8], limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut unpacked = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).take(limit as u64 + 1).read_to_end(&mut unpacked)?;
    Ok((unpacked.len() <= limit).then_some(unpacked))
}

/// The first entry of a tar file that has a wanted name.
pub fn untar(archive: &[u8], is_wanted: fn(&Path) -> bool) -> io::Result<Option<Vec<u8>>> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        if is_wanted(&entry.path()?) {
            let mut bytes = Vec::new();
            // A sparse entry can claim any size.
            entry.take(archive.len() as u64).read_to_end(&mut bytes)?;
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}
