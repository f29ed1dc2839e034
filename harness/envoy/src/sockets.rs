//! The sockets on which the harness serves its Envoys. None is a network port, so no other account can use one.

use std::io;
use std::path::PathBuf;

use chainproof_confine::SOCKET_NAME_LENGTH;
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};
use tokio::net::{UnixListener, UnixStream};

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
