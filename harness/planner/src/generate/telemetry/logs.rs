//! The `access_log` of listeners, connection managers and TCP proxies (TE2, TE5).

use chainproof_mesh::Mesh;
use chainproof_mesh::telemetry::Levels;
use chainproof_resources::{MeshConfig, Mode};
use chainproof_xds::proto::{any, compact};
use serde_json::{Value, json};

use super::loggers;
use crate::generate::site::ChainSite;
use crate::select::Selection;

/// What writes the log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logged {
    Manager,
    TcpProxy,
    /// It logs the connections that no chain takes.
    Listener,
    /// The connection manager that ends HBONE tunnels, which logs those that it refuses.
    TunnelEnd,
    /// The TCP proxy that starts them, which logs those that fail to connect.
    TunnelStart,
}

/// For the connection manager or TCP proxy of a chain.
pub fn add_chain_logs(message: &mut Value, selection: &Selection, site: &ChainSite, logged: Logged) {
    if !selection.outlines_chains() {
        set_logs(message, selection.mesh, &super::levels(selection, site), logged);
    }
}

/// For what belongs to no service's chain.
pub fn add_logs(message: &mut Value, selection: &Selection, side: Mode, logged: Logged) {
    if logged != Logged::Listener || selection.mesh.config.disable_envoy_listener_log != Some(true) {
        set_logs(message, selection.mesh, &Levels::of(selection.mesh, selection.proxy, None, side), logged);
    }
}

fn set_logs(message: &mut Value, mesh: &Mesh, levels: &Levels, logged: Logged) {
    let logs = of_providers(mesh, levels, logged).unwrap_or_else(|| of_mesh_settings(&mesh.config, logged));
    if !logs.is_empty() {
        message["access_log"] = logs.into();
    }
}

/// `None` if there is no provider that could log, whether it is disabled or not.
fn of_providers(mesh: &Mesh, levels: &Levels, logged: Logged) -> Option<Vec<Value>> {
    let mut found = None;
    for log in levels.logs() {
        let Some(logger) = loggers::of_provider(mesh, log.provider) else { continue };
        let written = found.get_or_insert_with(Vec::new);
        if !log.is_disabled {
            written.push(filtered(logger, logged.filter().into_iter().chain(log.filter.map(expression_filter))));
        }
    }
    found
}

fn of_mesh_settings(config: &MeshConfig, logged: Logged) -> Vec<Value> {
    let mut logs = Vec::new();
    if let Some(path) = config.access_log_file.as_deref().filter(|path| !path.is_empty()) {
        logs.push(loggers::mesh_file(config, path));
    }
    if config.enable_envoy_access_log_service == Some(true) {
        let entries = match logged {
            Logged::Manager => Some(&loggers::REQUESTS),
            Logged::TcpProxy => Some(&loggers::CONNECTIONS),
            Logged::Listener => Some(&loggers::LISTENER_CONNECTIONS),
            Logged::TunnelEnd | Logged::TunnelStart => None,
        };
        logs.extend(entries.map(loggers::mesh_service));
    }
    logs.into_iter().map(|logger| filtered(logger, logged.filter())).collect()
}

impl Logged {
    fn filter(self) -> Option<Value> {
        match self {
            Self::Manager | Self::TcpProxy => None,
            Self::Listener => Some(json!({"response_flag_filter": {"flags": ["NR"]}})),
            Self::TunnelStart => Some(json!({"response_flag_filter": {"flags": ["UF"]}})),
            Self::TunnelEnd => {
                let least = json!({"default_value": 400, "runtime_key": "istio.io/unset"});
                Some(json!({"status_code_filter": {"comparison": {"op": "GE", "value": least}}}))
            }
        }
    }
}

fn expression_filter(expression: &str) -> Value {
    let fields = compact(json!({"expression": expression}));
    let config = any("envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter", fields);
    json!({"extension_filter": {"name": "envoy.access_loggers.extension_filters.cel", "typed_config": config}})
}

fn filtered(mut logger: Value, filters: impl IntoIterator<Item = Value>) -> Value {
    let mut filters = Vec::from_iter(filters);
    match filters.len() {
        0 => {}
        1 => logger["filter"] = filters.remove(0),
        _ => logger["filter"] = json!({"and_filter": {"filters": filters}}),
    }
    logger
}
