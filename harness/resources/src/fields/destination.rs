//! Where a route sends traffic.

use std::sync::Arc;

use serde::Deserialize;

use crate::Meta;

/// With no host, it stands for a backend that may not be used.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Destination {
    pub host: String,
    pub subset: String,
    pub port: Option<PortSelector>,
    /// Where the user wrote it, which outlasts the merging of routes. `None` if the control plane makes it up.
    #[serde(skip)]
    pub mention: Option<Arc<Mention>>,
}

/// The place in one resource that names another.
pub struct Mention {
    pub meta: Arc<Meta>,
    pub pointer: String,
}

impl Mention {
    pub fn new(meta: &Arc<Meta>, pointer: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { meta: meta.clone(), pointer: pointer.into() })
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct PortSelector {
    pub number: u16,
}

impl Destination {
    pub fn new(host: String, port: Option<u16>) -> Self {
        Self { host, port: port.map(|number| PortSelector { number }), ..Self::default() }
    }

    pub fn port_number(&self) -> Option<u16> {
        self.port.map(|port| port.number)
    }
}
