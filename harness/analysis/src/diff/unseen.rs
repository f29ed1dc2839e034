//! The edits whose effect a comparison of plans cannot show.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Kind, Meta};
use serde::Serialize;

use super::causes::Causes;
use super::edits::{Edit, Edits};
use super::{Cause, Group, Pair, Sides, Verb};

/// An edit that may change what happens to a request, with no evidence either way.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Unjudged {
    /// `None` where no line can be named.
    #[serde(flatten)]
    pub cause: Option<Cause>,
    pub reason: String,
}

/// A finding that says that a part of one side has no part in its plan.
struct Gap<'a> {
    finding: &'a Finding,
    /// `None` in an object of a kind that is not planned.
    holder: Option<&'a Meta>,
    /// The edit to the holder.
    edit: Option<&'a Edit>,
}

/// What the model does not read of the edited resources, and of other objects in files that differ.
pub(super) struct Gaps<'a> {
    old: Vec<Gap<'a>>,
    new: Vec<Gap<'a>>,
}

/// Picks one of a mesh's lists.
type Findings = fn(&Mesh) -> &[Finding];

impl<'a> Gaps<'a> {
    pub fn find(edits: &'a Edits, old: &'a Mesh, new: &'a Mesh, among: Findings) -> Self {
        Self { old: gaps_of(old, new, edits, among), new: gaps_of(new, old, edits, among) }
    }

    /// What both sides say is given once, at its new line.
    pub fn findings(&self) -> Vec<Finding> {
        let said: HashSet<_> = self.new.iter().map(|gap| &gap.finding.message).collect();
        let gone = self.old.iter().filter(|gap| !said.contains(&gap.finding.message));
        gone.chain(&self.new).map(|gap| gap.finding.clone()).collect()
    }

    /// Those in which the sides differ.
    pub fn edited(&self, sides: &Sides, proxies: &[Pair]) -> Vec<Unjudged> {
        let hints = sides.new.hints;
        let is_narrowed = hints.role.is_some() || hints.labels.is_some() || hints.workload.is_some();
        let matters = |gap: &&Gap| {
            let is_reached = |edit: &Edit| proxies.iter().any(|pair| edit.reaches(&pair.latest));
            gap.may_have_effect() && (!is_narrowed || gap.edit.is_none_or(is_reached))
        };
        let come: Vec<_> = without_counterpart(&self.new, &self.old).filter(matters).collect();
        let said: HashSet<_> = come.iter().map(|gap| gap.place()).collect();
        let gone = without_counterpart(&self.old, &self.new).filter(matters).filter(|gap| !said.contains(&gap.place()));
        come.iter().map(|gap| gap.unjudged(false)).chain(gone.map(|gap| gap.unjudged(true))).collect()
    }
}

impl Gap<'_> {
    /// What the control plane refuses or ignores has none, unless a tool such as Flux first fills in its variables.
    fn may_have_effect(&self) -> bool {
        match self.finding.code {
            Code::NotModelled | Code::UnknownType => true,
            Code::InvalidResource => self.holder.is_some_and(|meta| meta.manifest.spec().to_string().contains("${")),
            _ => false,
        }
    }

    /// Its resource and its field.
    fn place(&self) -> (Option<String>, &str) {
        (self.holder.map(Meta::to_string), &self.finding.message)
    }

    fn unjudged(&self, is_old_line: bool) -> Unjudged {
        let at = &self.finding.at;
        let cause = match self.holder {
            Some(meta) => Cause::in_resource(meta, at),
            None => Cause::named(at.file.name.clone(), at),
        };
        let edit = Some(self.edit.map_or(Verb::Changed, Edit::verb));
        let reason = self.finding.message.trim_start_matches(&format!("in {}, ", cause.resource)).to_owned();
        Unjudged { cause: Some(Cause { edit, is_old_line, ..cause }), reason }
    }
}

/// A part has a counterpart if it has the same value in the same field, or in a list item that has only moved.
fn without_counterpart<'g, 'a>(own: &'g [Gap<'a>], other: &'g [Gap<'a>]) -> impl Iterator<Item = &'g Gap<'a>> {
    let in_place = |gap: &'g Gap| Some((gap.place(), &gap.finding.part.as_ref()?.value));
    let in_item = |gap: &'g Gap| Some((gap.holder?.to_string(), gap.finding.part.as_ref()?.list_item.as_ref()?));
    let places: HashSet<_> = other.iter().filter_map(in_place).collect();
    let items: HashSet<_> = other.iter().filter_map(in_item).collect();
    own.iter().filter(move |gap| {
        !in_place(gap).is_some_and(|key| places.contains(&key)) && !in_item(gap).is_some_and(|key| items.contains(&key))
    })
}

