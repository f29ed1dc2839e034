//! Which proxy of the new side is which of the old.

use std::collections::{BTreeSet, HashSet};

use chainproof_mesh::inventory::{self, Hints, Member, infer};
use chainproof_mesh::{Proxy, Role};
use chainproof_resources::written_labels;

use super::change::Cause;
use super::matching::{Unpaired, services_of};
use super::old_and_new::OldAndNew;
use super::sides::{Side, Sides};

/// One proxy, or one direction of a sidecar. It is missing on a side where its workload is, or has no proxy.
#[derive(Clone)]
pub struct Pair {
    /// The workload's `<namespace>/<name>`, unless the proxy is assumed.
    pub workload: Option<String>,
    pub old: Option<Proxy>,
    pub new: Option<Proxy>,
    /// The new one, or else the old.
    pub latest: Proxy,
    pub(super) declared_at: Option<Cause>,
}

impl Pair {
    pub(super) fn unnamed(old: Proxy, new: Proxy) -> Self {
        Self { workload: None, latest: new.clone(), old: Some(old), new: Some(new), declared_at: None }
    }

    fn of_members(OldAndNew { old, new }: OldAndNew<Member>) -> Self {
        let workload = [&new, &old].into_iter().find(|member| !member.is_assumed).map(Member::id);
        Self { workload, ..Self::unnamed(old.proxy, new.proxy) }
    }

    /// For a proxy that only the new side has. `None` if it is only a guess.
    fn added(member: Member) -> Option<Self> {
        let id = member.id();
        let declared_at = Some(Cause::named(format!("workload {id}"), member.location.as_ref()?));
        Some(Self { workload: Some(id), old: None, new: Some(member.proxy.clone()), latest: member.proxy, declared_at })
    }

    /// For a proxy that only the old side has. `None` if it is only a guess.
    fn gone(member: Member) -> Option<Self> {
        let added = Self::added(member)?;
        let declared_at = added.declared_at.map(|cause| Cause { is_old_line: true, ..cause });
        Some(Self { old: added.new, new: None, declared_at, ..added })
    }

    /// The old and the new proxy, if both sides have it.
    pub fn both(&self) -> Option<OldAndNew<&Proxy>> {
        Some(OldAndNew { old: self.old.as_ref()?, new: self.new.as_ref()? })
    }
}

impl Side<'_> {
    /// Those of the role that the hints name, if they name one, and then also in their namespace.
    fn members(&self) -> Vec<Member> {
        let Hints { role, namespace, .. } = self.hints;
        let mut members = inventory::proxies(self.mesh, self.hints);
        if let Some(role) = role {
            let is_at_home = |member: &Member| namespace.as_ref().is_none_or(|only| *only == member.proxy.namespace);
            members.retain(|member| member.proxy.role == *role && is_at_home(member));
        }
        members
    }

    /// The same pod under this side's control plane, which gives it its own version and default labels.
    fn counterpart(&self, proxy: &Proxy) -> Proxy {
        let (namespace, labels) = (Some(proxy.namespace.clone()), Some(proxy.labels.clone()));
        infer(self.mesh, &Hints { role: Some(proxy.role), namespace, labels, ..self.hints.clone() })
    }
}

/// Every proxy of either side, or the one that the hints single out.
pub(super) fn pair_up(sides: &Sides) -> Vec<Pair> {
    let (old, new) = match sides.old.hints.labels {
        Some(_) => Default::default(),
        None => rayon::join(|| sides.old.members(), || sides.new.members()),
    };
    if old.is_empty() && new.is_empty() {
        return named(sides);
    }
    // First those that agree in everything, then the renamed, the relabelled, and those of which only the Service stays.
    let mut members = Unpaired { meshes: sides.meshes(), left: OldAndNew { old, new } };
    let place = |member: &Member| (member.proxy.namespace.clone(), member.proxy.role);
    let mut paired = members.take(|member, _| Some((place(member), member.name.clone(), member.proxy.labels.clone())));
    paired.extend(members.take(|member, _| Some((place(member), written_labels(&member.proxy.labels)))));
    paired.extend(members.take(|member, _| Some((place(member), member.is_assumed, member.name.clone()))));
    paired.extend(members.take(|member, mesh| {
        let workload = mesh.pod_of(&member.proxy).filter(|_| !member.is_assumed)?;
        Some((place(member), services_of(mesh, workload.meta.as_ref()?)?))
    }));
    let mut pairs: Vec<_> = paired.into_iter().map(Pair::of_members).collect();
    let OldAndNew { old, new } = members.left;

    // A guess says nothing of whether the pod exists, so it is taken to exist on both sides.
    let mut guessed = BTreeSet::new();
    for member in old.iter().chain(&new).filter(|member| member.location.is_none()) {
        guessed.insert((sides.old.counterpart(&member.proxy), sides.new.counterpart(&member.proxy)));
    }
    if !guessed.is_empty() {
        let paired: HashSet<_> = pairs.iter().filter_map(Pair::both).collect();
        guessed.retain(|(old, new)| !paired.contains(&OldAndNew { old, new }));
    }
    pairs.extend(old.into_iter().filter_map(Pair::gone));
    pairs.extend(new.into_iter().filter_map(Pair::added));
    pairs.extend(guessed.into_iter().map(|(was, now)| Pair::unnamed(was, now)));
    pairs.sort_by(|a, b| {
        (&a.latest.namespace, &a.workload, &a.latest).cmp(&(&b.latest.namespace, &b.workload, &b.latest))
    });
    pairs
}

/// The proxy that the hints describe. Of a sidecar that is both directions unless the hints name one.
fn named(sides: &Sides) -> Vec<Pair> {
    let hints = sides.old.hints;
    let proxy = infer(sides.old.mesh, hints);
    let is_whole_sidecar = proxy.role.is_sidecar() && hints.role.is_none();
    let roles = if is_whole_sidecar { vec![Role::SidecarInbound, Role::SidecarOutbound] } else { vec![proxy.role] };
    let in_role = |role| {
        let was = Proxy { role, ..proxy.clone() };
        // A workload has the labels that its side gives it.
        let now = Proxy { labels: sides.new.hints.labels.clone().unwrap_or(was.labels.clone()), ..was.clone() };
        let name = hints.workload.as_ref().and_then(|written| written.rsplit('/').next());
        let workload = name.map(|name| format!("{}/{name}", was.namespace));
        Pair { workload, ..Pair::unnamed(sides.old.counterpart(&was), sides.new.counterpart(&now)) }
    };
    roles.into_iter().map(in_role).collect()
}
