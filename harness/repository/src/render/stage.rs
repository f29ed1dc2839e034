//! A folder with copies of a tool's files. Only the user can enter it, and it is removed when it is dropped.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use chainproof_source::error::{Error, Result};
use tempfile::TempDir;

use crate::files::Bundle;

/// Below it, each copy has the whole path of its original.
const COPIES: &str = "files";

pub struct Stage {
    _folder: TempDir,
    /// Without links, as the tools print it.
    pub path: PathBuf,
}

impl Stage {
    pub fn with(bundle: &Bundle) -> Result<Self> {
        let failed = |error| Error::file(std::env::temp_dir(), error);
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("chainproof-").permissions(private).tempdir().map_err(failed)?;
        let stage = Self { path: folder.path().canonicalize().map_err(failed)?, _folder: folder };
        for (original, bytes) in bundle {
            stage.write(&Self::copy_of(original), bytes)?;
        }
        Ok(stage)
    }

    /// From the stage's own folder.
    pub fn copy_of(original: &Path) -> PathBuf {
        Path::new(COPIES).join(original.strip_prefix("/").unwrap_or(original))
    }

    pub fn original_of(copy: &Path) -> Option<PathBuf> {
        Some(Path::new("/").join(copy.strip_prefix(COPIES).ok()?))
    }

    pub fn write(&self, within: &Path, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(within);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, bytes));
        written.map_err(|error| Error::file(path, error))
    }

    /// A tool's message, with the user's own paths.
    pub fn with_originals(&self, message: &str) -> String {
        let current = std::env::current_dir().unwrap_or_default();
        let message = message.replace(&format!("{}/", self.path.display()), "");
        message.replace(&format!("{}/", Self::copy_of(&current).display()), "").replace(&format!("'{COPIES}/"), "'/")
    }
}
