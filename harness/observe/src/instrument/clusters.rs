//! The clusters that Envoy is served. Each leads to one of the harness's servers, or nowhere.

use chainproof_planner::config::{Config, Dial};
use chainproof_xds::calls::BOOTSTRAP_CLUSTERS;
use chainproof_xds::names::INVALID_CREDENTIAL;
use chainproof_xds::proto::{any, field, find_within, text};
use serde_json::{Value, json};

use super::own::{GRPC_CLUSTER, HTTP_OPTIONS_TYPE, loopback_cluster};
use super::protocol::SERVICES_CLUSTER;
use super::{Rig, Setup, calls, hop_clusters};

pub(super) fn served(config: &Config, dials: &[Dial], rig: &Rig, setup: &Setup) -> Vec<Value> {
    let chain = dials.first().and_then(|dial| config.chain_of(dial));
    let served_cluster = |planned: &Value| {
        let name = text(&planned["name"]);
        let connecting = match &setup.hop {
            _ if leads_nowhere(planned, config) => None,
            Some(hop) => hop_clusters::served(planned, chain, hop, rig),
            None => Some(loopback_cluster(name, &rig.upstream)),
        };
        connecting.unwrap_or_else(|| json!({"name": name, "connect_timeout": "5s"}))
    };
    let mut clusters: Vec<_> = config.clusters.iter().map(served_cluster).collect();
    let to_upstream = |name: &str| rig.shared(("cluster", name), || loopback_cluster(name, &rig.upstream));
    if rig.is_pooled() {
        if !setup.called.is_empty() || !setup.modules.is_empty() {
            calls::label(&mut clusters, setup.called.keys(), rig);
        }
        let is_planned = |name: &str| config.clusters.iter().any(|cluster| cluster["name"] == name);
        clusters.extend(BOOTSTRAP_CLUSTERS.into_iter().filter(|name| !is_planned(name)).map(to_upstream));
    }
    clusters.push(to_upstream(SERVICES_CLUSTER));
    if let Some(address) = &rig.services {
        clusters.push(rig.shared(("cluster", GRPC_CLUSTER), || grpc_cluster(address)));
    }
    clusters
}

/// Whether it has no endpoint, as Istio's black hole or a subset with no pod, or waits for a secret that never comes.
fn leads_nowhere(planned: &Value, config: &Config) -> bool {
    let is_black_hole = planned["type"] == "STATIC" && planned["load_assignment"].get("endpoints").is_none();
    let never_served = |part: &Value| (field(part, "name") == INVALID_CREDENTIAL).then_some(());
    let lacks_secret = find_within(&planned["transport_socket"], &never_served).is_some();
    is_black_hole || lacks_secret || config.empty_clusters.contains(text(&planned["name"]))
}

fn grpc_cluster(address: &Value) -> Value {
    let options = any(HTTP_OPTIONS_TYPE, json!({"explicit_http_config": {"http2_protocol_options": {}}}));
    let mut cluster = loopback_cluster(GRPC_CLUSTER, address);
    cluster["typed_extension_protocol_options"] = json!({HTTP_OPTIONS_TYPE: options});
    cluster
}
