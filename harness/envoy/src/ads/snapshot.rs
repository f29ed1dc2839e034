//! The resources that one Envoy is served, encoded.

use std::sync::Arc;

use chainproof_xds::proto;

/// In the order in which updates are pushed, so that nothing is referred to before it exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Cluster,
    Listener,
    Route,
    Extension,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Cluster, Self::Listener, Self::Route, Self::Extension];

    pub fn message(self) -> &'static str {
        [proto::CLUSTER, proto::LISTENER, proto::ROUTE_CONFIGURATION, proto::EXTENSION_CONFIG][self as usize]
    }

    pub fn service(self) -> &'static str {
        ["CDS", "LDS", "RDS", "ECDS"][self as usize]
    }

    pub fn of(type_url: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.message() == proto::message_name(type_url))
    }

    /// Whether a response is the whole set, so that leaving a resource out deletes it.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener)
    }
}

pub type Key = [u8; 32];

/// SHA-256 by ring, whose assembly is fast even on a processor with no SHA instructions.
pub(super) fn digest(bytes: &[u8]) -> Key {
    let mut key = Key::default();
    key.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, bytes).as_ref());
    key
}

pub struct Resource {
    pub name: String,
    pub key: Key,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Snapshot(pub(super) [Vec<Arc<Resource>>; 4]);
