//! Shares out the hosts of a wide edit among the sidecars.
//!
//! An edit such as a mesh-wide Sidecar concerns every host on every sidecar, and planning each pair is quadratic. Most
//! sidecars must see the same change to a host, so only the first of those plans it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy, Scope, attachment};
use chainproof_planner::{Outlook, outlook};
use chainproof_resources::{ApplyTo, Context, Patch, ResourceId};
use itertools::Itertools;

use super::extent::Extent;
use super::old_and_new::OldAndNew;

/// The outbound side of one job.
pub(super) struct Sidecar<'a> {
    pub proxies: OldAndNew<&'a Proxy>,
    pub extent: &'a Extent,
}

#[derive(Default)]
pub(super) struct Portion {
    pub hosts: BTreeSet<String>,
    /// The sidecars that plan its other hosts.
    pub stand_ins: BTreeSet<usize>,
}

/// All that decides how the edits change one host's config on a sidecar, but for the sidecar's patches.
#[derive(PartialEq, Eq, Hash)]
struct Circumstances<'a> {
    host: &'a str,
    /// An index into the distinct outlooks.
    outlook: usize,
    imports: OldAndNew<u64>,
    /// The sidecar's, if the host is special to it.
    namespace: Option<&'a str>,
}

/// One for each sidecar. `None` if they concern so few hosts that each can plan all of its own.
pub(super) fn share_out(meshes: OldAndNew<&Mesh>, sidecars: &[Sidecar], budget: usize) -> Option<Vec<Portion>> {
    let scopes = sidecars.iter().map(|sidecar| meshes.with(sidecar.proxies, scope_of)).collect_vec();
    let hosts_of = |index: usize| concerned_hosts(sidecars[index].extent, &scopes[index]);
    (0..sidecars.len()).flat_map(hosts_of).nth(budget)?;

    let is_plain = plain_ones(meshes, sidecars);
    let mut portions: Vec<Portion> = sidecars.iter().map(|_| Portion::default()).collect();
    let mut outlooks: HashMap<OldAndNew<Outlook>, usize> = HashMap::new();
    let mut special_hosts: HashMap<&str, BTreeSet<String>> = HashMap::new();
    let mut planned_by = HashMap::new();
    for index in (0..sidecars.len()).sorted_by_key(|&index| !is_plain[index]) {
        let proxies = sidecars[index].proxies;
        let next = outlooks.len();
        let outlook = *outlooks.entry(meshes.with(proxies, outlook)).or_insert(next);
        let namespace = proxies.new.namespace.as_str();
        let special = special_hosts
            .entry(namespace)
            .or_insert_with(|| meshes.each().flat_map(|mesh| mesh.hosts_special_to(namespace)).collect());
        for host in hosts_of(index) {
            let circumstances = Circumstances {
                host,
                outlook,
                imports: scopes[index].as_ref().map(|scope| scope.imports_of(host)),
                namespace: special.contains(host).then_some(namespace),
            };
            if let Some(&other) = planned_by.get(&circumstances) {
                portions[index].stand_ins.insert(other);
                continue;
            }
            portions[index].hosts.insert(host.to_owned());
            if is_plain[index] {
                planned_by.insert(circumstances, index);
            }
        }
        portions[index].stand_ins.remove(&index);
    }
    Some(portions)
}

fn scope_of(mesh: &Mesh, proxy: &Proxy) -> Arc<Scope> {
    mesh.scope(&proxy.namespace, attachment::sidecar(mesh, proxy))
}

/// One may come twice.
fn concerned_hosts<'a>(extent: &'a Extent, scopes: &'a OldAndNew<Arc<Scope>>) -> impl Iterator<Item = &'a str> {
    let whole_scopes = scopes.as_ref().each().filter(|_| extent.is_whole);
    whole_scopes.flat_map(|scope| scope.hosts()).chain(extent.hosts.iter().map(String::as_str))
}

/// Whether each has only the patches that all have. Another patch could overwrite a change that the rest would see.
fn plain_ones(meshes: OldAndNew<&Mesh>, sidecars: &[Sidecar]) -> Vec<bool> {
    let patches_of = |sidecar: &Sidecar| -> BTreeSet<ResourceId> {
        let patches = meshes.with(sidecar.proxies, |mesh, proxy| attachment::patches(mesh, proxy, Default::default()));
        patches.each().flatten().filter(|patch| can_hide_a_change(patch)).map(|patch| patch.owner.id()).collect()
    };
    let patches = sidecars.iter().map(patches_of).collect_vec();
    let shared = patches.iter().cloned().reduce(|shared, own| &shared & &own).unwrap_or_default();
    patches.iter().map(|own| *own == shared).collect()
}

fn can_hide_a_change(patch: &Patch) -> bool {
    [Context::Any, Context::SidecarOutbound].contains(&patch.matches.context)
        && ![ApplyTo::HttpFilter, ApplyTo::ExtensionConfig].contains(&patch.apply_to)
}
