//! One connection to Envoy, with one request on it.

pub(crate) mod http2;
pub(crate) mod proxy_header;
pub(crate) mod token;

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use chainproof_planner::config::{Connection, Dial, Tls, Wire};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::header::{HOST, HeaderName, HeaderValue};
use hyper::http::uri::PathAndQuery;
use hyper::{HeaderMap, Method};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::instrument::{headers, protocol};
use crate::servers::upstream::{ConnectionReport, Mailboxes, Received, read_body};
use crate::transport::{Stream, tls};
use crate::{Script, Token};

#[derive(Clone)]
pub struct Request {
    pub connection: Connection,
    pub method: Method,
    pub path: PathAndQuery,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub token: Option<Token>,
    pub script: Arc<Script>,
}

impl Request {
    pub fn new(connection: Connection) -> Self {
        let path = PathAndQuery::from_static("/");
        Self {
            connection,
            method: Method::GET,
            path,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            token: None,
            script: Arc::default(),
        }
    }

    /// Each of these gives the cause if HTTP does not allow the text.
    pub fn set_method(&mut self, method: &str) -> Result<(), String> {
        self.method = method.to_ascii_uppercase().parse().map_err(|_| format!("`{method}` is not an HTTP method"))?;
        Ok(())
    }

    pub fn set_path(&mut self, path: &str) -> Result<(), String> {
        let parsed = path.parse().ok().filter(|_| path.starts_with('/'));
        self.path =
            parsed.ok_or_else(|| format!("`{path}` is not a path: start it with / and percent-encode spaces"))?;
        Ok(())
    }

    pub fn add_header(&mut self, name: &str, value: &str) -> Result<(), String> {
        let key = HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a header name"))?;
        if key == HOST {
            self.connection.host = Some(value.to_owned());
            return Ok(());
        }
        let value =
            HeaderValue::try_from(value).map_err(|_| format!("the value of `{name}` has a control character"))?;
        self.headers.try_append(key, value).map(drop).map_err(|error| error.to_string())
    }
}

/// Everything needed to send a request, with no tie to the session.
#[derive(Clone)]
pub struct Target {
    pub(crate) connector: chainproof_envoy::Connector,
    /// The socket of the listener.
    pub(crate) socket: String,
    pub(crate) dial: Dial,
    /// One for the harness's listener filter, and one for each of the user's.
    pub(crate) proxy_headers: usize,
    /// The connection manager speaks nothing else, whatever ALPN says.
    pub(crate) needs_h2: bool,
    /// The client's SPIFFE ID.
    pub(crate) principal: String,
    /// What the names of the run end with.
    pub(crate) run: String,
    pub(crate) request: Request,
}

/// What came back, with the marks still as numbers.
#[derive(Default)]
pub struct Trace {
    pub(crate) status: Option<u16>,
    pub(crate) is_closed: bool,
    pub(crate) connection: ConnectionReport,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    pub(crate) received: Option<Received>,
}

/// All the values of a header.
pub fn header_text(headers: &HeaderMap, name: &str) -> String {
    itertools::join(headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())), ",")
}

/// Fails only if Envoy cannot be reached. A connection that it closes is a result.
pub(crate) async fn send(target: &Target, mailboxes: &Mailboxes) -> io::Result<Trace> {
    let mut mailbox = mailboxes.open(&target.run, &target.request.script);
    let mut stream: Stream = Box::new(target.connector.connect(&target.socket).await?);
    let source = (target.dial.source(), mailbox.ticket).into();
    let preface = proxy_header::encode(source, target.dial.destination, &target.principal);
    stream.write_all(&preface.repeat(target.proxy_headers)).await?;
    let reply = match target.dial.tls {
        Tls::None => exchange(stream, target, mailbox.ticket, target.needs_h2).await?,
        _ => match tls::connect(stream, hello(target)).await {
            Ok(secured) => exchange(secured.stream, target, mailbox.ticket, target.needs_h2 || secured.is_h2).await?,
            Err(_) => None,
        },
    };
    let mut trace = reply.unwrap_or(Trace { is_closed: true, ..Trace::default() });
    let header = |name| header_text(&trace.headers, name);
    trace.connection = ConnectionReport {
        stamp: header(headers::STAMP),
        marks: header(headers::NETWORK),
        cluster: header(headers::CLUSTER),
    };
    // No connection manager answered, so the marks come with the log of the closed connection.
    if trace.connection.stamp.is_empty() {
        trace.headers.remove(protocol::RESPONSE_TRACE);
        let mail = mailbox.mail.wait_for(|mail| mail.log.is_some()).await.map_err(io::Error::other)?;
        trace.connection = mail.log.clone().unwrap_or_default();
    }
    trace.received = mailbox.mail.borrow().received.clone();
    Ok(trace)
}

fn hello(Target { dial, principal, .. }: &Target) -> tls::Hello<'_> {
    let is_anonymous = dial.tls == Tls::Tls && !dial.from.has_identity();
    let principal = (!is_anonymous).then_some(principal.as_str());
    tls::Hello { destination: dial.destination.ip(), sni: dial.sni.as_deref(), alpn: &dial.alpn, principal }
}

/// `None` if the connection ends without a reply. It is closed on return.
async fn exchange(mut stream: Stream, target: &Target, ticket: u16, is_h2: bool) -> io::Result<Option<Trace>> {
    if target.dial.protocol == Wire::Tcp {
        // The first byte tells the HTTP inspector at once that this is not HTTP.
        let is_answered = stream.write_all(b"\x00chainproof\r\n").await.is_ok()
            && stream.flush().await.is_ok()
            && stream.read_u8().await.is_ok();
        return Ok(is_answered.then(Trace::default));
    }
    let Request { method, path, headers, body, script, .. } = target.request.clone();
    let scheme = if target.dial.tls == Tls::None { "http" } else { "https" };
    let uri = if is_h2 { format!("{scheme}://{}{path}", target.dial.host) } else { path.to_string() };
    let mut request = hyper::Request::builder().method(method).uri(uri).header(headers::TICKET, ticket);
    if !is_h2 {
        request = request.header(HOST, &target.dial.host);
    }
    let mut request = request.body(Full::new(body)).map_err(io::Error::other)?;
    request.headers_mut().extend(headers);
    let response = async {
        if is_h2 {
            let http2::Exchange { response, connection } = http2::send(stream, request).await.ok()?;
            drive(receive(response, &script), connection).await
        } else {
            let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await.ok()?;
            drive(receive(sender.send_request(request), &script), connection).await
        }
    };
    Ok(response.await)
}

async fn receive(
    response: impl Future<Output = hyper::Result<hyper::Response<Incoming>>>,
    script: &Script,
) -> hyper::Result<Trace> {
    let (head, body) = response.await?.into_parts();
    let body = if script.keeps_bodies { read_body(body).await } else { Bytes::new() };
    Ok(Trace { status: Some(head.status.as_u16()), headers: head.headers, body, ..Trace::default() })
}

/// Runs the connection until the response has come. It may be handed over just as the connection ends.
async fn drive<T>(response: impl Future<Output = hyper::Result<T>>, connection: impl Future) -> Option<T> {
    let mut response = std::pin::pin!(response);
    tokio::select! {
        biased;
        head = &mut response => return head.ok(),
        _ = connection => {}
    }
    response.await.ok()
}
