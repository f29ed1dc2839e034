//! Finds the configs of `custom_response` that stock Envoy would reject, and empties them.

use chainproof_planner::config::{Config, Fork};
use chainproof_xds::proto::{self, any};
use serde_json::{Value, json};

pub(super) const CUSTOM_RESPONSE: &str = "envoy.extensions.filters.http.custom_response.v3.CustomResponse";
pub(super) const REDIRECT_POLICY: &str = "envoy.extensions.http.custom_response.redirect_policy.v3.RedirectPolicy";
/// What stock Envoy's redirect policy has, as the control plane keeps it and as a TypedStruct may spell it.
const STOCK_TARGETS: [&str; 3] = ["uri", "redirect_action", "redirectAction"];

pub(super) fn fields(config: &Value) -> &Value {
    if proto::is_typed_struct(config) { &config["value"] } else { config }
}

pub(super) fn needs_fork(config: &Value, fork: Fork) -> bool {
    let is_own = |name: &String| fork.has_own_field(name);
    let has_own_field = |message: &Value| fields(message).as_object().is_some_and(|fields| fields.keys().any(is_own));
    let is_own_policy = |message: &Value| {
        let has_target = || STOCK_TARGETS.iter().any(|target| fields(message).get(target).is_some());
        (proto::config_type(message) == REDIRECT_POLICY && (has_own_field(message) || !has_target())).then_some(())
    };
    fork.own_fields
        && proto::config_type(config) == CUSTOM_RESPONSE
        && (has_own_field(config) || proto::find_within(config, &is_own_policy).is_some())
}

pub(super) fn is_within(value: &Value, fork: Fork) -> bool {
    fork.own_fields && proto::find_within(value, &|message| needs_fork(message, fork).then_some(())).is_some()
}

pub fn strip(value: &mut Value, fork: Fork) {
    if fork.own_fields {
        proto::walk_mut(value, &mut |message| {
            if needs_fork(message, fork) {
                *message = any(CUSTOM_RESPONSE, json!({}));
            }
        });
    }
}

/// The config for Envoy to validate. `None` if stock Envoy has all that it uses.
pub fn for_stock_envoy(config: &Config) -> Option<Config> {
    let filters = config.filters().map(|(_, filter)| &*filter.body);
    if !config.routes.iter().chain(&config.extensions).chain(filters).any(|value| is_within(value, config.fork)) {
        return None;
    }
    let mut stock = config.clone();
    let mut values = Vec::from_iter(stock.routes.iter_mut().chain(&mut stock.extensions));
    let chains = stock.listeners.iter_mut().flat_map(|listener| &mut listener.chains);
    for filter in chains.flat_map(|chain| &mut chain.filters) {
        values.extend(filter.http.iter_mut().map(|filter| &mut *filter.body).chain([&mut *filter.body]));
    }
    for value in values {
        strip(value, config.fork);
    }
    Some(stock)
}
