//! The user's resources that give a filter, or were to.

use std::collections::HashSet;
use std::sync::Arc;

use chainproof_mesh::attachment::attached;
use chainproof_mesh::inventory::{self, Hints};
use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::Plan;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::{EXT_AUTHZ, JWT_AUTHN, RBAC};
use chainproof_resources::{Attachment, EnvoyFilter, Kind, Meta, Operation, Patch, Plugin, ResourceId};

use crate::file_id::FileId;

/// A failure that names no filter is put down to no more resources than this.
const MOST_IDLE: usize = 3;

pub(super) enum Source<'a> {
    Patch(&'a EnvoyFilter, &'a Arc<Patch>),
    /// It has no `Plugin` if the control plane makes none of it.
    Plugin(&'a Meta, Option<&'a Plugin>),
    Policy(&'a Meta, &'a Attachment),
}

pub(super) fn of_filter<'a>(mesh: &'a Mesh, name: &str) -> Vec<Source<'a>> {
    let store = &mesh.store;
    let gives_it = |source: &Source| match source {
        Source::Patch(_, patch) => {
            patch.apply_to.layer().is_some() && patch.operation != Operation::Remove && patch.value_name() == name
        }
        Source::Plugin(meta, _) => Plugin::filter_name_of(meta, mesh.control_plane.dialect) == name,
        Source::Policy(..) => false,
    };
    let mut sources: Vec<_> = patches_and_plugins(mesh).filter(gives_it).collect();
    match name {
        JWT_AUTHN => sources.extend(store.authentication.values().map(|it| Source::Policy(&it.meta, &it.attachment))),
        RBAC | EXT_AUTHZ => {
            sources.extend(store.authorization.values().map(|it| Source::Policy(&it.meta, &it.attachment)));
        }
        _ => {}
    }
    sources
}

/// The first patch of each EnvoyFilter that does nothing in the plan, and each plugin that is in none of its chains.
/// What another workload of the input takes is left out, since it is meant for that one.
pub(super) fn idle<'a>(mesh: &'a Mesh, proxy: &Proxy, plan: &Plan) -> Vec<Source<'a>> {
    let applied = plan.outcomes.iter().filter(|outcome| outcome.is_applied()).map(|outcome| outcome.patch.owner.id());
    let placed = plan.config.filters().filter_map(|(_, filter)| filter.origin.source.resource()).map(|meta| meta.id());
    let mut in_use: HashSet<ResourceId> = applied.chain(placed).collect();
    for member in inventory::proxies(mesh, &Hints::default()) {
        let other = &member.proxy;
        if !member.is_assumed && (&other.namespace, &other.labels) != (&proxy.namespace, &proxy.labels) {
            let taken = attached(mesh, other);
            in_use.extend(taken.patches.iter().map(|patch| patch.owner.id()));
            in_use.extend(taken.plugins.iter().map(|plugin| plugin.meta.id()));
        }
    }
    patches_and_plugins(mesh).filter(|source| in_use.insert(source.resource().id())).take(MOST_IDLE).collect()
}

fn patches_and_plugins(mesh: &Mesh) -> impl Iterator<Item = Source<'_>> {
    let store = &mesh.store;
    let filters = store.user_envoy_filters.iter();
    let patches = filters.flat_map(|filter| filter.patches.iter().map(move |patch| Source::Patch(filter, patch)));
    let kinds = [Kind::WasmPlugin, Kind::HigressPlugin, Kind::TrafficExtension];
    let plugins = mesh.resources.iter().filter(move |meta| kinds.contains(&meta.kind) && !meta.is_installed());
    let made_of = |meta: &Arc<Meta>| store.user_plugins.iter().find(|plugin| Arc::ptr_eq(&plugin.meta, meta));
    patches.chain(plugins.map(move |meta| Source::Plugin(meta, made_of(meta).map(|plugin| &**plugin))))
}

impl<'a> Source<'a> {
    pub fn resource(&self) -> &'a Meta {
        match *self {
            Self::Patch(filter, _) => &filter.meta,
            Self::Plugin(meta, _) | Self::Policy(meta, _) => meta,
        }
    }

    /// Whether a finding stands in the resource. Of an EnvoyFilter's other patches, only a refusal counts.
    pub fn is_subject_of(&self, finding: &Finding) -> bool {
        let document = self.resource().document();
        let at = finding.at.in_resource();
        let line = at.line;
        if FileId::of(at) != FileId::of(document.locate("").in_resource()) || !document.span().contains(&line) {
            return false;
        }
        let Self::Patch(filter, own) = self else { return true };
        let is_in = |patch: &Patch, within| document.part(&patch.pointer(within)).span().contains(&line);
        match finding.code {
            Code::InvalidResource if filter.refusal.is_some() => true,
            // The filter's own config has no say in where it goes.
            Code::UnknownField if own.value.get("typed_config").is_some() && is_in(own, "/patch/value") => {
                line == own.locate("/patch/value").in_resource().line
            }
            _ => is_in(own, "") || !filter.patches.iter().any(|patch| is_in(patch, "")),
        }
    }
}
