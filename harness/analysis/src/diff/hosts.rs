//! The hosts that a pod, a policy, a change or an edit is about.

use std::collections::BTreeSet;
use std::sync::Arc;

use chainproof_network::{Dataplane, Network, Place, Pod};
use chainproof_resources::{AuthorizationPolicy, selects};
use chainproof_xds::compare::Object;
use chainproof_xds::proto::{items, text};

use super::change::Change;
use super::edits::Edit;
use super::extent::host_in_name;
use super::old_and_new::OldAndNew;

/// The hosts that lead to a pod, on either side.
pub(super) fn hosts_of(networks: OldAndNew<&Network>, pod: &Pod) -> BTreeSet<String> {
    let mut hosts = BTreeSet::new();
    for network in networks.each() {
        let store = &network.mesh.store;
        if let Dataplane::Waypoint(proxy) = &pod.dataplane {
            let waypoints = &network.mesh.waypoints;
            let name = proxy.gateway_name().unwrap_or_default();
            hosts.extend(waypoints.services(&pod.namespace, name).iter().map(|service| service.host.clone()));
            let is_user = |user: &&Arc<Pod>| {
                user.has_application()
                    && network.waypoint_of(&Place::Pod(Arc::clone(user))).is_some_and(|own| own.id == pod.id)
            };
            if !waypoints.pods(&pod.namespace, name).is_empty() {
                hosts.extend(network.pods().filter(is_user).flat_map(|user| hosts_of(networks, user)));
            }
        } else if let Some(resource) = &pod.resource {
            hosts.extend(store.memberships.get(&resource.id()).iter().map(|member| member.host.clone()));
        } else {
            let neighbours = store.services_by_namespace.get(&pod.namespace).iter();
            let own = neighbours.filter(|one| !one.selector.is_empty() && selects(&one.selector, &pod.labels));
            hosts.extend(own.map(|service| service.host.clone()));
        }
    }
    hosts
}

/// The hosts of the pods that a policy may act on. One with a target may act on any waypoint near it.
pub(super) fn guarded_by(networks: OldAndNew<&Network>, policy: &AuthorizationPolicy) -> BTreeSet<String> {
    let is_near =
        |pod: &&Arc<Pod>| [&pod.namespace, &networks.new.mesh.root_namespace].contains(&&policy.meta.namespace);
    let near = networks.new.pods().filter(is_near);
    near.filter(|pod| selects(&policy.attachment.selector, &pod.labels))
        .flat_map(|pod| hosts_of(networks, pod))
        .collect()
}

/// The host that a cluster, a virtual host or a route is for.
pub(super) fn host_in_change(change: &Change) -> Option<String> {
    let name = match change.object? {
        Object::Cluster | Object::VirtualHost => change.what.name(),
        Object::Route => change.what.name().rsplit(" of ").next()?,
        _ => return None,
    };
    host_in_name(name).filter(|host| host.contains('.') && !host.contains('*')).map(str::to_owned)
}

/// The hosts of a resource whose targets are all Services, in each of its versions.
pub(super) fn targeted_services(edit: &Edit) -> Option<Vec<String>> {
    let mut hosts = Vec::new();
    for meta in edit.old.iter().chain(&edit.new) {
        let spec = meta.manifest.spec();
        let targets = items(spec.get("targetRefs").or(spec.get("parentRefs"))?);
        for target in targets {
            let is_own_service = target["kind"] == "Service" && target.get("namespace").is_none();
            hosts.push(is_own_service.then(|| meta.qualified_host(text(&target["name"])))?);
        }
    }
    (!hosts.is_empty()).then_some(hosts)
}
