//! A config that comes from a real control plane.

use std::collections::BTreeSet;

use chainproof_analysis::diff::{Sections, Served};
use chainproof_planner::config::Config;
use chainproof_xds::proto::{items, text};
use serde_json::{Value, json};

use super::Node;

/// A real proxy's config.
#[derive(Clone)]
pub struct Real {
    pub config: Config,
    /// The gaps in it that were filled.
    pub filled: Vec<String>,
    /// Rejected and warming updates, and whatever else could make the proxy act otherwise than `config` says.
    pub notes: Vec<String>,
    pub node: Option<Node>,
    pub(super) sections: Sections,
    pub(super) is_traced: bool,
    /// How many of its ECDS configs are real. The stand-ins follow those.
    pub(super) served_extensions: usize,
    /// The clusters of its bootstrap, which no control plane sends.
    pub(super) static_clusters: BTreeSet<String>,
}

impl Real {
    /// What the control plane sent, without what was filled in.
    pub fn into_served(self) -> Served {
        let Self { mut config, sections, is_traced, served_extensions, static_clusters, .. } = self;
        config.clusters.retain(|cluster| sections.clusters && !static_clusters.contains(text(&cluster["name"])));
        config.extensions.truncate(served_extensions);
        Served { config, sections, is_traced }
    }

    /// For manifests that were applied without their pods, and without the Services that they take for granted.
    /// A cluster is then missing or empty only if it is so in their plan.
    pub fn take_backends_from(&mut self, plan: &Config) {
        let absent = missing_clusters(plan);
        let granted = missing_clusters(&self.config).into_iter().filter(|name| !absent.contains(name));
        self.config.clusters.extend(granted.map(|name| json!({"name": name})));
        self.config.empty_clusters.clone_from(&plan.empty_clusters);
        self.config.missing_clusters.clone_from(&plan.missing_clusters);
    }
}

/// Those that a route or a filter names.
pub(super) fn missing_clusters(config: &Config) -> BTreeSet<String> {
    let mut named = BTreeSet::new();
    let inline = config.filters().map(|(_, filter)| filter.config());
    for message in config.routes.iter().chain(inline) {
        collect_clusters(message, &mut named);
    }
    for cluster in &config.clusters {
        named.remove(text(&cluster["name"]));
    }
    named.retain(|name| !name.is_empty() && !name.starts_with("chainproof."));
    named
}

fn collect_clusters(value: &Value, named: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => {
            named.extend(value["cluster"].as_str().map(str::to_owned));
            named.extend(
                items(&value["weighted_clusters"]["clusters"]).iter().map(|cluster| text(&cluster["name"]).to_owned()),
            );
            for field in fields.values() {
                collect_clusters(field, named);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect_clusters(item, named)),
        _ => {}
    }
}
