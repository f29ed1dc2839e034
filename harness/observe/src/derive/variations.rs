//! The forms of one client's request that a chain on its path could treat differently.

use chainproof_planner::config::{Chain, Peer};
use chainproof_resources::names::{JWT_AUTHN_TYPE, RBAC_TYPE};
use chainproof_xds::view::VirtualHost;

use super::partial::{PartialRequest, distinct};
use super::policies::{self, Rule};
use super::{Combinations, complete};
use crate::Request;

/// A request for each route of the virtual host, and for each rule of the chain's policies. The client and the host
/// stay as they are in `base`.
pub fn variations(base: &Request, chain: &Chain, virtual_host: Option<VirtualHost>) -> Vec<Request> {
    let configs = |message| {
        chain.http_filters().iter().filter(move |filter| filter.config_type() == message).map(|filter| filter.config())
    };
    let providers =
        configs(JWT_AUTHN_TYPE).filter_map(|config| config["providers"].as_object()).flat_map(|all| all.values());
    let tokens: Vec<_> = providers.flat_map(policies::tokens).collect();
    let routes = virtual_host
        .into_iter()
        .flat_map(VirtualHost::routes)
        .flat_map(|route| PartialRequest::routes(route.matches()));
    let of_rule = |Rule { operations, callers }| {
        let callers = [vec![PartialRequest::default()], callers].concat();
        Combinations { operations, callers }.all()
    };
    let rules = configs(RBAC_TYPE).flat_map(policies::policies).map(Rule::of).flat_map(of_rule);
    let for_client = |partial| PartialRequest { port: None, host: None, from: Peer::default(), ..partial };
    let partials = distinct(routes.chain(rules).map(for_client));
    partials.into_iter().filter_map(|partial| complete(base.clone(), partial, &tokens)).collect()
}

/// Requests that just miss this one, by their method or their path.
pub fn near_misses(request: &Request) -> Vec<Request> {
    alter(request, |partial| partial.neighbours().into())
}

/// The same request, with its path spelt in other ways.
pub fn respellings(request: &Request) -> Vec<Request> {
    alter(request, PartialRequest::respelt)
}

fn alter(request: &Request, others: impl Fn(&PartialRequest) -> Vec<PartialRequest>) -> Vec<Request> {
    let line = PartialRequest {
        method: Some(request.method.to_string()),
        path: Some(request.path.path().to_owned()),
        query: request.path.query().map(str::to_owned).into_iter().collect(),
        ..PartialRequest::default()
    };
    others(&line).into_iter().filter_map(|other| complete(request.clone(), other, &[])).collect()
}
