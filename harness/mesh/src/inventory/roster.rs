//! The pods that run a proxy, indexed for selectors while the inventory is taken.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{Labels, Workload, is_added_label, selects};
use chainproof_source::Location;

use super::hints::{Hints, complete};
use super::injection::{Class, Namespaces, NoProxy, class_of};
use super::member::Member;
use crate::{Mesh, Role};

pub struct Pod {
    pub name: String,
    pub namespace: String,
    pub labels: Labels,
    pub class: Class,
    /// `None` for one that is assumed.
    pub location: Option<Location>,
}

#[derive(Default)]
pub struct Roster {
    pub pods: Vec<Pod>,
    pub proxyless: Vec<(Arc<Workload>, NoProxy)>,
    pub is_complete: bool,
    by_namespace: HashMap<String, Vec<usize>>,
    by_label: HashMap<(String, String), Vec<usize>>,
    names: HashSet<(String, String)>,
}

impl Pod {
    /// Named for the label that most looks like a name.
    pub fn assumed(class: Class, namespace: &str, labels: Labels) -> Self {
        let keys = [GATEWAY_NAME_LABEL, "app", "app.kubernetes.io/name", "istio"];
        let named = keys.into_iter().find_map(|key| labels.get(key)).or(labels.values().next());
        let name = named.map_or_else(|| format!("{class:?}").to_lowercase(), Clone::clone);
        Self { name, namespace: namespace.to_owned(), labels, class, location: None }
    }

    pub fn members(self, mesh: &Mesh, hints: &Hints) -> impl Iterator<Item = Member> {
        let roles: &[Role] = match self.class {
            Class::Gateway => &[Role::Gateway],
            Class::Sidecar => &[Role::SidecarInbound, Role::SidecarOutbound],
            Class::Waypoint => &[Role::Waypoint],
        };
        roles.iter().map(move |&role| Member {
            name: self.name.clone(),
            proxy: complete(mesh, hints, role, self.namespace.clone(), self.labels.clone(), Some(&self.name)),
            is_assumed: self.location.is_none(),
            location: self.location.clone(),
        })
    }
}

impl Roster {
    pub fn of_workloads(mesh: &Mesh, namespaces: &Namespaces) -> Self {
        let workloads = &mesh.store.all_workloads;
        let mut roster = Self { is_complete: workloads.iter().any(|pod| pod.address.is_some()), ..Self::default() };
        let mut seen = HashSet::new();
        for workload in workloads {
            let is_replica =
                !workload.is_implied() && !seen.insert((&workload.namespace, &workload.name, stable(workload)));
            if is_replica || (workload.is_implied() && roster.is_complete) {
                continue;
            }
            match class_of(mesh, workload, namespaces) {
                Ok(class) => roster.add(Pod {
                    name: workload.name.clone(),
                    namespace: workload.namespace.clone(),
                    labels: workload.labels.clone(),
                    class,
                    location: workload.meta.as_ref().map(|meta| meta.locate("/metadata/name")),
                }),
                Err(cause) => roster.proxyless.push((workload.clone(), cause)),
            }
        }
        roster
    }

    /// A second pod of a name gets a number, so that each can be asked for.
    pub fn add(&mut self, mut pod: Pod) {
        let stem = pod.name.clone();
        for number in 2.. {
            if self.names.insert((pod.namespace.clone(), pod.name.clone())) {
                break;
            }
            pod.name = format!("{stem}~{number}");
        }
        self.by_namespace.entry(pod.namespace.clone()).or_default().push(self.pods.len());
        for label in pod.labels.clone() {
            self.by_label.entry(label).or_default().push(self.pods.len());
        }
        self.pods.push(pod);
    }

    /// The pods that a selector picks in a namespace, or with `None` in all of them.
    pub fn picked<'a>(&'a self, namespace: Option<&'a str>, selector: &'a Labels) -> impl Iterator<Item = &'a Pod> {
        let by_label = selector.clone().into_iter().map(|label| self.by_label.get(&label));
        let lists = by_label.chain(namespace.map(|namespace| self.by_namespace.get(namespace)));
        let shortest = lists.map(|list| list.map_or(&[][..], Vec::as_slice)).min_by_key(|list| list.len());
        let everyone = if shortest.is_none() { &self.pods[..] } else { &[] };
        let candidates = shortest.unwrap_or_default().iter().map(|&index| &self.pods[index]).chain(everyone);
        candidates
            .filter(move |pod| namespace.is_none_or(|only| only == pod.namespace) && selects(selector, &pod.labels))
    }
}

/// Its labels, without those in which controllers make replicas differ.
fn stable(workload: &Workload) -> Vec<(&String, &String)> {
    const PER_REPLICA: [&str; 8] = [
        "pod-template-hash",
        "pod-template-generation",
        "controller-revision-hash",
        "controller-uid",
        "job-name",
        "pod-name",
        "pod-index",
        "job-completion-index",
    ];
    let is_injected = |key: &str| key.starts_with("service.istio.io/") || is_added_label(key, &workload.labels);
    let is_stable = |key: &str| !is_injected(key) && !PER_REPLICA.iter().any(|ending| key.ends_with(ending));
    workload.labels.iter().filter(|(key, _)| is_stable(key)).collect()
}
