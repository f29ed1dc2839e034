//! One connection to Envoy, with one request on it.

mod kind;
mod request;
pub(crate) mod token;

use std::io;

use bytes::Bytes;
use chainproof_planner::config::{Dial, Tls, Wire};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::header::HOST;
use hyper::{HeaderMap, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
pub use kind::HttpKind;
pub use request::Request;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::ClientCertificate;
use crate::instrument::{headers, protocol};
use crate::servers::mailbox::{ConnectionReport, Heard, Mailbox};
use crate::transport::{Stream, body, grpc, proxy_header, tls, websocket};

/// For a WebSocket whose request has no body.
const USUAL_MESSAGE: &[u8] = b"chainproof";

/// Everything needed to send a request, with no tie to the session.
#[derive(Clone)]
pub struct Target {
    pub(crate) connector: chainproof_envoy::Connector,
    /// The socket of the listener.
    pub(crate) socket: String,
    /// One for the harness's listener filter, and one for each of the user's.
    pub(crate) proxy_headers: usize,
    /// What the names of the run end with.
    pub(crate) run: String,
    pub(crate) call: Call,
}

/// What a client does on a connection once it has one.
#[derive(Clone)]
pub(crate) struct Call {
    pub dial: Dial,
    /// It speaks HTTP/2, whatever ALPN says.
    pub needs_h2: bool,
    /// The client's SPIFFE ID.
    pub principal: String,
    pub request: Request,
}

/// What came back, with the marks still as numbers.
#[derive(Default)]
pub struct Trace {
    pub(crate) status: Option<u16>,
    pub(crate) is_closed: bool,
    pub(crate) connection: ConnectionReport,
    pub(crate) headers: HeaderMap,
    pub(crate) version: Option<hyper::Version>,
    pub(crate) body: Bytes,
    pub(crate) is_body_cut: bool,
    pub(crate) trailers: HeaderMap,
    pub(crate) is_echoed: bool,
    pub(crate) heard: Heard,
}

/// The value of each line of a header.
pub fn header_lines(headers: &HeaderMap, name: &str) -> Vec<String> {
    headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).collect()
}

/// All the values of a header.
pub fn header_text(headers: &HeaderMap, name: &str) -> String {
    header_lines(headers, name).join(",")
}

/// Fails only if Envoy cannot be reached. A connection that it closes is a result.
pub(crate) async fn send(target: &Target, mailbox: &mut Mailbox<'_>) -> io::Result<Trace> {
    let Call { dial, principal, .. } = &target.call;
    let mut stream: Stream = Box::new(target.connector.connect(&target.socket).await?);
    let preface = proxy_header::encode((dial.source(), mailbox.ticket).into(), dial.destination, principal);
    stream.write_all(&preface.repeat(target.proxy_headers)).await?;
    let mut trace = converse(stream, &target.call, mailbox).await?;
    let header = |name| header_text(&trace.headers, name);
    trace.connection = ConnectionReport {
        stamp: header(headers::STAMP),
        marks: header(headers::NETWORK),
        cluster: header(headers::CLUSTER),
    };
    // No connection manager answered, so the marks come with the log of the closed connection.
    if trace.connection.stamp.is_empty() {
        trace.headers.remove(protocol::RESPONSE_TRACE);
        trace.connection = mailbox.log().await?;
    }
    Ok(trace)
}

/// Makes the handshake, if there is to be one, and sends the request. The connection is closed on return.
pub(crate) async fn converse(stream: Stream, call: &Call, mailbox: &Mailbox<'_>) -> io::Result<Trace> {
    let reply = match call.dial.tls {
        Tls::None => exchange(stream, call, mailbox, call.needs_h2).await?,
        _ => match tls::connect(stream, hello(call)).await {
            Ok(secured) => exchange(secured.stream, call, mailbox, call.needs_h2 || secured.is_h2).await?,
            Err(_) => None,
        },
    };
    Ok(reply.unwrap_or(Trace { is_closed: true, ..Trace::default() }))
}

