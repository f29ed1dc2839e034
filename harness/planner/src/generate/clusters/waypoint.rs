//! The clusters of the services that a waypoint stands in front of (WP6).

use chainproof_resources::names::ORIGINAL_DESTINATION;
use chainproof_resources::{Protocol, Resolution, Service};
use chainproof_xds::proto::take;
use itertools::Itertools;
use serde_json::Value;

use super::metadata::{istio_metadata, name_rule, name_services, name_statistics};
use super::tunnels::{internal_socket, passed, short_raw_socket};
use super::upstream::Upstream;
use super::{body, client_tls, sockets, whole_and_subsets};
use crate::generate::Cluster;
use crate::select::Selection;

/// For each port and each subset of it, a cluster for HTTP, one for TCP, or both.
pub fn clusters(selection: &Selection, service: &Service) -> Vec<Cluster> {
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
            let upstream = Upstream::new(selection, service, port, rule, subset).served();
            let suffix = subset.map(|subset| format!("/{}", subset.name)).unwrap_or_default();
            clusters.extend(kinds.iter().map(|kind| cluster(selection, &format!("{kind}{suffix}"), &upstream)));
        }
    }
    clusters
}

/// `variant` is `http` or `tcp`, and then the subset if there is one.
fn cluster(selection: &Selection, variant: &str, upstream: &Upstream) -> Cluster {
    let name = format!("inbound-vip|{}|{variant}|{}", upstream.target.port.number, upstream.target.service.host);
    let mut cluster = match upstream.target.service.resolution {
        Resolution::DynamicDns => body::dynamic_dns_cluster(selection, &name, upstream),
        _ => body::service_cluster(selection, &name, upstream),
    };
    describe(&mut cluster.body, &name, variant, upstream);
    secure(selection, &mut cluster.body, upstream);
    cluster
}

/// What it tells telemetry is its own: nothing of an outbound cluster's stays.
fn describe(cluster: &mut Value, name: &str, variant: &str, upstream: &Upstream) {
    take(cluster, "filters");
    take(cluster, "metadata");
    name_statistics(cluster, name);
    name_services(cluster, [upstream.target.service]);
    istio_metadata(cluster)["subset"] = variant.into();
    let has_subset_policy = upstream.target.subset.is_some_and(|subset| subset.has_traffic_policy());
    if let Some(rule) = upstream.target.rule.filter(|rule| rule.has_traffic_policy() || has_subset_policy) {
        name_rule(cluster, rule);
    }
}

/// The tunnel is the mesh's mTLS, so of a rule's `tls` only the user's own counts.
fn secure(selection: &Selection, cluster: &mut Value, upstream: &Upstream) {
    let own_tls = upstream.policy.tls.filter(|tls| tls.is_originated());
    let socket = own_tls.and_then(|tls| client_tls::socket(selection, cluster, upstream, tls));
    cluster["transport_socket"] = socket.unwrap_or_else(short_raw_socket);
    if let Some(header) = upstream.policy.proxy_protocol {
        sockets::send_proxy_header(cluster, header);
    }
    let mut metadata = vec![passed("host", ORIGINAL_DESTINATION)];
    if selection.dialect().waypoint_passes_istio_metadata {
        metadata.push(passed("host", "istio"));
    }
    cluster["transport_socket"] = internal_socket("internal_upstream", &metadata, cluster["transport_socket"].take());
}
