//! The loopback upstream that every cluster leads to, and the mailboxes through which it and Envoy report back.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use envoy_types::pb::envoy::config::core::v3::{address, socket_address};
use envoy_types::pb::envoy::data::accesslog::v3::AccessLogCommon;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{HeaderMap, StatusCode};
use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::watch;

use super::fakes;
use crate::Script;
use crate::instrument::{calls, headers};
use crate::transport::Stream;
use crate::transport::tls;

const TLS_HANDSHAKE: u8 = 0x16;
/// What a body has beyond this is read and dropped.
const KEPT_BODY_BYTES: usize = 16 << 20;

/// What is learnt about one connection from elsewhere than its reply.
#[derive(Clone, Default)]
pub(crate) struct Mail {
    /// The run that sends the request, and how it is to be answered.
    run: String,
    script: Arc<Script>,
    pub received: Option<Received>,
    /// Once Envoy has logged the connection.
    pub log: Option<ConnectionReport>,
}

/// The request as it reached the upstream.
#[derive(Clone)]
pub(crate) struct Received {
    pub method: String,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// What Envoy says of a connection, in its HTTP reply or else in its log.
#[derive(Clone, Default)]
pub(crate) struct ConnectionReport {
    pub stamp: String,
    /// Those of the network filters.
    pub marks: String,
    pub cluster: String,
}

/// By the source port that the connection's PROXY header claims.
#[derive(Default)]
pub(crate) struct Mailboxes {
    open: Mutex<HashMap<u16, watch::Sender<Mail>>>,
    issued: AtomicU16,
}

pub(crate) struct Mailbox<'a> {
    pub ticket: u16,
    pub mail: watch::Receiver<Mail>,
    all: &'a Mailboxes,
}

impl Mailboxes {
    fn lock(&self) -> MutexGuard<'_, HashMap<u16, watch::Sender<Mail>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open(&self, run: &str, script: &Arc<Script>) -> Mailbox<'_> {
        let ticket = self.issued.fetch_add(1, Ordering::Relaxed) | 0x8000;
        let (sender, mail) = watch::channel(Mail { run: run.to_owned(), script: script.clone(), ..Mail::default() });
        self.lock().insert(ticket, sender);
        Mailbox { ticket, mail, all: self }
    }

    /// A call does not say which request caused it, but a run has one request under way.
    fn script_of(&self, run: &str) -> Option<Arc<Script>> {
        self.lock().values().map(watch::Sender::borrow).find(|mail| mail.run == run).map(|mail| mail.script.clone())
    }

    /// Takes an entry of Envoy's access log.
    pub fn note_connection(&self, entry: AccessLogCommon) -> Option<()> {
        let address::Address::SocketAddress(source) = entry.downstream_remote_address?.address? else { return None };
        let socket_address::PortSpecifier::PortValue(ticket) = source.port_specifier? else { return None };
        // Envoy logs these as a StringValue and a BytesValue, which are alike on the wire.
        let state = |key| {
            entry.filter_state_objects.get(key).and_then(|any| String::decode(&*any.value).ok()).unwrap_or_default()
        };
        let (stamp, marks) = (state(headers::STAMP_STATE), state(headers::NETWORK_STATE));
        let report = ConnectionReport { stamp, marks, cluster: entry.upstream_cluster };
        self.deliver(ticket.try_into().ok()?, |mail| mail.log = Some(report));
        Some(())
    }

    fn deliver(&self, ticket: u16, write: impl FnOnce(&mut Mail)) {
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

/// Answers 200 unless a script says otherwise. Bytes that are not HTTP get a 400, which is reply enough for a TCP chain.
pub(crate) async fn serve(stream: Stream, mailboxes: Arc<Mailboxes>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    // A passthrough chain hands the client's handshake on.
    let is_tls = stream.fill_buf().await?.first() == Some(&TLS_HANDSHAKE);
    let stream: Stream = if is_tls { tls::accept(Box::new(stream)).await? } else { Box::new(stream) };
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
    let (mut head, body) = request.into_parts();
    let body = read_body(body).await;
    let via = head.headers.remove(calls::VIA);
    let mut response = hyper::Response::new(Full::default());
    if head.headers.contains_key(headers::AUTHORIZE) {
        *response.status_mut() = if fakes::is_denied(head.uri.path()) { StatusCode::FORBIDDEN } else { StatusCode::OK };
    } else if let Some((run, cluster)) = via.as_ref().and_then(|via| calls::caller(via.to_str().ok()?)) {
        let scripted = mailboxes.script_of(run).and_then(|script| Some(script.for_call(cluster)?.response()));
        response = scripted.unwrap_or(response);
    } else if let Some(ticket) = head.headers.get(headers::TICKET).and_then(|ticket| ticket.to_str().ok()?.parse().ok())
    {
        let (method, path) = (head.method.to_string(), head.uri.to_string());
        mailboxes.deliver(ticket, |mail| {
            response = mail.script.upstream.response();
            let body = if mail.script.keeps_bodies { body } else { Bytes::new() };
            mail.received = Some(Received { method, path, headers: head.headers, body });
        });
    }
    Ok(response)
}

/// As much as comes, even if the stream is then reset.
pub(crate) async fn read_body(mut body: Incoming) -> Bytes {
    let mut kept = Vec::new();
    while let Some(Ok(frame)) = body.frame().await {
        let data = frame.into_data().unwrap_or_default();
        kept.extend_from_slice(&data[..data.len().min(KEPT_BODY_BYTES - kept.len())]);
    }
    kept.into()
}
