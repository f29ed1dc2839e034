//! Holds each resource's selector against the pods. One is assumed only where the input has none that could be meant.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use chainproof_resources::{Attachment, Context, Gateway, Labels, Meta, Mode, Workload, selects};

use super::hints::Hints;
use super::injection::{Class, Namespaces, NoProxy, has_gateway_labels, injection};
use super::roster::{Pod, Roster};
use super::unreached::Unreached;
use super::{gateways, targets};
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
        let classes = if is_for_servers { vec![Class::Sidecar] } else { Vec::new() };
        requests.push(Request { meta: &plugin.meta, attachment: &plugin.attachment, classes });
    }
    let mut policies: Vec<_> = store.authorization.values().map(|policy| (&policy.meta, &policy.attachment)).collect();
    policies.extend(store.authentication.values().map(|policy| (&policy.meta, &policy.attachment)));
    policies.extend(store.peer_authentication.values().map(|policy| (&policy.meta, &policy.attachment)));
    policies.extend(store.telemetry.values().map(|policy| (&policy.meta, &policy.attachment)));
    policies.sort_by_key(|(meta, _)| (&meta.namespace, &meta.name, meta.kind));
    requests.extend(policies.into_iter().map(|(meta, attachment)| Request { meta, attachment, classes: Vec::new() }));
    requests
}

/// The resources of one namespace that have one selector.
struct Group<'a> {
    namespace: &'a str,
    selector: &'a Labels,
    resources: Vec<&'a Arc<Meta>>,
    classes: Vec<Class>,
}

struct Matcher<'a> {
    mesh: &'a Mesh,
    hints: &'a Hints,
    namespaces: &'a Namespaces<'a>,
    /// By address, since the pods that Services imply are no resources and have no id.
    proxyless: HashMap<*const Workload, NoProxy>,
}

/// Assumes the pods that resources ask for and the input lacks, and gives the resources that can have none.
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
            let namespace = meta.namespace.as_str();
            let selector = &attachment.selector;
            let empty = || Group { namespace, selector, resources: Vec::new(), classes: Vec::new() };
            let group = groups.entry((namespace, selector)).or_insert_with(empty);
            group.resources.push(meta);
            group.classes.extend(classes);
        } else {
            let causes = targets::satisfy(mesh, meta, &attachment.targets, namespaces, roster);
            unreached.extend(causes.into_iter().map(|cause| (meta.clone(), cause)));
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.selector.is_empty(), group.namespace, group.selector));
    let proxyless = roster.proxyless.iter().map(|(workload, cause)| (Arc::as_ptr(workload), *cause)).collect();
    let matcher = Matcher { mesh, hints, namespaces, proxyless };
    // A selector tells where a Gateway's pods are, and what is left is placed before the mesh-wide resources look.
    let is_mesh_wide = |group: &Group| group.selector.is_empty() && group.namespace == mesh.root_namespace;
    for group in groups.iter().filter(|group| !is_mesh_wide(group)) {
        unreached.extend(matcher.satisfy(roster, group));
    }
    if !roster.is_complete {
        gateways::add_unserved(mesh, roster);
    }
    for group in groups.iter().filter(|group| is_mesh_wide(group)) {
        unreached.extend(matcher.satisfy(roster, group));
    }
    unreached
}

