//! A request as a client of the mesh makes it: who sends it, and to what URL.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use chainproof_network::{Network, Pod, Preference};
use chainproof_planner::config::{Connection, Dial, Tls, Wire};
use hyper::Uri;
use hyper::http::uri::PathAndQuery;

use crate::client::Call;
use crate::error::{Error, Result};
use crate::{HttpKind, Request};

#[derive(Clone)]
pub struct Trip {
    pub client: Client,
    pub url: Url,
    /// Of its connection, `host`, `sni`, `alpn` and `tls` count, and `from` for a client outside.
    pub request: Request,
    pub preference: Preference,
}

#[derive(Clone)]
pub enum Client {
    Outside,
    Pod(Arc<Pod>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Url {
    pub scheme: Scheme,
    /// In lower case.
    pub host: String,
    port: u16,
    pub path: PathAndQuery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Scheme {
    Http,
    Https,
    Grpc,
    Tcp,
}

impl Scheme {
    fn usual_port(self) -> Option<u16> {
        match self {
            Self::Http => Some(80),
            Self::Https => Some(443),
            Self::Grpc | Self::Tcp => None,
        }
    }
}

impl Client {
    pub const OUTSIDE: &str = "outside";

    /// `outside`, or a workload.
    pub fn named(network: &Network, written: &str) -> Result<Self> {
        if written == Self::OUTSIDE {
            return Ok(Self::Outside);
        }
        network.pod(written).map(|pod| Self::Pod(pod.clone())).map_err(|error| Error::usage(error.to_string()))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Outside => Self::OUTSIDE,
            Self::Pod(pod) => &pod.id,
        }
    }
}

impl Url {
    pub fn new(scheme: Scheme, host: &str, port: u16) -> Self {
        Self { scheme, host: host.to_ascii_lowercase(), port, path: PathAndQuery::from_static("/") }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The host, with the port unless that is the scheme's own. So curl and browsers write the `Host` header.
    pub fn authority(&self) -> String {
        if self.scheme.usual_port() == Some(self.port) {
            self.host.clone()
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }
}

/// The path stays as it is written, so that `//admin` and `/a/../b` come to the proxy.
impl FromStr for Url {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let refused = |cause: &str| format!("`{written}` is not a URL to send to: {cause}");
        let scheme = written.split_once("://").and_then(|(scheme, _)| scheme.parse::<Scheme>().ok());
        let scheme = scheme.ok_or_else(|| refused("start it with http://, https://, grpc:// or tcp://"))?;
        let uri: Uri = written.parse().map_err(|_| refused("give it a host, and percent-encode spaces"))?;
        let authority = uri.authority().ok_or_else(|| refused("give it a host"))?;
        let has_port = authority.as_str().len() > authority.host().len();
        match authority.port_u16() {
            _ if authority.as_str().contains('@') => Err(refused("pass credentials in a header")),
            None | Some(0) if has_port => Err(refused("its port must be from 1 to 65535")),
            stated => {
                let port = stated.or(scheme.usual_port()).ok_or_else(|| refused("give it a port"))?;
                let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
                let path = if uri.path().is_empty() { "/" } else { uri.path() };
                let path = format!("{path}{query}").parse().map_err(|_| refused("its path is not valid"))?;
                Ok(Self { scheme, host: authority.host().to_ascii_lowercase(), port, path })
            }
        }
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = if self.scheme == Scheme::Tcp { "" } else { self.path.as_str() };
        write!(f, "{}://{}{path}", self.scheme, self.authority())
    }
}

impl Trip {
    /// The usual request of the URL's scheme.
    pub fn new(client: Client, url: Url) -> Self {
        let mut request = Request::new(Connection::default());
        request.path = url.path.clone();
        if url.scheme == Scheme::Grpc {
            request.set_kind(HttpKind::Grpc);
        }
        Self { client, url, request, preference: Preference::default() }
    }

    /// What the application itself says on its connection. It knows nothing of proxies.
    pub(super) fn call(&self, trust_domain: &str) -> Call {
        let Self { url, request, .. } = self;
        let stated = &request.connection;
        let tls = stated.tls.unwrap_or(if url.scheme == Scheme::Https { Tls::Tls } else { Tls::None });
        let protocol = if url.scheme == Scheme::Tcp { Wire::Tcp } else { Wire::Http };
        let usual_alpn = (protocol == Wire::Http).then(|| request.kind.alpn("http/1.1"));
        let dial = Dial {
            listener: 0,
            chain: None,
            destination: (chainproof_mesh::Proxy::SOME_ADDRESS, url.port()).into(),
            protocol,
            host: stated.host.clone().unwrap_or_else(|| url.authority()),
            tls,
            sni: Some(stated.sni.clone().unwrap_or_else(|| url.host.clone())).filter(|sni| !sni.is_empty()),
            alpn: stated.alpn.clone().unwrap_or_else(|| Vec::from_iter(usual_alpn)),
            from: stated.from.clone(),
        };
        let principal = stated.from.principal(trust_domain);
        Call { dial, needs_h2: request.kind.needs_http2(), principal, request: request.clone() }
    }
}