fn hello(Call { dial, principal, request, .. }: &Call) -> tls::Hello<'_> {
    let is_anonymous = dial.tls == Tls::Tls && !dial.from.has_identity();
    let usual = if is_anonymous { ClientCertificate::None } else { ClientCertificate::Trusted };
    tls::Hello {
        destination: dial.destination.ip(),
        sni: dial.sni.as_deref(),
        alpn: &dial.alpn,
        certificate: request.certificate.unwrap_or(usual),
        principal,
    }
}

/// `None` if the connection ends without a reply.
async fn exchange(mut stream: Stream, call: &Call, mailbox: &Mailbox<'_>, is_h2: bool) -> io::Result<Option<Trace>> {
    if call.dial.protocol == Wire::Tcp {
        // The first byte tells the HTTP inspector at once that this is not HTTP.
        let is_answered = stream.write_all(b"\x00chainproof\r\n").await.is_ok()
            && stream.flush().await.is_ok()
            && stream.read_u8().await.is_ok();
        return Ok(is_answered.then(Trace::default));
    }
    let request = http_request(call, mailbox.ticket, is_h2)?;
    let stream = TokioIo::new(stream);
    if is_h2 {
        let Ok((mut sender, connection)) = http2::handshake(TokioExecutor::new(), stream).await else {
            return Ok(None);
        };
        Ok(drive(receive(sender.send_request(request), &call.request, mailbox), connection).await)
    } else {
        let Ok((mut sender, connection)) = http1::handshake(stream).await else { return Ok(None) };
        Ok(drive(receive(sender.send_request(request), &call.request, mailbox), connection.with_upgrades()).await)
    }
}

fn http_request(call: &Call, ticket: u16, is_h2: bool) -> io::Result<hyper::Request<Full<Bytes>>> {
    let Request { kind, method, path, headers: own_headers, body, .. } = &call.request;
    let host = &call.dial.host;
    let builder = hyper::Request::builder().method(method).header(headers::TICKET, ticket);
    let builder = if is_h2 {
        let scheme = if call.dial.tls == Tls::None { "http" } else { "https" };
        builder.uri(format!("{scheme}://{host}{path}"))
    } else {
        builder.uri(path.to_string()).header(HOST, host)
    };
    let body = match kind {
        HttpKind::Plain | HttpKind::Http2 => body.clone(),
        HttpKind::Grpc => grpc::frame(body),
        HttpKind::WebSocket => Bytes::new(),
    };
    let mut request = builder.body(Full::new(body)).map_err(io::Error::other)?;
    request.headers_mut().extend(kind.headers());
    request.headers_mut().extend(own_headers.clone());
    Ok(request)
}

async fn receive(
    response: impl Future<Output = hyper::Result<hyper::Response<Incoming>>>,
    request: &Request,
    mailbox: &Mailbox<'_>,
) -> hyper::Result<Trace> {
    let mut response = response.await?;
    let upgrade = hyper::upgrade::on(&mut response);
    let (head, body) = response.into_parts();
    let mut trace = Trace { status: Some(head.status.as_u16()), version: Some(head.version), ..Trace::default() };
    if head.status == StatusCode::SWITCHING_PROTOCOLS {
        let message: &[u8] = if request.body.is_empty() { USUAL_MESSAGE } else { &request.body };
        if request.kind == HttpKind::WebSocket && websocket::is_accepted(&head.headers) {
            trace.body = websocket::ask(upgrade, message).await.unwrap_or_default().into();
            trace.is_echoed = trace.body == message;
        }
    } else if request.script.keeps_bodies || request.kind == HttpKind::Grpc {
        body::Whole { data: trace.body, trailers: trace.trailers, is_cut: trace.is_body_cut } =
            body::read_in_parts(body, || mailbox.note_part_of_body()).await;
    }
    Ok(Trace { headers: head.headers, ..trace })
}

/// Runs the connection until the response has come, which may be just as the connection ends.
async fn drive<T>(response: impl Future<Output = hyper::Result<T>>, connection: impl Future) -> Option<T> {
    let mut response = std::pin::pin!(response);
    tokio::select! {
        biased;
        head = &mut response => return head.ok(),
        _ = connection => {}
    }
    response.await.ok()
}
