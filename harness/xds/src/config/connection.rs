//! A connection to a proxy: as far as a user describes it, and complete.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::peer::Peer;

/// From the ranges for documentation. They stand for a client in a PROXY header.
const SOME_IPV4_CLIENT: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const SOME_IPV6_CLIENT: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1);

/// An enum whose variants users write as words, in files and in flags.
macro_rules! choice {
    ($name:ident { $($variant:ident),* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
        #[derive(schemars::JsonSchema, strum::Display, strum::EnumString, strum::VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        #[allow(clippy::enum_variant_names, reason = "the variants are the words that users write")]
        pub enum $name {
            $($variant),*
        }
    };
}

choice!(Wire { Http, Tcp });
choice!(Tls { None, Tls, Mtls });

/// A connection as far as a user describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Connection {
    pub port: Option<u16>,
    pub protocol: Option<Wire>,
    pub host: Option<String>,
    pub tls: Option<Tls>,
    pub sni: Option<String>,
    pub alpn: Option<Vec<String>>,
    pub from: Peer,
}

impl Connection {
    /// Takes what this one leaves open from another.
    pub fn or(self, other: Self) -> Self {
        Self {
            port: self.port.or(other.port),
            protocol: self.protocol.or(other.protocol),
            host: self.host.or(other.host),
            tls: self.tls.or(other.tls),
            sni: self.sni.or(other.sni),
            alpn: self.alpn.or(other.alpn),
            from: self.from.or(other.from),
        }
    }

    pub fn check(&self) -> Result<(), String> {
        self.from.check()?;
        for name in self.host.iter().chain(&self.sni) {
            let is_host_name = name.parse::<http::uri::Authority>().is_ok() && !name.contains('@');
            if !name.is_empty() && !is_host_name {
                return Err(format!("`{name}` is not a host name"));
            }
        }
        Ok(())
    }

    /// The host without a port.
    pub fn hostname(&self) -> Option<&str> {
        self.host.as_deref().map(|host| host.split(':').next().unwrap_or(host))
    }
}

/// A connection with nothing left open, to one listener of a config.
#[derive(Clone, Debug)]
pub struct Dial {
    /// An index into the config's listeners.
    pub listener: usize,
    /// The chain that Envoy should pick. An observation names the one that it did pick.
    pub chain: Option<usize>,
    /// The address that the proxy is to believe was dialled.
    pub destination: SocketAddr,
    pub protocol: Wire,
    pub host: String,
    pub tls: Tls,
    pub sni: Option<String>,
    pub alpn: Vec<String>,
    pub from: Peer,
}

impl Dial {
    /// The address that the proxy is to believe is the client's.
    pub fn source(&self) -> IpAddr {
        match self.from.ip {
            Some(stated) => stated,
            None if self.destination.is_ipv4() => SOME_IPV4_CLIENT.into(),
            None => SOME_IPV6_CLIENT.into(),
        }
    }
}

impl fmt::Display for Dial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "port {}, {}, host {}", self.destination.port(), self.protocol, self.host)?;
        if self.from != Peer::default() {
            write!(f, ", from {}", self.from)?;
        }
        match self.tls {
            Tls::None => write!(f, ", no TLS"),
            tls => write!(f, ", {tls}, SNI {}, ALPN [{}]", self.sni.as_deref().unwrap_or("none"), self.alpn.join(", ")),
        }
    }
}
