//! The temporary folder of one run, which no other account can enter. Its lock tells later runs whether this one is
//! still alive.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::Breakdown;
use crate::docker::{self, Label};

const PREFIX: &str = "chainproof-run-";
const RUN_LABEL: &str = "chainproof.run";
const LOCK: &str = "lock";
/// Present once the run has started a container.
const HAS_CONTAINERS: &str = "containers";

pub struct RunDir {
    folder: PathBuf,
    /// Shared by the containers that Docker is still starting, which a listing could miss.
    starts: Arc<RwLock<()>>,
    /// In the order in which they were written.
    staged: Mutex<Vec<PathBuf>>,
    _lock: File,
}

impl RunDir {
    pub fn create() -> Result<Self, Breakdown> {
        let create = || -> io::Result<Self> {
            let folder = tempfile::Builder::new()
                .prefix(PREFIX)
                .rand_bytes(12)
                .permissions(fs::Permissions::from_mode(0o700))
                .tempdir_in(std::path::absolute(std::env::temp_dir())?)?;
            // It gets its name only once it is held, or a sweep could take it for a dead run's.
            let lock = tempfile::NamedTempFile::new_in(folder.path())?;
            lock.as_file().lock()?;
            let _lock = lock.persist(folder.path().join(LOCK))?;
            Ok(Self { _lock, folder: folder.keep(), starts: Arc::default(), staged: Mutex::default() })
        };
        create().map_err(Breakdown::system("make a temporary folder"))
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Puts a file where every Envoy can read it. One name must always have one content.
    ///
    /// A container gets it when it starts, or by [`crate::Envoy::receive_files`].
    pub fn stage(&self, name: &str, content: &[u8]) -> Result<PathBuf, Breakdown> {
        let mut staged = self.staged();
        let path = self.path().join(name);
        if !path.exists() {
            staged.push(self.write(name, content)?);
        }
        Ok(path)
    }

    /// Writes a file that no container needs.
    fn write(&self, name: &str, content: &[u8]) -> Result<PathBuf, Breakdown> {
        let path = self.path().join(name);
        fs::write(&path, content).map_err(Breakdown::system(format!("write {}", path.display())))?;
        Ok(path)
    }

    fn staged(&self) -> MutexGuard<'_, Vec<PathBuf>> {
        self.staged.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn staged_after(&self, count: usize) -> Vec<PathBuf> {
        self.staged().iter().skip(count).cloned().collect()
    }

    /// The label for a container that is about to start, and a guard to hold until it has.
    pub(super) async fn claim_container(&self) -> Result<(Label, OwnedRwLockReadGuard<()>), Breakdown> {
        self.write(HAS_CONTAINERS, b"")?;
        Ok((label_of(self.path()), self.starts.clone().read_owned().await))
    }

    pub async fn remove(&self) {
        let _settled = tokio::time::timeout(docker::START_DEADLINE, self.starts.write()).await;
        remove(self.path()).await;
    }

    /// Removes what killed runs of this user left behind.
    pub async fn sweep() {
        let Ok(entries) = fs::read_dir(std::env::temp_dir()) else { return };
        let abandoned: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|path| is_abandoned(path)).collect();
        for folder in abandoned {
            remove(&folder).await;
        }
    }
}

/// Whether it is the folder of a run of this user's, and no process holds its lock.
fn is_abandoned(folder: &Path) -> bool {
    let is_own_folder =
        |metadata: fs::Metadata| metadata.is_dir() && metadata.uid() == rustix::process::getuid().as_raw();
    id_of(folder).starts_with(PREFIX)
        && fs::symlink_metadata(folder).is_ok_and(is_own_folder)
        && File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
}

impl Drop for RunDir {
    fn drop(&mut self) {
        if !self.folder.join(HAS_CONTAINERS).exists() {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

fn id_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn label_of(folder: &Path) -> Label {
    Label { key: RUN_LABEL, value: id_of(folder) }
}

/// The folder stays while its containers do, so that a later run tries again.
async fn remove(folder: &Path) {
    if !folder.join(HAS_CONTAINERS).exists() || docker::remove_labelled(label_of(folder)).await.is_ok() {
        let _ = fs::remove_dir_all(folder);
    }
}
