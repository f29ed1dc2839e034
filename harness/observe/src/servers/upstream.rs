//! The loopback upstream that every cluster leads to.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HOST, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::{http1, http2};
use hyper::upgrade::OnUpgrade;
use hyper::{StatusCode, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::answers::{Answer, Response};
use super::authorizer;
use super::line::Onward;
use super::mailbox::{Mailboxes, Received};
use crate::ServerCertificate;
use crate::instrument::calls::{self, Call};
use crate::instrument::headers;
use crate::transport::opening::{Opening, peek};
use crate::transport::proxy_header::{self, Forwarded};
use crate::transport::{Stream, body, grpc, tls, websocket};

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
    let (opening, stream) = end_tls(opening, stream, &mailboxes, ServerCertificate::Trusted).await?;
    serve_http(&opening, stream, mailboxes, None).await
}

/// Gives what is inside, if the connection starts with TLS.
pub(crate) async fn end_tls(
    opening: Opening,
    stream: Stream,
    mailboxes: &Mailboxes,
    shown: ServerCertificate,
) -> io::Result<(Opening, Stream)> {
    let Some(hello) = opening.hello() else { return Ok((opening, stream)) };
    peek(tls::accept(stream, hello, &mailboxes.names_expected_of(hello.sni.as_deref()), shown).await?).await
}

/// Answers 200 unless a script says otherwise. Bytes that are not HTTP get a 400, which is reply enough for a TCP
/// chain. Without a `ticket`, each request has to bring its own.
pub(crate) async fn serve_http(
    opening: &Opening,
    stream: Stream,
    mailboxes: Arc<Mailboxes>,
    ticket: Option<u16>,
) -> io::Result<()> {
    let service = hyper::service::service_fn(move |request| respond(request, mailboxes.clone(), ticket));
    let stream = TokioIo::new(stream);
    let served = match opening {
        Opening::Http2 => http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await,
        _ => http1::Builder::new().serve_connection(stream, service).with_upgrades().await,
    };
    served.map_err(io::Error::other)
}

/// An error makes hyper close the connection, or reset the stream of HTTP/2.
async fn respond(
    request: hyper::Request<Incoming>,
    mailboxes: Arc<Mailboxes>,
    ticket: Option<u16>,
) -> io::Result<Response> {
    let (mut head, body) = request.into_parts();
    if let Some(mirror) = header(&head, headers::COPY) {
        mailboxes.note_copy(mirror);
        body::read(body).await;
        let mut response = Response::default();
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        return Ok(response);
    }
    let body = body::read(body).await.data;
    let answer = scripted(&head, &body, &mailboxes, ticket).unwrap_or_default();
    answer.wait().await;
    if answer.reset {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    if head.version == Version::HTTP_2 && grpc::is_call(&head.headers) {
        return Ok(answer.grpc_response(body));
    }
    if answer.status.is_none()
        && websocket::is_asked_for(&head.headers)
        && let Some(upgrade) = head.extensions.remove::<OnUpgrade>()
    {
        tokio::spawn(websocket::echo(upgrade));
        let mut response = answer.response().map(|_| Default::default());
        *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        response.headers_mut().extend(websocket::response_headers());
        return Ok(response);
    }
    Ok(answer.response())
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

/// The answer to an authorizer's check, a plugin's call or the client's own request, which is also reported.
fn scripted(head: &Parts, body: &Bytes, mailboxes: &Mailboxes, ticket: Option<u16>) -> Option<Answer> {
    if let Some(marker) = header(head, headers::AUTHORIZE) {
        return Some(authorizer::decide(mailboxes, marker, head.uri.path()));
    }
    if let Some(call) = header(head, calls::VIA).and_then(Call::from_via) {
        return mailboxes.answer_call(&call);
    }
    let ticket = ticket.or_else(|| header(head, headers::TICKET)?.parse().ok())?;
    let mut answer = None;
    mailboxes.deliver(ticket, |mail| {
        let earlier = mail.received.as_ref().map_or(0, |received| received.attempt);
        answer = Some(mail.script.upstream.after(earlier));
        let body = if mail.script.keeps_bodies { body.clone() } else { Bytes::new() };
        mail.received = Some(received(head, body, earlier + 1));
    });
    answer
}

fn received(head: &Parts, body: Bytes, attempt: usize) -> Received {
    let mut headers = head.headers.clone();
    headers.remove(calls::VIA);
    // HTTP/2 has the host in the request's target.
    if let Some(host) = head.uri.authority().and_then(|authority| authority.as_str().parse().ok()) {
        headers.insert(HOST, host);
    }
    let path = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
    Received { attempt, version: head.version, method: head.method.to_string(), path, headers, body }
}
