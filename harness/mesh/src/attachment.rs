//! Which resources reach a proxy (S1 to S6), and in what order (O1 to O5).

use std::cmp::{Ordering, Reverse};
use std::sync::Arc;

use chainproof_resources::dialect::Switch;
use chainproof_resources::{
    Attachment, Created, EnvoyFilter, Meta, Patch, Plugin, Policy, Service, Sidecar, TargetKind, selects,
};

use crate::{Mesh, Proxy, Role, Selectable};

/// The order in which the user's resources are taken to have been created.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum CreationOrder {
    #[default]
    AsGiven,
    /// The opposite order, ties included. It shows what depends on creation.
    Reversed,
}

impl CreationOrder {
    fn compare(self, a: &Meta, b: &Meta, by_name: Ordering) -> Ordering {
        let order = a.created.cmp(&b.created).then(by_name);
        let is_users = |meta: &Meta| meta.created > Created::Installed;
        if self == Self::Reversed && is_users(a) && is_users(b) { order.reverse() } else { order }
    }
}

/// The namespaces whose resources reach a proxy: its own, the root, and that of a waypoint's service (S1).
fn namespaces<'a>(mesh: &'a Mesh, proxy: &'a Proxy, service: Option<&'a Service>) -> Vec<&'a str> {
    let mut found = vec![proxy.namespace.as_str()];
    for namespace in [Some(&mesh.root_namespace), service.map(|service| &service.namespace)].into_iter().flatten() {
        if !found.contains(&namespace.as_str()) {
            found.push(namespace);
        }
    }
    found
}

/// Whether a resource's selector or target references pick the proxy (S2 to S5).
pub fn attaches(mesh: &Mesh, proxy: &Proxy, meta: &Meta, attachment: &Attachment, service: Option<&Service>) -> bool {
    let is_waypoint = proxy.role == Role::Waypoint;
    let Some(gateway) = proxy.gateway_name() else {
        return attachment.targets.is_empty() && selects(&attachment.selector, &proxy.labels);
    };
    if attachment.targets.is_empty() {
        let takes_selectors = !is_waypoint && mesh.control_plane.is_on(Switch::SelectorBasedGatewayPolicy);
        return takes_selectors && selects(&attachment.selector, &proxy.labels);
    }
    attachment.targets.iter().any(|target| match target.target_kind() {
        Some(TargetKind::Gateway) => target.name == gateway && meta.namespace == proxy.namespace,
        Some(TargetKind::GatewayClass) => {
            is_waypoint && target.name == "istio-waypoint" && meta.namespace == mesh.root_namespace
        }
        kind => service.is_some_and(|service| {
            Some(service.kind) == kind && service.name == target.name && service.namespace == meta.namespace
        }),
    })
}

fn envoy_filter_attaches(mesh: &Mesh, proxy: &Proxy, filter: &EnvoyFilter) -> bool {
    let mut attachment = std::borrow::Cow::Borrowed(&filter.attachment);
    if !mesh.control_plane.dialect.envoy_filter_targets && !attachment.targets.is_empty() {
        // The chart's CRD prunes the references (D10). A waypoint comes only with Istio's CRD, which keeps them.
        if proxy.role != Role::Waypoint {
            attachment.to_mut().targets.clear();
        } else if attachment.targets.iter().all(|target| target.target_kind() != Some(TargetKind::Gateway)) {
            // There an EnvoyFilter can target only a Gateway (S6).
            return false;
        }
    }
    attaches(mesh, proxy, &filter.meta, &attachment, None)
}

/// The patches of the EnvoyFilters that attach, in patch order (O1 to O3).
pub fn patches(mesh: &Mesh, proxy: &Proxy, order: CreationOrder) -> Vec<Arc<Patch>> {
    let candidates = namespaces(mesh, proxy, None)
        .into_iter()
        .flat_map(|namespace| mesh.store.envoy_filters.near(namespace, &proxy.labels));
    let mut filters: Vec<_> = candidates.filter(|filter| envoy_filter_attaches(mesh, proxy, filter)).collect();
    let rank = |filter: &EnvoyFilter| {
        let slot = filter.slot.map(|slot| (slot.phase, Reverse(slot.priority)));
        (slot.is_none(), slot, filter.priority, filter.meta.namespace != mesh.root_namespace)
    };
    fn full_name(meta: &Meta) -> impl Iterator<Item = u8> {
        meta.name.bytes().chain([b'.']).chain(meta.namespace.bytes())
    }
    filters.sort_by(|a, b| {
        rank(a).cmp(&rank(b)).then_with(|| order.compare(&a.meta, &b.meta, full_name(&a.meta).cmp(full_name(&b.meta))))
    });
    filters.into_iter().flat_map(|filter| &filter.patches).cloned().collect()
}

/// By priority, then from the nearest namespace, then by age (O4, O5). `service` is that of a waypoint's chain.
pub fn plugins<'a>(
    mesh: &'a Mesh,
    proxy: &Proxy,
    order: CreationOrder,
    service: Option<&Service>,
) -> Vec<&'a Arc<Plugin>> {
    let mut attached = Vec::new();
    for (nearness, namespace) in namespaces(mesh, proxy, service).into_iter().enumerate() {
        let candidates = mesh.store.plugins.near(namespace, &proxy.labels).into_iter();
        let reaching = candidates.filter(|plugin| attaches(mesh, proxy, &plugin.meta, &plugin.attachment, service));
        attached.extend(reaching.map(|plugin| ((Reverse(plugin.rank()), nearness), plugin)));
    }
    attached.sort_by(|(rank_a, a), (rank_b, b)| {
        rank_a.cmp(rank_b).then_with(|| order.compare(&a.meta, &b.meta, a.sort_name.cmp(&b.sort_name)))
    });
    attached.into_iter().map(|(_, plugin)| plugin).collect()
}

