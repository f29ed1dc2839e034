//! How `istioctl analyze` reads EnvoyFilters, for the rules IST0151 to IST0155. It never looks at a chain.

use std::collections::HashSet;

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{ApplyTo, EnvoyFilter, Operation, Patch};

/// The user's patches that are written with this operation, and that the analyzer gets to.
pub(super) fn patches_with(mesh: &Mesh, operation: Operation) -> impl Iterator<Item = &Patch> {
    let patches = mesh.store.user_envoy_filters.iter().flat_map(|filter| analyzed(filter));
    patches.filter(move |patch| patch.written_operation == operation)
}

/// The analyzer gives up on a resource at the first patch that has no valid operation.
fn analyzed(filter: &EnvoyFilter) -> impl Iterator<Item = &Patch> {
    filter.patches.iter().map(|patch| &**patch).take_while(|patch| patch.written_operation != Operation::Invalid)
}

pub(super) fn allows_replace(mesh: &Mesh, target: ApplyTo) -> bool {
    match target {
        ApplyTo::HttpFilter | ApplyTo::NetworkFilter => true,
        ApplyTo::VirtualHost => mesh.control_plane.dialect.analyzer_allows_host_replace,
        _ => false,
    }
}

pub(super) fn allows_add_and_remove(target: ApplyTo) -> bool {
    !matches!(target, ApplyTo::RouteConfiguration | ApplyTo::HttpRoute)
}

/// For an operation that the analyzer does not allow. On the objects in `works_on`, the control plane still applies it.
pub(super) fn misuse(code: Code, rule_id: &str, patch: &Patch, works_on: &[ApplyTo]) -> Finding {
    let Patch { written_operation, apply_to, .. } = patch;
    let message = format!("istioctl analyze reports {written_operation} on {apply_to} as an error ({rule_id})");
    let help = if works_on.contains(apply_to) {
        "the patch does work, so this matters only if `istioctl analyze` must pass"
    } else {
        "use MERGE"
    };
    code.at(patch.locate("/patch/operation"), message).help(help)
}

/// A patch whose effect depends on the patches before it, in a resource with no `priority`.
pub(super) struct RelativePatch<'a> {
    patch: &'a Patch,
    /// Whether an earlier patch of the same name has a `proxyVersion`.
    pub follows_versioned: bool,
}

impl RelativePatch<'_> {
    /// `detail` ends the sentence.
    pub fn finding(&self, code: Code, detail: &str) -> Finding {
        let operation = self.patch.written_operation;
        let message = format!("istioctl analyze warns of {operation} in a resource with no `priority`{detail}");
        code.at(self.patch.locate("/patch/operation"), message).help("set a `priority` other than 0")
    }
}

pub(super) fn relative_patches(mesh: &Mesh) -> Vec<RelativePatch<'_>> {
    let mut found = Vec::new();
    let mut versioned = HashSet::new();
    for filter in &mesh.store.user_envoy_filters {
        for patch in analyzed(filter) {
            if filter.priority == 0 && is_relative(mesh, patch) {
                found.push(RelativePatch { patch, follows_versioned: versioned.contains(&PatchName::of(patch)) });
            }
            if !patch.matches.proxy.proxy_version.is_empty() {
                versioned.insert(PatchName::of(patch));
            }
        }
    }
    found
}

/// An operation that is not allowed is reported as that alone.
fn is_relative(mesh: &Mesh, patch: &Patch) -> bool {
    match patch.written_operation {
        Operation::InsertBefore | Operation::InsertAfter => true,
        Operation::Remove => allows_add_and_remove(patch.apply_to),
        Operation::Replace => allows_replace(mesh, patch.apply_to),
        _ => false,
    }
}

/// What the analyzer knows a patch by.
#[derive(PartialEq, Eq, Hash)]
enum PatchName<'a> {
    OfValue(&'a str),
    OfMatchedNetworkFilter(&'a str),
}

impl<'a> PatchName<'a> {
    fn of(patch: &'a Patch) -> Self {
        let has_fields = patch.value.as_object().is_some_and(|fields| !fields.is_empty());
        match (patch.value_name(), patch.matches.filter()) {
            ("", Some(filter)) if has_fields => Self::OfMatchedNetworkFilter(&filter.name),
            (name, _) => Self::OfValue(name),
        }
    }
}
