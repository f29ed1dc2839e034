//! The protocols that a port can declare.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Protocol {
    Http,
    Http2,
    HttpProxy,
    Grpc,
    GrpcWeb,
    Https,
    Tls,
    Tcp,
    Mongo,
    Mysql,
    Redis,
    Udp,
    /// Sniffed.
    Undeclared,
}

impl Protocol {
    pub fn parse(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "http" => Self::Http,
            "http2" => Self::Http2,
            "http_proxy" => Self::HttpProxy,
            "grpc" => Self::Grpc,
            "grpc-web" => Self::GrpcWeb,
            "https" => Self::Https,
            "tls" => Self::Tls,
            "tcp" => Self::Tcp,
            "mongo" => Self::Mongo,
            "mysql" => Self::Mysql,
            "redis" => Self::Redis,
            "udp" => Self::Udp,
            _ => Self::Undeclared,
        }
    }

    pub fn is_http(self) -> bool {
        self.is_http2() || matches!(self, Self::Http | Self::HttpProxy)
    }

    pub fn is_http2(self) -> bool {
        self.is_grpc() || self == Self::Http2
    }

    pub fn is_grpc(self) -> bool {
        matches!(self, Self::Grpc | Self::GrpcWeb)
    }

    pub fn is_tls(self) -> bool {
        matches!(self, Self::Https | Self::Tls)
    }

    /// Whether it is declared, and proxied as a stream of bytes.
    pub fn is_tcp(self) -> bool {
        self.is_tls() || matches!(self, Self::Tcp | Self::Mongo | Self::Mysql | Self::Redis)
    }

    pub fn may_be_http(self) -> bool {
        self.is_http() || self == Self::Undeclared
    }
}