/// Those of the root namespace first, and within a namespace from oldest to newest.
pub fn policies<'a, T>(
    mesh: &Mesh,
    proxy: &Proxy,
    index: &'a Selectable<Policy<T>>,
    service: Option<&Service>,
) -> Vec<&'a Policy<T>> {
    let mut namespaces = namespaces(mesh, proxy, service);
    namespaces.sort_by_key(|namespace| *namespace != mesh.root_namespace);
    let candidates =
        namespaces.into_iter().flat_map(|namespace| index.near(namespace, &proxy.labels)).map(|policy| &**policy);
    candidates.filter(|policy| attaches(mesh, proxy, &policy.meta, &policy.attachment, service)).collect()
}

/// The Sidecar that selects the proxy, else its namespace's default, else the mesh's.
pub fn sidecar<'a>(mesh: &'a Mesh, proxy: &Proxy) -> Option<&'a Sidecar> {
    if !proxy.role.is_sidecar() {
        return None;
    }
    let sidecars = &mesh.store.sidecars;
    let default_of = |namespace| sidecars.unselective(namespace).find(|sidecar| sidecar.selector.is_none());
    let selects_proxy =
        |sidecar: &&Arc<Sidecar>| sidecar.selector.as_ref().is_some_and(|own| selects(own, &proxy.labels));
    let selecting = sidecars.near(&proxy.namespace, &proxy.labels).into_iter().find(selects_proxy);
    let found = selecting.or_else(|| default_of(&proxy.namespace)).or_else(|| default_of(&mesh.root_namespace));
    found.map(|sidecar| &**sidecar)
}

/// What attaches to a proxy, without the cost of a plan.
pub struct Attached<'a> {
    pub patches: Vec<Arc<Patch>>,
    pub plugins: Vec<&'a Arc<Plugin>>,
    /// How many AuthorizationPolicies and RequestAuthentications.
    pub policies: usize,
}

impl Attached<'_> {
    pub fn count(&self) -> usize {
        self.patches.len() + self.plugins.len() + self.policies
    }
}

pub fn attached<'a>(mesh: &'a Mesh, proxy: &Proxy) -> Attached<'a> {
    let authorization = policies(mesh, proxy, &mesh.store.authorization, None);
    let authentication = policies(mesh, proxy, &mesh.store.authentication, None);
    Attached {
        patches: patches(mesh, proxy, CreationOrder::AsGiven),
        plugins: plugins(mesh, proxy, CreationOrder::AsGiven, None),
        policies: authorization.len() + authentication.len(),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{mesh, proxy, resource};

    use super::*;

    fn plugin(id: &str, spec: &str) -> String {
        resource("WasmPlugin", id, &format!("url: 'oci://example.com/p', {spec}"))
    }

    #[test]
    fn plugins_attach_by_namespace_selector_and_target() {
        let to_edge = "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]";
        let edge = "gateway.networking.k8s.io/gateway-name=edge";
        for (id, spec, role, labels, expected) in [
            ("shop/p", "", Role::SidecarInbound, "app=cart", true),
            ("istio-system/p", "", Role::SidecarInbound, "app=cart", true),
            ("other/p", "", Role::SidecarInbound, "app=cart", false),
            ("shop/p", "selector: {matchLabels: {app: cart}}", Role::SidecarInbound, "app=cart,v=1", true),
            ("shop/p", "selector: {matchLabels: {app: cart, v: x}}", Role::SidecarInbound, "app=cart", false),
            ("shop/p", to_edge, Role::Gateway, edge, true),
            ("shop/p", to_edge, Role::Gateway, "app=edge", false),
            ("istio-system/p", to_edge, Role::Gateway, edge, false),
            ("shop/p", "", Role::Gateway, edge, true),
            ("shop/p", "", Role::Waypoint, edge, false),
        ] {
            let mesh = mesh("istio-1.30", &plugin(id, spec));
            let attached = plugins(&mesh, &proxy(role, labels), CreationOrder::AsGiven, None);
            assert_eq!(attached.len(), usize::from(expected), "{id} {{{spec}}} on a {role} with {labels}");
        }
    }

    #[test]
    fn plugins_sort_by_priority_then_namespace_then_name() {
        let given = [("istio-system/a", ""), ("shop/c", ""), ("shop/b", ""), ("istio-system/z", "priority: -5")];
        let mesh = mesh("istio-1.27", &given.map(|(id, spec)| plugin(id, spec)).concat());
        for (order, expected) in [(CreationOrder::AsGiven, "zbca"), (CreationOrder::Reversed, "zcba")] {
            let sorted = plugins(&mesh, &proxy(Role::Gateway, ""), order, None);
            assert_eq!(sorted.iter().map(|plugin| plugin.meta.name.as_str()).collect::<String>(), expected);
        }
    }

    #[test]
    fn patches_sort_by_priority_then_root_namespace_then_name() {
        let patch = "configPatches: [{applyTo: CLUSTER, patch: {operation: MERGE, value: {connect_timeout: 1s}}}]";
        let given = [("shop/a", 0), ("istio-system/b", 0), ("istio-system/c", 1), ("shop/d", -1)];
        let yaml = given.map(|(id, priority)| resource("EnvoyFilter", id, &format!("priority: {priority}, {patch}")));
        let mesh = mesh("istio-1.30", &yaml.concat());
        let sorted = patches(&mesh, &proxy(Role::Gateway, ""), CreationOrder::AsGiven);
        assert_eq!(sorted.iter().map(|patch| patch.owner.name.as_str()).collect::<String>(), "dbac");
    }
}
