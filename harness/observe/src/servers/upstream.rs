//! The loopback upstream that every cluster leads to.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::HOST;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::fakes;
use super::line::Onward;
use super::mailbox::{Mailboxes, Received};
use crate::instrument::{calls, headers};
use crate::transport::opening::{Opening, peek};
use crate::transport::proxy_header::{self, Forwarded};
use crate::transport::{Stream, tls};

/// What a body has beyond this is read and dropped.
const KEPT_BODY_BYTES: usize = 16 << 20;

/// Takes a connection from any Envoy. One that a hop makes for its client is handed to that hop's path.
pub(crate) async fn serve(stream: Stream, mailboxes: Arc<Mailboxes>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    if stream.fill_buf().await?.first() == proxy_header::SIGNATURE.first()
        && let Some(Forwarded { ticket, cluster }) = proxy_header::read(&mut stream).await?
    {
        if let Some(line) = mailboxes.line(ticket) {
            _ = line.connections.send(Onward { cluster, stream: Box::new(stream) });
        }
        return Ok(());
    }
    let (opening, stream) = peek(Box::new(stream)).await?;
    let (opening, stream) = end_tls(opening, stream, &mailboxes).await?;
    serve_http(&opening, stream, mailboxes, None).await
}

/// Gives what is inside, if the connection starts with TLS. Its certificate is one that the client will accept.
pub(crate) async fn end_tls(opening: Opening, stream: Stream, mailboxes: &Mailboxes) -> io::Result<(Opening, Stream)> {
    let Some(hello) = opening.hello() else { return Ok((opening, stream)) };
    peek(tls::accept(stream, hello, &mailboxes.names_expected_of(hello.sni.as_deref())).await?).await
}

/// Answers 200 unless a script says otherwise. Bytes that are not HTTP get a 400, which is reply enough for a TCP
/// chain. Without a `ticket`, each request has to bring its own.
pub(crate) async fn serve_http(
    opening: &Opening,
    stream: Stream,
    mailboxes: Arc<Mailboxes>,
    ticket: Option<u16>,
) -> io::Result<()> {
    let service = hyper::service::service_fn(move |request| answer(request, mailboxes.clone(), ticket));
    let stream = TokioIo::new(stream);
    let served = match opening {
        Opening::Http2 => http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await,
        _ => http1::Builder::new().serve_connection(stream, service).await,
    };
    served.map_err(io::Error::other)
}

async fn answer(
    request: hyper::Request<Incoming>,
    mailboxes: Arc<Mailboxes>,
    ticket: Option<u16>,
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
    } else if let Some(ticket) = ticket.or_else(|| head.headers.get(headers::TICKET)?.to_str().ok()?.parse().ok()) {
        let method = head.method.to_string();
        let path = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        // HTTP/2 has the host in the request's target.
        if let Some(host) = head.uri.authority().and_then(|authority| authority.as_str().parse().ok()) {
            head.headers.insert(HOST, host);
        }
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
