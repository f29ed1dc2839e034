//! Of a proxy's changes, those that bear most on one request.

use chainproof_analysis::diff::{Cause, Change, Comparison, Object, OldAndNew, What};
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
        let clusters = seen.as_ref().map(|side| side.as_ref().map_or("", |seen| seen.cluster.as_str()));
        let rank = |change: &Change| {
            if leads_from_one_to_other(&change.what, clusters) {
                return Some(Bearing::Named);
            }
            seen.as_ref().each().map(|side| bearing(change, request, side.as_ref())).max()
        };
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
    /// Envoy named its resource or went where it says, or it switches the answering filter on this route.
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
    // Every TCP chain that comes or goes has a `tcp_proxy`, so that name tells nothing.
    let is_any_chains = change.is_implied && seen.reached_cluster().is_some();
    match () {
        () if is_named || (is_on_route && path.contains("typed_per_filter_config")) => Bearing::Named,
        () if answering != ROUTER && name == answering && is_same_action && !is_any_chains => Bearing::Answered,
        () if is_on_route || name == seen.cluster => Bearing::SameRoute,
        () if is_on_host => Bearing::SameHost,
        () => Bearing::SameProxy,
    }
}

/// Whether a route's destination changes just as the request's did. That tells even a route with no name.
fn leads_from_one_to_other(what: &What, clusters: OldAndNew<&str>) -> bool {
    matches!(what, What::Changed { path, from, to, .. }
        if path == "/route/cluster" && from == clusters.old && to == clusters.new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_is_told_by_both_of_its_destinations() {
        let name = "prefix /cart of *:80".to_owned();
        let what = What::Changed { name, path: "/route/cluster".into(), from: "cart".into(), to: "till".into() };
        for (old, new, is_its_route) in [("cart", "till", true), ("cart", "cart", false), ("web", "till", false)] {
            assert_eq!(leads_from_one_to_other(&what, OldAndNew { old, new }), is_its_route, "{old} to {new}");
        }
    }
}