impl Matcher<'_> {
    /// Gives those of a group's resources that reach no proxy, where that matters.
    fn satisfy(&self, roster: &mut Roster, group: &Group) -> Vec<(Arc<Meta>, Unreached)> {
        let Some(cause) = self.settle(roster, group.namespace, group.selector, &group.classes) else {
            return Vec::new();
        };
        // Ambient mode enforces some policies without an Envoy, and a namespace-wide one is often a precaution.
        let spares_policies = group.selector.is_empty() || matches!(cause, Unreached::NoProxy(_, NoProxy::Ambient));
        let affected = group.resources.iter().filter(|meta| meta.kind.adds_filters() || !spares_policies);
        affected.map(|&meta| (meta.clone(), cause.clone())).collect()
    }

    /// The one namespace whose pods its resources reach. Those of the root namespace reach all.
    fn reach<'n>(&self, namespace: &'n str) -> Option<&'n str> {
        if namespace == self.mesh.root_namespace { None } else { Some(namespace) }
    }

    /// Finds or assumes the pods of one selector, or says why there are none.
    fn settle(&self, roster: &mut Roster, namespace: &str, selector: &Labels, named: &[Class]) -> Option<Unreached> {
        let present: BTreeSet<_> = roster.picked(self.reach(namespace), selector).map(|pod| pod.class).collect();
        let mut missing: BTreeSet<_> = named.iter().copied().filter(|class| !present.contains(class)).collect();
        // A selector that picks a pod means that pod, whatever context its patches name.
        if !present.is_empty() && (!selector.is_empty() || missing.is_empty()) {
            return None;
        }
        let is_declared_gateway = !selector.is_empty() && self.mesh.store.has_gateway_selecting(namespace, selector);
        if missing.is_empty() || is_declared_gateway {
            missing = BTreeSet::from([self.usual_class(namespace, selector)]);
        }
        let causes: Vec<_> = missing.into_iter().map(|class| self.assume(roster, class, namespace, selector)).collect();
        let is_all_missed = present.is_empty() && causes.iter().all(Option::is_some);
        if is_all_missed { causes.into_iter().flatten().next() } else { None }
    }

    fn usual_class(&self, namespace: &str, selector: &Labels) -> Class {
        let mesh = self.mesh;
        let is_root = namespace == mesh.root_namespace;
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
        let home = match &self.hints.namespace {
            Some(hinted) if is_root => hinted.as_str(),
            _ => namespace,
        };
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

    /// What in the input shows that a pod of this class, with these labels, does not exist.
    fn objection(&self, roster: &Roster, class: Class, namespace: &str, selector: &Labels) -> Option<Unreached> {
        let store = &self.mesh.store;
        let is_root = namespace == self.mesh.root_namespace;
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
        if class == Class::Gateway
            && let Some(home) = self.bundled_gateway_elsewhere(roster, namespace, selector)
        {
            return Some(Unreached::GatewayElsewhere(home.to_owned()));
        }
        let everything = Labels::new();
        let mut written = roster.picked(self.reach(namespace), &everything).filter(|pod| pod.location.is_some());
        let has_candidates = match class {
            // A gateway is often installed apart from the applications, and a Gateway that selects it vouches for it.
            Class::Gateway if selector.is_empty() => !is_root && store.gateways.is_empty() && written.next().is_some(),
            Class::Gateway => {
                written.any(|pod| pod.class == Class::Gateway) && !store.has_gateway_selecting(namespace, selector)
            }
            _ => written.any(|pod| pod.class == Class::Sidecar) && !in_scope.iter().any(|pod| could_be(pod, selector)),
        };
        let is_ruled_out = has_candidates || roster.is_complete;
        if (is_ruled_out || class == Class::Gateway)
            && let Some(pod) = picked().find(|pod| !pod.is_implied() && !is_reached(pod))
        {
            return Some(Unreached::OtherNamespace(pod.clone()));
        }
        is_ruled_out.then(|| Unreached::NoWorkload { selector: selector.clone(), nearest: nearest(in_scope, selector) })
    }

    /// The namespace of the install's one gateway, if the input shows that this is not where the resource is.
    fn bundled_gateway_elsewhere<'r>(
        &self,
        roster: &'r Roster,
        namespace: &str,
        selector: &'r Labels,
    ) -> Option<&'r str> {
        let mesh = self.mesh;
        let is_asked_for = self.hints.namespace.as_deref() == Some(namespace);
        let awaits_pods = |gateway: &Arc<Gateway>| !gateways::is_served(roster, gateway);
        if !mesh.control_plane.dialect.bundled_gateway
            || namespace == mesh.root_namespace
            || is_asked_for
            || mesh.store.gateways_by_namespace.get(namespace).iter().any(awaits_pods)
        {
            return None;
        }
        // An input that never names the root namespace may be of an install in another.
        let is_in_root = |meta: &Arc<Meta>| {
            !meta.is_installed() && meta.manifest.namespace.as_deref() == Some(mesh.root_namespace.as_str())
        };
        let is_root_shown =
            mesh.resources.iter().any(is_in_root) || self.hints.namespace.as_ref() == Some(&mesh.root_namespace);
        let is_shown = |pod: &&Pod| pod.location.is_some() || (is_root_shown && pod.namespace == mesh.root_namespace);
        let gateway = roster.picked(None, selector).filter(|pod| pod.class == Class::Gateway).find(is_shown)?;
        Some(&gateway.namespace)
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
