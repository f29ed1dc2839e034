//! Edits to the parts of the input that the model does not read, so that no plan shows their effect.

use std::collections::{BTreeMap, HashMap, HashSet};

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Meta, ResourceId};
use serde_json::Value;

use super::change::{Cause, Unjudged, Verb, Version};
use super::edits::{Edit, Edits};
use super::pairs::Pair;
use super::sides::Sides;
use crate::file_id::FileId;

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

impl<'a> Gaps<'a> {
    pub fn find(edits: &'a Edits, old: &'a Mesh, new: &'a Mesh) -> Self {
        Self { old: gaps_of(old, new, edits), new: gaps_of(new, old, edits) }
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
        come.iter().map(|gap| gap.unjudged(Version::New)).chain(gone.map(|gap| gap.unjudged(Version::Old))).collect()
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
    fn place(&self) -> (Option<ResourceId>, &str) {
        (self.holder.map(Meta::id), &self.finding.message)
    }

    fn unjudged(&self, version: Version) -> Unjudged {
        let at = &self.finding.at;
        let cause = match self.holder {
            Some(meta) => Cause::in_resource(meta, at),
            None => Cause::named(at.file.name.clone(), at),
        };
        let verb = self.edit.map_or(Verb::Changed, Edit::verb);
        let reason = self.finding.message.trim_start_matches(&format!("in {}, ", cause.resource)).to_owned();
        Unjudged { cause: Some(cause.edited(verb, version)), reason }
    }
}

/// A part has a counterpart if it has the same value in the same field, or in a list item that has only moved.
fn without_counterpart<'g, 'a>(own: &'g [Gap<'a>], other: &'g [Gap<'a>]) -> impl Iterator<Item = &'g Gap<'a>> {
    let in_place = |gap: &'g Gap| Some((gap.place(), &gap.finding.part.as_ref()?.value));
    let in_item = |gap: &'g Gap| Some((gap.holder?.id(), gap.finding.part.as_ref()?.list_item.as_ref()?));
    let places: HashSet<_> = other.iter().filter_map(in_place).collect();
    let items: HashSet<_> = other.iter().filter_map(in_item).collect();
    own.iter().filter(move |gap| {
        !in_place(gap).is_some_and(|key| places.contains(&key)) && !in_item(gap).is_some_and(|key| items.contains(&key))
    })
}

/// The gaps of `mesh` that are in an edited resource, or in no resource and in a file that `other` lacks.
fn gaps_of<'a>(mesh: &'a Mesh, other: &Mesh, edits: &'a Edits) -> Vec<Gap<'a>> {
    let mut differing_files = files_with_gaps(&mesh.findings);
    if differing_files.is_empty() {
        return Vec::new();
    }
    let other_texts: HashSet<_> = files_with_gaps(&other.findings).into_values().collect();
    differing_files.retain(|_, text| !other_texts.contains(text));

    let holders = holders_by_start(mesh, edits);
    let mut gaps = Vec::new();
    for finding in left_out(&mesh.findings) {
        let at = finding.at.in_resource();
        let file = FileId::of(at);
        let line = at.line;
        let nearest = holders.range((file, 0)..=(file, line)).next_back().map(|(_, holder)| holder);
        match nearest.filter(|holder| line <= holder.last_line) {
            Some(&Holder { meta, edit, .. }) if edit.is_some() => gaps.push(Gap { finding, holder: Some(meta), edit }),
            None if differing_files.contains_key(&file) => gaps.push(Gap { finding, holder: None, edit: None }),
            _ => {}
        }
    }
    gaps
}

fn left_out(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
    findings.iter().filter(|finding| finding.code.leaves_out())
}

/// A file's text, and the parts that are left out. Kustomize or Helm can change those and leave the text as it is.
#[derive(Default, PartialEq, Eq, Hash)]
struct Content<'a> {
    text: &'a str,
    parts: Vec<&'a Value>,
}

fn files_with_gaps(findings: &[Finding]) -> HashMap<FileId, Content<'_>> {
    let mut files: HashMap<_, Content> = HashMap::new();
    for finding in left_out(findings) {
        let at = finding.at.in_resource();
        let content = files.entry(FileId::of(at)).or_default();
        content.text = &at.file.text;
        content.parts.extend(finding.part.as_ref().map(|part| &part.value));
    }
    files
}

struct Holder<'a> {
    meta: &'a Meta,
    edit: Option<&'a Edit>,
    last_line: u32,
}

/// The resources by their file and first line. Of several that start on one line, an edited one is kept.
fn holders_by_start<'a>(mesh: &'a Mesh, edits: &'a Edits) -> BTreeMap<(FileId, u32), Holder<'a>> {
    let edits_by_id: HashMap<_, _> = edits.all.iter().map(|edit| (edit.latest.id(), edit)).collect();
    let mut holders = BTreeMap::new();
    for meta in &mesh.resources {
        let lines = meta.document().span();
        let start = (FileId::of(&meta.locate("")), *lines.start());
        let edit = edits_by_id.get(&meta.id()).copied();
        if edit.is_some() || !holders.contains_key(&start) {
            holders.insert(start, Holder { meta, edit, last_line: *lines.end() });
        }
    }
    holders
}
