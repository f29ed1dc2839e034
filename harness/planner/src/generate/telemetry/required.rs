//! Keeps a tracer's cluster in the plan of a sidecar's inbound side alone, which has no other outbound cluster (TE7).

use std::collections::BTreeSet;

use crate::generate::{Cluster, ClusterBatch, Generated};
use crate::select::Selection;

/// Envoy only asks that the cluster exists, so its name stands for it. The outbound side has all of it.
pub fn add_required_clusters(selection: &Selection, generated: &mut Generated) {
    let mesh = selection.mesh;
    let mut names = BTreeSet::new();
    for (host, port) in mesh.required_collectors() {
        let scope = mesh.scope(&selection.proxy.namespace, selection.sidecar);
        if scope.service(host).is_some_and(|service| service.port(port).is_some()) {
            names.insert(format!("outbound|{port}||{host}"));
        }
    }
    let clusters = names.iter().map(|name| Cluster::outline(name)).collect();
    generated.clusters.push(ClusterBatch { clusters, context: None });
}