fn gaps_of<'a>(mesh: &'a Mesh, other: &Mesh, edits: &'a Edits, among: Findings) -> Vec<Gap<'a>> {
    fn unread(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
        findings.iter().filter(|finding| finding.code.leaves_out())
    }
    fn files(findings: &[Finding]) -> HashMap<usize, &str> {
        unread(findings).map(|finding| (Arc::as_ptr(&finding.at.file).addr(), finding.at.file.text.as_str())).collect()
    }
    let mut differing = files(among(mesh));
    if differing.is_empty() {
        return Vec::new();
    }
    let other_texts: HashSet<_> = files(among(other)).into_values().collect();
    differing.retain(|_, text| !other_texts.contains(text));

    let edit_of: HashMap<_, _> =
        edits.all.iter().map(|edit| ((edit.latest.kind, &edit.latest.namespace, &edit.latest.name), edit)).collect();
    // By file and first line. Of several that start on one line, an edited one is kept.
    let mut holders = BTreeMap::new();
    for meta in &mesh.resources {
        let span = meta.document().span();
        let start = (Arc::as_ptr(&meta.locate("").file).addr(), *span.start());
        let edit = edit_of.get(&(meta.kind, &meta.namespace, &meta.name)).copied();
        if edit.is_some() || !holders.contains_key(&start) {
            holders.insert(start, (*span.end(), &**meta, edit));
        }
    }
    let gap = |finding: &'a Finding| {
        let file = Arc::as_ptr(&finding.at.file).addr();
        let line = finding.at.line;
        match holders.range((file, 0)..=(file, line)).next_back().filter(|(_, (end, ..))| line <= *end) {
            Some((_, &(_, holder, edit))) => edit.is_some().then_some(Gap { finding, holder: Some(holder), edit }),
            None => differing.contains_key(&file).then_some(Gap { finding, holder: None, edit: None }),
        }
    };
    unread(among(mesh)).filter_map(gap).collect()
}

/// Workloads and their like are left out, since most edits to them are not meant for the mesh.
pub(super) fn untraced(edits: &Edits, causes: &Causes, groups: &[Group]) -> Vec<Cause> {
    let changes = groups.iter().flat_map(|group| &group.changes);
    let traced: HashSet<_> = changes.filter_map(|change| Some(&change.cause.as_ref()?.resource)).collect();
    let is_for_mesh = |index: &usize| {
        let meta = &edits.all[*index].latest;
        let version = chainproof_xds::proto::text(&meta.document().value()["apiVersion"]);
        meta.kind == Kind::Ingress
            || ["istio.io/", "higress.io/", "gateway.networking"].iter().any(|group| version.contains(group))
    };
    let first_lines = (0..edits.all.len()).filter(is_for_mesh).map(|index| causes.of_edit(index));
    first_lines.filter(|cause| !traced.contains(&cause.resource)).cloned().collect()
}

/// The edits to policies that apply to ambient pods. No Envoy enforces those.
pub(super) fn left_to_ztunnel(edits: &Edits, causes: &Causes, meshes: [&Mesh; 2]) -> Vec<Unjudged> {
    const MODE: &str = "istio.io/dataplane-mode";
    let is_ambient = |meta: &&Arc<Meta>| {
        meta.manifest.labels.get(MODE).is_some_and(|mode| mode == "ambient")
            || meta.manifest.spec()["template"]["metadata"]["labels"][MODE] == "ambient"
    };
    let enrolled = meshes.iter().flat_map(|mesh| &mesh.resources).filter(is_ambient);
    let namespaces: HashSet<_> =
        enrolled.map(|meta| if meta.kind == Kind::Namespace { &meta.name } else { &meta.namespace }).collect();
    let is_ztunnels = |meta: &Arc<Meta>| {
        let spec = meta.manifest.spec();
        let is_mesh_wide = meshes.iter().any(|mesh| mesh.root_namespace == meta.namespace);
        matches!(meta.kind, Kind::AuthorizationPolicy | Kind::PeerAuthentication)
            && spec.get("targetRef").or(spec.get("targetRefs")).is_none()
            && (namespaces.contains(&meta.namespace) || (is_mesh_wide && !namespaces.is_empty()))
    };
    let has_new_rules = |edit: &Edit| {
        edit.old.as_ref().map(|meta| meta.manifest.spec()) != edit.new.as_ref().map(|meta| meta.manifest.spec())
    };
    let found = edits.all.iter().enumerate();
    let found = found.filter(|(_, edit)| edit.old.iter().chain(&edit.new).any(is_ztunnels) && has_new_rules(edit));
    let reason = "for ambient pods ztunnel enforces it, and ztunnel is not modelled";
    found.map(|(index, _)| Unjudged { cause: Some(causes.of_edit(index).clone()), reason: reason.to_owned() }).collect()
}
