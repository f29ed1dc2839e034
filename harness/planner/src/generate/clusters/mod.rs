//! The clusters of each kind of proxy (CL1 to CL6).

mod body;
mod missing;
#[cfg(test)]
mod tests;

pub(super) use body::{Discovery, plain_cluster, sni_name};
use body::{Upstream, service_cluster};
use chainproof_resources::{
    Context, Destination, DestinationRule, OutboundMode, Protocol, Resolution, Service, ServicePort, Subset,
};
use itertools::Itertools;
use serde_json::json;

use super::{Cluster, ClusterBatch, Generated};
use crate::select::{InboundTraffic, Knowledge, Reach, Selection, Traffic};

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
    clusters.push(plain_cluster(BLACK_HOLE, Discovery::Static, Knowledge::Open));
    clusters.push(body::passthrough(PASSTHROUGH, Knowledge::Open));
    if selection.outbound_mode() == OutboundMode::AllowAnyDynamicDns {
        clusters.push(body::forward_proxy(DYNAMIC_DNS_EGRESS, "allow_any_dfp_dns_cache"));
    }
    add(selection, clusters, Context::SidecarOutbound, generated);
}

/// A gateway with an AUTO_PASSTHROUGH server also has each of the mesh's own clusters under the name in its SNI.
pub(super) fn of_gateway(selection: &Selection, reach: &Reach, has_auto_passthrough: bool, generated: &mut Generated) {
    let members = || reach.clustered.iter().map(|(service, port)| (&**service, port));
    let mut clusters = outbound(selection, members());
    clusters.push(plain_cluster(BLACK_HOLE, Discovery::Static, Knowledge::Open));
    if has_auto_passthrough {
        for (service, port) in members().filter(|(service, _)| !service.is_external) {
            for upstream in upstreams(service, port, selection.destination_rule(service)) {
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
        if service.resolution == Resolution::DynamicDns {
            let is_supported =
                [Protocol::Http, Protocol::Http2, Protocol::Grpc, Protocol::Tls].contains(&port.protocol);
            if is_supported && selection.dialect().dynamic_dns {
                let name = format!("outbound|{}||{}", port.number, service.host);
                clusters.push(body::forward_proxy(&name, &body::dns_cache_name(&service.host)));
            }
            continue;
        }
        for upstream in upstreams(service, port, selection.destination_rule(service)) {
            let name = format!("outbound|{}|{}|{}", port.number, upstream.subset_name(), service.host);
            let mut cluster = service_cluster(selection, &name, &upstream);
            body::secure(selection, &mut cluster.body, &upstream);
            clusters.push(cluster);
        }
    }
    clusters
}

/// The whole port, and each subset of it. One that resolves by DNS is left out if it has no endpoint (CL4).
fn upstreams<'a>(service: &'a Service, port: &'a ServicePort, rule: Option<&'a DestinationRule>) -> Vec<Upstream<'a>> {
    let mut upstreams = Vec::new();
    for subset in whole_and_subsets(rule) {
        let policy = rule.map(|rule| rule.policy(port.number, subset)).unwrap_or_default();
        let upstream = Upstream { service, port, subset, policy };
        if !service.resolves_by_dns() || service.endpoints.iter().any(|endpoint| upstream.takes(&endpoint.labels)) {
            upstreams.push(upstream);
        }
    }
    upstreams
}

/// `None` for the whole service, and then each subset.
fn whole_and_subsets(rule: Option<&DestinationRule>) -> impl Iterator<Item = Option<&Subset>> {
    let subsets = rule.into_iter().flat_map(|rule| &rule.subsets);
    std::iter::once(None).chain(subsets.map(Some))
}

pub(super) fn inbound(selection: &Selection, traffic: &InboundTraffic) -> Vec<Cluster> {
    let mut clusters = Vec::new();
    for (target, port) in &traffic.ports {
        let name = format!("inbound|{target}||");
        let endpoint = body::local_endpoint(selection, &port.endpoint);
        let discovery = if endpoint.is_some() { Discovery::Static } else { Discovery::OriginalDestination };
        let mut cluster = plain_cluster(&name, discovery, traffic.knowledge);
        if let Some(address) = endpoint {
            cluster.body["load_assignment"] = body::load_assignment(&name, [address]);
        }
        body::set_protocol(selection, &mut cluster.body, port.protocol, None);
        cluster.body["circuit_breakers"] = body::circuit_breakers(None);
        clusters.push(Cluster { served: port.hosts.clone(), ..cluster });
    }
    clusters.push(body::passthrough(INBOUND_PASSTHROUGH, traffic.knowledge));
    clusters
}

/// For each port and each subset of it, a cluster for HTTP, one for TCP, or both (WP6).
pub(super) fn of_waypoint_service(selection: &Selection, service: &Service) -> Vec<Cluster> {
    let rule = selection.mesh.registry.destination_rules.find(service, &selection.proxy.namespace, None);
    let mut clusters = Vec::new();
    for port in service.stream_ports().unique_by(|port| port.number) {
        if service.resolution == Resolution::DynamicDns && port.protocol != Protocol::Http {
            continue;
        }
        let kinds: &[&str] = match port.protocol {
            protocol if protocol.is_http() => &["http"],
            protocol if protocol.may_be_http() => &["tcp", "http"],
            _ => &["tcp"],
        };
        for subset in whole_and_subsets(rule) {
            let policy = rule.map(|rule| rule.policy(port.number, subset)).unwrap_or_default();
            let suffix = subset.map(|subset| format!("/{}", subset.name)).unwrap_or_default();
            for kind in kinds {
                let name = format!("inbound-vip|{}|{kind}{suffix}|{}", port.number, service.host);
                let mut cluster = match service.resolution {
                    Resolution::DynamicDns => body::forward_proxy(&name, &body::dns_cache_name(&service.host)),
                    _ => service_cluster(selection, &name, &Upstream { service, port, subset, policy }),
                };
                cluster.body["transport_socket"] = body::internal_socket("internal_upstream");
                clusters.push(cluster);
            }
        }
    }
    clusters
}

/// A cluster that leads to an internal listener.
pub(super) fn internal(name: &str, listener: &str, knowledge: Knowledge) -> Cluster {
    let mut cluster = plain_cluster(name, Discovery::Static, knowledge);
    let address = json!({"envoy_internal_address": {"server_listener_name": listener}});
    cluster.body["load_assignment"] = body::load_assignment(name, [address]);
    cluster
}
