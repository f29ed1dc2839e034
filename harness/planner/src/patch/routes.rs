//! The passes over route configurations (P16 to P18, P26, D11).

use std::collections::HashSet;

use chainproof_resources::{ApplyTo, Operation};
use chainproof_xds::proto::{self, items, take_list, text};
use serde_json::Value;

use super::{Clause, Miss, NoOp, Outcomes, Sieve, Target, insertion_point, merge_into};
use crate::generate::{RouteSite, Routes, SitedListener, route_configuration};
use crate::select::Numbered;

pub fn patch(sieve: &Sieve, routes: Routes, outcomes: &mut Outcomes) -> Value {
    match routes {
        Routes::Plain(site, mut body) => {
            patch_configuration(sieve, &site, &mut body, outcomes);
            body
        }
        Routes::Scoped { name, scopes } => {
            let mut hosts = Vec::new();
            for (site, mut scope) in scopes {
                patch_configuration(sieve, &site, &mut scope, outcomes);
                hosts.extend(hosts_of_scope(scope));
            }
            let mut names = HashSet::new();
            hosts.retain(|host| names.insert(text(&host["name"]).to_owned()));
            route_configuration(&name, hosts)
        }
    }
}

pub fn patch_inline(sieve: &Sieve, sited: &mut SitedListener, outcomes: &mut Outcomes) {
    for (chain, site) in &sited.inline_routes {
        for manager in sited.listener.chains[*chain].filters.iter_mut().filter(|filter| filter.is_manager()) {
            patch_configuration(sieve, site, &mut manager.body["typed_config"]["route_config"], outcomes);
        }
    }
}

/// What was merged into a scope holds for its hosts alone. They have most of the same fields.
fn hosts_of_scope(mut scope: Value) -> Vec<Value> {
    let hosts = take_list(&mut scope, "virtual_hosts");
    proto::take(&mut scope, "name");
    let shared = proto::take(&mut scope, "typed_per_filter_config");
    let inherit = |mut own: Value| {
        let mut host = proto::object([]);
        if let Some(shared) = &shared {
            host["typed_per_filter_config"] = shared.clone();
        }
        proto::merge(ApplyTo::VirtualHost.message(), &mut own, &scope);
        proto::merge(ApplyTo::VirtualHost.message(), &mut host, &own);
        host
    };
    hosts.into_iter().map(inherit).collect()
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
            removed.insert(text(&host["name"]).to_owned());
        }
    }
    let additions =
        sieve.candidates(ApplyTo::VirtualHost, Vec::new).into_iter().filter(|patch| patch.operation == Operation::Add);
    for patch in outcomes.passing(additions, |patch| site.fits(patch)) {
        outcomes.hit(patch, &target);
        hosts.push(patch.value.clone());
    }
    hosts.retain(|host| !removed.contains(text(&host["name"])));
    body["virtual_hosts"] = hosts.into();
}

/// Whether the virtual host stays.
fn patch_host(sieve: &Sieve, site: &RouteSite, host: &mut Value, outcomes: &mut Outcomes) -> bool {
    let target = Target::VirtualHost { configuration: site.name.clone(), host: text(&host["name"]).to_owned() };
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
    let route_name = |route: &Value| text(&route["name"]).to_owned();
    let with_routes =
        || names_of(site, host).into_iter().chain(items(&host["routes"]).iter().map(route_name)).collect();
    let fitting =
        outcomes.passing(sieve.candidates(ApplyTo::HttpRoute, with_routes), |patch| site.fits_host(patch, host));
    if !fitting.is_empty() {
        let (insertions, edits): (Vec<_>, Vec<_>) = fitting.into_iter().partition(|patch| patch.operation.inserts());
        let (mut routes, host_names) = (take_list(host, "routes"), names_of(site, host));
        routes.retain_mut(|route| {
            let mut own = sieve.candidates(ApplyTo::HttpRoute, || [&host_names[..], &[route_name(route)]].concat());
            own.retain(|patch| edits.binary_search_by_key(&patch.position, |edit| edit.position).is_ok());
            edit_route(&own, site, route, &target, outcomes)
        });
        insertions.into_iter().for_each(|patch| insert_route(patch, site, &mut routes, &target, outcomes));
        host["routes"] = routes.into();
    }
    true
}

fn names_of(site: &RouteSite, host: &Value) -> Vec<String> {
    let own = items(&host["domains"]).iter().chain([&host["name"]]).map(text);
    own.chain([site.name.as_str()]).map(str::to_owned).collect()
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
    let anchor = patch.matches.route_configuration.as_ref().and_then(|matches| matches.vhost.route.as_ref());
    let hit = anchor.map(|_| routes.iter().position(|route| outcomes.passes(patch, site.fits_route(patch, route))));
    let is_stranded = patch.operation == Operation::InsertFirst && hit == Some(None);
    match insertion_point(patch.operation, hit, routes.len()).filter(|_| !is_stranded) {
        Some(index) => {
            routes.insert(index, patch.value.clone());
            outcomes.hit(patch, at);
        }
        None => outcomes.miss(patch, Miss::new(Clause::RouteName, anchor.map_or("", |anchor| &anchor.name))),
    }
}
