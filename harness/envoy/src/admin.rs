//! Envoy's admin interface.

use std::io;
use std::net::SocketAddr;

use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;

use super::Door;

type Sender = SendRequest<Empty<bytes::Bytes>>;

pub(super) struct Admin {
    sender: Mutex<Sender>,
    door: Door,
    address: SocketAddr,
}

async fn open(door: &Door, address: SocketAddr) -> io::Result<Sender> {
    let stream = TokioIo::new(door.connect(address).await?);
    let (sender, connection) = http1::handshake(stream).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    Ok(sender)
}

impl Admin {
    pub async fn connect(door: Door, address: SocketAddr) -> io::Result<Self> {
        Ok(Self { sender: Mutex::new(open(&door, address).await?), door, address })
    }

    pub fn door(&self) -> Door {
        self.door.clone()
    }

    pub async fn get(&self, path: &str) -> io::Result<String> {
        let mut sender = self.sender.lock().await;
        if sender.ready().await.is_err() {
            *sender = open(&self.door, self.address).await?;
        }
        let request = hyper::Request::get(path).header("host", "admin").body(Empty::new()).map_err(io::Error::other)?;
        let response = sender.send_request(request).await.map_err(io::Error::other)?;
        let body = response.into_body().collect().await.map_err(io::Error::other)?.to_bytes();
        Ok(String::from_utf8_lossy(&body).into_owned())
    }
}
