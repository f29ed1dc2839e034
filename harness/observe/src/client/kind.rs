//! The kinds of exchange that a client can have over HTTP.

use hyper::HeaderMap;
use hyper::header::{CONTENT_TYPE, HeaderValue, TE};

use crate::transport::{grpc, websocket};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HttpKind {
    /// HTTP/1.1, unless ALPN chooses HTTP/2.
    #[default]
    Plain,
    /// Without TLS, this is h2c with prior knowledge.
    Http2,
    /// One message each way.
    Grpc,
    /// An upgrade, and then one message that the server echoes.
    WebSocket,
}

impl HttpKind {
    pub(crate) fn needs_http2(self) -> bool {
        matches!(self, Self::Http2 | Self::Grpc)
    }

    /// Those that such a client sends, unless the request has its own.
    pub(super) fn headers(self) -> HeaderMap {
        match self {
            Self::Plain | Self::Http2 => HeaderMap::new(),
            Self::Grpc => HeaderMap::from_iter([
                (CONTENT_TYPE, HeaderValue::from_static(grpc::MEDIA_TYPE)),
                (TE, HeaderValue::from_static("trailers")),
            ]),
            Self::WebSocket => websocket::request_headers(),
        }
    }

    /// What such a client offers by ALPN, where one of HTTP/1.1 offers `usual`. A sidecar has names of its own.
    pub(crate) fn alpn(self, usual: &str) -> String {
        if self.needs_http2() { usual.replace("http/1.1", "h2") } else { usual.to_owned() }
    }
}
