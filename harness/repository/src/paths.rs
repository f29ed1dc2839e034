//! Paths in this crate are absolute and have no dots, so that one file has one path even if it exists on one side only.

use std::path::{Component, Path, PathBuf};

use chainproof_source::error::{Error, Result};

pub fn absolute(path: &Path) -> Result<PathBuf> {
    Ok(without_dots(&std::path::absolute(path).map_err(|error| Error::file(path, error))?))
}

pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// As reports name it: from the current folder, if it is below that.
pub fn shown(path: &Path) -> String {
    let current = std::env::current_dir().unwrap_or_default();
    match path.strip_prefix(current) {
        Ok(within) if within.as_os_str().is_empty() => ".".to_owned(),
        Ok(within) => within.display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// The top of the git work tree. Without one, the current folder if the path is below it, or else the path itself.
pub fn top_of(path: &Path) -> PathBuf {
    let in_git = path.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned);
    let current = || std::env::current_dir().ok().filter(|current| path.starts_with(current));
    in_git.or_else(current).unwrap_or_else(|| path.to_owned())
}
