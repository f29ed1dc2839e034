//! A request as a scenario or a command describes it.

use std::sync::Arc;

use bytes::Bytes;
use chainproof_planner::config::Connection;
use hyper::header::{HOST, HeaderName, HeaderValue};
use hyper::http::uri::PathAndQuery;
use hyper::{HeaderMap, Method};

use crate::instrument::headers;
use crate::{ClientCertificate, HttpKind, Script, Token};

#[derive(Clone)]
pub struct Request {
    pub connection: Connection,
    /// Default: a trusted one for mTLS or a client with an identity, and else none.
    pub certificate: Option<ClientCertificate>,
    pub kind: HttpKind,
    pub method: Method,
    pub path: PathAndQuery,
    pub headers: HeaderMap,
    /// For gRPC and WebSocket, the message.
    pub body: Bytes,
    pub token: Option<Token>,
    pub script: Arc<Script>,
}

impl Request {
    pub fn new(connection: Connection) -> Self {
        let path = PathAndQuery::from_static("/");
        Self {
            connection,
            certificate: None,
            kind: HttpKind::Plain,
            method: Method::GET,
            path,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            token: None,
            script: Arc::default(),
        }
    }

    /// Equal for requests that send the same.
    pub(crate) fn gist(&self) -> String {
        let Self { connection, certificate, kind, method, path, headers, token, .. } = self;
        format!("{:?}", (connection, certificate, kind, method, path, headers, token))
    }

    /// Also sets the usual method of that kind.
    pub fn set_kind(&mut self, kind: HttpKind) {
        self.kind = kind;
        self.method = if kind == HttpKind::Grpc { Method::POST } else { Method::GET };
    }

    /// The same request, for which a split takes this number in place of a random one.
    pub(crate) fn with_draw(&self, number: u64) -> Self {
        let mut request = self.clone();
        request.headers.insert(headers::DRAW, number.into());
        request
    }

    /// This and the next two give the cause if HTTP does not allow the text.
    pub fn set_method(&mut self, method: &str) -> Result<(), String> {
        self.method = method.to_ascii_uppercase().parse().map_err(|_| format!("`{method}` is not an HTTP method"))?;
        Ok(())
    }

    pub fn set_path(&mut self, path: &str) -> Result<(), String> {
        match path.parse() {
            Ok(parsed) if path.starts_with('/') => self.path = parsed,
            _ => return Err(format!("`{path}` is not a path: start it with / and percent-encode spaces")),
        }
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
