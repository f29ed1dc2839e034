//! Holds each resource's selector against the pods. One is assumed only where the input has none that could be meant.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_resources::{Attachment, Context, Labels, Meta, Mode, Workload, selects};
use itertools::Itertools;

use super::injection::{Class, Namespaces, NoProxy, has_gateway_labels, injection};
use super::roster::{Pod, Roster};
use super::{Hints, Unreached, gateways, targets};
use crate::Mesh;

/// A resource that changes some proxy's filters.
struct Request<'a> {
    meta: &'a Arc<Meta>,
    attachment: &'a Attachment,
    /// The kinds of proxy that it names. Empty if it leaves that open.
    classes: Vec<Class>,
}

fn requests(mesh: &Mesh) -> Vec<Request<'_>> {
    let store = &mesh.store;
    let mut requests = Vec::new();
    for filter in store.user_envoy_filters.iter().filter(|filter| filter.refusal.is_none()) {
        let classes = filter.patches.iter().filter_map(|patch| match patch.matches.context {
            Context::Gateway => Some(Class::Gateway),
            Context::SidecarInbound | Context::SidecarOutbound => Some(Class::Sidecar),
            Context::Any | Context::Waypoint => None,
        });
        requests.push(Request { meta: &filter.meta, attachment: &filter.attachment, classes: classes.collect() });
    }
    for plugin in &store.user_plugins {
        let is_for_servers = !plugin.traffic.is_empty() && plugin.traffic.iter().all(|on| on.mode == Mode::Server);
        let classes = is_for_servers.then_some(Class::Sidecar).into_iter().collect();
        requests.push(Request { meta: &plugin.meta, attachment: &plugin.attachment, classes });
    }
    let mut policies: Vec<_> = store.authorization.values().map(|policy| (&policy.meta, &policy.attachment)).collect();
    policies.extend(store.authentication.values().map(|policy| (&policy.meta, &policy.attachment)));
    policies.extend(store.peer_authentication.values().map(|policy| (&policy.meta, &policy.attachment)));
    policies.extend(store.telemetry.values().map(|policy| (&policy.meta, &policy.attachment)));
    policies.sort_by_key(|(meta, _)| (&meta.namespace, &meta.name, meta.kind));
    requests.extend(policies.into_iter().map(|(meta, attachment)| Request { meta, attachment, classes: [].into() }));
    requests
}

/// The resources of one namespace that have one selector.
#[derive(Default)]
struct Group<'a> {
    resources: Vec<&'a Arc<Meta>>,
    classes: Vec<Class>,
}

struct Matcher<'a> {
    mesh: &'a Mesh,
    hints: &'a Hints,
    namespaces: &'a Namespaces<'a>,
    proxyless: HashMap<*const Workload, NoProxy>,
}

pub fn satisfy(
    mesh: &Mesh,
    hints: &Hints,
    namespaces: &Namespaces,
    roster: &mut Roster,
) -> Vec<(Arc<Meta>, Unreached)> {
    let mut unreached = Vec::new();
    let mut groups: HashMap<(&str, &Labels), Group> = HashMap::new();
    for Request { meta, attachment, classes } in requests(mesh) {
        if attachment.targets.is_empty() {
            let group = groups.entry((&meta.namespace, &attachment.selector)).or_default();
            group.resources.push(meta);
            group.classes.extend(classes);
        } else {
            let causes = targets::satisfy(mesh, meta, &attachment.targets, namespaces, roster);
            unreached.extend(causes.into_iter().map(|cause| (meta.clone(), cause)));
        }
    }
    let mut groups = Vec::from_iter(&groups);
    groups.sort_by_key(|&(key, _)| key);
    let proxyless = roster.proxyless.iter().map(|(workload, cause)| (Arc::as_ptr(workload), *cause)).collect();
    let matcher = Matcher { mesh, hints, namespaces, proxyless };
    let mut settle = |roster: &mut Roster, &(namespace, selector): &(&str, &Labels), group: &Group| {
        let cause = matcher.settle(roster, namespace, selector, &group.classes);
        // Ambient mode enforces some policies without an Envoy, and a namespace-wide one is often a precaution.
        let is_harmless = |meta: &Meta| {
            !meta.kind.adds_filters()
                && (selector.is_empty() || matches!(cause, Some(Unreached::NoProxy(_, NoProxy::Ambient))))
        };
        let affected = group.resources.iter().filter(|meta| !is_harmless(meta));
        unreached.extend(affected.filter_map(|&meta| Some((meta.clone(), cause.clone()?))));
    };
    // A selector tells where a Gateway's pods are, and what is left is placed before the mesh-wide resources look.
    let (wide, narrow): (Vec<_>, Vec<_>) = groups.into_iter().partition(|((_, selector), _)| selector.is_empty());
    let (root, local): (Vec<_>, Vec<_>) =
        wide.into_iter().partition(|((namespace, _), _)| *namespace == mesh.root_namespace);
    narrow.into_iter().chain(local).for_each(|(key, group)| settle(roster, key, group));
    if !roster.is_complete {
        gateways::add_unserved(mesh, roster);
    }
    root.into_iter().for_each(|(key, group)| settle(roster, key, group));
    unreached
}

