//! Envoy's admin interface.

use std::io;

use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;

use super::Connector;

pub(super) const SOCKET: &str = "admin.sock";

type Sender = SendRequest<Empty<bytes::Bytes>>;

pub(super) struct Admin {
    sender: Mutex<Sender>,
    pub connector: Connector,
}

async fn open(connector: &Connector) -> io::Result<Sender> {
    let stream = TokioIo::new(connector.connect(SOCKET).await?);
    let (sender, connection) = http1::handshake(stream).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    Ok(sender)
}

impl Admin {
    pub async fn connect(connector: Connector) -> io::Result<Self> {
        Ok(Self { sender: Mutex::new(open(&connector).await?), connector })
    }

    pub async fn get(&self, path: &str) -> io::Result<String> {
        let mut sender = self.sender.lock().await;
        if sender.ready().await.is_err() {
            *sender = open(&self.connector).await?;
        }
        let request = hyper::Request::get(path).header("host", "admin").body(Empty::new()).map_err(io::Error::other)?;
        let response = sender.send_request(request).await.map_err(io::Error::other)?;
        let body = response.into_body().collect().await.map_err(io::Error::other)?.to_bytes();
        Ok(String::from_utf8_lossy(&body).into_owned())
    }
}
