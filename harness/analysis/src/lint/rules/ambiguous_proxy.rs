//! The labels that the user gave fit several workloads, and one of them gets resources that the answer leaves out.
//!
//! The answer is then for a pod that may not exist.

use chainproof_mesh::attachment::attached;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Workload, selects};

use crate::lint::rule::Rule;

pub(super) struct AmbiguousProxy;

impl Rule for AmbiguousProxy {
    fn check_choice(&self, mesh: &Mesh, proxy: &Proxy) -> Vec<Finding> {
        if proxy.labels.is_empty() {
            return Vec::new();
        }
        let neighbours = mesh.store.workloads.get(&proxy.namespace).iter();
        let fitting: Vec<_> =
            neighbours.filter(|pod| !pod.is_implied() && selects(&proxy.labels, &pod.labels)).collect();
        if fitting.iter().any(|pod| pod.labels == proxy.labels) {
            return Vec::new();
        }
        let own_count = attached(mesh, proxy).count();
        let count_of = |pod: &Workload| attached(mesh, &Proxy { labels: pod.labels.clone(), ..proxy.clone() }).count();
        fitting.into_iter().filter(|pod| count_of(pod) != own_count).filter_map(|pod| finding(pod)).collect()
    }
}

fn finding(pod: &Workload) -> Option<Finding> {
    let meta = pod.meta.as_ref()?;
    let message =
        format!("the labels given fit several workloads, and {meta} gets resources that this answer leaves out");
    let help = format!("name it with --workload {}/{}", pod.namespace, pod.name);
    Some(Code::AmbiguousProxy.at(meta.locate("/metadata/name"), message).help(help))
}
