//! Edits to a resource that a later one of the same name hides, so that no plan has them.
//!
//! The two are often meant for different clusters, as in `prod/` and `staging/`.

use std::collections::BTreeMap;

use chainproof_mesh::Mesh;
use chainproof_resources::{Kind, Labels, Meta};
use chainproof_xds::proto::{take, text, walk_mut};
use serde_json::{Value, json};

use super::change::{Cause, Unjudged, Verb};
use super::edits::report_order;
use super::old_and_new::OldAndNew;
use super::scope::holds_mesh_settings;

/// One side's versions of one resource.
#[derive(Default)]
struct Versions<'a> {
    in_force: Option<Version<'a>>,
    hidden: Vec<Version<'a>>,
}

struct Version<'a> {
    meta: &'a Meta,
    /// All of it that could matter to the mesh.
    gist: Value,
}

pub(super) fn edits(old: &Mesh, new: &Mesh) -> Vec<Unjudged> {
    let mut resources: BTreeMap<_, OldAndNew<Versions>> = BTreeMap::new();
    for meta in hidden_in(old) {
        resources.entry(report_order(meta)).or_default().old.hidden.push(Version::of(meta));
    }
    for meta in hidden_in(new) {
        resources.entry(report_order(meta)).or_default().new.hidden.push(Version::of(meta));
    }
    for meta in &old.resources {
        if let Some(versions) = resources.get_mut(&report_order(meta)) {
            versions.old.in_force = Some(Version::of(meta));
        }
    }
    for meta in &new.resources {
        if let Some(versions) = resources.get_mut(&report_order(meta)) {
            versions.new.in_force = Some(Version::of(meta));
        }
    }
    resources.values().flat_map(|versions| between(&versions.old, &versions.new)).collect()
}

/// An application's own ConfigMaps are left out.
fn hidden_in(mesh: &Mesh) -> impl Iterator<Item = &Meta> {
    let hidden = mesh.hidden.iter().map(|meta| &**meta);
    hidden.filter(|meta| meta.kind != Kind::ConfigMap || holds_mesh_settings(meta, mesh))
}

fn between(old: &Versions, new: &Versions) -> Vec<Unjudged> {
    let gone = old.hidden_and_missing_from(new);
    let come = new.hidden_and_missing_from(old);
    // A copy that is edited just as the version in force is judged with it.
    if old.are_copies(&gone) && new.are_copies(&come) && (come.len() >= gone.len() || new.in_force.is_none()) {
        return Vec::new();
    }
    let verb = if gone.is_empty() { Verb::Added } else { Verb::Changed };
    let deleted = gone.iter().skip(come.len()).map(|version| old.unjudged(version, Verb::Deleted));
    come.iter().map(|version| new.unjudged(version, verb)).chain(deleted).collect()
}

impl<'a> Versions<'a> {
    fn hidden_and_missing_from(&self, other: &Versions) -> Vec<&Version<'a>> {
        let own = self.in_force.as_ref().map(|version| &version.gist);
        let displaced = other.in_force.iter().filter(|version| Some(&version.gist) != own);
        let mut counterparts: Vec<_> = other.hidden.iter().chain(displaced).collect();
        let mut missing = Vec::new();
        for version in &self.hidden {
            match counterparts.iter().position(|counterpart| counterpart.gist == version.gist) {
                Some(index) => _ = counterparts.swap_remove(index),
                None => missing.push(version),
            }
        }
        missing
    }

    fn are_copies(&self, versions: &[&Version]) -> bool {
        versions.iter().all(|version| self.in_force.as_ref().is_some_and(|in_force| in_force.gist == version.gist))
    }

    fn unjudged(&self, version: &Version, verb: Verb) -> Unjudged {
        let cause = Cause::in_resource(version.meta, &version.meta.locate("/metadata/name"));
        let place = self.in_force.as_ref().map(|later| format!(" at {}", later.meta.locate(""))).unwrap_or_default();
        Unjudged {
            cause: Some(Cause { edit: Some(verb), is_old_line: verb == Verb::Deleted, ..cause }),
            reason: format!(
                "the resource of the same name{place} hides it. Compare one cluster's files at a time, or name each cluster's in chainproof.yaml"
            ),
        }
    }
}

impl<'a> Version<'a> {
    /// Its gist leaves out what a release changes and the mesh never reads, such as an application's image.
    fn of(meta: &'a Meta) -> Self {
        let is_selectable = meta.kind.is_workload() || matches!(meta.kind, Kind::Namespace | Kind::Service);
        let meant_for_mesh = |pairs: &Labels| {
            let mut pairs = pairs.clone();
            pairs.retain(|key, _| ["istio", "higress", "ingress"].iter().any(|word| key.contains(word)));
            pairs
        };
        let labels = if is_selectable { meta.manifest.labels.clone() } else { meant_for_mesh(&meta.manifest.labels) };
        let mut spec = meta.manifest.spec().clone();
        if meta.kind.is_workload() {
            walk_mut(&mut spec, &mut forget_application);
        }
        let data = &meta.document().value()["data"];
        Self { meta, gist: json!([labels, meant_for_mesh(&meta.manifest.annotations), spec, data]) }
    }
}

fn forget_application(part: &mut Value) {
    take(part, "replicas");
    take(part, "resources");
    let is_of_mesh = |field| ["istio", "higress", "pilot"].iter().any(|word| text(&part[field]).contains(word));
    if part.get("image").is_some() && !is_of_mesh("name") && !is_of_mesh("image") {
        *part = json!({"name": part["name"], "ports": part["ports"]});
    }
}
