//! The verdict that an Envoy with the contrib extensions would give. Stock Envoy never sees their configs.

use chainproof_planner::config::{Config, Filter, Source};
use chainproof_xds::config::without_repeats;
use chainproof_xds::contrib::violations;
use chainproof_xds::proto::text;
use itertools::Itertools;
use serde_json::Value;

use crate::instrument::Setup;

/// Why such an Envoy would reject the config, if it would (H70, H71).
pub(super) fn rejection(config: &Config, setup: &Setup) -> Option<String> {
    // As with any other filter, a stand-in that was asked for is not validated.
    let is_checked = |filter: &&Filter| !setup.stand_ins.contains_key(filter.name());
    let mut parts: Vec<(&str, &str, &Value)> = Vec::new();
    for filter in without_repeats(config.filters().map(|(_, filter)| filter)).filter(is_checked) {
        let discovered = config.extension(filter.name()).filter(|_| filter.is_discovered());
        let holders = [&*filter.body].into_iter().chain(discovered).filter(|holder| !is_placeholder(filter, holder));
        parts.extend(holders.map(|holder| ("filter", filter.name(), holder)));
    }
    parts.extend(config.routes.iter().map(|routes| ("route configuration", text(&routes["name"]), routes)));
    parts.extend(config.clusters.iter().map(|cluster| ("cluster", text(&cluster["name"]), cluster)));

    let faults = parts.into_iter().flat_map(|(kind, name, value)| {
        violations(value).into_iter().map(move |found| format!("Error in the {kind} {name}: {}", found.breach))
    });
    let faults = faults.unique().join("; ");
    let source = "Stock Envoy lacks this extension, so chainproof applied the rules of its protos";
    (!faults.is_empty()).then(|| format!("{faults}. {source}"))
}

/// A type with no fields stands for a config that a real source did not show.
fn is_placeholder(filter: &Filter, holder: &Value) -> bool {
    let config = &holder["typed_config"];
    let fields = config.get("value").unwrap_or(config).as_object();
    matches!(filter.origin.source, Source::External(_))
        && fields.is_some_and(|fields| fields.keys().all(|key| key == "@type"))
}
