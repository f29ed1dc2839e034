//! The ports of Services, ServiceEntries and Sidecars.

use serde::Deserialize;
use serde_json::Value;

use crate::{Kind, Protocol};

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

    /// A Service's port declares its protocol by `appProtocol`, else by its name, else by its number (SC1).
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

    use super::*;
    use crate::Protocol::*;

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
