//! The places in a chain that the control plane fills, in their order.

use serde::{Deserialize, Serialize};

/// A plugin slot in the chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Phase {
    Authn,
    Authz,
    Stats,
    #[default]
    #[serde(rename = "UNSPECIFIED_PHASE", alias = "UNSPECIFIED")]
    Unspecified,
}

impl Phase {
    pub const ALL: [Self; 4] = [Self::Authn, Self::Authz, Self::Stats, Self::Unspecified];

    pub fn name(self) -> &'static str {
        match self {
            Self::Authn => "AUTHN",
            Self::Authz => "AUTHZ",
            Self::Stats => "STATS",
            Self::Unspecified => "UNSPECIFIED_PHASE",
        }
    }
}

/// One place in a chain's skeleton. The planner decides whether it holds a filter (B5 to B17).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    Slot(Phase),
    MetadataExchange,
    Custom,
    Jwt,
    Policy,
    HigressDefaults,
    InferencePool,
    GrpcWeb,
    GrpcStats,
    Alpn,
    Fault,
    Cors,
    Stats,
    StatefulSession,
    DynamicForwardProxy,
    Xfcc,
    OnDemand,
    UpstreamPeerMetadata,
    Router,
}

#[derive(Debug)]
pub struct Skeleton {
    pub rule: &'static str,
    pub entries: &'static [Entry],
}
