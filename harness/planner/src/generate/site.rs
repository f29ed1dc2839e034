//! The place of a filter chain: all that decides which filters it gets.

use chainproof_mesh::Role;
use chainproof_resources::names::WAYPOINT_MAIN;
use chainproof_resources::{Mode, Protocol, Service};
use serde_json::Value;

use super::ListenerSite;

#[derive(Clone)]
pub struct ChainSite<'a> {
    pub listener: &'a ListenerSite,
    pub role: Role,
    /// The chain's fields, apart from its filters.
    pub body: Value,
    /// The port that plugins match on (S11).
    pub plugin_port: u16,
    pub protocol: Protocol,
    /// The service of a waypoint's chain.
    pub service: Option<&'a Service>,
    pub has_network_plugins: bool,
    pub has_network_exchange: bool,
    pub has_http_exchange: bool,
    pub has_policies: bool,
    pub uses_inference_pool: bool,
    pub has_dynamic_dns: bool,
    /// The wildcard host that an outbound chain resolves names for.
    pub dynamic_host: Option<&'a str>,
}

impl<'a> ChainSite<'a> {
    pub fn new(listener: &'a ListenerSite, role: Role, body: Value, plugin_port: u16, protocol: Protocol) -> Self {
        Self {
            listener,
            role,
            body,
            plugin_port,
            protocol,
            service: None,
            has_network_plugins: true,
            has_network_exchange: role == Role::SidecarInbound,
            has_http_exchange: true,
            has_policies: role != Role::SidecarOutbound,
            uses_inference_pool: false,
            has_dynamic_dns: false,
            dynamic_host: None,
        }
    }

    /// The wildcard host that its forward proxy is for, if it has one.
    pub fn forwarded_host(&self) -> Option<&str> {
        self.dynamic_host.or(self.service.filter(|_| self.has_dynamic_dns).map(|service| service.host.as_str()))
    }

    /// Whether its connections come out of an HBONE tunnel.
    pub fn is_behind_tunnel(&self) -> bool {
        self.listener.name == WAYPOINT_MAIN
    }

    /// Whether plugins and metrics count it as a server's chain or a client's. A gateway is a client (S10).
    pub fn side(&self) -> Mode {
        if matches!(self.role, Role::SidecarInbound | Role::Waypoint) { Mode::Server } else { Mode::Client }
    }
}
