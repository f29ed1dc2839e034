//! The loopback upstream that every cluster leads to, and the mailboxes through which it and Envoy report back.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{HeaderMap, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::instrument::headers;

const TLS_HANDSHAKE: u8 = 0x16;

/// What is learnt about one connection from elsewhere than its reply.
#[derive(Clone, Default)]
pub(super) struct Mail {
    pub received: Option<Received>,
    /// Once Envoy has logged the connection.
    pub log: Option<ConnectionReport>,
}

/// The request as it reached the upstream.
#[derive(Clone)]
pub(super) struct Received {
    pub method: String,
    pub path: String,
    pub headers: HeaderMap,
}

/// What Envoy says of a connection, in its HTTP reply or else in its log.
#[derive(Clone, Default)]
pub(super) struct ConnectionReport {
    pub stamp: String,
    /// Those of the network filters.
    pub marks: String,
    pub cluster: String,
}

/// By the source port that the connection's PROXY header claims.
#[derive(Default)]
pub(super) struct Mailboxes {
    open: Mutex<HashMap<u16, watch::Sender<Mail>>>,
    issued: AtomicU16,
}

pub(super) struct Mailbox<'a> {
    pub ticket: u16,
    pub mail: watch::Receiver<Mail>,
    all: &'a Mailboxes,
}

impl Mailboxes {
    fn lock(&self) -> MutexGuard<'_, HashMap<u16, watch::Sender<Mail>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open(&self) -> Mailbox<'_> {
        let ticket = self.issued.fetch_add(1, Ordering::Relaxed) | 0x8000;
        let (sender, mail) = watch::channel(Mail::default());
        self.lock().insert(ticket, sender);
        Mailbox { ticket, mail, all: self }
    }

    pub fn deliver(&self, ticket: u16, write: impl FnOnce(&mut Mail)) {
        if let Some(sender) = self.lock().get(&ticket) {
            sender.send_modify(write);
        }
    }
}

impl Drop for Mailbox<'_> {
    fn drop(&mut self) {
        self.all.lock().remove(&self.ticket);
    }
}

/// Answers 200 to every request. Bytes that are not HTTP get a 400, which is reply enough for a TCP chain.
pub(super) async fn serve(listener: TcpListener, mailboxes: Arc<Mailboxes>) {
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(accept(stream, mailboxes.clone()));
    }
}

async fn accept(stream: TcpStream, mailboxes: Arc<Mailboxes>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut first = [0];
    stream.peek(&mut first).await?;
    // A passthrough chain hands the client's handshake on.
    if first == [TLS_HANDSHAKE] {
        converse(super::tls::acceptor()?.accept(stream).await?, mailboxes).await
    } else {
        converse(stream, mailboxes).await
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, mailboxes: Arc<Mailboxes>) -> io::Result<()> {
    let service = hyper::service::service_fn(|request| answer(request, mailboxes.clone()));
    hyper::server::conn::http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .await
        .map_err(io::Error::other)
}

async fn answer(
    request: hyper::Request<Incoming>,
    mailboxes: Arc<Mailboxes>,
) -> Result<hyper::Response<Full<Bytes>>, Infallible> {
    let (head, mut body) = request.into_parts();
    while let Some(Ok(_)) = body.frame().await {}
    let mut response = hyper::Response::new(Full::default());
    if head.headers.contains_key(headers::AUTHORIZE) {
        *response.status_mut() =
            if super::fakes::is_denied(head.uri.path()) { StatusCode::FORBIDDEN } else { StatusCode::OK };
    } else if let Some(ticket) = head.headers.get(headers::TICKET).and_then(|ticket| ticket.to_str().ok()?.parse().ok())
    {
        let received = Received { method: head.method.to_string(), path: head.uri.to_string(), headers: head.headers };
        mailboxes.deliver(ticket, |mail| mail.received = Some(received));
    }
    Ok(response)
}
