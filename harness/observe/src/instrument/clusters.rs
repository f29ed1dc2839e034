//! The clusters that Envoy is served. Each leads to one of the harness's servers, or nowhere.

use chainproof_planner::config::{Config, Dial};
use chainproof_xds::calls::BOOTSTRAP_CLUSTERS;
use chainproof_xds::names::INVALID_CREDENTIAL;
use chainproof_xds::proto::{field, find_within, text};
use serde_json::{Value, json};

use super::http_version::Speaks;
use super::own::{GRPC_CLUSTER, loopback_cluster};
use super::protocol::SERVICES_CLUSTER;
use super::{RealCode, Rig, Setup, calls, hop_clusters};

pub(super) fn served(config: &Config, dials: &[Dial], rig: &Rig, setup: &Setup, code: &RealCode) -> Vec<Value> {
    let chain = dials.first().and_then(|dial| config.chain_of(dial));
    let served_cluster = |planned: &Value| {
        let name = text(&planned["name"]);
        let connecting = match &setup.hop {
            _ if leads_nowhere(planned, config) => None,
            Some(hop) => hop_clusters::served(planned, chain, hop, rig),
            None if rig.is_pooled() => Some(Speaks::of(planned).set_on(loopback_cluster(name, &rig.upstream))),
            None => Some(loopback_cluster(name, &rig.upstream)),
        };
        connecting.unwrap_or_else(|| json!({"name": name, "connect_timeout": "5s"}))
    };
    let mut clusters: Vec<_> = config.clusters.iter().map(served_cluster).collect();
    let to_upstream = |name: &str| rig.shared(("cluster", name), || loopback_cluster(name, &rig.upstream));
    if rig.is_pooled() {
        // A hop serves many requests, whose scripts it is not told of.
        let names_services = !setup.called.is_empty() || !setup.named.is_empty();
        if names_services || !setup.modules.is_empty() || (setup.hop.is_some() && !code.is_empty()) {
            calls::label(&mut clusters, setup.called.keys(), rig);
        }
        let is_planned = |name: &str| config.clusters.iter().any(|cluster| cluster["name"] == name);
        clusters.extend(BOOTSTRAP_CLUSTERS.into_iter().filter(|name| !is_planned(name)).map(to_upstream));
    }
    clusters.push(to_upstream(SERVICES_CLUSTER));
    if let Some(address) = &rig.services {
        clusters.push(
            rig.shared(("cluster", GRPC_CLUSTER), || Speaks::Http2.set_on(loopback_cluster(GRPC_CLUSTER, address))),
        );
    }
    clusters
}

pub(crate) fn has_endpoint(planned: &Value, config: &Config, setup: &Setup) -> bool {
    let has_exit = setup.hop.as_ref().is_none_or(|hop| hop.exits.contains_key(text(&planned["name"])));
    has_exit && !leads_nowhere(planned, config)
}

/// Whether it has no endpoint, as Istio's black hole or a subset with no pod, or waits for a secret that never comes.
fn leads_nowhere(planned: &Value, config: &Config) -> bool {
    let is_black_hole = planned["type"] == "STATIC" && planned["load_assignment"].get("endpoints").is_none();
    let never_served = |part: &Value| (field(part, "name") == INVALID_CREDENTIAL).then_some(());
    let lacks_secret = find_within(&planned["transport_socket"], &never_served).is_some();
    is_black_hole || lacks_secret || config.empty_clusters.contains(text(&planned["name"]))
}
