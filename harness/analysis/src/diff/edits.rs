//! The resources that differ between two meshes, and the proxies that each can reach.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chainproof_mesh::{Membership, Mesh, Proxy};
use chainproof_resources::{Kind, Meta, ResourceId};
use chainproof_xds::proto::{items, text};
use itertools::Either;
use serde_json::Value;

use super::change::Verb;
use super::old_and_new::OldAndNew;
use super::scope::Scope;

pub(super) struct Edit {
    pub old: Option<Arc<Meta>>,
    pub new: Option<Arc<Meta>>,
    /// The new version, or else the old.
    pub latest: Arc<Meta>,
    /// Those of every version.
    pub scopes: Vec<Scope>,
    /// The services whose endpoints it can change, as a workload does.
    pub served_hosts: BTreeSet<String>,
    /// Whether plans in outline show all that it changes.
    pub shows_in_outline: bool,
}

/// The versions of one resource, newest first. There are several where an update is refused.
type Versions<'a> = OldAndNew<Vec<&'a Arc<Meta>>>;

impl Edit {
    /// `None` if the resource is the same on both sides.
    fn between(OldAndNew { old, new }: &Versions, old_mesh: &Mesh, new_mesh: &Mesh) -> Option<Self> {
        if old.len() == new.len() && old.iter().zip(new).all(|(was, now)| is_same(was, now)) {
            return None;
        }
        let old_scopes = old.iter().map(|meta| Scope::of(meta, old_mesh));
        let new_scopes = new.iter().map(|meta| Scope::of(meta, new_mesh));
        let mut scopes: Vec<_> = old_scopes.chain(new_scopes).collect();
        let shows_in_outline = old.iter().chain(new).all(|meta| shapes_only_filters(meta));
        let old = old.first().copied().cloned();
        let new = new.first().copied().cloned();
        let latest = new.as_ref().or(old.as_ref())?.clone();
        let served_hosts = served_hosts(&latest.id(), old_mesh, new_mesh);
        if !served_hosts.is_empty() {
            scopes = scopes.into_iter().map(Scope::with_all_clients).collect();
        }
        Some(Self { old, new, latest, scopes, served_hosts, shows_in_outline })
    }

    pub fn verb(&self) -> Verb {
        match (&self.old, &self.new) {
            (None, _) => Verb::Added,
            (_, None) => Verb::Deleted,
            _ => Verb::Changed,
        }
    }

    pub fn reaches(&self, proxy: &Proxy) -> bool {
        self.scopes.iter().any(|scope| scope.includes(proxy))
    }
}

pub(super) struct Edits {
    pub all: Vec<Edit>,
    /// Under `None` are those that can reach sidecars of any namespace.
    sidecars_by_namespace: HashMap<Option<String>, Vec<usize>>,
}

impl Edits {
    pub fn between(old: &Mesh, new: &Mesh) -> Self {
        let mut resources: HashMap<_, Versions> = HashMap::new();
        for meta in old.resources.iter().filter(|meta| !meta.is_installed()) {
            resources.entry(meta.id()).or_default().old.push(meta);
        }
        for meta in new.resources.iter().filter(|meta| !meta.is_installed()) {
            resources.entry(meta.id()).or_default().new.push(meta);
        }
        let mut all: Vec<_> = resources.values().filter_map(|versions| Edit::between(versions, old, new)).collect();
        all.sort_by(|one, other| report_order(&one.latest).cmp(&report_order(&other.latest)));

        let mut sidecars_by_namespace: HashMap<_, Vec<_>> = HashMap::new();
        for (index, edit) in all.iter().enumerate() {
            for scope in edit.scopes.iter().filter(|scope| scope.has_sidecars()) {
                let listed = sidecars_by_namespace.entry(scope.only_namespace().map(str::to_owned)).or_default();
                if listed.last() != Some(&index) {
                    listed.push(index);
                }
            }
        }
        Self { all, sidecars_by_namespace }
    }

    /// The indices of those that can change the proxy's config. One may come twice.
    pub fn reaching<'a>(&'a self, proxy: &'a Proxy) -> impl Iterator<Item = usize> {
        let listed = |namespace: Option<String>| self.sidecars_by_namespace.get(&namespace).into_iter().flatten();
        let candidates = if proxy.role.is_sidecar() {
            Either::Left(listed(Some(proxy.namespace.clone())).chain(listed(None)).copied())
        } else {
            Either::Right(0..self.all.len())
        };
        candidates.filter(|&index| self.all[index].reaches(proxy))
    }
}

/// Whether all that it does is to add, remove or configure filters other than a connection manager.
fn shapes_only_filters(meta: &Meta) -> bool {
    match meta.kind {
        Kind::EnvoyFilter => items(&meta.manifest.spec()["configPatches"])
            .iter()
            .all(|patch| ["HTTP_FILTER", "EXTENSION_CONFIG"].contains(&text(&patch["applyTo"]))),
        Kind::WasmPlugin | Kind::TrafficExtension | Kind::AuthorizationPolicy | Kind::RequestAuthentication => true,
        _ => false,
    }
}

/// Empty if the workload is the same endpoint of the same services on both sides, as after a change of its image.
fn served_hosts(workload: &ResourceId, old: &Mesh, new: &Mesh) -> BTreeSet<String> {
    let [old, new] = [old, new].map(|mesh| mesh.store.memberships.get(workload));
    let is_same = |(was, now): (&Membership, &Membership)| was.host == now.host && was.endpoint.is_like(&now.endpoint);
    if old.len() == new.len() && old.iter().zip(new).all(is_same) {
        return BTreeSet::new();
    }
    old.iter().chain(new).map(|membership| membership.host.clone()).collect()
}

/// Reports list resources by namespace, then name, then kind.
pub(super) fn report_order(meta: &Meta) -> (&str, &str, Kind) {
    (&meta.namespace, &meta.name, meta.kind)
}

fn is_same(old: &Meta, new: &Meta) -> bool {
    Arc::ptr_eq(&old.manifest, &new.manifest)
        || (old.created == new.created
            && old.manifest.labels == new.manifest.labels
            && old.manifest.annotations == new.manifest.annotations
            && is_same_but_for_metadata(old.document().value(), new.document().value()))
}

fn is_same_but_for_metadata(old: &Value, new: &Value) -> bool {
    let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    old == new || keys.filter(|key| *key != "metadata").all(|key| old[key] == new[key])
}
