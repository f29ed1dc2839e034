//! Picks one proxy of the inventory: the one that is named, or the one that the files are about.

use std::cmp::Reverse;

use chainproof_resources::{Context, Labels, Mode, TrafficSelector, selects};
use chainproof_source::error::{Error, Result};
use chainproof_text::suggestion;
use itertools::{Itertools, join};

use super::Inventory;
use super::hints::{Hints, complete};
use super::injection::{NoProxy, has_gateway_labels};
use super::member::Member;
use crate::attachment::attached;
use crate::{Mesh, Proxy, Role};

/// Which of the hints a proxy agrees with, the weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    role: bool,
    labels: bool,
    namespace: bool,
}

impl Fit {
    const WHOLE: Self = Self { role: true, labels: true, namespace: true };

    fn of(proxy: &Proxy, hints: &Hints) -> Self {
        Self {
            role: hints.role.is_none_or(|role| role == proxy.role),
            labels: hints.labels.as_ref().is_none_or(|given| selects(given, &proxy.labels)),
            namespace: hints.namespace.as_ref().is_none_or(|given| *given == proxy.namespace),
        }
    }
}

/// How much the files say about a proxy, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Interest {
    /// Its patches and plugins.
    filters: usize,
    policies: usize,
    routes: Routes,
}

/// The routes that a proxy has, from the least telling to the most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Routes {
    None,
    OfMesh,
    OfWaypoint,
    OfGateway,
}

/// Fills in the namespace and the labels of the workload that the hints name.
pub fn resolve_workload(mesh: &Mesh, hints: &mut Hints) -> Result<()> {
    let Some(written) = hints.workload.clone() else { return Ok(()) };
    let (namespace, name) = written.split_once('/').map_or((None, &*written), |(space, name)| (Some(space), name));
    let inventory = Inventory::take(mesh, hints);
    let is_within = |found: &str| namespace.is_none_or(|wanted| wanted == found);
    let is_named = |member: &&Member| member.name == name || member.proxy.gateway_name() == Some(name);
    let mut named: Vec<_> =
        inventory.members.iter().filter(|member| is_within(&member.proxy.namespace)).filter(is_named).collect();
    let is_at_home = |member: &&Member| Some(&member.proxy.namespace) == hints.namespace.as_ref();
    if named.iter().any(is_at_home) {
        named.retain(is_at_home);
    }
    let Some(first) = named.first() else {
        let proxyless = inventory.proxyless.iter().find(|(pod, _)| pod.name == name && is_within(&pod.namespace));
        if let Some((_, NoProxy::NoEnvoy)) = proxyless {
            return Err(Error::usage(format!("the workload {written} runs no Envoy")));
        }
        if proxyless.is_some() {
            return Err(Error::usage(format!(
                "the workload {written} has no sidecar, going by its injection and ambient labels"
            )));
        }
        let spelling = |member: &Member| if namespace.is_some() { member.id() } else { member.name.clone() };
        let known: Vec<_> = inventory.members.iter().map(spelling).collect();
        let hint = suggestion(&written, known.iter().map(String::as_str));
        return Err(Error::usage(format!("no workload or Gateway in the input is called {written}{hint}")));
    };
    if named.iter().any(|member| member.proxy.namespace != first.proxy.namespace) {
        let ids = named.iter().map(|member| member.id()).sorted().dedup();
        return Err(Error::usage(format!("{written} could be {}: add its namespace", join(ids, " or "))));
    }
    if let Some(role) = hints.role.filter(|role| named.iter().all(|member| member.proxy.role != *role)) {
        return Err(Error::usage(format!("{} is no {role}: its role is {}", first.id(), first.proxy.role)));
    }
    let mut labels = first.proxy.labels.clone();
    labels.extend(hints.labels.take().into_iter().flatten());
    let only_role = Some(first.proxy.role).filter(|role| matches!(role, Role::Gateway | Role::Waypoint));
    hints.role = hints.role.or(only_role);
    hints.namespace = Some(first.proxy.namespace.clone());
    hints.labels = Some(labels);
    Ok(())
}

