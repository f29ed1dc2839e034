//! The services that a gateway has clusters for, where those are only the ones that it is known to use (H57).

use std::collections::HashSet;

use chainproof_resources::Service;
use chainproof_resources::dialect::Switch;
use chainproof_resources::names::REFERENCED_SERVICES_ANNOTATION;
use itertools::Itertools;

use crate::attachment::{self, CreationOrder};
use crate::{Mesh, Proxy, Role, Topic};

pub struct Clustered {
    /// Each is `host` or `namespace/host`.
    names: HashSet<String>,
    has_all_registries: bool,
}

impl Clustered {
    /// `None` if the proxy has one for every service, or if routes that the input is silent on could name any.
    pub fn on(mesh: &Mesh, proxy: &Proxy) -> Option<Self> {
        let is_on = |switch| mesh.control_plane.is_on(switch);
        if proxy.role != Role::Gateway || !is_on(Switch::RoutedClustersOnly) || !mesh.speaks_of(Topic::GatewayRoutes) {
            return None;
        }
        let gateways = mesh.store.gateways_for(&proxy.namespace, &proxy.labels);
        let bound = gateways.iter().flat_map(|gateway| &gateway.servers).map(|server| &server.gateway).unique();
        let routes = bound.flat_map(|name| mesh.store.routes_by_gateway.get(name));
        let routed = routes.flat_map(|routes| routes.destinations()).map(|to| to.host.as_str());

        let patches = attachment::patches(mesh, proxy, CreationOrder::AsGiven);
        let lists =
            patches.iter().filter_map(|patch| patch.owner.manifest.annotations.get(REFERENCED_SERVICES_ANNOTATION));
        let referenced = lists.flat_map(|list| list.split(','));
        Some(Self {
            names: routed.chain(mesh.config.provider_services()).chain(referenced).map(str::to_owned).collect(),
            has_all_registries: is_on(Switch::AllRegistryClusters),
        })
    }

    pub fn includes(&self, service: &Service) -> bool {
        (service.is_of_registry() && self.has_all_registries)
            || self.names.contains(&service.host)
            || self.names.contains(&format!("{}/{}", service.namespace, service.host))
    }
}
