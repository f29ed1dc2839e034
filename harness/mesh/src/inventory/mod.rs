//! The proxies that a set of manifests gives: those of its workloads and Gateways, and marked guesses.

mod choice;
mod gateways;
mod hints;
mod injection;
mod member;
mod requests;
mod roster;
mod targets;
#[cfg(test)]
mod tests;
mod unreached;

use std::sync::Arc;

use chainproof_resources::{Meta, Workload};
pub use choice::{choose, infer, resolve_workload};
pub use hints::Hints;
pub use injection::NoProxy;
pub(crate) use injection::{Class, Namespaces, class_of};
pub use member::Member;
use roster::Roster;
pub use unreached::Unreached;

use crate::{Mesh, Proxy};

pub struct Inventory {
    /// By namespace, name and role.
    pub members: Vec<Member>,
    /// The workloads that run no proxy.
    pub proxyless: Vec<(Arc<Workload>, NoProxy)>,
    /// The resources that ask for a proxy which, going by the input, does not exist.
    pub unreached: Vec<(Arc<Meta>, Unreached)>,
    /// The input has running pods, so it is taken as all that a cluster holds.
    pub is_complete: bool,
}

impl Inventory {
    pub fn take(mesh: &Mesh, hints: &Hints) -> Self {
        let namespaces = Namespaces::of(mesh);
        let mut roster = Roster::of_workloads(mesh, &namespaces);
        gateways::add_deployed(mesh, &mut roster);
        let unreached = requests::satisfy(mesh, hints, &namespaces, &mut roster);
        let Roster { pods, proxyless, is_complete, .. } = roster;
        let mut members: Vec<_> = pods.into_iter().flat_map(|pod| pod.members(mesh, hints)).collect();
        members.sort_by(|a, b| (&a.proxy.namespace, &a.name, &a.proxy).cmp(&(&b.proxy.namespace, &b.name, &b.proxy)));
        Self { members, proxyless, unreached, is_complete }
    }

    /// The ids of the proxies other than this one.
    pub fn others(&self, proxy: &Proxy) -> Vec<String> {
        let is_it = |other: &Proxy| other.namespace == proxy.namespace && other.labels == proxy.labels;
        let mut ids: Vec<_> = self.members.iter().filter(|member| !is_it(&member.proxy)).map(Member::id).collect();
        ids.dedup();
        ids
    }
}

/// Every proxy. Of the hints, only the version, the metadata and the namespace of a guess count.
pub fn proxies(mesh: &Mesh, hints: &Hints) -> Vec<Member> {
    Inventory::take(mesh, hints).members
}
