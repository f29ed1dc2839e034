//! The listeners that services ask for (SC6, SC7).

use chainproof_mesh::Egress;
use chainproof_resources::names::{INBOUND_CAPTURE_PORT, OUTBOUND_CAPTURE_PORT, STATIC_PORTS};
use chainproof_resources::{Address, Resolution, Service, ServicePort};

use super::draft::WILDCARD;
use crate::select::{EgressPart, Reach, Selection};

/// One service's claim to the listener on an address and port.
pub struct Claim<'a> {
    pub selection: &'a Selection<'a>,
    pub reach: &'a Reach,
    pub egress: &'a Egress,
    pub service: &'a Service,
    pub port: &'a ServicePort,
    pub bind: String,
    /// The service's address, if that is a range.
    pub range: Option<Address>,
}

impl Claim<'_> {
    pub fn has_dynamic_dns(&self) -> bool {
        self.service.has_dynamic_dns() && self.selection.dialect().dynamic_dns
    }
}

/// The claims of the services of one egress listener, in the order in which they are granted.
pub fn claims<'a>(
    selection: &'a Selection,
    reach: &'a Reach,
    part: &'a EgressPart,
    binds_to_port: bool,
) -> Vec<Claim<'a>> {
    let fixed_bind = match part.listener.bind.as_str() {
        "" if binds_to_port => Some("127.0.0.1"),
        "" => None,
        written => Some(written),
    };
    let own_address = selection.workload.map(|workload| workload.pod_address().to_string());
    let mut claims = Vec::new();
    for (service, own_port) in part.members.iter().filter(|(service, _)| service.external_name().is_none()) {
        let port = part.listener.port.as_ref().unwrap_or(own_port);
        let is_proxys_own =
            [INBOUND_CAPTURE_PORT, OUTBOUND_CAPTURE_PORT].contains(&port.number) || STATIC_PORTS.contains(&port.number);
        let is_on_wildcard = fixed_bind.map_or(port.protocol.is_http(), |bind| bind == WILDCARD);
        if port.number == 0 || (is_proxys_own && is_on_wildcard) {
            continue;
        }
        let egress = &reach.scope.egress[part.egress];
        let mut add = |bind: &str, range| {
            claims.push(Claim { selection, reach, egress, service, port, bind: bind.to_owned(), range });
        };
        match (fixed_bind, selection.address_of(service)) {
            (Some(bind), _) => add(bind, None),
            _ if port.protocol.is_http() => add(WILDCARD, None),
            (_, Address::Ip(address)) => add(&address.to_string(), None),
            (_, range @ Address::Range(..)) => add(WILDCARD, Some(range)),
            _ if part.listener.port.is_none() && has_listener_for_each_endpoint(service) => {
                for endpoint in &service.endpoints {
                    let is_own_pod = Some(&endpoint.address) == own_address.as_ref();
                    let is_open = endpoint.target(service, port).is_some();
                    if is_open && !is_own_pod && Address::parse(&endpoint.address).is_some() {
                        add(&endpoint.address, None);
                    }
                }
            }
            _ => add(WILDCARD, None),
        }
    }
    claims
}

/// A headless service has no address, so each of its endpoints gets a listener (SC7).
fn has_listener_for_each_endpoint(service: &Service) -> bool {
    let could_have_endpoints = service.is_kubernetes() || !service.endpoints.is_empty() || !service.selector.is_empty();
    service.resolution == Resolution::None && could_have_endpoints
}
