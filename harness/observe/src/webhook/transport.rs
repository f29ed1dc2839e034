//! HTTP for webhooks: the caller, and a server on loopback.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path};
use bytes::Bytes;
pub use hyper::StatusCode;
use tokio::net::TcpSocket;
use tokio::task::JoinSet;

/// From the kind of resource in the path, and the request's body, to a reply. With `None`, the caller is left waiting.
pub type Handler = Arc<dyn Fn(&str, &[u8]) -> Option<(StatusCode, Vec<u8>)> + Send + Sync>;

/// Stops when dropped.
pub struct Server {
    pub url: String,
    _tasks: JoinSet<()>,
}

impl Server {
    /// With no handler, it refuses connections.
    pub fn start(handler: Option<Handler>) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let url = format!("http://{}", socket.local_addr()?);
        let mut tasks = JoinSet::new();
        if let Some(handler) = handler {
            let answer = |Path((kind, ..)): Path<(String, String, String)>, body: Bytes| async move {
                match handler(&kind, &body) {
                    Some(reply) => reply,
                    None => std::future::pending().await,
                }
            };
            let routes = axum::Router::new().route("/v1/{kind}/{cluster}/{node}", axum::routing::post(answer));
            let server = axum::serve(socket.listen(16)?, routes.layer(DefaultBodyLimit::disable()));
            tasks.spawn(async move { drop(server.await) });
        } else {
            // Bound but not listening, so that no one else can take the port.
            tasks.spawn(async move {
                let _held = socket;
                std::future::pending().await
            });
        }
        Ok(Self { url, _tasks: tasks })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PostError {
    #[error("{}", chainproof_text::with_causes(.0))]
    Transfer(#[from] reqwest::Error),
    #[error("it answered {0}")]
    Status(StatusCode),
    #[error("its reply is past the limit of {} MB", .0 >> 20)]
    TooLarge(usize),
}

pub struct Client {
    http: reqwest::Client,
    base: String,
}

impl Client {
    pub fn new(base: &str, timeout: Duration) -> reqwest::Result<Self> {
        crate::transport::tls::install_provider();
        let mut builder =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(timeout);
        // Consent is given for one address, so no proxy, redirect or resolver may lead elsewhere.
        let loopback = [SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), SocketAddr::from((Ipv6Addr::LOCALHOST, 0))];
        builder = builder.resolve_to_addrs("localhost", &loopback);
        if base.starts_with("http:") {
            // Loading the system's certificates takes longer than a whole scenario.
            builder = builder.tls_certs_only([]);
        }
        Ok(Self { http: builder.build()?, base: base.to_owned() })
    }

    /// Sends JSON to the path of these segments below the base, and gives the reply's body.
    pub async fn post(&self, segments: &[&str], json: String, most_bytes: usize) -> Result<Vec<u8>, PostError> {
        let mut request = self.http.post(&self.base).header("content-type", "application/json").body(json).build()?;
        if let Ok(mut path) = request.url_mut().path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        let mut response = self.http.execute(request).await?;
        if !response.status().is_success() {
            return Err(PostError::Status(response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > most_bytes {
                return Err(PostError::TooLarge(most_bytes));
            }
        }
        Ok(body)
    }
}