/// The one proxy that the most resources reach, within what the hints allow.
pub fn infer(mesh: &Mesh, hints: &Hints) -> Proxy {
    match (hints.role, &hints.namespace, &hints.labels) {
        (Some(role), Some(namespace), Some(labels)) => {
            let labels = with_pods_labels(mesh, namespace, labels);
            complete(mesh, hints, role, namespace.clone(), labels, hints.workload_name())
        }
        _ => choose(mesh, hints, &Inventory::take(mesh, hints)),
    }
}

/// As [`infer`], for an inventory that is already taken.
pub fn choose(mesh: &Mesh, hints: &Hints, inventory: &Inventory) -> Proxy {
    let obey = |role: Role, namespace: &str, labels: &Labels, name: Option<&str>| {
        let namespace = hints.namespace.as_deref().unwrap_or(namespace);
        let labels =
            hints.labels.as_ref().map_or_else(|| labels.clone(), |given| with_pods_labels(mesh, namespace, given));
        complete(mesh, hints, hints.role.unwrap_or(role), namespace.to_owned(), labels, hints.workload_name().or(name))
    };
    let fit = |member: &Member| Fit::of(&member.proxy, hints);
    // A guess may be moved to where the hints say, but a workload stays what it is.
    let eligible = || inventory.members.iter().filter(|member| member.is_assumed || fit(member) == Fit::WHOLE);
    let best_fit = eligible().map(fit).max();
    let fitting = eligible().filter(|member| Some(fit(member)) == best_fit);
    let mut candidates: Vec<_> = fitting
        .map(|Member { proxy, name, .. }| obey(proxy.role, &proxy.namespace, &proxy.labels, Some(name)))
        .collect();
    let namespace = hints.namespace.as_ref().unwrap_or(&mesh.default_namespace);
    let labels = hints.labels.clone().unwrap_or_default();
    let bare = obey(usual_role(mesh, namespace, &labels), namespace, &labels, None);
    if best_fit.is_none_or(|best| !best.role || !best.labels) {
        candidates.push(bare.clone());
    }
    candidates.into_iter().sorted().dedup().min_by_key(|proxy| Reverse(interest(mesh, proxy))).unwrap_or(bare)
}

fn usual_role(mesh: &Mesh, namespace: &str, labels: &Labels) -> Role {
    let is_gateway = mesh.control_plane.dialect.bundled_gateway
        || (labels.is_empty() && namespace == mesh.root_namespace)
        || has_gateway_labels(labels)
        || labels.values().any(|value| value.contains("gateway"))
        || mesh.store.has_gateway_selecting(namespace, labels);
    if is_gateway { Role::Gateway } else { Role::SidecarInbound }
}

fn interest(mesh: &Mesh, proxy: &Proxy) -> Interest {
    let attached = attached(mesh, proxy);
    let patches = attached.patches.iter().filter(|patch| !patch.owner.is_installed());
    let patches = patches.filter(|patch| [Context::Any, proxy.role.context()].contains(&patch.matches.context));
    let side = if matches!(proxy.role, Role::SidecarInbound | Role::Waypoint) { Mode::Server } else { Mode::Client };
    let is_on_side = |traffic: &[TrafficSelector]| traffic.is_empty() || traffic.iter().any(|on| on.mode.covers(side));
    let filters = patches.count() + attached.plugins.iter().filter(|plugin| is_on_side(&plugin.traffic)).count();
    let policies = if proxy.role == Role::SidecarOutbound { 0 } else { attached.policies };
    let routes = match proxy.role {
        Role::Gateway if mesh.store.has_gateway_selecting(&proxy.namespace, &proxy.labels) => Routes::OfGateway,
        Role::Waypoint => Routes::OfWaypoint,
        Role::SidecarOutbound if filters == 0 && mesh.store.mesh_routes_by_host.values().next().is_some() => {
            Routes::OfMesh
        }
        _ => Routes::None,
    };
    Interest { filters, policies, routes }
}

/// Labels that pick workloads of the input stand for them, so they get the labels that those share.
fn with_pods_labels(mesh: &Mesh, namespace: &str, given: &Labels) -> Labels {
    if given.is_empty() {
        return Labels::new();
    }
    let neighbours = mesh.store.workloads.get(namespace).iter();
    let mut picked = neighbours.filter(|pod| !pod.is_implied() && selects(given, &pod.labels));
    let mut shared = picked.next().map_or(given, |first| &first.labels).clone();
    for pod in picked {
        shared.retain(|key, value| pod.labels.get(key) == Some(value));
    }
    shared
}
