//! The passes over one route configuration (P16 to P18, P26).

use chainproof_xds::proto::{self, take_list, text};
use serde_json::Value;

use super::{insertion_point, no_op};
use crate::manifest::{ApplyTo, Operation};
use crate::plan::Planner;
use crate::plan::ledger::{Clause, Miss, Tracked};
use crate::plan::matching::RouteSite;

fn merge(patch: &Tracked, target: &mut Value, site: impl ToString) {
    patch.lose(proto::merge(patch.apply_to.message(), target, &patch.value));
    patch.hit(site);
}

impl Planner<'_> {
    pub(in crate::plan) fn patch_routes(&self, site: &RouteSite, mut routes: Value) -> Value {
        let label = format!("route configuration {}", site.name);
        for patch in self.patches_to(ApplyTo::RouteConfiguration).filter(|patch| patch.passes(site.fits(patch))) {
            match patch.operation {
                Operation::Merge => merge(patch, &mut routes, &label),
                _ => patch.miss(no_op(patch, "P16")),
            }
        }
        let mut hosts = take_list(&mut routes, "virtual_hosts");
        let mut removed = Vec::new();
        for host in &mut hosts {
            if !self.patch_host(site, host) {
                removed.push(host["name"].clone());
            }
        }
        for patch in self.patches_to(ApplyTo::VirtualHost).filter(|patch| patch.operation == Operation::Add) {
            if patch.passes(site.fits(patch)) {
                patch.hit(&label);
                hosts.push(patch.value.clone());
            }
        }
        hosts.retain(|host| !removed.contains(&host["name"]));
        routes["virtual_hosts"] = hosts.into();
        routes
    }

    /// Whether the virtual host stays.
    fn patch_host(&self, site: &RouteSite, host: &mut Value) -> bool {
        let label = format!("virtual host {} of {}", text(&host["name"]), site.name);
        for patch in self.patches_to(ApplyTo::VirtualHost).filter(|patch| patch.operation != Operation::Add) {
            if !patch.passes(site.fits_host(patch, host)) {
                continue;
            }
            patch.hit(&label);
            match patch.operation {
                Operation::Remove => return false,
                Operation::Replace => *host = patch.value.clone(),
                _ => merge(patch, host, &label),
            }
        }
        let patches: Vec<_> =
            self.patches_to(ApplyTo::HttpRoute).filter(|p| p.passes(site.fits_host(p, host))).collect();
        if patches.is_empty() {
            return true;
        }
        let mut routes: Vec<_> = take_list(host, "routes").into_iter().map(|route| (route, true)).collect();
        for (route, stays) in &mut routes {
            for patch in patches.iter().filter(|patch| !patch.operation.inserts()) {
                match patch.operation {
                    _ if !*stays || !patch.passes(site.fits_route(patch, route)) => {}
                    Operation::Remove => {
                        patch.hit(&label);
                        *stays = false;
                    }
                    Operation::Merge => merge(patch, route, &label),
                    _ => patch.miss(no_op(patch, "P18")),
                }
            }
        }
        routes.retain(|(_, stays)| *stays);
        let mut routes: Vec<_> = routes.into_iter().map(|(route, _)| route).collect();
        for patch in patches.iter().filter(|patch| patch.operation.inserts()) {
            let anchor = patch.matches.route_configuration.as_ref().and_then(|matches| matches.vhost.route.as_ref());
            let hit = anchor.map(|_| routes.iter().position(|route| patch.passes(site.fits_route(patch, route))));
            let is_stranded = patch.operation == Operation::InsertFirst && hit == Some(None);
            match insertion_point(patch.operation, hit, routes.len()).filter(|_| !is_stranded) {
                Some(index) => {
                    routes.insert(index, patch.value.clone());
                    patch.hit(&label);
                }
                None => patch.miss(Miss::new(Clause::RouteName, anchor.map_or("", |anchor| &anchor.name))),
            }
        }
        host["routes"] = routes.into();
        true
    }
}
