//! Of a proxy's changes, those that bear most on one request.

use chainproof_analysis::diff::{Cause, Change, Comparison, Object, OldAndNew};
use chainproof_resources::Kind;
use chainproof_resources::names::ROUTER;

use crate::{Observation, Request};

pub(super) struct Candidates<'a>(Vec<&'a Change>);

impl<'a> Candidates<'a> {
    pub fn for_proxy(comparison: &'a Comparison, proxy: usize) -> Self {
        let groups = comparison.groups.iter().filter(|group| group.sites.iter().any(|site| site.proxy == proxy));
        Self(groups.flat_map(|group| &group.changes).filter(|change| change.cause.is_some()).collect())
    }

    pub fn of(&self, request: &Request, seen: &OldAndNew<Option<Observation>>) -> Vec<Cause> {
        let rank = |change: &Change| seen.as_ref().each().map(|side| bearing(change, request, side.as_ref())).max();
        let best = self.0.iter().map(|change| rank(change)).max();
        let closest = self.0.iter().filter(|change| Some(rank(change)) == best);
        let mut causes: Vec<_> = closest.flat_map(|change| change.causes()).cloned().collect();
        causes.sort();
        causes.dedup_by(|a, b| a.resource == b.resource);
        causes
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bearing {
    SameProxy,
    SameHost,
    SameRoute,
    /// It changes what turned the request away.
    Answered,
    /// Envoy named its resource, or it switches the answering filter on this route.
    Named,
}

fn bearing(change: &Change, request: &Request, seen: Option<&Observation>) -> Bearing {
    let (name, path) = (change.what.name(), change.what.path().unwrap_or_default());
    let is_of_listener = matches!(change.object, Some(Object::Listener | Object::FilterChain));
    let Some((seen, answering)) = seen.and_then(|seen| Some((seen, seen.answered_by()?))) else {
        return if is_of_listener { Bearing::Answered } else { Bearing::SameProxy };
    };
    let is_named = change.causes().filter_map(|cause| cause.id.as_ref()).any(|id| {
        id.kind == Kind::AuthorizationPolicy
            && seen.details.contains(&format!("ns[{}]-policy[{}]", id.namespace, id.name))
    });
    let is_same_action = change.action.as_deref() == seen.rbac_action().map(|action| action.word());
    let is_on_host = request.connection.hostname().is_some_and(|host| name.contains(host));
    let is_on_route = !seen.route.is_empty() && name.starts_with(&format!("{} of ", seen.route));
    match () {
        () if is_named || (is_on_route && path.contains("typed_per_filter_config")) => Bearing::Named,
        () if answering != ROUTER && name == answering && is_same_action => Bearing::Answered,
        () if is_on_route || name == seen.cluster => Bearing::SameRoute,
        () if is_on_host => Bearing::SameHost,
        () => Bearing::SameProxy,
    }
}
