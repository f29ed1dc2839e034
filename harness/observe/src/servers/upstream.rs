//! The loopback upstream that every cluster leads to.

use std::io;
use std::sync::Arc;

use futures_util::FutureExt;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::{http1, http2};
use hyper::upgrade::OnUpgrade;
use hyper::{StatusCode, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::answers::{Answer, Hold, Response};
use super::authorizer;
use super::line::Onward;
use super::mailbox::Mailboxes;
use crate::instrument::calls::Call;
use crate::instrument::headers;
use crate::transport::opening::{Opening, peek};
use crate::transport::proxy_header::{self, Forwarded};
use crate::transport::{Stream, body, grpc, tls, websocket};
use crate::{Received, ServerCertificate};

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
    if let Some(reply) = mailboxes.redis.relay(&head.headers, &body).await {
        return Ok(Response::new(Full::from(reply).boxed_unsync()));
    }
    let (answer, hold) = scripted(&head, Received::new(&head, body.clone()), mailboxes, ticket);
    answer.wait().await;
    if answer.reset {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    if head.version == Version::HTTP_2 && grpc::is_call(&head.headers) {
        return Ok(answer.for_grpc(body).into_response(hold));
    }
    if answer.status.is_none()
        && websocket::is_asked_for(&head.headers)
        && let Some(upgrade) = head.extensions.remove::<OnUpgrade>()
    {
        tokio::spawn(websocket::echo(upgrade));
        let mut response = answer.into_response(None).map(|_| Default::default());
        *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        response.headers_mut().extend(websocket::response_headers());
        return Ok(response);
    }
    Ok(answer.into_response(hold))
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

/// The answer to an authorizer's check, a plugin's call or the client's own request. Each is also reported.
fn scripted(head: &Parts, received: Received, mailboxes: Arc<Mailboxes>, ticket: Option<u16>) -> (Answer, Hold) {
    if let Some(marker) = header(head, headers::AUTHORIZE) {
        return (authorizer::decide(&mailboxes, marker, received), None);
    }
    if let Some(call) = Call::from_via(&head.headers) {
        return (mailboxes.answer_call(call, received).unwrap_or_default(), None);
    }
    let mut answer = Answer::default();
    let Some(ticket) = ticket.or_else(|| header(head, headers::TICKET)?.parse().ok()) else { return (answer, None) };
    let mut is_watched = false;
    mailboxes.deliver(ticket, |mail| {
        answer = mail.answer_attempt(received);
        is_watched = mail.script.watches_streaming;
    });
    (answer, is_watched.then(|| mailboxes.hold_last_chunk(ticket).boxed()))
}
