//! The answer of `diff`: its headline, and what it does not cover.

use std::collections::HashSet;

use chainproof_analysis::diff::{Aspect, Comparison, Unjudged};
use chainproof_observe::path::Gaps;
use chainproof_observe::review::{Review, unjudged};
use chainproof_resources::dialect::ControlPlane;
use chainproof_scenario::answers::diff::{Labels, Versions};
use chainproof_scenario::answers::gate::Gate;
use chainproof_text::plural;
use itertools::Itertools;

use super::changes;

pub struct DiffReport<'a> {
    /// `None` for plain manifests.
    pub environment: Option<String>,
    pub dialect: &'static str,
    /// The other side's control plane.
    pub to: String,
    /// Such as `from old/ in istio-1.30 to new/ in istio-1.30`.
    pub sides: String,
    pub comparison: &'a Comparison,
    pub review: Option<&'a Review>,
    pub unjudged: Vec<Unjudged>,
    /// What the reader must know about either side.
    pub notes: Vec<String>,
    /// The resources whose edits are intended.
    pub accepted: Vec<String>,
}

/// One kind of thing that the answer does not cover.
pub struct Caveats {
    pub heading: &'static str,
    pub entries: Vec<String>,
}

impl<'a> DiffReport<'a> {
    pub fn of_versions(versions: &Versions, comparison: &'a Comparison, review: Option<&'a Review>) -> Self {
        let from = versions.old.mesh.control_plane.to_string();
        let to = versions.new.mesh.control_plane.to_string();
        let sides = match &versions.labels {
            None => format!("from {from} to {to}"),
            Some(Labels { old, new }) if from == to => format!("from {old} to {new}, in {from}"),
            Some(Labels { old, new }) => format!("from {old} in {from} to {new} in {to}"),
        };
        let environment = versions.new.environment.clone();
        let sides = environment.iter().fold(sides, |sides, name| format!("{sides}, for {name}"));
        Self {
            environment,
            dialect: versions.old.mesh.control_plane.dialect.name,
            to,
            sides,
            comparison,
            review,
            unjudged: unjudged(comparison, review),
            notes: [versions.notes.clone(), versions.new.inputs.notes()].concat(),
            accepted: Vec::new(),
        }
    }

    pub fn against_real(model: &ControlPlane, comparison: &'a Comparison, notes: Vec<String>) -> Self {
        let to = "the real control plane".to_owned();
        let sides = format!("from {model} to {to}");
        Self {
            environment: None,
            dialect: model.dialect.name,
            to,
            sides,
            comparison,
            review: None,
            unjudged: Vec::new(),
            notes,
            accepted: Vec::new(),
        }
    }

    /// Whether nothing changes, and no edit is in doubt.
    pub fn is_quiet(&self) -> bool {
        let gate = Gate { accepted: &[], ..self.gate() };
        !gate.has_changes() && !gate.has_unjudged()
    }

