//! Secrets in a real config: those that Envoy has blanked, and those that a control plane sends along.

use std::collections::BTreeSet;

use chainproof_planner::config::{Config, Filter};
use chainproof_xds::proto::{self, is_redacted, take};
use serde_json::Value;

use super::note::Note;

const PULL_SECRET: &str = "ISTIO_META_WASM_IMAGE_PULL_SECRET";

/// The filters that have a redacted per-route config anywhere in `routes`.
fn collect_overridden(routes: &Value, names: &mut BTreeSet<String>) {
    match routes {
        Value::Array(items) => items.iter().for_each(|item| collect_overridden(item, names)),
        Value::Object(fields) => {
            let configs = routes["typed_per_filter_config"].as_object().into_iter().flatten();
            names.extend(configs.filter(|(_, config)| is_redacted(config)).map(|(name, _)| name.clone()));
            for field in fields.values() {
                collect_overridden(field, names);
            }
        }
        _ => {}
    }
}

/// Marks each filter that would refuse its redacted config, or take `[redacted]` for the secret.
pub(super) fn mark_redacted(config: &mut Config) -> Option<Note> {
    let mut elsewhere = BTreeSet::new();
    let inline_routes = config.filters().map(|(_, filter)| &filter.config()["route_config"]);
    for routes in config.routes.iter().chain(inline_routes) {
        collect_overridden(routes, &mut elsewhere);
    }
    let extensions = config.extensions.iter().filter(|extension| is_redacted(extension));
    elsewhere.extend(extensions.map(|extension| proto::text(&extension["name"]).to_owned()));

    let mut marked = BTreeSet::new();
    let mut mark = |filter: &mut Filter| {
        if elsewhere.contains(filter.name()) || is_redacted(&filter.body) {
            marked.insert(filter.name().to_owned());
            filter.unmodelled = Some("the dump has its secrets redacted".to_owned());
        }
    };
    let chains = config.listeners.iter_mut().flat_map(|listener| &mut listener.chains);
    for filter in chains.flat_map(|chain| &mut chain.filters) {
        if filter.is_manager() { filter.http.iter_mut().for_each(&mut mark) } else { mark(filter) }
    }
    (!marked.is_empty()).then(|| Note::Redacted(marked.into_iter().collect()))
}

/// istiod gives an authenticated client each plugin's registry credentials. The agent keeps them from Envoy too.
pub(super) fn drop_pull_secrets(config: &mut Config) {
    let variables = "/typed_config/config/vm_config/environment_variables/key_values";
    for variables in config.extensions.iter_mut().filter_map(|extension| extension.pointer_mut(variables)) {
        take(variables, PULL_SECRET);
    }
}

#[cfg(test)]
mod tests {
    use chainproof_planner::config::{Listener, Origin};
    use chainproof_resources::names::HCM_TYPE;
    use serde_json::json;

    use super::*;

    const REDACTED: [&str; 2] = ["[redacted]", "W3JlZGFjdGVkXQ=="];

    #[test]
    fn a_filter_is_marked_wherever_its_secret_was_redacted() {
        let filters = ["inline", "by-route", "discovered", "clean"].map(|name| {
            let secret = if name == "inline" { REDACTED[0] } else { "not [redacted]" };
            json!({"name": name, "typed_config": {"users": {"inline_string": secret}}})
        });
        let manager = json!({"typed_config": proto::any(HCM_TYPE, json!({"http_filters": filters}))});
        let listener = json!({"filter_chains": [{"filters": [manager]}]});
        let mut config = Config {
            listeners: vec![Listener::from_json(listener, &Origin::external("a test"))],
            routes: vec![json!({"virtual_hosts": [{"typed_per_filter_config": {"by-route": {"key": REDACTED[0]}}}]})],
            extensions: vec![json!({"name": "discovered", "typed_config": {"inline_bytes": REDACTED[1]}})],
            ..Config::default()
        };
        assert!(mark_redacted(&mut config).is_some());
        let marked = config.filters().filter(|(_, filter)| filter.unmodelled.is_some());
        assert_eq!(Vec::from_iter(marked.map(|(_, filter)| filter.name())), ["inline", "by-route", "discovered"]);
    }

    #[test]
    fn a_pull_secret_is_dropped_and_other_variables_are_kept() {
        let plugin = |variables| json!({"typed_config": {"config": {"vm_config": {"environment_variables": {"key_values": variables}}}}});
        let mut config =
            Config { extensions: vec![plugin(json!({PULL_SECRET: "key", "A": "1"}))], ..Config::default() };
        drop_pull_secrets(&mut config);
        assert_eq!(config.extensions, [plugin(json!({"A": "1"}))]);
    }
}
