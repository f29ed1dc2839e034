//! What an AuthorizationPolicy can ask about a request or a connection.

use std::fmt;

use crate::dialect::Dialect;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attribute {
    Host,
    Method,
    Path,
    Port,
    DestinationIp,
    Sni,
    FilterMetadata {
        filter: String,
        key: String,
    },
    Principal,
    ServiceAccount,
    TrustDomain,
    Namespace,
    RemoteIp,
    SourceIp,
    RequestPrincipal,
    Header(String),
    /// The keys that lead to it in the token.
    Claim(Vec<String>),
}

impl Attribute {
    /// The attribute that a key of `when` names.
    pub fn named(key: &str, dialect: &Dialect) -> Option<Self> {
        let bracketed =
            |prefix| key.strip_prefix(prefix)?.strip_prefix('[')?.strip_suffix(']').filter(|s| !s.is_empty());
        Some(match key {
            "destination.ip" => Self::DestinationIp,
            "destination.port" => Self::Port,
            "connection.sni" => Self::Sni,
            "source.ip" => Self::SourceIp,
            "remote.ip" => Self::RemoteIp,
            "source.namespace" => Self::Namespace,
            "source.trustDomain" if dialect.security.trust_domain_conditions => Self::TrustDomain,
            "source.serviceAccount" => Self::ServiceAccount,
            "source.principal" => Self::Principal,
            "request.auth.principal" => Self::RequestPrincipal,
            "request.auth.audiences" => Self::Claim(vec!["aud".to_owned()]),
            "request.auth.presenter" => Self::Claim(vec!["azp".to_owned()]),
            _ if key.starts_with("request.headers") => Self::Header(bracketed("request.headers")?.to_owned()),
            _ if key.starts_with("experimental.envoy.filters.") => {
                let (filter, key) = key["experimental.".len()..].strip_suffix(']')?.split_once('[')?;
                Self::FilterMetadata { filter: filter.to_owned(), key: key.to_owned() }
            }
            _ => {
                let whole = bracketed("request.auth.claims")?;
                let is_nested = whole.split("][").all(|key| !key.contains(['[', ']']));
                Self::Claim(if is_nested { whole.split("][").map(str::to_owned).collect() } else { vec![whole.into()] })
            }
        })
    }

    pub fn needs_http(&self) -> bool {
        use Attribute::*;
        matches!(self, Host | Method | Path | RequestPrincipal | Header(_) | Claim(_))
    }
}

/// As a noun in a sentence.
impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Host => "host",
            Self::Method => "method",
            Self::Path => "path",
            Self::Port => "port",
            Self::DestinationIp => "destination address",
            Self::Sni => "server name",
            Self::Principal => "principal",
            Self::ServiceAccount => "service account",
            Self::TrustDomain => "trust domain",
            Self::Namespace => "namespace",
            Self::RemoteIp => "remote address",
            Self::SourceIp => "source address",
            Self::RequestPrincipal => "a token of",
            Self::FilterMetadata { filter, key } => return write!(f, "metadata {filter}[{key}]"),
            Self::Header(name) => return write!(f, "header {name}:"),
            Self::Claim(keys) => return write!(f, "claim {}:", keys.join(".")),
        })
    }
}
