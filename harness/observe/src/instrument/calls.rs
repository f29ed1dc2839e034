//! Lets the harness's servers tell a filter's call from a request that Envoy forwards.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chainproof_xds::proto::text;
use hyper::HeaderMap;
use itertools::Itertools;
use serde_json::{Value, json};

use super::own::{add_upstream_filter, loopback_cluster, own_filter};
use super::{Rig, tracers};

/// Holds the run, the client's port and the cluster, separated by spaces. A call has no client, and so no port.
/// Each attempt, and each hop of a path, adds a line.
pub const VIA: &str = "x-chainproof-via";
pub const ANY_SERVICE: &str = "*";

/// Where a filter's call comes from, and where it was meant to go.
#[derive(Debug, PartialEq)]
pub struct Call {
    pub run: String,
    pub cluster: String,
}

/// The run, the port and the cluster of each line of [`VIA`], the latest first.
fn vias(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str, &str)> {
    headers.get_all(VIA).iter().rev().filter_map(|via| via.to_str().ok()?.splitn(3, ' ').collect_tuple())
}

/// The last cluster that a request was sent to. That from a sidecar to its own pod names no service, and does not count.
pub fn cluster_on_the_way(headers: &HeaderMap) -> Option<&str> {
    let clusters = || vias(headers).map(|(.., cluster)| cluster);
    clusters().find(|cluster| !cluster.starts_with("inbound|")).or(clusters().next())
}

impl Call {
    /// `None` for a forwarded request.
    pub fn from_via(headers: &HeaderMap) -> Option<Self> {
        let (run, port, cluster) = vias(headers).next()?;
        port.parse::<u16>().is_err().then(|| Self { run: run.to_owned(), cluster: cluster.to_owned() })
    }

    /// For a filter that is pointed at a fake. Envoy reads the value as a format string, so the name is encoded.
    pub(super) fn marker(&self) -> String {
        format!("{}:{}", self.run, STANDARD.encode(&self.cluster))
    }

    pub fn from_marker(marker: &str) -> Option<Self> {
        let (run, cluster) = marker.split_once(':')?;
        Some(Self { run: run.to_owned(), cluster: String::from_utf8(STANDARD.decode(cluster).ok()?).ok()? })
    }
}

/// Whether `service` is the cluster's name, or the `host` or `host:port` in it.
pub fn names_cluster(service: &str, cluster: &str) -> bool {
    match cluster.split('|').collect::<Vec<_>>()[..] {
        [_, port, _, host] if service == host || service.rsplit_once(':') == Some((host, port)) => true,
        _ => service == cluster,
    }
}

/// The same, or `*`.
pub fn is_service_of(service: &str, cluster: &str) -> bool {
    service == ANY_SERVICE || names_cluster(service, cluster)
}

/// The cluster that a control plane would give a `host:port`.
pub fn implied_cluster(service: &str) -> Option<String> {
    let (host, port) = service.rsplit_once(':')?;
    Some(format!("outbound|{}||{host}", port.parse::<u16>().ok()?))
}

/// Adds a cluster for each `host:port` that has none, and has every cluster name itself to the upstream.
pub(super) fn label<'a>(clusters: &mut Vec<Value>, services: impl Iterator<Item = &'a String>, rig: &Rig) {
    for service in services {
        let is_known = clusters.iter().any(|cluster| names_cluster(service, text(&cluster["name"])));
        if !is_known && let Some(name) = implied_cluster(service) {
            clusters.push(loopback_cluster(&name, &rig.upstream));
        }
    }
    let value = format!("{} %DOWNSTREAM_REMOTE_PORT% %UPSTREAM_CLUSTER_RAW%", rig.suffixed(""));
    let append = json!({"header": {"key": VIA, "value": value}, "append_action": "APPEND_IF_EXISTS_OR_ADD"});
    let via = own_filter("via", tracers::mutation(vec![json!({"append": append})], vec![]));
    for cluster in clusters {
        add_upstream_filter(cluster, via.clone());
    }
}
