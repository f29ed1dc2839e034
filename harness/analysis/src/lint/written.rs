//! Resources as the user wrote them, where the mesh holds only what the control plane made of them.

use std::collections::HashMap;

use chainproof_mesh::Mesh;
use chainproof_resources::{DestinationRule, Kind, Meta, Service, VirtualService};
use itertools::Itertools;

/// `None` if the control plane made the routes of another kind.
pub(super) fn source_of(routes: &VirtualService) -> Option<&Meta> {
    routes.meta.as_deref().filter(|meta| meta.kind == Kind::VirtualService && !meta.is_installed())
}

/// The VirtualServices that are in force, each once, with their delegates merged in.
pub(super) fn routes_in_force(mesh: &Mesh) -> impl Iterator<Item = (&Meta, &VirtualService)> {
    let all = mesh.store.mesh_routes.iter().chain(mesh.store.routes_by_gateway.values());
    all.filter_map(|routes| Some((source_of(routes)?, &**routes))).unique_by(|(meta, _)| meta.id())
}

/// Every VirtualService, delegates and refused ones included. They are read again, so this is for a pedantic lint.
pub(super) fn routes(mesh: &Mesh) -> impl Iterator<Item = VirtualService> {
    let own = mesh.resources_of(Kind::VirtualService).filter(|meta| !meta.is_installed());
    own.filter_map(|meta| VirtualService::read(meta).ok())
}

/// The same for Services and ServiceEntries.
pub(super) fn services(mesh: &Mesh) -> impl Iterator<Item = Service> {
    let all = mesh.resources_of(Kind::Service).chain(mesh.resources_of(Kind::ServiceEntry));
    all.filter_map(|meta| Service::read(meta).ok()).flatten()
}

/// The user's DestinationRules that are in force.
pub(super) fn destination_rules(mesh: &Mesh) -> impl Iterator<Item = (&Meta, &DestinationRule)> {
    let sources = Sources::of(mesh, Kind::DestinationRule);
    let rules = mesh.store.destination_rules.iter();
    rules.filter_map(move |rule| Some((sources.get(&rule.namespace, &rule.name)?, &**rule)))
}

/// The user's resources of one kind, by namespace and name.
pub(super) struct Sources<'a>(HashMap<(&'a str, &'a str), &'a Meta>);

impl<'a> Sources<'a> {
    pub fn of(mesh: &'a Mesh, kind: Kind) -> Self {
        let own = mesh.resources_of(kind).filter(|meta| !meta.is_installed());
        Self(own.map(|meta| ((meta.namespace.as_str(), meta.name.as_str()), &**meta)).collect())
    }

    pub fn get(&self, namespace: &'a str, name: &'a str) -> Option<&'a Meta> {
        self.0.get(&(namespace, name)).copied()
    }
}
