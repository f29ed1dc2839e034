//! The proxy that a plan is for.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{Context, Labels};

use crate::Role;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Proxy {
    pub role: Role,
    pub namespace: String,
    pub labels: Labels,
    pub metadata: Labels,
    pub version: String,
}

impl Proxy {
    /// Stands for the pod's address where the input has none. It is from TEST-NET-1.
    pub const SOME_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 254));

    /// As Istio's agent forms it.
    pub fn node_id(&self) -> String {
        let kind = match self.role {
            Role::Gateway => "router",
            Role::Waypoint => "waypoint",
            Role::SidecarInbound | Role::SidecarOutbound => "sidecar",
        };
        format!("{kind}~{1}~chainproof.{0}~{0}.svc.cluster.local", self.namespace, Self::SOME_ADDRESS)
    }

    pub fn cluster(&self) -> String {
        format!("{}.{}", self.labels.get("app").map_or("istio-proxy", String::as_str), self.namespace)
    }

    /// `REDIRECT`, `TPROXY` or `NONE`.
    pub fn interception_mode(&self) -> &str {
        self.metadata.get("INTERCEPTION_MODE").map_or("REDIRECT", String::as_str)
    }

    /// The Gateway API Gateway that it was deployed for.
    pub fn gateway_name(&self) -> Option<&str> {
        self.labels.get(GATEWAY_NAME_LABEL).map(String::as_str)
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} in {}", self.role, self.namespace)?;
        if !self.labels.is_empty() {
            let labels = self.labels.iter().map(|(key, value)| format!("{key}={value}"));
            write!(f, " with {}", itertools::join(labels, ", "))?;
        }
        Ok(())
    }
}

impl Role {
    /// The context by which a patch names it. A waypoint's listeners count as a sidecar's inbound ones (S8).
    pub fn context(self) -> Context {
        match self {
            Self::Gateway => Context::Gateway,
            Self::SidecarOutbound => Context::SidecarOutbound,
            Self::SidecarInbound | Self::Waypoint => Context::SidecarInbound,
        }
    }
}
