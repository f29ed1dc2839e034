//! Which resources reach a proxy (S1 to S7), and in what order (O1 to O5).

use std::cmp::{Ordering, Reverse};
use std::sync::Arc;

use super::ledger::{Clause, Miss, Tracked};
use super::{Planner, Proxy};
use crate::config::Role;
use crate::dialect::Switch;
use crate::manifest::{
    Attachment, Created, EnvoyFilter, Index, Mesh, Meta, Patch, Plugin, Policy, Service, TargetKind, selects,
};

/// The order in which the user's resources are taken to have been created.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Ages {
    #[default]
    AsGiven,
    /// The opposite order, ties included. It shows what depends on creation.
    Reversed,
}

impl Ages {
    fn compare(self, a: &Meta, b: &Meta, by_name: Ordering) -> Ordering {
        let order = a.created.cmp(&b.created).then(by_name);
        let is_users = |meta: &Meta| meta.created > Created::Installed;
        if self == Self::Reversed && is_users(a) && is_users(b) { order.reverse() } else { order }
    }
}

/// S1.
fn namespaces<'a>(mesh: &'a Mesh, proxy: &'a Proxy, service: Option<&'a Service>) -> Vec<&'a str> {
    let mut found = vec![proxy.namespace.as_str()];
    for namespace in [Some(&mesh.root_namespace), service.map(|service| &service.namespace)].into_iter().flatten() {
        if !found.contains(&namespace.as_str()) {
            found.push(namespace);
        }
    }
    found
}

/// S2 to S5.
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
        kind => service.is_some_and(|s| Some(s.kind) == kind && s.name == target.name && s.namespace == meta.namespace),
    })
}

fn envoy_filter_attaches(mesh: &Mesh, proxy: &Proxy, filter: &EnvoyFilter) -> bool {
    let mut attachment = std::borrow::Cow::Borrowed(&filter.attachment);
    if !mesh.control_plane.dialect.envoy_filter_targets && !attachment.targets.is_empty() {
        // The chart's CRD prunes the references (D10). A waypoint comes only with Istio's CRD, which keeps them.
        if proxy.role != Role::Waypoint {
            attachment.to_mut().targets.clear();
        } else if attachment.targets.iter().all(|target| target.target_kind() != Some(TargetKind::Gateway)) {
            return false; // S6
        }
    }
    attaches(mesh, proxy, &filter.meta, &attachment, None)
}

/// The patches of the EnvoyFilters that attach, in patch order (O1 to O3).
pub(super) fn patches(mesh: &Mesh, proxy: &Proxy, ages: Ages) -> Vec<Tracked> {
    let candidates =
        namespaces(mesh, proxy, None).into_iter().flat_map(|namespace| mesh.store.envoy_filters.get(namespace));
    let mut filters: Vec<_> = candidates.filter(|filter| envoy_filter_attaches(mesh, proxy, filter)).collect();
    let rank = |filter: &EnvoyFilter| {
        let slot = filter.slot.map(|slot| (slot.phase, Reverse(slot.priority)));
        (slot.is_none(), slot, filter.priority, filter.meta.namespace != mesh.root_namespace)
    };
    fn full_name(meta: &Meta) -> impl Iterator<Item = u8> {
        meta.name.bytes().chain([b'.']).chain(meta.namespace.bytes())
    }
    filters.sort_by(|a, b| {
        rank(a).cmp(&rank(b)).then_with(|| ages.compare(&a.meta, &b.meta, full_name(&a.meta).cmp(full_name(&b.meta))))
    });
    filters.into_iter().flat_map(|filter| &filter.patches).map(Tracked::open).collect()
}

/// P2 and S7.
pub(super) fn admits(patch: &Patch, proxy: &Proxy) -> Result<(), Miss> {
    if let Some(cause) = &patch.dropped {
        return Err(Miss::new(Clause::Dropped, cause));
    }
    if let Some(pattern) =
        patch.proxy_version.as_ref().filter(|p| proxy.version.is_empty() || !p.is_match(&proxy.version))
    {
        return Err(Miss::new(Clause::ProxyVersion, pattern).among([&proxy.version]));
    }
    match patch.matches.proxy.metadata.iter().find(|(key, value)| proxy.metadata.get(*key) != Some(value)) {
        Some((key, value)) => {
            let held = proxy.metadata.get(key).map(|held| format!("{key}={held}"));
            Err(Miss::new(Clause::ProxyMetadata, format!("{key}={value}")).certain_if(held.is_some()).among(held))
        }
        None => Ok(()),
    }
}

impl<'a> Planner<'a> {
    /// In the order of O4 and O5. `service` is that of a waypoint's chain.
    pub(super) fn attached_plugins(&self, service: Option<&Service>) -> Vec<&'a Arc<Plugin>> {
        let mut attached = Vec::new();
        for (nearness, namespace) in namespaces(self.mesh, self.proxy, service).into_iter().enumerate() {
            let plugins = self.mesh.store.plugins.get(namespace).iter();
            let reaching =
                plugins.filter(|plugin| attaches(self.mesh, self.proxy, &plugin.meta, &plugin.attachment, service));
            attached.extend(reaching.map(|plugin| ((Reverse(plugin.rank()), nearness), plugin)));
        }
        attached.sort_by(|(rank_a, a), (rank_b, b)| {
            rank_a.cmp(rank_b).then_with(|| self.options.ages.compare(&a.meta, &b.meta, a.sort_name.cmp(&b.sort_name)))
        });
        attached.into_iter().map(|(_, plugin)| plugin).collect()
    }

    /// Those of the root namespace first, and within a namespace from oldest to newest.
    pub(super) fn attached_policies<T>(
        &self,
        index: &'a Index<String, Arc<Policy<T>>>,
        service: Option<&Service>,
    ) -> Vec<&'a Policy<T>> {
        let mut namespaces = namespaces(self.mesh, self.proxy, service);
        namespaces.sort_by_key(|namespace| *namespace != self.mesh.root_namespace);
        let policies = namespaces.into_iter().flat_map(|namespace| index.get(namespace)).map(|policy| &**policy);
        policies.filter(|policy| attaches(self.mesh, self.proxy, &policy.meta, &policy.attachment, service)).collect()
    }
}
