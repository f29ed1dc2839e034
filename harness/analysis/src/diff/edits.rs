//! The resources that differ between two meshes, and the proxies that each can reach.

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_resources::{Kind, Meta};
use serde_json::Value;

use super::Verb;
use super::scope::Scope;

pub(super) struct Edit {
    pub old: Option<Arc<Meta>>,
    pub new: Option<Arc<Meta>>,
    /// The new version, or else the old.
    pub latest: Arc<Meta>,
    /// Those of every version.
    pub scopes: Vec<Scope>,
}

impl Edit {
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

type Versions<'a> = Vec<&'a Arc<Meta>>;

impl Edits {
    pub fn between(old: &Mesh, new: &Mesh) -> Self {
        let mut resources: HashMap<(&str, &str, Kind), [Versions; 2]> = HashMap::new();
        for (side, mesh) in [old, new].into_iter().enumerate() {
            for meta in mesh.resources.iter().filter(|meta| !meta.is_installed()) {
                resources.entry((&meta.namespace, &meta.name, meta.kind)).or_default()[side].push(meta);
            }
        }
        let differ =
            |[was, now]: &[Versions; 2]| was.len() != now.len() || was.iter().zip(now).any(|(a, b)| !is_same(a, b));
        let edit = |[was, now]: [Versions; 2]| {
            let scopes = was.iter().map(|meta| Scope::of(meta, old)).chain(now.iter().map(|meta| Scope::of(meta, new)));
            let [before, after] = [&was, &now].map(|versions| versions.first().map(|&meta| meta.clone()));
            let latest = after.clone().or(before.clone())?;
            Some(Edit { old: before, new: after, latest, scopes: scopes.collect() })
        };
        let mut all: Vec<_> = resources.into_values().filter(differ).filter_map(edit).collect();
        all.sort_by(|Edit { latest: a, .. }, Edit { latest: b, .. }| {
            (&a.namespace, &a.name, a.kind).cmp(&(&b.namespace, &b.name, b.kind))
        });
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
        let is_sidecar = proxy.role.is_sidecar();
        let keys = [Some(proxy.namespace.clone()), None].into_iter().filter(move |_| is_sidecar);
        let for_sidecar = keys.filter_map(|key| self.sidecars_by_namespace.get(&key)).flatten().copied();
        let for_others = 0..if is_sidecar { 0 } else { self.all.len() };
        for_sidecar.chain(for_others).filter(|&index| self.all[index].reaches(proxy))
    }
}

fn is_same(old: &Meta, new: &Meta) -> bool {
    let (was, now) = (&old.manifest, &new.manifest);
    let is_body = |key: &&String| *key != "metadata";
    let covers = |one: &Value, other: &Value| {
        one.as_object().into_iter().flat_map(|fields| fields.keys()).filter(is_body).all(|key| one[key] == other[key])
    };
    let (before, after) = (was.document.value(), now.document.value());
    let is_same_body = || before == after || (covers(before, after) && covers(after, before));
    Arc::ptr_eq(was, now)
        || (old.created == new.created
            && was.labels == now.labels
            && was.annotations == now.annotations
            && is_same_body())
}
