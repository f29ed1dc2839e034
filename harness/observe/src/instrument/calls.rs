//! Lets the harness's servers tell a filter's call from a request that Envoy forwards.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chainproof_xds::proto::text;
use serde_json::{Value, json};

use super::own::{add_upstream_filter, loopback_cluster, own_filter};
use super::{Rig, tracers};

/// Holds the run, the client's port and the cluster, separated by spaces. A call has no client, and so no port.
pub const VIA: &str = "x-chainproof-via";
pub const ANY_SERVICE: &str = "*";

/// Where a filter's call comes from, and where it was meant to go.
#[derive(Debug, PartialEq)]
pub struct Call {
    pub run: String,
    pub cluster: String,
}

impl Call {
    /// Reads a value of [`VIA`]. `None` if it is that of a forwarded request.
    pub fn from_via(via: &str) -> Option<Self> {
        let (run, rest) = via.split_once(' ')?;
        let (port, cluster) = rest.split_once(' ')?;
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
    let append = json!({"header": {"key": VIA, "value": value}, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"});
    let via = own_filter("via", tracers::mutation(vec![json!({"append": append})], vec![]));
    for cluster in clusters {
        add_upstream_filter(cluster, via.clone());
    }
}
