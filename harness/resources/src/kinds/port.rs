//! The ports of Services, ServiceEntries, Sidecars and Gateways, and their protocols.

use serde::Deserialize;
use serde_json::Value;

use crate::Kind;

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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServicePort {
    pub name: String,
    pub number: u16,
    pub target: u16,
    /// A `targetPort` that names a container's port.
    pub target_name: Option<String>,
    pub protocol: Protocol,
}

impl ServicePort {
    pub fn plain(number: u16, protocol: Protocol) -> Self {
        Self { name: String::new(), number, target: number, target_name: None, protocol }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WrittenPort {
    pub name: String,
    #[serde(alias = "port")]
    pub number: u16,
    pub protocol: String,
    target_port: Value,
    app_protocol: Option<String>,
}

/// The servers of these ports speak first, so Istio does not sniff them.
const SERVER_SPEAKS_FIRST: [u16; 4] = [25, 53, 3306, 27017];

impl WrittenPort {
    pub fn resolve(&self, kind: Kind) -> ServicePort {
        let target = self.target_port.as_u64().and_then(|port| port.try_into().ok()).filter(|&port| port != 0);
        ServicePort {
            name: self.name.clone(),
            number: self.number,
            target: target.unwrap_or(self.number),
            target_name: self.target_port.as_str().map(str::to_owned),
            protocol: if kind == Kind::Service { self.kubernetes_protocol() } else { Protocol::parse(&self.protocol) },
        }
    }

    /// SC1.
    fn kubernetes_protocol(&self) -> Protocol {
        let name = self.app_protocol.as_ref().unwrap_or(&self.name).to_ascii_lowercase();
        let named = match name.as_str() {
            _ if self.protocol == "UDP" => Protocol::Udp,
            "kubernetes.io/h2c" => Protocol::Http2,
            "kubernetes.io/ws" => Protocol::Http,
            "kubernetes.io/wss" => Protocol::Https,
            _ if name.starts_with("grpc-web") => Protocol::GrpcWeb,
            _ => Protocol::parse(name.split('-').next().unwrap_or_default()),
        };
        if named == Protocol::Undeclared && SERVER_SPEAKS_FIRST.contains(&self.number) { Protocol::Tcp } else { named }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Protocol::*;
    use super::*;

    #[test]
    fn sc1_a_service_port_is_read_by_its_app_protocol_then_its_name_then_its_number() {
        for (port, protocol) in [
            (json!({"port": 80, "name": "http2-web"}), Http2),
            (json!({"port": 80, "name": "GRPC-Web-ui"}), GrpcWeb),
            (json!({"port": 80, "name": "http", "appProtocol": "tcp-raw"}), Tcp),
            (json!({"port": 80, "name": "http", "appProtocol": "web"}), Undeclared),
            (json!({"port": 80, "appProtocol": "kubernetes.io/wss"}), Https),
            (json!({"port": 80, "name": "http", "protocol": "UDP"}), Udp),
            (json!({"port": 3306, "name": "db"}), Tcp),
            (json!({"port": 3306, "name": "http"}), Http),
        ] {
            assert_eq!(WrittenPort::deserialize(&port).unwrap().resolve(Kind::Service).protocol, protocol, "{port}");
        }
    }
}
