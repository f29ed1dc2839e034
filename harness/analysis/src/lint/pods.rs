//! What selectors pick among the input's pods, and what they just miss.

use std::sync::Arc;

use chainproof_mesh::inventory::{Inventory, Member};
use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_resources::{Labels, Meta, Service, Workload, selects};
use itertools::{Either, Itertools};

use super::references::is_slip;

/// How many pods are searched for the one that was meant, so that many findings take linear time.
const MOST_COMPARED: usize = 200;

pub(super) fn spelt(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).join(", ")
}

pub(super) fn with_role(inventory: &Inventory, role: Role) -> impl Iterator<Item = &Member> {
    inventory.members.iter().filter(move |member| member.proxy.role == role)
}

/// The pods of the input that a selector picks in a namespace, or with `None` in all. Those of Gateways count.
pub(super) fn picked<'a>(
    mesh: &'a Mesh,
    namespace: Option<&'a str>,
    selector: &'a Labels,
) -> impl Iterator<Item = &'a Workload> {
    let store = &mesh.store;
    let near = match namespace {
        Some(namespace) => {
            let deployed = store.deployed.get(namespace).iter().map(|pod| &**pod);
            Either::Left(store.workloads_with(namespace, selector).chain(deployed))
        }
        None => {
            let by_label = selector.clone().into_iter().map(|label| store.workloads_by_label.get(&label));
            let fewest = by_label.min_by_key(|pods| pods.len()).unwrap_or(&store.all_workloads);
            Either::Right(fewest.iter().chain(store.deployed.values()).map(|pod| &**pod))
        }
    };
    near.filter(|pod| !pod.is_implied() && selects(selector, &pod.labels))
}

/// The Kubernetes Services that select a proxy's pod.
pub(super) fn services_of<'a>(mesh: &'a Mesh, proxy: &Proxy) -> Vec<&'a Service> {
    let keys = proxy.labels.clone().into_iter().map(|label| (proxy.namespace.clone(), label));
    let near = keys.flat_map(|key| mesh.store.services_by_selector.get(&key)).map(|service| &**service);
    near.filter(|service| service.is_kubernetes() && selects(&service.selector, &proxy.labels)).collect()
}

/// A pod that a selector would pick but for a slip in one value.
pub(super) struct NearMiss<'a> {
    pub workload: &'a Meta,
    pub key: &'a str,
    pub value: &'a str,
}

impl<'a> NearMiss<'a> {
    /// `may_be_meant` rules out pods for other reasons than their labels.
    pub fn among(
        pods: &'a [Arc<Workload>],
        selector: &Labels,
        may_be_meant: impl Fn(&Workload) -> bool,
    ) -> Option<Self> {
        pods.iter().take(MOST_COMPARED).filter(|pod| may_be_meant(pod)).find_map(|pod| {
            let unmatched = selector.iter().filter(|(key, value)| pod.labels.get(*key) != Some(value));
            let (key, wanted) = unmatched.exactly_one().ok()?;
            let (key, value) = pod.labels.get_key_value(key).filter(|(_, held)| is_slip(wanted, held))?;
            Some(Self { workload: pod.meta.as_deref()?, key, value })
        })
    }

    pub fn help(&self) -> String {
        format!("write `{}: {}`, as {} has it", self.key, self.value, self.workload)
    }
}
