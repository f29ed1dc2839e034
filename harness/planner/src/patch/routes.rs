//! The passes over route configurations (P16 to P18, P26, D11).

use std::collections::{BTreeSet, HashSet};

use chainproof_resources::{ApplyTo, Operation};
use chainproof_xds::proto::take_list;
use chainproof_xds::scopes::{self, Joined, Scope};
use chainproof_xds::view::{Route, VirtualHost};
use serde_json::Value;

use super::anchor::Anchor;
use super::merge::merge_into;
use super::{Clause, Miss, NoOp, Outcomes, Sieve, Target};
use crate::generate::{InlineRoutes, RouteSite, Routes, SitedListener, SitedRoutes};
use crate::select::Numbered;

pub fn patch(sieve: &Sieve, routes: Routes, outcomes: &mut Outcomes) -> Joined {
    let mut patched = |SitedRoutes { site, mut body }| {
        patch_configuration(sieve, &site, &mut body, outcomes);
        body
    };
    match routes {
        Routes::Plain(sited) => Joined { routes: patched(sited), spread: BTreeSet::new() },
        Routes::Scoped { name, scopes } => {
            let scopes = scopes.into_iter().map(|(key, sited)| Scope { key, routes: patched(sited) });
            scopes::join(&name, scopes.collect())
        }
    }
}

pub fn patch_inline(sieve: &Sieve, sited: &mut SitedListener, outcomes: &mut Outcomes) {
    for InlineRoutes { chain, site } in &sited.inline_routes {
        for manager in sited.listener.chains[*chain].filters.iter_mut().filter(|filter| filter.is_manager()) {
            patch_configuration(sieve, site, &mut manager.body["typed_config"]["route_config"], outcomes);
        }
    }
}

fn merge(patch: &Numbered, object: &mut Value, target: &Target, outcomes: &mut Outcomes) {
    merge_into(object, patch, outcomes);
    outcomes.hit(patch, target);
}

fn patch_configuration(sieve: &Sieve, site: &RouteSite, body: &mut Value, outcomes: &mut Outcomes) {
    let target = Target::RouteConfiguration(site.name.clone());
    for patch in outcomes.passing(sieve.patches.to(ApplyTo::RouteConfiguration), |patch| site.fits(patch)) {
        match patch.operation {
            Operation::Merge => merge(patch, body, &target, outcomes),
            _ => outcomes.miss(patch, NoOp::Unsupported.into()),
        }
    }
    let mut hosts = take_list(body, "virtual_hosts");
    let mut removed = HashSet::new();
    for host in &mut hosts {
        if !patch_host(sieve, site, host, outcomes) {
            removed.insert(VirtualHost(host).name().to_owned());
        }
    }
    let additions =
        sieve.candidates(ApplyTo::VirtualHost, Vec::new).into_iter().filter(|patch| patch.operation == Operation::Add);
    for patch in outcomes.passing(additions, |patch| site.fits(patch)) {
        outcomes.hit(patch, &target);
        hosts.push(patch.value.clone());
    }
    hosts.retain(|host| !removed.contains(VirtualHost(host).name()));
    body["virtual_hosts"] = hosts.into();
}

/// Whether the virtual host stays.
fn patch_host(sieve: &Sieve, site: &RouteSite, host: &mut Value, outcomes: &mut Outcomes) -> bool {
    let target = Target::VirtualHost { configuration: site.name.clone(), host: VirtualHost(host).name().to_owned() };
    let edits = sieve.candidates(ApplyTo::VirtualHost, || names_of(site, host));
    for patch in edits.into_iter().filter(|patch| patch.operation != Operation::Add) {
        if !outcomes.passes(patch, site.fits_host(patch, host)) {
            continue;
        }
        outcomes.hit(patch, &target);
        match patch.operation {
            Operation::Remove => return false,
            Operation::Replace => *host = patch.value.clone(),
            _ => merge(patch, host, &target, outcomes),
        }
    }
    patch_routes(sieve, site, host, &target, outcomes);
    true
}

/// Edits and removes a host's routes, and then inserts the new ones.
fn patch_routes(sieve: &Sieve, site: &RouteSite, host: &mut Value, target: &Target, outcomes: &mut Outcomes) {
    let route_name = |route: &Value| Route(route).name().to_owned();
    let candidates = sieve.candidates(ApplyTo::HttpRoute, || {
        let mut names = names_of(site, host);
        names.extend(VirtualHost(host).routes().map(|route| route.name().to_owned()));
        names
    });
    let fitting = outcomes.passing(candidates, |patch| site.fits_host(patch, host));
    if fitting.is_empty() {
        return;
    }
    let (insertions, edits): (Vec<_>, Vec<_>) = fitting.into_iter().partition(|patch| patch.operation.inserts());
    let mut routes = take_list(host, "routes");
    let host_names = names_of(site, host);
    routes.retain_mut(|route| {
        let mut own = sieve.candidates(ApplyTo::HttpRoute, || [&host_names[..], &[route_name(route)]].concat());
        own.retain(|patch| edits.binary_search_by_key(&patch.position, |edit| edit.position).is_ok());
        edit_route(&own, site, route, target, outcomes)
    });
    for patch in insertions {
        insert_route(patch, site, &mut routes, target, outcomes);
    }
    host["routes"] = routes.into();
}

fn names_of(site: &RouteSite, host: &Value) -> Vec<String> {
    let host = VirtualHost(host);
    host.domains().chain([host.name(), site.name.as_str()]).map(str::to_owned).collect()
}

/// Whether the route stays.
fn edit_route(edits: &[&Numbered], site: &RouteSite, route: &mut Value, at: &Target, outcomes: &mut Outcomes) -> bool {
    for patch in edits {
        match patch.operation {
            _ if !outcomes.passes(patch, site.fits_route(patch, route)) => {}
            Operation::Remove => {
                outcomes.hit(patch, at);
                return false;
            }
            Operation::Merge => merge(patch, route, at, outcomes),
            _ => outcomes.miss(patch, NoOp::Unsupported.into()),
        }
    }
    true
}

fn insert_route(patch: &Numbered, site: &RouteSite, routes: &mut Vec<Value>, at: &Target, outcomes: &mut Outcomes) {
    let wanted = patch.matches.route_configuration.as_ref().and_then(|matches| matches.vhost.route.as_ref());
    let anchor = if wanted.is_some() {
        let first = routes.iter().position(|route| outcomes.passes(patch, site.fits_route(patch, route)));
        first.map_or(Anchor::Missing, Anchor::At)
    } else {
        Anchor::Unnamed
    };
    let index = match (patch.operation, anchor) {
        // Among routes, unlike among filters, INSERT_FIRST needs the anchor that it names.
        (Operation::InsertFirst, Anchor::Missing) => None,
        (operation, _) => anchor.insertion_point(operation, routes.len()),
    };
    match index {
        Some(index) => {
            routes.insert(index, patch.value.clone());
            outcomes.hit(patch, at);
        }
        None => outcomes.miss(patch, Miss::new(Clause::RouteName, wanted.map_or("", |route| &route.name))),
    }
}