    pub fn gate(&self) -> Gate<'_> {
        Gate { comparison: self.comparison, review: self.review, unjudged: &self.unjudged, accepted: &self.accepted }
    }

    /// Those of the accepted resources that cause something.
    pub fn accepted_causes(&self) -> Vec<String> {
        self.accepted.iter().filter(|resource| self.gate().names(resource)).cloned().collect()
    }

    /// The first says `Passes` or `Fails`, with what that rests on. With requests there is a second.
    pub fn headlines(&self, passes: bool) -> (String, Option<String>) {
        let verdict = if passes { "Passes" } else { "Fails" };
        let rests_on_configs = !passes && self.unjudged.is_empty() && !self.review.is_some_and(Review::differs);
        let (first, second) = match self.request_headline() {
            Some(of_requests) if !rests_on_configs => (of_requests, Some(self.headline())),
            of_requests => (self.headline(), of_requests),
        };
        (format!("{verdict}: {first}"), second)
    }

    pub fn all_notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        let idle = self.accepted.iter().filter(|resource| !self.gate().names(resource));
        notes.extend(idle.map(|resource| format!("{resource} is accepted, but causes nothing")));
        if self.comparison.has_unsettled_causes {
            notes
                .push("some changes name no edit, since the search for it ended early. Compare fewer edits".to_owned());
        }
        if !self.comparison.abridged.is_empty() {
            let sidecars = plural(self.comparison.abridged.len(), "sidecar");
            notes.push(format!(
                "for {sidecars}, only some of the services that change are named. With --workload, each is"
            ));
        }
        // The other gaps of the paths are those of their proxies, which have their own headings.
        let mut gaps = Gaps::default();
        if let Some(review) = self.review {
            gaps.newer_envoy.clone_from(&review.newer_envoy);
            gaps.has_ambient = review.paths.gaps.has_ambient;
            gaps.network_policies.clone_from(&review.paths.gaps.network_policies);
        }
        gaps.has_ambient |= self.comparison.admissions.iter().any(|one| one.change.aspect != Aspect::Identity);
        notes.extend(gaps.notes());
        notes
    }

    pub fn proxy_count(&self) -> usize {
        self.comparison.count(0..self.comparison.proxies.len())
    }

    /// Such as `on 1 of 42 proxies`.
    pub(super) fn extent(&self, changed: usize) -> String {
        match (changed, self.proxy_count()) {
            (0, 1) => "on the 1 proxy".to_owned(),
            (0, all) => format!("on any of {all} proxies"),
            (_, 1) => "on 1 of 1 proxy".to_owned(),
            (_, all) => format!("on {changed} of {all} proxies"),
        }
    }

    /// Such as `2 changes, on 1 of 42 proxies`.
    pub fn headline(&self) -> String {
        let counted = self.comparison.groups.iter().filter(|group| group.counts());
        let count = counted.map(|group| changes::lines(group).len()).sum();
        let changed = self.comparison.count(self.comparison.changed());
        let of_proxies = format!("{}, {}", plural(count, "change"), self.extent(changed));
        let admissions = self.comparison.admissions.len();
        let found = match (admissions, count) {
            (0, _) => of_proxies,
            (_, 0) => format!("{} to who gets in, and none to a proxy", plural(admissions, "change")),
            _ => format!("{of_proxies}, and {admissions} more to who gets in"),
        };
        match self.unjudged_headline() {
            Some(unjudged) if count + admissions == 0 => unjudged,
            Some(unjudged) => format!("{unjudged}. {found}"),
            None => found,
        }
    }

    pub(super) fn unjudged_headline(&self) -> Option<String> {
        let edits = self.unjudged.iter().map(|unjudged| &unjudged.cause).unique().count();
        (edits > 0).then(|| format!("{} could not be judged", plural(edits, "edit")))
    }

    fn unjudged_lines(&self) -> Vec<String> {
        let line = |Unjudged { cause, reason }: &Unjudged| match cause {
            Some(cause) => format!("{}: {reason}", changes::cause(cause)),
            None => reason.clone(),
        };
        self.unjudged.iter().map(line).collect()
    }

    /// The gaps in the input that were filled for a proxy or a request that changes.
    pub fn assumed(&self) -> Vec<&String> {
        self.comparison.assumed.iter().chain(self.review.into_iter().flat_map(|review| &review.assumed)).collect()
    }

    /// What the answer does not cover, each kind under a heading.
    pub fn caveats(&self) -> Vec<Caveats> {
        let Comparison { untraced, left_out, .. } = self.comparison;
        let causes = || self.unjudged.iter().filter_map(|unjudged| unjudged.cause.as_ref());
        let named_lines: HashSet<_> = causes().map(|cause| (&cause.file, cause.line)).collect();
        let of_paths = self.review.into_iter().flat_map(|review| &review.paths.changes).flat_map(|path| &path.because);
        let named_resources: HashSet<_> = causes().chain(of_paths).map(|cause| &cause.resource).collect();
        let untraced = untraced.iter().filter(|cause| !named_resources.contains(&cause.resource));
        let unread = left_out.iter().filter(|finding| !named_lines.contains(&(&finding.at.file.name, finding.at.line)));
        let unread = unread.map(|finding| format!("{} ({})", finding.message, finding.at));
        let kinds = [
            (changes::ACCEPTED, self.accepted_causes()),
            (changes::UNJUDGED, self.unjudged_lines()),
            ("Left out, so a change there would not show", unread.collect()),
            ("Edited, but no change was traced to it", untraced.map(changes::cause).collect()),
            (
                "What the requests could not show",
                self.review.map(|review| self.request_caveats(review)).unwrap_or_default(),
            ),
            ("Assumed", self.assumed().into_iter().cloned().collect()),
            ("Notes", self.all_notes()),
        ];
        let kinds = kinds.into_iter().map(|(heading, entries)| Caveats { heading, entries });
        kinds.filter(|caveats| !caveats.entries.is_empty()).collect()
    }
}
