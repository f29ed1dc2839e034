//! What the Higress chart and controller contribute, apart from the routes of Ingresses.

mod findings;
mod generated;
mod idle_rules;
mod install;
mod plugins;
mod registries;
mod rules;
mod settings;

use chainproof_resources::Labels;
pub(crate) use idle_rules::idle_rules;
pub(crate) use install::installed;
pub(crate) use plugins::convert_plugin;
pub use rules::{Acting, NamePattern, PluginRule, PluginRules};
pub(crate) use settings::Settings;

/// The labels of the gateway pods (C6).
pub fn gateway_labels(root_namespace: &str) -> Labels {
    Labels::from([
        ("app".into(), "higress-gateway".into()),
        ("higress".into(), format!("{root_namespace}-higress-gateway")),
    ])
}
