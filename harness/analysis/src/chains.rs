//! Ways to read the filter chains of a planned config.

use std::collections::HashMap;

use chainproof_planner::config::{Chain, Config, Filter, Listener};
use chainproof_xds::proto::text;
use serde_json::Value;

pub(crate) fn chains(config: &Config) -> impl Iterator<Item = &Chain> {
    config.listeners.iter().flat_map(|listener| &listener.chains)
}

/// The network filters of a chain, and its HTTP filters if it has a connection manager.
pub(crate) fn filter_lists(chain: &Chain) -> impl Iterator<Item = &[Filter]> {
    std::iter::once(&chain.filters[..]).chain(chain.manager().map(|manager| &manager.http[..]))
}

/// Those that the user's own resources put in the chain, in order.
pub(crate) fn users_filters(chain: &Chain) -> impl Iterator<Item = &Filter> {
    chain.all_filters().map(|(_, filter)| filter).filter(|filter| filter.origin.source.is_users())
}

/// The terminal filter, and those behind it.
pub(crate) fn split_at_terminal(filters: &[Filter]) -> Option<(&Filter, &[Filter])> {
    let terminal = filters.iter().position(Filter::is_terminal)?;
    filters[terminal..].split_first()
}

/// Whether Envoy refuses the listener because a list of filters does not end at its first terminal filter (P23).
pub fn predicts_rejection(listener: &Listener) -> bool {
    let mut lists = listener.chains.iter().flat_map(filter_lists);
    lists.any(|filters| split_at_terminal(filters).is_none_or(|(_, behind)| !behind.is_empty()))
}

/// The route configurations that RDS serves, by name.
pub(crate) struct RouteTables<'a>(HashMap<&'a str, &'a Value>);

impl<'a> RouteTables<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self(config.routes.iter().map(|routes| (text(&routes["name"]), routes)).collect())
    }

    /// The one that a connection manager holds, or else the one that it asks RDS for.
    pub fn used_by(&self, manager: &'a Filter) -> Option<&'a Value> {
        let settings = manager.config();
        settings.get("route_config").or_else(|| self.0.get(text(&settings["rds"]["route_config_name"])).copied())
    }
}

/// Each connection manager, with its route configuration.
pub(crate) fn managers_with_routes(config: &Config) -> Vec<(&Filter, &Value)> {
    let tables = RouteTables::new(config);
    let managers = chains(config).filter_map(|chain| chain.manager());
    managers.filter_map(|manager| Some((manager, tables.used_by(manager)?))).collect()
}
