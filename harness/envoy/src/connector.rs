//! The way to the sockets that an Envoy listens on: through its folder, or through its container's relay.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use tokio::net::{TcpStream, UnixStream};
use tokio_util::either::Either;

use crate::RunDir;
use crate::container::Relay;

/// The working folder of an Envoy process, in which it makes the sockets that it listens on.
pub(super) struct SocketFolder {
    folder: TempDir,
    opened: File,
}

impl SocketFolder {
    pub fn create(run_dir: &RunDir) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(run_dir.path())?;
        Ok(Self { opened: File::open(&folder)?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A socket's path holds about 100 bytes, which a deep `TMPDIR` would use up.
    pub fn short_path(&self) -> PathBuf {
        if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", self.opened.as_raw_fd()).into()
        } else {
            self.path().to_owned()
        }
    }
}

/// Connects to the sockets that one Envoy listens on.
#[derive(Clone)]
pub struct Connector(Route);

#[derive(Clone)]
enum Route {
    Folder(Arc<SocketFolder>),
    Relay(Arc<Relay>),
}

impl Connector {
    pub(super) fn in_folder(folder: Arc<SocketFolder>) -> Self {
        Self(Route::Folder(folder))
    }

    pub(super) fn through(relay: Arc<Relay>) -> Self {
        Self(Route::Relay(relay))
    }

    /// `socket` is the path that Envoy was given.
    pub async fn connect(&self, socket: &str) -> io::Result<Either<UnixStream, TcpStream>> {
        Ok(match &self.0 {
            Route::Folder(folder) => Either::Left(UnixStream::connect(folder.short_path().join(socket)).await?),
            Route::Relay(relay) => Either::Right(relay.dial(socket).await?),
        })
    }
}
