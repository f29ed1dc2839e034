//! The VirtualService that routes the mesh's traffic for a service.

use serde_json::Value;

use super::clusters::{cluster_for, destination_cluster};
use super::routes::{RouteScope, http_routes};
use crate::manifest::{Service, VirtualService};
use crate::plan::select::Selection;

fn source<'a>(selection: &Selection<'a>, service: &Service) -> Option<&'a VirtualService> {
    selection.mesh.store.mesh_routes_by_host.get(&service.host).first().map(|routes| &**routes)
}

/// Where TCP traffic for a service goes.
pub(super) fn tcp_destination(selection: &Selection, service: &Service, port: u16) -> String {
    let routes = source(selection, service);
    let route = routes.and_then(|routes| routes.tcp.iter().chain(&routes.tls).find(|route| route.covers(port)));
    match route.and_then(|route| route.route.first()) {
        Some(to) => destination_cluster(selection, &to.destination, port),
        None => cluster_for(selection, &service.host, Some(port), "", port),
    }
}

pub(super) fn mesh_routes(selection: &Selection, service: &Service, port: u16) -> Vec<Value> {
    let scope = RouteScope {
        mesh: selection.mesh,
        namespace: &selection.proxy.namespace,
        labels: &selection.proxy.labels,
        gateway: VirtualService::MESH,
        port,
        is_tls: false,
        cluster: &|to| destination_cluster(selection, to, port),
    };
    source(selection, service).map(|source| http_routes(source, &scope)).unwrap_or_default()
}
