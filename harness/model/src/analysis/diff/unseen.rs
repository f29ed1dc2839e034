//! The edits whose effect a comparison of plans cannot show.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::causes::Causes;
use super::edits::Edits;
use super::{Cause, Group};
use crate::finding::Finding;
use crate::manifest::{Kind, Mesh};

/// What the model does not read of the edited resources, and the resources of other kinds in files that differ.
pub(super) fn left_out(edits: &Edits, old: &Mesh, new: &Mesh) -> Vec<Finding> {
    let unread =
        |mesh: &Mesh| Vec::from_iter(mesh.findings.iter().filter(|finding| finding.code.leaves_out()).cloned());
    let sides = [(old, unread(old)), (new, unread(new))];
    let files = sides.each_ref().map(|(_, findings)| {
        HashMap::<_, _>::from_iter(
            findings.iter().map(|finding| (Arc::as_ptr(&finding.at.file), finding.at.file.text.as_str())),
        )
    });
    let edited: HashSet<_> = edits.all.iter().map(|edit| Arc::as_ptr(&edit.latest)).collect();
    let mut found = Vec::new();
    for (side, (mesh, findings)) in sides.iter().enumerate().filter(|(_, (_, findings))| !findings.is_empty()) {
        let other_texts: HashSet<_> = files[1 - side].values().collect();
        let differing: HashSet<_> =
            files[side].iter().filter(|(_, text)| !other_texts.contains(text)).map(|(file, _)| *file).collect();
        // By file and first line: the last line, and whether any resource that starts there is edited.
        let mut resources = BTreeMap::new();
        for meta in &mesh.resources {
            let (file, span) = (Arc::as_ptr(&meta.locate("").file), meta.document().span());
            resources.entry((file, *span.start())).or_insert((*span.end(), false)).1 |=
                edited.contains(&Arc::as_ptr(meta));
        }
        let may_have_changed = |finding: &&Finding| {
            let (file, line) = (Arc::as_ptr(&finding.at.file), finding.at.line);
            let holder = resources.range((file, 0)..=(file, line)).next_back().filter(|(_, (end, _))| line <= *end);
            holder.map_or(differing.contains(&file), |(_, (_, is_edited))| *is_edited)
        };
        found.push(Vec::from_iter(findings.iter().filter(may_have_changed).cloned()));
    }
    // What both sides say is given once, at its new line.
    let latest = found.pop().unwrap_or_default();
    let said: HashSet<_> = latest.iter().map(|finding| finding.message.clone()).collect();
    found.into_iter().flatten().filter(|finding| !said.contains(&finding.message)).chain(latest).collect()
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
