//! A request as one of the harness's servers got it.

use bytes::Bytes;
use hyper::HeaderMap;
use hyper::header::HOST;
use hyper::http::request::Parts;

use crate::instrument::{calls, headers};
use crate::{HttpVersion, header_lines};

#[derive(Clone, Debug)]
pub struct Received {
    /// The one that Envoy sent it to. Empty unless the run has its clusters name themselves.
    pub cluster: String,
    pub version: HttpVersion,
    pub method: String,
    pub path: String,
    pub headers: HeaderMap,
    /// Empty unless the request's script keeps bodies.
    pub body: Bytes,
}

impl Received {
    pub(crate) fn new(head: &Parts, body: Bytes) -> Self {
        let mut headers = head.headers.clone();
        headers.remove(calls::VIA);
        headers.remove(headers::AUTHORIZE);
        // HTTP/2 has the host in the request's target.
        if let Some(host) = head.uri.authority().and_then(|authority| authority.as_str().parse().ok()) {
            headers.insert(HOST, host);
        }
        Self {
            cluster: calls::cluster_on_the_way(&head.headers).unwrap_or_default().to_owned(),
            version: head.version.into(),
            method: head.method.to_string(),
            path: head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            headers,
            body,
        }
    }

    /// A gRPC call, of which only the method is kept.
    pub(crate) fn of_grpc(method: &str, metadata: HeaderMap) -> Self {
        Self {
            cluster: String::new(),
            version: HttpVersion::Http2,
            method: "POST".to_owned(),
            path: method.to_owned(),
            headers: metadata,
            body: Bytes::new(),
        }
    }

    /// Each line of a header, `:method`, `:path` and `:authority` included.
    pub fn header(&self, name: &str) -> Vec<String> {
        match name {
            ":method" => vec![self.method.clone()],
            ":path" => vec![self.path.clone()],
            ":authority" => header_lines(&self.headers, HOST.as_str()),
            _ => header_lines(&self.headers, name),
        }
    }
}
