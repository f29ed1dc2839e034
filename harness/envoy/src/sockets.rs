//! The sockets between the harness and its Envoys. None is a network port, so no other account can use one.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chainproof_confine::SOCKET_NAME_LENGTH;
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio_util::either::Either;

use super::container::Relay;
use super::{Breakdown, RunDir};

/// An Envoy address for a socket. A relative path starts in that Envoy's own folder.
pub fn pipe_address(path: &str) -> Value {
    json!({"pipe": {"path": path}})
}

/// Where one of the harness's servers listens.
#[derive(Clone)]
pub struct ServerAddress {
    /// As Envoy writes it.
    pub(super) for_envoy: String,
    for_harness: PathBuf,
}

impl ServerAddress {
    /// On Linux it is an abstract name, the one kind of address that a confined Envoy can connect to.
    fn random(run_dir: &RunDir) -> Self {
        let name = Alphanumeric.sample_string(&mut rand::rng(), SOCKET_NAME_LENGTH);
        if cfg!(target_os = "linux") {
            Self { for_envoy: format!("@{name}"), for_harness: format!("\0{name}").into() }
        } else {
            Self { for_envoy: format!("../{name}"), for_harness: run_dir.path().join(name) }
        }
    }

    pub fn to_json(&self) -> Value {
        pipe_address(&self.for_envoy)
    }

    pub(super) async fn connect(&self) -> io::Result<UnixStream> {
        UnixStream::connect(&self.for_harness).await
    }
}

/// The socket of one of the harness's servers.
pub struct ServerSocket {
    pub address: ServerAddress,
    listener: UnixListener,
}

impl ServerSocket {
    pub fn bind(run_dir: &RunDir) -> Result<Self, Breakdown> {
        loop {
            let address = ServerAddress::random(run_dir);
            match UnixListener::bind(&address.for_harness) {
                Ok(listener) => return Ok(Self { address, listener }),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                Err(error) => return Err(Breakdown::system("open a socket for Envoy")(error)),
            }
        }
    }

    /// An abstract name has no file mode, so this hangs up on every other account.
    pub async fn accept(&self) -> io::Result<UnixStream> {
        loop {
            let (stream, _) = self.listener.accept().await?;
            if stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw()) {
                return Ok(stream);
            }
        }
    }
}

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
    fn short_path(&self) -> PathBuf {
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
