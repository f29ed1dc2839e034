//! The loopback upstream that every cluster leads to.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::fakes;
use super::mailbox::{Mailboxes, Received};
use crate::instrument::{calls, headers};
use crate::transport::{Stream, tls};

const TLS_HANDSHAKE: u8 = 0x16;
/// What a body has beyond this is read and dropped.
const KEPT_BODY_BYTES: usize = 16 << 20;

/// Answers 200 unless a script says otherwise. Bytes that are not HTTP get a 400, which is reply enough for a TCP
/// chain.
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
    } else if let Some(call) = via.as_ref().and_then(|via| calls::call_in(via.to_str().ok()?)) {
        let scripted = mailboxes.script_of(call.run).and_then(|script| Some(script.for_call(call.cluster)?.response()));
        response = scripted.unwrap_or(response);
    } else if let Some(ticket) = head.headers.get(headers::TICKET).and_then(|ticket| ticket.to_str().ok()?.parse().ok())
    {
        let method = head.method.to_string();
        let path = head.uri.to_string();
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
