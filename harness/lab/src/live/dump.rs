//! Envoy's admin dump, and the JSON of `istioctl proxy-config listener` and `all`.

use std::path::Path;

use chainproof_model::config::{Config, Listener, Origin};
use chainproof_source::{Location, SourceFile};
use chainproof_xds::proto::{self, items, text};
use heck::ToLowerCamelCase;
use serde_json::{Value, json};

use super::Real;
use crate::error::{Cause, Error, Result};

/// Envoy writes snake_case, and istioctl camelCase.
fn field<'a>(message: &'a Value, name: &str) -> &'a Value {
    message.get(name).unwrap_or_else(|| &message[name.to_lower_camel_case()])
}

pub fn read(path: &Path) -> Result<Real> {
    let file = chainproof_source::read(path)?;
    chainproof_source::check_count(&file, b",[{", chainproof_source::limits::DUMP_VALUES)?;
    // An error must not quote the file, which holds keys.
    let at = |line: usize| Location::new(&SourceFile::new(&file.name, ""), line.try_into().unwrap_or(1));
    let dump: Value = serde_json::from_str(&file.text).map_err(|error| {
        Error::input(
            at(error.line()),
            Cause::Syntax(format!("a config dump must be JSON, as from `istioctl proxy-config all -o json`: {error}")),
        )
    })?;
    let sections = dump.get("configs").map_or(std::slice::from_ref(&dump), items);
    let entries = |list: &'static str| sections.iter().flat_map(move |section| items(field(section, list)));
    let within = |list, name: &'static str| entries(list).map(move |entry| field(entry, name));
    let state = |entry| {
        ["active_state", "warming_state"]
            .map(|state| field(field(entry, state), "listener"))
            .into_iter()
            .find(|l| l.is_object())
    };

    let mut listeners: Vec<_> = items(&dump)
        .iter()
        .filter(|item| item.is_object())
        .chain(entries("dynamic_listeners").filter_map(state))
        .collect();
    if listeners.is_empty() {
        // Beside dynamic listeners, the static ones only serve health checks and statistics.
        listeners.extend(within("static_listeners", "listener"));
    }
    let normal = |message: &str, value: &Value| {
        let invalid = |error| Error::invalid(at(1), format!("in `{}`, {error}", text(&value["name"])));
        proto::normalize(message, value, &|_| true).map(|read| read.value).map_err(invalid)
    };
    let origin = Origin::external("config dump");
    let listeners =
        listeners.into_iter().map(|listener| Ok(Listener::from_json(normal(proto::LISTENER, listener)?, &origin)));
    let clusters =
        ["dynamic_active_clusters", "dynamic_warming_clusters"].into_iter().flat_map(|list| within(list, "cluster"));
    let mut config = Config {
        listeners: listeners.collect::<Result<_>>()?,
        routes: within("dynamic_route_configs", "route_config")
            .filter(|r| r.is_object())
            .map(|r| normal(proto::ROUTE_CONFIGURATION, r))
            .collect::<Result<_>>()?,
        clusters: clusters.map(|cluster| json!({"name": text(&cluster["name"])})).collect(),
        extensions: within("ecds_filters", "ecds_filter")
            .map(|extension| normal(proto::EXTENSION_CONFIG, extension))
            .collect::<Result<_>>()?,
    };
    config.clusters.sort_by(|a, b| text(&a["name"]).cmp(text(&b["name"])));
    config.clusters.dedup();
    config.listeners.retain(|listener| !listener.chains.is_empty());
    if config.listeners.is_empty() {
        return Err(Error::invalid(
            at(1),
            "this dump has no listener. Take one with `istioctl proxy-config all POD -o json`",
        ));
    }
    Ok(super::complete(config))
}
