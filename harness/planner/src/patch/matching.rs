//! Whether a patch's match block fits an object (S8, P5 to P11).

use chainproof_resources::names::{Layer, VIRTUAL_INBOUND, VIRTUAL_OUTBOUND};
use chainproof_resources::{Context, Patch, RouteAction};
use chainproof_xds::proto::{self, items, text};
use serde_json::Value;

use super::outcome::{Clause, Miss};
use crate::generate::{ListenerSite, RouteSite};
use crate::select::Knowledge;

pub type Fit = Result<(), Miss>;

impl Knowledge {
    /// An absent field imposes no condition.
    fn require<'a>(self, clause: Clause, wanted: &str, found: impl IntoIterator<Item = &'a str> + Clone) -> Fit {
        if wanted.is_empty() || found.clone().into_iter().any(|value| value == wanted) {
            return Ok(());
        }
        Err(Miss::new(clause, wanted).among(found).certain_if(self == Self::Declared))
    }

    fn require_port(self, clause: Clause, wanted: u32, found: &[u16]) -> Fit {
        if wanted == 0 || found.iter().any(|&port| u32::from(port) == wanted) {
            return Ok(());
        }
        Err(Miss::new(clause, wanted).among(found).certain_if(self == Self::Declared))
    }
}

pub(super) fn context(patch: &Patch, context: Context) -> Fit {
    match patch.matches.context {
        wanted if wanted == Context::Any || wanted == context => Ok(()),
        wanted => Err(Miss::new(Clause::Context, wanted).among([context])),
    }
}

impl ListenerSite {
    fn is_virtual(&self) -> bool {
        [VIRTUAL_INBOUND, VIRTUAL_OUTBOUND].contains(&self.name.as_str())
    }

    /// P5. A virtual listener's port counts only where `strict_port` says so.
    pub fn fits(&self, patch: &Patch, strict_port: bool) -> Fit {
        context(patch, self.context)?;
        let Some(wanted) = &patch.matches.listener else { return Ok(()) };
        self.knowledge.require(Clause::ListenerName, &wanted.name, [self.name.as_str()])?;
        if strict_port || !self.is_virtual() {
            self.knowledge.require_port(Clause::ListenerPort, wanted.port_number, self.port.as_slice())?;
        }
        Ok(())
    }

    /// P5 and P6.
    pub fn fits_chain(&self, patch: &Patch, chain: &Value) -> Fit {
        self.fits(patch, false)?;
        let Some(listener) = &patch.matches.listener else { return Ok(()) };
        let (wanted, held, knowledge) = (&listener.filter_chain, &chain["filter_chain_match"], self.knowledge);
        let port = proto::port(&held["destination_port"]);
        if self.is_virtual() {
            knowledge.require_port(Clause::ListenerPort, listener.port_number, port.as_slice())?;
        }
        let list = |field: &str| items(&held[field]).iter().map(text);
        knowledge.require(Clause::ChainName, &wanted.name, [text(&chain["name"])])?;
        knowledge.require_port(Clause::DestinationPort, wanted.destination_port, port.as_slice())?;
        knowledge.require(Clause::Sni, &wanted.sni, list("server_names"))?;
        // No gateway chain has these two, whatever the Gateways say (L2).
        let knowledge = if self.context == Context::Gateway { Knowledge::Declared } else { knowledge };
        knowledge.require(
            Clause::TransportProtocol,
            &wanted.transport_protocol,
            [text(&held["transport_protocol"])],
        )?;
        let mut protocols = wanted.application_protocols.split(',');
        protocols
            .try_for_each(|name| knowledge.require(Clause::ApplicationProtocols, name, list("application_protocols")))
    }
}

/// Whether an anchor names this filter (P9).
pub(super) fn names_filter(anchor: &str, filter: &str, layer: Layer, takes_legacy: bool) -> bool {
    anchor == filter
        || (takes_legacy && layer == Layer::Network && layer.current_name(anchor).is_some_and(|name| name == filter))
}

