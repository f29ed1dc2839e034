//! The tries of a request that a model fallback sent again.

use std::fmt;

use serde::Serialize;

use crate::instrument::fork_module::{self, Words};

/// A try whose response the client did not get.
#[derive(Clone, Debug, Serialize)]
pub struct Replayed {
    pub status: u32,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub route: String,
    /// Empty if the response was not the upstream's.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
}

impl Replayed {
    /// From the header in which Envoy reports them.
    pub(super) fn all_in(header: &str) -> Vec<Self> {
        let tries: Vec<fork_module::Replayed> = Words::from_text(header).unwrap_or_default();
        tries
            .into_iter()
            .map(|fork_module::Replayed { status, route, cluster }| Self { status, route, cluster })
            .collect()
    }
}

impl fmt::Display for Replayed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { status, route, cluster } = self;
        write!(f, "after {status} from {}", if cluster.is_empty() { "the proxy itself" } else { cluster })?;
        if route.is_empty() { Ok(()) } else { write!(f, " on the route {route}") }
    }
}
