//! A filter takes its config from ECDS and nothing serves that name, so its listener never turns active (P20, W8).

use std::collections::HashSet;

use chainproof_planner::config::{Filter, Source};
use chainproof_resources::finding::{Code, Finding};
use chainproof_xds::proto::text;

use crate::lint::places::locate_filter;
use crate::lint::rule::{Planned, Rule};

pub(super) struct EcdsMissing;

impl Rule for EcdsMissing {
    fn check_plan(&self, Planned { plan, .. }: &Planned) -> Vec<Finding> {
        let served: HashSet<_> = plan.config.extensions.iter().map(|extension| text(&extension["name"])).collect();
        let filters = plan.config.filters().map(|(_, filter)| filter);
        filters.filter(|filter| waits_for_ads(filter) && !served.contains(filter.name())).filter_map(finding).collect()
    }
}

fn waits_for_ads(filter: &Filter) -> bool {
    let discovery = &filter.body["config_discovery"];
    filter.is_discovered()
        && discovery["config_source"].get("ads").is_some()
        && discovery["apply_default_config_without_warming"] != true
}

fn finding(filter: &Filter) -> Option<Finding> {
    let message = format!("nothing serves the config of {}, so its listener waits for it (P20, W8)", filter.name());
    let help = match filter.origin.source {
        Source::Plugin(_) => "move the plugin to the proxy's namespace or the root namespace",
        _ => "add an EXTENSION_CONFIG patch with this name, or pass the file that has one",
    };
    Some(Code::EcdsMissing.at(locate_filter(filter)?, message).help(help))
}