/// P8.
pub fn manager(patch: &Patch, takes_legacy: bool) -> Fit {
    match patch.matches.filter() {
        Some(filter) if !names_filter(&filter.name, chainproof_resources::names::HCM, Layer::Network, takes_legacy) => {
            Err(Miss::new(Clause::FilterName, &filter.name).among([chainproof_resources::names::HCM]))
        }
        _ => Ok(()),
    }
}

impl RouteSite {
    pub fn fits(&self, patch: &Patch) -> Fit {
        context(patch, self.context)?;
        let Some(wanted) = &patch.matches.route_configuration else { return Ok(()) };
        self.knowledge.require(Clause::RouteConfigurationName, &wanted.name, [self.name.as_str()])?;
        let is_portless = self.context == Context::Gateway && self.ports.is_empty();
        let knowledge = if is_portless { Knowledge::Declared } else { self.knowledge };
        knowledge.require_port(Clause::RoutePort, wanted.port_number, &self.ports)?;
        if self.context == Context::Gateway {
            knowledge.require(Clause::RoutePortName, &wanted.port_name, [self.port_name.as_str()])?;
            knowledge.require(Clause::RouteGateway, &wanted.gateway, [self.gateway.as_str()])?;
        }
        Ok(())
    }

    pub fn fits_host(&self, patch: &Patch, host: &Value) -> Fit {
        self.fits(patch)?;
        let Some(wanted) = &patch.matches.route_configuration else { return Ok(()) };
        self.hosts.require(Clause::VirtualHostName, &wanted.vhost.name, [text(&host["name"])])?;
        self.hosts.require(Clause::Domain, &wanted.vhost.domain_name, items(&host["domains"]).iter().map(text))
    }

    pub fn fits_route(&self, patch: &Patch, route: &Value) -> Fit {
        let Some(wanted) = patch.matches.route_configuration.as_ref().and_then(|r| r.vhost.route.as_ref()) else {
            return Ok(());
        };
        self.hosts.require(Clause::RouteName, &wanted.name, [text(&route["name"])])?;
        let field = match wanted.action {
            RouteAction::Any => return Ok(()),
            RouteAction::Route => "route",
            RouteAction::Redirect => "redirect",
            RouteAction::DirectResponse => "direct_response",
        };
        let miss = || Miss::new(Clause::RouteAction, wanted.action).certain_if(self.hosts == Knowledge::Declared);
        route.get(field).map(drop).ok_or_else(miss)
    }
}

/// P11. `served` are the hosts of an inbound cluster.
pub(super) fn cluster(patch: &Patch, name: &str, served: &[String], knowledge: Knowledge) -> Fit {
    let Some(wanted) = &patch.matches.cluster else { return Ok(()) };
    if !wanted.name.is_empty() {
        return knowledge.require(Clause::ClusterName, &wanted.name, [name]);
    }
    let (port, subset, host) = parts_of_cluster(name);
    knowledge.require(Clause::ClusterService, &wanted.service, served.iter().map(String::as_str).chain([host]))?;
    // The input has this service, and so its ports and subsets.
    let knowledge =
        if knowledge == Knowledge::Open && !wanted.service.is_empty() { Knowledge::Declared } else { knowledge };
    knowledge.require_port(Clause::ClusterPort, wanted.port_number, port.as_slice())?;
    knowledge.require(Clause::ClusterSubset, &wanted.subset, [subset])
}

/// The port, the subset and the host in a cluster's name, in either of its two forms.
pub(super) fn parts_of_cluster(name: &str) -> (Option<u16>, &str, &str) {
    let separator = if name.starts_with("outbound_") || name.starts_with("inbound_") { "_." } else { "|" };
    let mut parts = name.split(separator).skip(1);
    match (parts.next(), parts.next(), parts.next()) {
        (Some(port), Some(subset), Some(host)) => (port.parse().ok(), subset, host),
        _ => (None, "", ""),
    }
}
