//! What in a comparison can fail the gate, once the intended edits are set aside.

use chainproof_analysis::diff::{Admission, Cause, Change, Comparison, Risk, Unjudged};
use chainproof_observe::review::{Effect, PathChange, RequestChange, Review};

#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub comparison: &'a Comparison,
    pub review: Option<&'a Review>,
    pub unjudged: &'a [Unjudged],
    /// The resources whose edits are intended, as reports name them.
    pub accepted: &'a [String],
}

impl<'a> Gate<'a> {
    pub fn has_unjudged(self) -> bool {
        self.unjudged.iter().any(|unjudged| !self.accepts(&unjudged.cause))
    }

    pub fn has_changes(self) -> bool {
        self.changes().next().is_some() || self.admissions().next().is_some() || self.changes_requests()
    }

    /// Whether who gets in changes, or Envoy no longer serves a config.
    pub fn changes_access(self) -> bool {
        self.changes().any(|change| change.risk == Risk::Access && !change.is_implied)
            || self.admissions().next().is_some()
            || self.paths().any(|path| path.effect == Effect::Opens)
            || self.requests().any(|request| request.effect() == Effect::Opens)
            || self.has_new_refusal()
    }

    /// Whether something that was served now fails.
    pub fn has_outage(self) -> bool {
        self.paths().any(|path| path.effect == Effect::Breaks)
            || self.requests().any(|request| request.is_outage)
            || self.has_new_refusal()
    }

    /// No stranger is sent to ztunnel, so a change to its rules counts as one to some request.
    pub fn changes_requests(self) -> bool {
        self.paths().next().is_some()
            || self.requests().next().is_some()
            || self.admissions().any(|one| one.change.aspect.is_ztunnels_rule())
            || self.has_new_refusal()
    }

    /// Whether a report names this resource as a cause.
    pub fn names(self, resource: &str) -> bool {
        let all = Self { accepted: &[], ..self };
        let mut causes = (all.changes().flat_map(Change::causes))
            .chain(all.admissions().flat_map(|one| &one.change.because))
            .chain(all.paths().flat_map(|path| &path.because))
            .chain(all.requests().flat_map(|request| &request.because))
            .chain(all.unjudged.iter().flat_map(|unjudged| &unjudged.cause));
        causes.any(|cause| cause.resource == resource)
    }

    /// Only what has causes, and none but accepted ones.
    fn accepts<'c>(self, causes: impl IntoIterator<Item = &'c Cause>) -> bool {
        // Where the search gave up, a line that is no edit's stands in for an unknown one.
        let is_sure = |cause: &Cause| cause.edit.is_some() || !self.comparison.has_unsettled_causes;
        let mut causes = causes.into_iter().peekable();
        causes.peek().is_some() && causes.all(|cause| is_sure(cause) && self.accepted.contains(&cause.resource))
    }

    /// Nobody intends that, so it cannot be accepted.
    fn has_new_refusal(self) -> bool {
        self.review.is_some_and(Review::has_new_refusal)
    }

    fn changes(self) -> impl Iterator<Item = &'a Change> {
        let all = self.comparison.groups.iter().flat_map(|group| &group.changes);
        all.filter(move |change| change.counts() && !self.accepts(change.causes()))
    }

    fn admissions(self) -> impl Iterator<Item = &'a Admission> {
        self.comparison.admissions.iter().filter(move |one| !self.accepts(&one.change.because))
    }

    fn paths(self) -> impl Iterator<Item = &'a PathChange> {
        let all = self.review.into_iter().flat_map(|review| &review.paths.changes);
        all.filter(move |path| !self.accepts(&path.because))
    }

    fn requests(self) -> impl Iterator<Item = &'a RequestChange> {
        let all = self.review.into_iter().flat_map(|review| &review.changes);
        all.filter(move |request| !self.accepts(&request.because))
    }
}
