//! Where a route sends traffic.

use serde::Deserialize;

/// With no host, it stands for a backend that may not be used.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Destination {
    pub host: String,
    pub subset: String,
    pub port: Option<PortSelector>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct PortSelector {
    pub number: u16,
}

impl Destination {
    pub fn new(host: String, port: Option<u16>) -> Self {
        Self { host, subset: String::new(), port: port.map(|number| PortSelector { number }) }
    }

    pub fn port_number(&self) -> Option<u16> {
        self.port.map(|port| port.number)
    }
}