impl Matcher<'_> {
    /// Finds or assumes the pods of one selector, or says why there are none.
    fn settle(&self, roster: &mut Roster, namespace: &str, selector: &Labels, named: &[Class]) -> Option<Unreached> {
        let scope = Some(namespace).filter(|namespace| *namespace != self.mesh.root_namespace);
        let present = roster.picked(scope, selector).map(|pod| pod.class).sorted().dedup().collect_vec();
        let mut missing = named.iter().copied().filter(|class| !present.contains(class)).sorted().dedup().collect_vec();
        // A selector that picks a pod means that pod, whatever context its patches name.
        if !present.is_empty() && (!selector.is_empty() || missing.is_empty()) {
            return None;
        }
        let is_declared_gateway = !selector.is_empty() && self.mesh.store.has_gateway_selecting(namespace, selector);
        if missing.is_empty() || is_declared_gateway {
            missing = vec![self.usual_class(namespace, selector)];
        }
        let causes: Vec<_> = missing.into_iter().map(|class| self.assume(roster, class, namespace, selector)).collect();
        let is_all_missed = present.is_empty() && causes.iter().all(Option::is_some);
        causes.into_iter().flatten().next().filter(|_| is_all_missed)
    }

    fn usual_class(&self, namespace: &str, selector: &Labels) -> Class {
        let (mesh, is_root) = (self.mesh, namespace == self.mesh.root_namespace);
        let own_gateways = mesh.store.gateways_by_namespace.get(namespace);
        let is_gateway = mesh.control_plane.dialect.bundled_gateway
            || has_gateway_labels(selector)
            || selector.values().any(|value| value.contains("gateway"))
            || mesh.store.has_gateway_selecting(namespace, selector)
            || own_gateways.iter().any(|gateway| selects(selector, &gateway.selector))
            || (selector.is_empty() && is_root);
        if is_gateway { Class::Gateway } else { Class::Sidecar }
    }

    /// Adds a pod, unless the input shows that there is none.
    fn assume(&self, roster: &mut Roster, class: Class, namespace: &str, selector: &Labels) -> Option<Unreached> {
        let is_root = namespace == self.mesh.root_namespace;
        if let Some(cause) = self.objection(roster, class, namespace, selector) {
            return Some(cause);
        }
        let home = self.hints.namespace.as_deref().filter(|_| is_root).unwrap_or(namespace);
        let label_sets = match class {
            Class::Gateway => self.gateway_labels(roster, namespace, selector),
            _ => vec![self.sidecar_labels(home, selector)],
        };
        for labels in label_sets {
            let pod = Workload { namespace: home.to_owned(), labels, ..Workload::default() };
            if let (Class::Sidecar, Err(cause @ NoProxy::Ambient)) = (class, injection(&pod, self.namespaces)) {
                return Some(Unreached::NoProxy(Arc::new(pod), cause));
            }
            roster.add(Pod::assumed(class, home, pod.labels));
        }
        None
    }

    fn objection(&self, roster: &Roster, class: Class, namespace: &str, selector: &Labels) -> Option<Unreached> {
        let (store, is_root) = (&self.mesh.store, namespace == self.mesh.root_namespace);
        let in_scope = if is_root { &store.all_workloads[..] } else { store.workloads.get(namespace) };
        let by_label = selector.clone().into_iter().map(|label| store.workloads_by_label.get(&label));
        let with_labels = by_label.min_by_key(|pods| pods.len()).unwrap_or(in_scope);
        let picked = || with_labels.iter().filter(|pod| selects(selector, &pod.labels));
        let is_reached = |pod: &&Arc<Workload>| is_root || pod.namespace == namespace;

        let without_proxy =
            |pod: &Arc<Workload>| Some(Unreached::NoProxy(pod.clone(), *self.proxyless.get(&Arc::as_ptr(pod))?));
        let means_them = class == Class::Sidecar || !selector.is_empty();
        if means_them && let Some(cause) = picked().filter(is_reached).find_map(without_proxy) {
            return Some(cause);
        }
        let (scope, everything) = (Some(namespace).filter(|_| !is_root), Labels::new());
        let mut written = roster.picked(scope, &everything).filter(|pod| pod.location.is_some());
        let has_candidates = match class {
            // A gateway is often installed apart from the applications, and a Gateway that selects it vouches for it.
            Class::Gateway if selector.is_empty() => !is_root && store.gateways.is_empty() && written.next().is_some(),
            Class::Gateway => {
                written.any(|pod| pod.class == Class::Gateway) && !store.has_gateway_selecting(namespace, selector)
            }
            _ => written.any(|pod| pod.class == Class::Sidecar) && !in_scope.iter().any(|pod| could_be(pod, selector)),
        };
        let elsewhere = picked().find(|pod| !pod.is_implied() && !is_reached(pod));
        if let Some(pod) = elsewhere.filter(|_| has_candidates || roster.is_complete || class == Class::Gateway) {
            return Some(Unreached::OtherNamespace(pod.clone()));
        }
        (has_candidates || roster.is_complete)
            .then(|| Unreached::NoWorkload { selector: selector.clone(), nearest: nearest(in_scope, selector) })
    }

    /// The selectors of the unserved Gateways that it could mean, or else its own.
    fn gateway_labels(&self, roster: &Roster, namespace: &str, selector: &Labels) -> Vec<Labels> {
        let store = &self.mesh.store;
        let own = store.gateways_by_namespace.get(namespace);
        // A Gateway need not be in its pods' namespace.
        let gateways = if own.is_empty() || namespace == self.mesh.root_namespace { &store.gateways[..] } else { own };
        let stock = gateways::default_ingress_labels();
        let could_mean =
            |theirs: &Labels| selects(selector, theirs) || (selects(selector, &stock) && selects(theirs, &stock));
        let mut seen = HashSet::new();
        let distinct = gateways.iter().filter(|gateway| !gateway.selector.is_empty() && seen.insert(&gateway.selector));
        let meant = distinct.filter(|gateway| could_mean(&gateway.selector) && !gateways::is_served(roster, gateway));
        let found: Vec<_> =
            meant.map(|gateway| gateway.selector.clone().into_iter().chain(selector.clone()).collect()).collect();
        if found.is_empty() { vec![selector.clone()] } else { found }
    }

    /// With those of a Service's pods that it shares a label with.
    fn sidecar_labels(&self, namespace: &str, selector: &Labels) -> Labels {
        let shares_label =
            |pod: &&Arc<Workload>| selector.iter().any(|(key, value)| pod.labels.get(key) == Some(value));
        let mut implied = self.mesh.store.workloads.get(namespace).iter().filter(|pod| could_be(pod, selector));
        let known = implied.find(shares_label).map(|pod| pod.labels.clone());
        known.into_iter().flatten().chain(selector.clone()).collect()
    }
}

/// Whether the unknown labels of a Service's pods could make them the selector's.
fn could_be(pod: &Workload, selector: &Labels) -> bool {
    pod.is_implied() && selector.iter().all(|(key, value)| pod.labels.get(key).is_none_or(|held| held == value))
}

/// The workload whose labels need the fewest keystrokes to become the selector's.
fn nearest(pods: &[Arc<Workload>], selector: &Labels) -> Option<Arc<Workload>> {
    const MOST_COMPARED: usize = 500;
    let distance = |pod: &&Arc<Workload>| -> usize {
        let of_label = |(key, value): (&String, &String)| {
            pod.labels.get(key).map_or(key.len() + value.len(), |held| strsim::damerau_levenshtein(held, value))
        };
        selector.iter().map(of_label).sum()
    };
    pods.iter()
        .filter(|pod| !pod.is_implied() && !selector.is_empty())
        .take(MOST_COMPARED)
        .min_by_key(distance)
        .cloned()
}
