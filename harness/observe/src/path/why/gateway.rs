//! The Gateways behind a port of a gateway's pod.

use chainproof_mesh::{Mesh, Role};
use chainproof_planner::gateway_servers;
use chainproof_resources::{ResourceId, Server, host_matches};

use crate::path::Passage;

/// Those with a server for the connection's host on its port, or else with any server on that port.
pub(super) fn gateways_of(mesh: &Mesh, passage: &Passage) -> Vec<ResourceId> {
    let Passage { proxy, dial, .. } = passage;
    if proxy.role != Role::Gateway {
        return Vec::new();
    }
    let on_port = gateway_servers(mesh, proxy).into_iter().filter(|on| on.port == dial.destination.port());
    let host = passage.host().or(dial.sni.as_deref()).unwrap_or_default();
    let (for_host, others): (Vec<&Server>, Vec<&Server>) =
        on_port.map(|on| on.server).partition(|server| server.scoped_hosts().any(|(_, own)| host_matches(own, host)));
    let servers = if for_host.is_empty() { others } else { for_host };
    let mut gateways = mesh.store.gateways_for(&proxy.namespace, &proxy.labels);
    gateways.retain(|gateway| gateway.servers.iter().any(|own| servers.iter().any(|one| one.gateway == own.gateway)));
    gateways.iter().map(|gateway| gateway.meta.id()).collect()
}
