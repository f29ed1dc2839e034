//! A traffic policy's `tunnel`.

use serde::Deserialize;

/// An HTTP request in which a TCP proxy wraps each connection.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tunnel {
    /// `POST`, or else it is CONNECT.
    pub protocol: String,
    target_host: String,
    target_port: u16,
}

impl Tunnel {
    pub fn authority(&self) -> String {
        let Self { target_host: host, target_port: port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}
