//! The service that a connection's host stands for.

use std::net::IpAddr;

use chainproof_mesh::Role;
use chainproof_resources::host_matches;
use chainproof_xds::config::{Directory, Served};

use super::Connection;
use super::offer::Offer;

pub struct Callee<'a> {
    /// In full, where the directory has it.
    host: Option<&'a str>,
    /// The one in the host, as in `cart:80`.
    port: Option<u16>,
    /// Only for a proxy that picks a listener or a chain by the service's address.
    pub address: Option<IpAddr>,
}

impl<'a> Callee<'a> {
    pub fn of(directory: &'a Directory, role: Role, wanted: &'a Connection) -> Self {
        let written = wanted.hostname();
        let record = written.and_then(|host| directory.records.get(host));
        let address = record.map_or_else(|| written?.parse().ok(), |record| record.address);
        Self {
            host: record.map(|record| record.host.as_str()).or(written),
            port: wanted.host.as_deref().and_then(|host| host.rsplit_once(':')?.1.parse().ok()),
            address: address.filter(|_| matches!(role, Role::SidecarOutbound | Role::Waypoint)),
        }
    }

    pub fn is_at(&self, offer: &Offer) -> bool {
        self.address.is_some() && self.address == offer.address
    }

    /// False for an offer that is for another service.
    pub fn may_be_at(&self, offer: &Offer) -> bool {
        let is_named = offer.service.zip(self.host).is_none_or(|(service, host)| is_name_of(service, host));
        is_named || self.is_at(offer)
    }

    /// What a sidecar sends to this port of the pod. Of several services there, the one that the host names counts.
    pub fn server_name(&self, directory: &Directory, target: u16) -> Option<String> {
        let is_other_host = |served: &Served| self.host.is_some_and(|host| !is_name_of(&served.host, host));
        let on_target = directory.served.iter().filter(|served| served.target == target);
        let nearest = on_target.min_by_key(|served| (is_other_host(served), self.port != Some(served.port)))?;
        Some(nearest.server_name.clone())
    }
}

/// Whether `host` is the service's name, in full or as cluster DNS would complete it.
fn is_name_of(service: &str, host: &str) -> bool {
    host_matches(service, host) || service.strip_prefix(host).is_some_and(|rest| rest.starts_with('.'))
}
