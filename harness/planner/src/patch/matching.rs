//! Whether a patch's match block fits an object (S8, P5 to P11).

use chainproof_resources::names::{HCM, Layer, VIRTUAL_INBOUND, VIRTUAL_OUTBOUND};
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

    /// Whether the match names this listener, by its name and its socket's port (P5).
    pub fn fits_listener(&self, patch: &Patch) -> Fit {
        self.fits_name(patch)?;
        let Some(wanted) = &patch.matches.listener else { return Ok(()) };
        self.knowledge.require_port(Clause::ListenerPort, wanted.port_number, self.port.as_slice())
    }

    /// The same for a patch to something inside it. A virtual listener's own port does not count there (P5).
    pub fn fits_contents(&self, patch: &Patch) -> Fit {
        if self.is_virtual() { self.fits_name(patch) } else { self.fits_listener(patch) }
    }

    fn fits_name(&self, patch: &Patch) -> Fit {
        context(patch, self.context)?;
        let Some(wanted) = &patch.matches.listener else { return Ok(()) };
        self.knowledge.require(Clause::ListenerName, &wanted.name, [self.name.as_str()])
    }

    /// Whether the match names this chain (P6). On a virtual listener, its port is the chain's destination port (P5).
    pub fn fits_chain(&self, patch: &Patch, chain: &Value) -> Fit {
        self.fits_contents(patch)?;
        let Some(listener) = &patch.matches.listener else { return Ok(()) };
        let wanted = &listener.filter_chain;
        let held = &chain["filter_chain_match"];
        let knowledge = self.knowledge;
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
        for name in wanted.application_protocols.split(',') {
            knowledge.require(Clause::ApplicationProtocols, name, list("application_protocols"))?;
        }
        Ok(())
    }
}

/// Whether an anchor names this filter (P9).
pub(super) fn names_filter(anchor: &str, filter: &str, layer: Layer, takes_legacy: bool) -> bool {
    anchor == filter
        || (takes_legacy && layer == Layer::Network && layer.current_name(anchor).is_some_and(|name| name == filter))
}

/// An HTTP_FILTER patch that names a network filter must name the connection manager (P8).
pub fn manager(patch: &Patch, takes_legacy: bool) -> Fit {
    match patch.matches.filter() {
        Some(filter) if !names_filter(&filter.name, HCM, Layer::Network, takes_legacy) => {
            Err(Miss::new(Clause::FilterName, &filter.name).among([HCM]))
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
        let Some(wanted) = patch.matches.route_configuration.as_ref().and_then(|routes| routes.vhost.route.as_ref())
        else {
            return Ok(());
        };
        self.hosts.require(Clause::RouteName, &wanted.name, [text(&route["name"])])?;
        let field = match wanted.action {
            RouteAction::Any => return Ok(()),
            RouteAction::Route => "route",
            RouteAction::Redirect => "redirect",
            RouteAction::DirectResponse => "direct_response",
        };
        if route.get(field).is_some() {
            return Ok(());
        }
        Err(Miss::new(Clause::RouteAction, wanted.action).certain_if(self.hosts == Knowledge::Declared))
    }
}

/// A name in the match decides alone, and otherwise the parts of the cluster's name do (P11).
/// `served` are the hosts of an inbound cluster.
pub(super) fn cluster(patch: &Patch, name: &str, served: &[String], knowledge: Knowledge) -> Fit {
    let Some(wanted) = &patch.matches.cluster else { return Ok(()) };
    if !wanted.name.is_empty() {
        return knowledge.require(Clause::ClusterName, &wanted.name, [name]);
    }
    let ClusterName { port, subset, host } = ClusterName::parse(name);
    knowledge.require(Clause::ClusterService, &wanted.service, served.iter().map(String::as_str).chain([host]))?;
    // The input has this service, and so its ports and subsets.
    let knowledge =
        if knowledge == Knowledge::Open && !wanted.service.is_empty() { Knowledge::Declared } else { knowledge };
    knowledge.require_port(Clause::ClusterPort, wanted.port_number, port.as_slice())?;
    knowledge.require(Clause::ClusterSubset, &wanted.subset, [subset])
}

/// The parts of a cluster's name. They are empty for a name that has none.
#[derive(Default)]
pub(super) struct ClusterName<'a> {
    pub port: Option<u16>,
    pub subset: &'a str,
    pub host: &'a str,
}

impl<'a> ClusterName<'a> {
    /// Reads `<direction>|<port>|<subset>|<host>`, or the same with `_.` between the parts.
    pub fn parse(name: &'a str) -> Self {
        let separator = if name.starts_with("outbound_") || name.starts_with("inbound_") { "_." } else { "|" };
        let mut parts = name.split(separator).skip(1);
        match (parts.next(), parts.next(), parts.next()) {
            (Some(port), Some(subset), Some(host)) => Self { port: port.parse().ok(), subset, host },
            _ => Self::default(),
        }
    }
}
