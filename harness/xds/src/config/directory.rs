//! What a proxy's clients know about names, and its config does not show.

use std::collections::BTreeMap;
use std::net::IpAddr;

/// Empty for a real proxy's config, whose cluster is not known.
#[derive(Clone, Default)]
pub struct Directory {
    /// What the cluster's DNS makes of the hosts that are dialled.
    pub records: BTreeMap<String, Record>,
    /// The service ports that lead to a sidecar's pod, from the oldest service on.
    pub served: Vec<Served>,
}

#[derive(Clone)]
pub struct Record {
    /// The full name at the end of any ExternalNames.
    pub host: String,
    pub address: Option<IpAddr>,
}

#[derive(Clone)]
pub struct Served {
    pub host: String,
    pub port: u16,
    /// The pod's own port.
    pub target: u16,
    /// The SNI with which another sidecar asks for it.
    pub server_name: String,
}
