//! Holds target references against the Gateways and services of the input (S5).

use std::sync::Arc;

use chainproof_resources::names::{GATEWAY_NAME_LABEL, USE_WAYPOINT_LABEL};
use chainproof_resources::{Kind, Labels, Meta, TargetKind, TargetRef};

use super::injection::{Class, Namespaces};
use super::roster::{Pod, Roster};
use super::unreached::Unreached;
use crate::Mesh;

/// Assumes the proxies that are missing, and gives the references that cannot have one.
pub fn satisfy(
    mesh: &Mesh,
    meta: &Meta,
    targets: &[TargetRef],
    namespaces: &Namespaces,
    roster: &mut Roster,
) -> Vec<Unreached> {
    let mut unreached = Vec::new();
    for (index, target) in targets.iter().enumerate() {
        let result = match target.target_kind() {
            Some(TargetKind::Gateway) => gateway(mesh, meta, target, roster),
            Some(TargetKind::GatewayClass) => any_waypoint(None, &meta.namespace, roster),
            Some(kind) => service(mesh, meta, kind, &target.name, namespaces, roster),
            None => Ok(()),
        };
        unreached.extend(result.err().map(|lack| match lack {
            Lack::Target(others) => Unreached::NoTarget { index, target: target.clone(), others },
            Lack::Waypoint => Unreached::NoWaypoint { index, target: target.clone() },
            Lack::Welcome { waypoint } => Unreached::WaypointRefuses { index, target: target.clone(), waypoint },
            Lack::Label => Unreached::Unlabelled { index, target: target.clone() },
        }));
    }
    unreached
}

enum Lack {
    /// With the names that the input has instead.
    Target(Vec<String>),
    Waypoint,
    Welcome {
        waypoint: String,
    },
    Label,
}

fn named(gateway: &str) -> Labels {
    Labels::from([(GATEWAY_NAME_LABEL.to_owned(), gateway.to_owned())])
}

fn gateway(mesh: &Mesh, meta: &Meta, target: &TargetRef, roster: &mut Roster) -> Result<(), Lack> {
    let labels = named(&target.name);
    let neighbours = mesh.store.gateways_by_namespace.get(&meta.namespace).iter().map(|gateway| &gateway.meta);
    let mut others: Vec<_> =
        neighbours.filter(|gateway| gateway.kind == Kind::ApiGateway).map(|gateway| gateway.name.clone()).collect();
    if roster.picked(Some(&meta.namespace), &labels).next().is_some() {
        return Ok(());
    }
    if others.contains(&target.name) {
        return if has_written_pods(mesh, &meta.namespace, &target.name, roster) { Err(Lack::Label) } else { Ok(()) };
    }
    let elsewhere = roster.picked(None, &labels).filter(|pod| pod.location.is_some());
    others.extend(elsewhere.map(|pod| format!("{}/{}", pod.namespace, target.name)));
    others.dedup();
    if !others.is_empty() || roster.is_complete {
        return Err(Lack::Target(others));
    }
    let class = if target.name.contains("waypoint") { Class::Waypoint } else { Class::Gateway };
    roster.add(Pod::assumed(class, &meta.namespace, labels));
    Ok(())
}

/// Whether the input has pods behind a Service that this Gateway names.
fn has_written_pods(mesh: &Mesh, namespace: &str, name: &str, roster: &Roster) -> bool {
    let named = mesh.store.gateways_by_namespace.get(namespace).iter().filter(|gateway| gateway.meta.name == name);
    let with_service = named.filter(|gateway| gateway.service.as_ref().is_some_and(|service| service.host.is_some()));
    with_service.flat_map(|gateway| roster.picked(Some(namespace), &gateway.selector)).any(|pod| pod.location.is_some())
}

fn any_waypoint(scope: Option<&str>, home: &str, roster: &mut Roster) -> Result<(), Lack> {
    if roster.picked(scope, &Labels::new()).any(|pod| pod.class == Class::Waypoint) {
        return Ok(());
    }
    assume_waypoint(home, "waypoint", roster)
}

fn assume_waypoint(namespace: &str, name: &str, roster: &mut Roster) -> Result<(), Lack> {
    let labels = named(name);
    if roster.picked(Some(namespace), &labels).next().is_some() {
        return Ok(());
    }
    if roster.is_complete {
        return Err(Lack::Waypoint);
    }
    roster.add(Pod::assumed(Class::Waypoint, namespace, labels));
    Ok(())
}

fn service(
    mesh: &Mesh,
    meta: &Meta,
    kind: TargetKind,
    name: &str,
    namespaces: &Namespaces,
    roster: &mut Roster,
) -> Result<(), Lack> {
    let of_kind =
        || mesh.store.services_by_namespace.get(&meta.namespace).iter().filter(|service| service.kind == kind);
    let service = of_kind().find(|service| service.name == name);
    if service.is_none() && (of_kind().next().is_some() || roster.is_complete) {
        return Err(Lack::Target(of_kind().map(|service| service.name.clone()).collect()));
    }
    let of_namespace = namespaces.labels(&meta.namespace);
    let mut label_sets = [service.map(|service| &service.labels), of_namespace].into_iter().flatten();
    match label_sets.find(|labels| labels.contains_key(USE_WAYPOINT_LABEL)) {
        Some(labels) if labels[USE_WAYPOINT_LABEL] == "none" => Err(Lack::Waypoint),
        Some(labels) => {
            let home = labels.get("istio.io/use-waypoint-namespace").unwrap_or(&meta.namespace);
            let waypoint = &labels[USE_WAYPOINT_LABEL];
            let users = mesh.waypoints.services(home, waypoint);
            if service.is_some_and(|service| !users.iter().any(|user| Arc::ptr_eq(user, service))) {
                return Err(Lack::Welcome { waypoint: format!("{home}/{waypoint}") });
            }
            assume_waypoint(home, waypoint, roster)
        }
        None if service.is_some() && of_namespace.is_some() => Err(Lack::Waypoint),
        None => any_waypoint(Some(&meta.namespace), &meta.namespace, roster),
    }
}
