//! The proxy that a plan is for.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use chainproof_resources::dialect::parse_flag;
use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{ClusterDomain, Context, Labels, written_labels};

use crate::Role;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Proxy {
    pub role: Role,
    pub namespace: String,
    /// Its pod's, with those that injection adds.
    pub labels: Labels,
    /// The node metadata that is text.
    pub metadata: Labels,
    pub version: String,
    #[serde(skip)]
    pub cluster_domain: ClusterDomain,
}

impl Proxy {
    /// Stands for the pod's address where the input has none. It is from TEST-NET-1.
    pub const SOME_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 254));

    /// The keys of the metadata in which one workload differs from the next.
    pub const IDENTITY: [&str; 5] = ["NAME", "WORKLOAD_NAME", "OWNER", "SERVICE_ACCOUNT", "APP_CONTAINERS"];

    /// Whether a flag of its metadata, such as `DNS_CAPTURE`, is on.
    pub fn is_set(&self, flag: &str) -> bool {
        self.metadata.get(flag).is_some_and(|value| parse_flag(value).unwrap_or(false))
    }

    /// Whether it is of Istio 1.`minor` or later. One whose version cannot be read counts as the newest.
    pub fn is_at_least(&self, minor: u32) -> bool {
        self.version.split('.').nth(1).and_then(|own| own.parse::<u32>().ok()).is_none_or(|own| own >= minor)
    }

    /// By its major, minor and patch numbers. A version that has none counts as the newest.
    pub fn is_older_than(&self, release: [u32; 3]) -> bool {
        let numbers: Vec<u32> = self.version.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
        !numbers.is_empty() && numbers[..] < release[..]
    }

    /// As Istio's agent forms it.
    pub fn node_id(&self) -> String {
        let kind = match self.role {
            Role::Gateway => "router",
            Role::Waypoint => "waypoint",
            Role::SidecarInbound | Role::SidecarOutbound => "sidecar",
        };
        format!("{kind}~{1}~chainproof.{0}~{0}.svc.{2}", self.namespace, Self::SOME_ADDRESS, self.cluster_domain)
    }

    pub fn cluster(&self) -> String {
        format!("{}.{}", self.labels.get("app").map_or("istio-proxy", String::as_str), self.namespace)
    }

    /// `REDIRECT`, `TPROXY` or `NONE`.
    pub fn interception_mode(&self) -> &str {
        self.metadata.get("INTERCEPTION_MODE").map_or("REDIRECT", String::as_str)
    }

    /// A pod that says that it has no privileges gets no listener on a port that needs them (LS4).
    pub fn may_bind(&self, port: u16) -> bool {
        port >= 1024 || !self.is_set("UNPRIVILEGED_POD")
    }

    /// The Gateway API Gateway that it was deployed for.
    pub fn gateway_name(&self) -> Option<&str> {
        self.labels.get(GATEWAY_NAME_LABEL).map(String::as_str)
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} in {}", self.role, self.namespace)?;
        let written = written_labels(&self.labels);
        if !written.is_empty() {
            let labels = written.iter().map(|(key, value)| format!("{key}={value}"));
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
