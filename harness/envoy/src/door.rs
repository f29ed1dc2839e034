//! The way to the addresses that an Envoy listens on.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpStream;

use super::container::Relay;

/// A process shares this machine's loopback, which is the default. A container's is behind its relay.
#[derive(Clone, Default)]
pub struct Door(pub(super) Option<Arc<Relay>>);

impl Door {
    /// `address` is as Envoy reports it.
    pub async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        match &self.0 {
            Some(relay) => relay.dial(address).await,
            None => TcpStream::connect(address).await,
        }
    }
}
