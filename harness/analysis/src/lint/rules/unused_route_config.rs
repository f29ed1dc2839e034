//! A patch gives routes a `typed_per_filter_config` under a name that no filter in front of them has.
//!
//! Envoy accepts the entry and never reads it, so the route is not treated as its author expects.

use std::collections::{BTreeSet, HashMap};

use chainproof_planner::config::{Config, Filter};
use chainproof_planner::{PatchOutcome, Target};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::short;
use chainproof_resources::{ApplyTo, Patch};
use chainproof_text::nearest;
use chainproof_xds::proto::text;

use crate::chains::managers_with_routes;
use crate::lint::json::visit_objects;
use crate::lint::places::locate_field;
use crate::lint::rule::{Planned, Rule, Subject, Suspicion};

pub(super) struct UnusedRouteConfig;

impl Rule for UnusedRouteConfig {
    fn suspect(&self, planned: &Planned) -> Vec<Suspicion> {
        let mut entries = Vec::new();
        for outcome in planned.applied_patches().filter(|outcome| is_on_routes(&outcome.patch)) {
            visit_objects(&outcome.patch.value, &mut |object| {
                let per_filter = object["typed_per_filter_config"].as_object().into_iter().flatten();
                entries.extend(per_filter.map(|(key, _)| (outcome, key)));
            });
        }
        if entries.is_empty() {
            return Vec::new();
        }
        let filters = filters_by_routes(&planned.plan.config);
        let suspicion = |(outcome, key): (&PatchOutcome, &String)| Suspicion {
            subject: Subject { code: Code::UnusedRouteConfig, patch: outcome.patch.id(), detail: key.clone() },
            finding: check_key(&outcome.patch, key, &filters_in_front(outcome, &filters)),
        };
        entries.into_iter().map(suspicion).collect()
    }
}

fn is_on_routes(patch: &Patch) -> bool {
    matches!(patch.apply_to, ApplyTo::RouteConfiguration | ApplyTo::VirtualHost | ApplyTo::HttpRoute)
}

/// For the name of each route configuration, the HTTP filters of the chains that use it.
type FiltersByRoutes<'a> = HashMap<&'a str, BTreeSet<&'a str>>;

fn filters_by_routes(config: &Config) -> FiltersByRoutes<'_> {
    let mut filters = FiltersByRoutes::new();
    for (manager, routes) in managers_with_routes(config) {
        filters.entry(text(&routes["name"])).or_default().extend(manager.http.iter().map(Filter::name));
    }
    filters
}

fn filters_in_front<'a>(outcome: &PatchOutcome, filters: &FiltersByRoutes<'a>) -> BTreeSet<&'a str> {
    let mut present = BTreeSet::new();
    for target in &outcome.targets {
        if let Target::RouteConfiguration(name) | Target::VirtualHost { configuration: name, .. } = target {
            present.extend(filters.get(name.as_str()).into_iter().flatten());
        }
    }
    // Scoped route configurations are served under another name.
    if present.is_empty() {
        present.extend(filters.values().flatten());
    }
    present
}

fn check_key(patch: &Patch, key: &str, present: &BTreeSet<&str>) -> Option<Finding> {
    if present.contains(key) {
        return None;
    }
    let message = format!("{patch} configures {key} for routes, but no chain that uses them has a filter of that name");
    let namesake = present.iter().copied().find(|name| short(name) == short(key));
    let help = match namesake.or_else(|| nearest(key, present.iter().copied())) {
        Some(name) => format!("the key is the filter's own name, such as {name}"),
        None => "insert that filter with an HTTP_FILTER patch, or pass the file that does".to_owned(),
    };
    Some(Code::UnusedRouteConfig.at(locate_field(patch, "typed_per_filter_config"), message).help(help))
}
