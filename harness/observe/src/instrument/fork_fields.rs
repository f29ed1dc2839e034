//! Takes out of a config the model fallback that only Higress's Envoy has (H11), which stock Envoy would reject.

use chainproof_planner::config::{Config, Fork};
use chainproof_xds::proto::{self, any};
use serde_json::{Value, json};

use super::StandIn;

const CUSTOM_RESPONSE: &str = "envoy.extensions.filters.http.custom_response.v3.CustomResponse";
const REDIRECT_POLICY: &str = "envoy.extensions.http.custom_response.redirect_policy.v3.RedirectPolicy";
/// What stock Envoy's redirect policy has, as the control plane keeps it and as a TypedStruct may spell it.
const STOCK_TARGETS: [&str; 3] = ["uri", "redirect_action", "redirectAction"];

fn fields(config: &Value) -> &Value {
    if proto::is_typed_struct(config) { &config["value"] } else { config }
}

fn needs_fork(config: &Value, fork: Fork) -> bool {
    let is_own = |name: &String| fork.has_own_field(name);
    let has_own_field = |message: &Value| fields(message).as_object().is_some_and(|fields| fields.keys().any(is_own));
    let is_own_policy = |message: &Value| {
        let has_target = || STOCK_TARGETS.iter().any(|target| fields(message).get(target).is_some());
        (proto::config_type(message) == REDIRECT_POLICY && (has_own_field(message) || !has_target())).then_some(())
    };
    proto::config_type(config) == CUSTOM_RESPONSE
        && (has_own_field(config) || proto::find_within(config, &is_own_policy).is_some())
}

/// `None` if stock Envoy has all that the config uses.
pub fn for_stock_envoy(config: &Config) -> Option<(Config, StandIn)> {
    let holds_any =
        |value: &Value| proto::find_within(value, &|message| needs_fork(message, config.fork).then_some(())).is_some();
    let filters = config.filters().map(|(_, filter)| &*filter.body);
    if !config.fork.own_fields || !config.routes.iter().chain(&config.extensions).chain(filters).any(holds_any) {
        return None;
    }
    let mut stock = config.clone();
    let mut values = Vec::from_iter(stock.routes.iter_mut().chain(&mut stock.extensions));
    let chains = stock.listeners.iter_mut().flat_map(|listener| &mut listener.chains);
    for filter in chains.flat_map(|chain| &mut chain.filters) {
        values.extend(filter.http.iter_mut().map(|filter| &mut *filter.body).chain([&mut *filter.body]));
    }
    for value in values {
        proto::walk_mut(value, &mut |message| {
            if needs_fork(message, config.fork) {
                *message = any(CUSTOM_RESPONSE, json!({}));
            }
        });
    }
    let stand_in = StandIn {
        name: "envoy.filters.http.custom_response".to_owned(),
        runs_as: "filter without its fallback",
        reason: "only Higress's Envoy can send a failed request again, so the upstream's first answer stands (H11)"
            .to_owned(),
    };
    Some((stock, stand_in))
}
