//! What the first bytes of a connection show that it is.

use std::io::{self, Cursor};

use rustls::server::Acceptor;
use tokio::io::AsyncReadExt;

use super::Stream;

const TLS_HANDSHAKE: u8 = 0x16;
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2";

#[derive(Clone, Debug, PartialEq)]
pub enum Opening {
    Tls(ClientHello),
    Http1,
    Http2,
    Other,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientHello {
    pub sni: Option<String>,
    pub alpn: Vec<String>,
}

impl ClientHello {
    /// Whether it starts the mesh's own mTLS.
    pub fn is_of_mesh(&self) -> bool {
        self.alpn.iter().any(|name| name == "istio")
    }
}

impl Opening {
    pub fn hello(&self) -> Option<&ClientHello> {
        if let Self::Tls(hello) = self { Some(hello) } else { None }
    }

    /// Under TLS, this goes by what the client would like best.
    pub fn is_http2(&self) -> bool {
        let first_offer = self.hello().and_then(|hello| hello.alpn.first());
        *self == Self::Http2 || first_offer.is_some_and(|name| name == "h2" || name == "istio-h2")
    }

    /// `None` if it takes more bytes to tell.
    fn of(bytes: &[u8]) -> Option<Self> {
        match *bytes.first()? {
            TLS_HANDSHAKE => read_hello(bytes).map(Self::Tls),
            _ if bytes.starts_with(HTTP2_PREFACE) => Some(Self::Http2),
            _ if HTTP2_PREFACE.starts_with(bytes) => None,
            letter if letter.is_ascii_uppercase() => Some(Self::Http1),
            _ => Some(Self::Other),
        }
    }
}

/// A hello that cannot be read counts as one that names nothing.
fn read_hello(mut bytes: &[u8]) -> Option<ClientHello> {
    let mut acceptor = Acceptor::default();
    while acceptor.read_tls(&mut bytes).is_ok_and(|read| read > 0) {}
    let Ok(accepted) = acceptor.accept() else { return Some(ClientHello::default()) };
    let accepted = accepted?;
    let hello = accepted.client_hello();
    let alpn = hello.alpn().into_iter().flatten().map(|name| String::from_utf8_lossy(name).into_owned());
    Some(ClientHello { sni: hello.server_name().map(str::to_owned), alpn: alpn.collect() })
}

/// Gives the stream back whole. Fails if it ends before it has shown what it is.
pub async fn peek(mut stream: Stream) -> io::Result<(Opening, Stream)> {
    let mut bytes = Vec::with_capacity(4096);
    loop {
        if stream.read_buf(&mut bytes).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Some(opening) = Opening::of(&bytes) {
            let (reader, writer) = tokio::io::split(stream);
            return Ok((opening, Box::new(tokio::io::join(Cursor::new(bytes).chain(reader), writer))));
        }
    }
}
