//! The clusters of each kind of proxy (CL1 to CL13).

mod balancing;
mod body;
mod client_tls;
mod discovery;
mod fields;
mod fixed;
mod inbound;
mod metadata;
mod missing;
mod peers;
mod pool;
mod protocol;
mod sockets;
#[cfg(test)]
mod tests;
pub(super) mod tunnels;
mod upstream;
mod waypoint;

pub(super) use metadata::StatWords;

use body::service_cluster;
use discovery::Discovery;

use chainproof_resources::{
    Context, Destination, DestinationRule, OutboundMode, Protocol, Resolution, Service, ServicePort, Subset,
};
pub(super) use inbound::clusters as inbound;
use upstream::Upstream;
pub use upstream::sni_name;
pub(super) use waypoint::clusters as of_waypoint_service;

use super::{Cluster, ClusterBatch, Generated};
use crate::endpoints;
use crate::select::{Reach, Selection, Traffic};

pub(super) const PASSTHROUGH: &str = "PassthroughCluster";
pub(super) const INBOUND_PASSTHROUGH: &str = "InboundPassthroughCluster";
pub(super) const BLACK_HOLE: &str = "BlackHoleCluster";
pub(super) const DYNAMIC_DNS_EGRESS: &str = "AllowAnyDynamicDNSCluster";

/// The cluster that a route leads to (CL2). `service` is the destination's, if the proxy knows it.
pub fn outbound_name(to: &Destination, service: Option<&Service>, listener_port: u16) -> String {
    if to.host.is_empty() {
        return "UnknownService".to_owned();
    }
    let port = to.port_number().or_else(|| service?.only_port()).unwrap_or(listener_port);
    format!("outbound|{port}|{}|{}", to.subset, service.and_then(Service::external_name).unwrap_or(&to.host))
}

/// The same for a gateway, which knows each service that its namespace can see.
pub(super) fn destination_cluster(selection: &Selection, to: &Destination, listener_port: u16) -> String {
    let service = match &selection.traffic {
        Traffic::Gateway(traffic) => traffic.reach.scope.service(&to.host),
        _ => None,
    };
    outbound_name(to, service.map(|service| &**service), listener_port)
}

pub(super) fn of_sidecar(selection: &Selection, reach: &Reach, generated: &mut Generated) {
    let mut clusters = outbound(selection, reach.clustered.iter().map(|(service, port)| (&**service, port)));
    clusters.push(fixed::black_hole(selection));
    clusters.push(fixed::passthrough(selection));
    if selection.outbound_mode() == OutboundMode::AllowAnyDynamicDns {
        clusters.push(fixed::dynamic_dns_egress(selection));
    }
    add(selection, clusters, Context::SidecarOutbound, generated);
}

/// A gateway with an AUTO_PASSTHROUGH server also has each of the mesh's own clusters under the name in its SNI.
pub(super) fn of_gateway(selection: &Selection, reach: &Reach, has_auto_passthrough: bool, generated: &mut Generated) {
    let members = || reach.clustered.iter().map(|(service, port)| (&**service, port));
    let mut clusters = outbound(selection, members());
    clusters.push(fixed::black_hole(selection));
    if has_auto_passthrough {
        for (service, port) in members().filter(|(service, _)| !service.is_external) {
            for upstream in upstreams(selection, service, port) {
                clusters.push(service_cluster(selection, &upstream.sni_name(), &upstream));
            }
        }
    }
    add(selection, clusters, Context::Gateway, generated);
}

/// Adds the last batch, with the clusters that are assumed.
pub(super) fn add(selection: &Selection, clusters: Vec<Cluster>, context: Context, generated: &mut Generated) {
    generated.clusters.push(ClusterBatch { clusters, context: Some(context) });
    missing::assume(selection, generated);
}

/// One for each port, and for each subset of it.
pub(super) fn outbound<'a>(
    selection: &'a Selection,
    members: impl Iterator<Item = (&'a Service, &'a ServicePort)>,
) -> Vec<Cluster> {
    let mut clusters = Vec::new();
    for (service, port) in members.filter(|(service, _)| service.external_name().is_none()) {
        let is_dynamic = service.resolution == Resolution::DynamicDns;
        let is_supported = [Protocol::Http, Protocol::Http2, Protocol::Grpc, Protocol::Tls].contains(&port.protocol);
        if is_dynamic && !(is_supported && selection.dialect().dynamic_dns) {
            continue;
        }
        for upstream in upstreams(selection, service, port) {
            let name = format!("outbound|{}|{}|{}", port.number, upstream.subset_name(), service.host);
            clusters.push(outbound_cluster(selection, &name, &upstream));
        }
    }
    clusters
}

fn outbound_cluster(selection: &Selection, name: &str, upstream: &Upstream) -> Cluster {
    if selection.outlines_clusters() {
        return Cluster::outline(name);
    }
    let mut cluster = match upstream.target.service.resolution {
        Resolution::DynamicDns => body::dynamic_dns_cluster(selection, name, upstream),
        _ => service_cluster(selection, name, upstream),
    };
    sockets::secure(selection, &mut cluster.body, upstream);
    if upstream.target.subset.is_none() {
        balancing::keep_sessions(&mut cluster.body, upstream.target.service);
        if tunnels::reach_all(selection, upstream) {
            metadata::istio_metadata(&mut cluster.body)["disable_mx"] = true.into();
        } else if upstream.target.service.is_external {
            metadata::istio_metadata(&mut cluster.body)["external"] = true.into();
        }
    }
    cluster
}

/// The whole port, and each subset of it. One that resolves by DNS is left out if it has no endpoint, and without
/// the whole there are no subsets (CL4).
fn upstreams<'a>(selection: &'a Selection, service: &'a Service, port: &'a ServicePort) -> Vec<Upstream<'a>> {
    let rule = selection.destination_rule(service);
    let exists = |upstream: &Upstream| match upstream.discovery(selection) {
        Discovery::StrictDns | Discovery::LogicalDns => endpoints::exist(selection, upstream.target),
        _ => upstream.target.subset.is_none() || service.resolution != Resolution::DynamicDns,
    };
    let mut all = whole_and_subsets(rule).map(|subset| Upstream::new(selection, service, port, rule, subset));
    match all.next() {
        Some(whole) if exists(&whole) => [whole].into_iter().chain(all.filter(exists)).collect(),
        _ => Vec::new(),
    }
}

/// `None` for the whole service, and then each subset.
fn whole_and_subsets(rule: Option<&DestinationRule>) -> impl Iterator<Item = Option<&Subset>> {
    let subsets = rule.into_iter().flat_map(|rule| &rule.subsets);
    std::iter::once(None).chain(subsets.map(Some))
}
