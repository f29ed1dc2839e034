//! The copies of a list of filters.

use chainproof_planner::config::{Filter, Source};
use chainproof_resources::names::{HCM_TYPE, Layer, NETWORK_RBAC_TYPE, RBAC_TYPE, ROUTER_TYPE, TCP_PROXY_TYPE, short};
use chainproof_xds::proto::{self, any, items, object, take, text};
use serde_json::{Value, json};

use super::Checker;
use super::parts::{Part, Place};
use crate::instrument::own::ads_source;
use crate::instrument::protocol::SERVICES_CLUSTER;

impl Checker<'_> {
    /// The filters that are new or hold a new one, and then the last, since Envoy also checks how a list ends.
    pub(super) fn filters(&mut self, layer: Layer, filters: &[Filter]) -> Vec<Value> {
        let mut copies = Vec::new();
        for (index, filter) in filters.iter().enumerate() {
            let is_last = index + 1 == filters.len();
            let inner = self.filters(Layer::Http, &filter.http);
            let is_needed = !inner.is_empty() || (is_last && !copies.is_empty());
            let Some(mut copy) = self.filter(layer, filter, is_last, is_needed) else { continue };
            if proto::config_type(&copy["typed_config"]) == HCM_TYPE && filter.is_manager() {
                let config = &mut copy["typed_config"];
                let fields = if proto::is_typed_struct(config) { &mut config["value"] } else { config };
                if [take(fields, "rds"), take(fields, "scoped_routes")].iter().any(Option::is_some) {
                    fields["route_config"] = json!({});
                }
                fields["http_filters"] = inner.into();
            } else if !inner.is_empty() {
                self.parts.is_incomplete = true;
            }
            copies.push(copy);
        }
        copies
    }

    fn filter(&mut self, layer: Layer, filter: &Filter, is_last: bool, is_needed: bool) -> Option<Value> {
        // Envoy cannot be shown Istio's own filters, but it must see that one of them ends the list.
        if is_last && matches!(filter.origin.source, Source::BuiltIn) && !filter.is_terminal() {
            return Some(non_terminal(layer, filter.name()));
        }
        // What stays in the filter's place if Envoy cannot be shown it, so that the list ends as the real one does.
        let is_misplaced_end = filter.is_terminal() && !is_last;
        let ending = || (is_misplaced_end || (is_last && is_needed)).then(|| terminal(layer, filter.name()));
        // A Golang filter that runs has parsed its config itself.
        let runs_in_go = self.out.code.libraries.iter().any(|name| name == filter.name());
        if runs_in_go || self.setup.stand_ins.contains_key(filter.name()) {
            return if is_last { ending() } else { None };
        }
        let inlined;
        let value = if filter.is_discovered() {
            let Some(with_config) = self.inlined(filter) else { return ending() };
            inlined = with_config;
            &inlined
        } else {
            &filter.body
        };
        let part = Part {
            place: Place::Filter { is_http: layer == Layer::Http, is_last },
            value,
            describe: &|| format!("the filter {}", short(filter.name())),
            is_generated: !filter.origin.source.is_users() && !filter.is_manager(),
        };
        if !is_last && is_placeholder(filter, &value["typed_config"]) {
            return None;
        }
        let copy = self.parts.unseen_or_needed(&part, is_needed || is_misplaced_end);
        copy.map(|copy| self.discovered_again(filter, copy)).or_else(ending)
    }

    /// A filter whose config comes over ECDS, with that config in place. `None` if there is none.
    fn inlined(&self, filter: &Filter) -> Option<Value> {
        let config = &self.config.extension(filter.name())?["typed_config"];
        let mut inlined = object([("name", filter.name().into()), ("typed_config", config.clone())]);
        let listed = items(&filter.body["config_discovery"]["type_urls"]);
        if listed.iter().all(|url| proto::message_name(text(url)) != proto::config_type(config)) {
            let known = listed.iter().filter(|url| self.parts.rig.has(proto::message_name(text(url))));
            inlined["type_urls"] = known.cloned().collect();
        }
        Some(inlined)
    }

    /// A config of a type that its filter does not list goes over ECDS after all, which is where Envoy checks that.
    fn discovered_again(&mut self, filter: &Filter, mut copy: Value) -> Value {
        let Some(urls) = take(&mut copy, "type_urls").filter(|urls| !items(urls).is_empty()) else { return copy };
        copy["name"] = self.renamed(filter.name());
        let discovery = json!({"config_source": ads_source(), "type_urls": urls});
        let discovered = object([("name", copy["name"].clone()), ("config_discovery", discovery)]);
        if self.out.extensions.iter().all(|extension| extension["name"] != copy["name"]) {
            self.out.extensions.push(copy);
        }
        discovered
    }
}

/// Whether the config only says which type the filter has: a built-in's, or one that a real source lacked.
fn is_placeholder(filter: &Filter, config: &Value) -> bool {
    match filter.origin.source {
        Source::BuiltIn => !filter.is_terminal() && config.as_object().is_some_and(|fields| fields.len() == 1),
        Source::External(_) => proto::packed_type(config).ends_with(".Wasm") && config["config"]["vm_config"].is_null(),
        _ => false,
    }
}

/// Ends a list in the place of a filter that Envoy cannot be shown.
fn terminal(layer: Layer, name: &str) -> Value {
    let config = match layer {
        Layer::Http => any(ROUTER_TYPE, json!({})),
        _ => any(TCP_PROXY_TYPE, json!({"stat_prefix": "stand-in", "cluster": SERVICES_CLUSTER})),
    };
    object([("name", name.into()), ("typed_config", config)])
}

fn non_terminal(layer: Layer, name: &str) -> Value {
    let config = match layer {
        Layer::Http => any(RBAC_TYPE, json!({})),
        _ => any(NETWORK_RBAC_TYPE, json!({"stat_prefix": "stand-in"})),
    };
    object([("name", name.into()), ("typed_config", config)])
}
