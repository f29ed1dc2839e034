//! Envoy's admin interface.

use std::io;
use std::net::SocketAddr;

use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::Mutex;

pub(super) struct Admin(Mutex<SendRequest<Empty<bytes::Bytes>>>, SocketAddr);

async fn open(address: SocketAddr) -> io::Result<SendRequest<Empty<bytes::Bytes>>> {
    let (sender, connection) =
        http1::handshake(TokioIo::new(TcpStream::connect(address).await?)).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    Ok(sender)
}

impl Admin {
    pub async fn connect(address: SocketAddr) -> io::Result<Self> {
        Ok(Self(Mutex::new(open(address).await?), address))
    }

    pub async fn get(&self, path: &str) -> io::Result<String> {
        let mut sender = self.0.lock().await;
        if sender.ready().await.is_err() {
            *sender = open(self.1).await?;
        }
        let request = hyper::Request::get(path).header("host", "admin").body(Empty::new()).map_err(io::Error::other)?;
        let response = sender.send_request(request).await.map_err(io::Error::other)?;
        let body = response.into_body().collect().await.map_err(io::Error::other)?.to_bytes();
        Ok(String::from_utf8_lossy(&body).into_owned())
    }
}
