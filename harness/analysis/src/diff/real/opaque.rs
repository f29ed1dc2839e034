//! Gives one form to the messages that stock Envoy has no schema for, such as the configs of Istio's own filters.

use std::collections::BTreeSet;

use chainproof_planner::config::{Config, Filter};
use chainproof_xds::proto::{self, any, config_type, walk_mut};
use heck::ToSnakeCase;
use serde_json::{Value, json};

use super::served::Limit;

/// What decoding makes of such a message, whose bytes it cannot read.
const UNREAD: &str = "xds.type.v3.TypedStruct";

pub(super) fn align(plan: &mut Config, real: &mut Config) -> Option<Limit> {
    let mut unread = BTreeSet::new();
    for_each_opaque(real, &mut |message| {
        if proto::packed_type(message) == UNREAD && message.get("value").is_none() {
            unread.insert(config_type(message).to_owned());
        }
    });
    for config in [plan, real] {
        for_each_opaque(config, &mut |message| {
            let name = config_type(message).to_owned();
            let fields = if proto::is_typed_struct(message) { &message["value"] } else { &*message };
            *message = any(&name, if unread.contains(&name) { json!({}) } else { in_snake_case(fields) });
        });
    }
    (!unread.is_empty()).then(|| Limit::Unread(unread.into_iter().collect()))
}

fn for_each_opaque(config: &mut Config, visit: &mut impl FnMut(&mut Value)) {
    fn add_bodies<'a>(filters: &'a mut [Filter], bodies: &mut Vec<&'a mut Value>) {
        for filter in filters {
            bodies.push(&mut filter.body);
            add_bodies(&mut filter.http, bodies);
        }
    }
    let mut bodies: Vec<_> =
        config.routes.iter_mut().chain(&mut config.clusters).chain(&mut config.extensions).collect();
    for listener in &mut config.listeners {
        bodies.push(&mut listener.body);
        add_bodies(&mut listener.listener_filters, &mut bodies);
        for chain in &mut listener.chains {
            bodies.push(&mut chain.body);
            add_bodies(&mut chain.filters, &mut bodies);
        }
    }
    for body in bodies {
        walk_mut(body, &mut |message: &mut Value| {
            if message.get("@type").is_some() && proto::descriptor(config_type(message)).is_none() {
                visit(message);
            }
        });
    }
}

/// Envoy writes snake_case, and istioctl camelCase.
fn in_snake_case(value: &Value) -> Value {
    let respelt = |key: &String| {
        let is_field =
            key.starts_with(|first: char| first.is_ascii_lowercase()) && key.chars().all(char::is_alphanumeric);
        if is_field { key.to_snake_case() } else { key.clone() }
    };
    match value {
        Value::Object(fields) => fields.iter().map(|(key, field)| (respelt(key), in_snake_case(field))).collect(),
        Value::Array(items) => items.iter().map(in_snake_case).collect(),
        _ => value.clone(),
    }
}
