//! What the Higress chart and controller contribute, apart from the routes of Ingresses.

mod controller;
mod findings;
mod generated;
mod idle_rules;
mod install;
mod mcp;
mod patches;
mod plugins;
mod registries;
mod rules;
mod secrets;
mod settings;
mod setup;
mod tracing;
mod unread;
mod values;

pub use controller::Controller;
pub(crate) use controller::Ports;
pub(crate) use idle_rules::idle_rules;
pub(crate) use install::Installer;
pub(crate) use mcp::McpRule;
pub(crate) use plugins::convert_plugin;
pub use rules::{Acting, NamePattern, PluginRule, PluginRules};
pub(crate) use secrets::Secrets;
pub(crate) use settings::GivenSettings;
pub(crate) use setup::Setup;
pub use tracing::TraceCollector;
pub(crate) use unread::why_unread;
pub(crate) use values::ChartValues;
