//! Cuts a config down to the part that a question is about.

use std::collections::HashSet;

use chainproof_mesh::Role;
use chainproof_planner::config::{Config, Connection};
use chainproof_resources::host_matches;
use chainproof_resources::names::WAYPOINT_MAIN;
use chainproof_xds::proto::text;
use serde_json::Value;

use crate::entrance::{Entrance, is_inbound};

/// One direction of a sidecar.
pub(crate) fn to_role(config: &mut Config, role: Role) {
    if !role.is_sidecar() {
        return;
    }
    let wants_inbound = role == Role::SidecarInbound;
    config.listeners.retain(|listener| is_inbound(listener) == wants_inbound);
    config.clusters.retain(|cluster| {
        let name = text(&cluster["name"]);
        (name.starts_with("inbound|") || name.starts_with("InboundPassthrough") || name == WAYPOINT_MAIN)
            == wants_inbound
    });
    if wants_inbound {
        config.routes.clear();
    }
    keep_requested_extensions(config);
}

/// The chains of the connection's port and server name, with the routes and clusters that they lead to.
pub(crate) fn to_connection(config: &mut Config, role: Role, connection: &Connection) {
    let wanted_name = connection.sni.as_deref().or(connection.hostname());
    if connection.port.is_none() && wanted_name.is_none() {
        return;
    }
    for listener in &mut config.listeners {
        let chains = std::mem::take(&mut listener.chains);
        let taken = chains.into_iter().filter(|chain| {
            let entrance = Entrance::of(listener, chain, role);
            connection.port.is_none_or(|port| entrance.port == Some(port))
                && wanted_name.is_none_or(|name| takes_name(&entrance, name))
        });
        listener.chains = taken.collect();
    }
    config.listeners.retain(|listener| !listener.chains.is_empty());
    keep_requested_extensions(config);
    keep_mentioned_routes_and_clusters(config);
}

/// The name may be short for a service's host, as `cart.shop` is.
fn takes_name(entrance: &Entrance, name: &str) -> bool {
    let is_short_for = |full: &str| full.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'));
    entrance.names.is_empty() || entrance.names.iter().any(|own| host_matches(own, name) || is_short_for(own))
}

/// Any filter may name a cluster in any field, so every text counts as a mention.
fn keep_mentioned_routes_and_clusters(config: &mut Config) {
    let mut mentioned = HashSet::new();
    for filter in config.filters_of_every_layer() {
        add_texts(&filter.body, &mut mentioned);
    }
    config.routes.retain(|routes| mentioned.contains(text(&routes["name"])));
    for resource in config.routes.iter().chain(&config.extensions) {
        add_texts(resource, &mut mentioned);
    }
    config.clusters.retain(|cluster| mentioned.contains(text(&cluster["name"])));
}

fn keep_requested_extensions(config: &mut Config) {
    let discovered = config.filters_of_every_layer().filter(|filter| filter.is_discovered());
    let requested: HashSet<_> = discovered.map(|filter| filter.name().to_owned()).collect();
    config.extensions.retain(|extension| requested.contains(text(&extension["name"])));
}

fn add_texts(value: &Value, texts: &mut HashSet<String>) {
    match value {
        Value::String(text) if !texts.contains(text) => {
            texts.insert(text.clone());
        }
        Value::Array(items) => {
            for item in items {
                add_texts(item, texts);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                add_texts(field, texts);
            }
        }
        _ => {}
    }
}
