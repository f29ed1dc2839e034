//! Model fallback: the parts of `custom_response` that only Higress's Envoy has (H11, H41).
//!
//! Stock Envoy would reject them, so they are taken out of its config. `rules` turns them into rules for the harness's
//! own module, which stands beside the filter and reads each route's rules from the route's metadata.

mod rules;
mod stock;
#[cfg(test)]
mod tests;

use chainproof_planner::config::Filter;
use chainproof_xds::proto::{self, items_mut};
use rules::Unsupported;
use serde_json::Value;
pub use stock::for_stock_envoy;
pub(super) use stock::strip;
use stock::{CUSTOM_RESPONSE, needs_fork};

use super::fork_module::{self, Fallback, Settings, Words};
use super::{Instrumenter, StandIn};
use crate::Need;

const PER_FILTER: &str = "typed_per_filter_config";

impl Instrumenter<'_> {
    /// Adds the module to the `served` HTTP filters of a connection manager that has a fallback.
    pub(super) fn add_fallbacks(&mut self, manager: &Filter, served: &mut Vec<Value>) {
        let mut has_any = false;
        for filter in self.with_fallback(manager) {
            let name = filter.name();
            if fork_module::LIBRARY.is_empty() || !self.meets(Need::ModelFallback) {
                self.leave_out_fallback(name, "this Envoy cannot send a failed request again");
                continue;
            }
            let own = self.read_fallback(name, self.config_of(filter)).unwrap_or_default();
            let settings = Settings { filter_name: name.to_owned(), own }.to_text();
            let mut module = fork_module::filter(fork_module::FALLBACK, name, settings);
            let Some(beside) = self.http_filters.get_mut(name) else { continue };
            let Some(place) = served.iter().position(|body| body["name"] == beside.name) else { continue };
            // It is switched on and off with the filter, as a probe is.
            beside.probes.push(proto::text(&module["name"]).to_owned());
            if filter.body["disabled"] == true {
                module["disabled"] = true.into();
            }
            served.insert(place, module);
            has_any = true;
        }
        if has_any {
            served.insert(served.len() - 1, fork_module::filter(fork_module::FORWARDED_BODY, "router", String::new()));
        }
    }

    /// Moves each route's fallback, with those that it inherits, to its metadata.
    pub(super) fn move_fallbacks(&mut self, routes: &mut Value, manager: &Filter) {
        for name in self.with_fallback(manager).into_iter().map(Filter::name) {
            let of_all = self.inherit(name, routes, &Fallback::default());
            for host in items_mut(routes, "virtual_hosts") {
                let of_host = self.inherit(name, host, &of_all);
                for route in items_mut(host, "routes") {
                    let fallback = self.inherit(name, route, &of_host);
                    route["metadata"]["filter_metadata"][fork_module::NAMESPACE][name] = fallback.to_text().into();
                    if stock::is_within(&route["route"]["weighted_clusters"], self.config.fork) {
                        self.leave_out_fallback(name, "a fallback on one member of a split is not modelled");
                    }
                }
            }
        }
        strip(routes, self.config.fork);
    }

    /// The `custom_response` filters of a connection manager that has a fallback in one of them, or on a route.
    fn with_fallback<'f>(&self, manager: &'f Filter) -> Vec<&'f Filter> {
        let fork = self.config.fork;
        let is_on_a_route = || self.config.routes_of(manager).is_some_and(|routes| stock::is_within(routes, fork));
        let has_fallback = |filter: &&Filter| {
            let config = self.config_of(filter);
            proto::config_type(config) == CUSTOM_RESPONSE
                && !self.setup.stand_ins.contains_key(filter.name())
                && (needs_fork(config, fork) || is_on_a_route())
        };
        manager.http.iter().filter(|_| fork.own_fields).filter(has_fallback).collect()
    }

    /// The rules of a route, a virtual host or a route configuration come before those of what holds it.
    fn inherit(&mut self, name: &str, level: &Value, outer: &Fallback) -> Fallback {
        let config = &level[PER_FILTER][name];
        let wrapped = &stock::fields(config)["config"];
        let Some(own) = self.read_fallback(name, if wrapped.is_null() { config } else { wrapped }) else {
            return outer.clone();
        };
        Fallback { rules: [own.rules, outer.rules.clone()].concat(), ..own }
    }

    /// `None` if stock Envoy takes the config as it is, or if the module cannot do what it says.
    fn read_fallback(&mut self, name: &str, config: &Value) -> Option<Fallback> {
        if !needs_fork(config, self.config.fork) {
            return None;
        }
        let not_modelled = |Unsupported(part)| self.leave_out_fallback(name, &format!("{part} is not modelled"));
        rules::read(stock::fields(config)).map_err(not_modelled).ok()
    }

    fn leave_out_fallback(&mut self, name: &str, cause: &str) {
        let reason = format!("{cause}, so the upstream's first answer stands (H11)");
        self.out.note_stand_in(StandIn { name: name.to_owned(), runs_as: "filter without its fallback", reason });
    }
}

impl<'a> Instrumenter<'a> {
    fn config_of<'f>(&self, filter: &'f Filter) -> &'f Value
    where
        'a: 'f,
    {
        let extension = if filter.is_discovered() { self.config.extension(filter.name()) } else { None };
        &extension.unwrap_or(&filter.body)["typed_config"]
    }
}
