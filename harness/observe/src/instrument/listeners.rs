//! Listeners, chains and connection managers, moved to loopback.

use std::hash::{DefaultHasher, Hasher};

use chainproof_envoy::pipe_address;
use chainproof_planner::config::{Chain, Dial, Filter, Listener};
use chainproof_resources::names::*;
use chainproof_xds::proto::{self, any, items_mut, object, take, text};
use serde_json::{Value, json};

use super::fingerprint::{feed, feed_filters};
use super::own::{own_filter, socket_address};
use super::reach::could_take;
use super::sanitize::obstacle;
use super::tracers::Arrival;
use super::{ChainPosition, DialledListener, Entry, Instrumenter, credentials, reports, tracers};

/// Where a listener's metadata keeps the address that it had.
pub(super) const ORIGINAL: &str = "chainproof";
const KEPT_FIELDS: [&str; 4] = [
    "traffic_direction",
    "listener_filters_timeout",
    "continue_on_listener_filters_timeout",
    "per_connection_buffer_limit_bytes",
];
/// These write to files, or call services that are not clusters.
const DROPPED_MANAGER_FIELDS: [&str; 8] = [
    "access_log",
    "access_log_options",
    "tracing",
    "scoped_routes",
    "rds",
    "route_config",
    "http3_protocol_options",
    "http_filters",
];

impl Instrumenter<'_> {
    pub(super) fn listener(&mut self, position: usize, dials: &[&Dial]) {
        let listener = &self.config.listeners[position];
        let arrival = Arrival { is_behind_tunnel: listener.name() == WAYPOINT_MAIN, is_hop: self.setup.hop.is_some() };
        let mut body = object([("name", self.rig.suffixed(listener.name()).into())]);
        for field in KEPT_FIELDS.into_iter().filter(|field| listener.body.get(field).is_some()) {
            body[field] = listener.body[field].clone();
        }
        let mut listener_filters = self.inspectors(listener);
        let mut chains: Vec<_> = listener.chains.iter().enumerate().collect();
        match self.rig.entry {
            Entry::Pooled { .. } => {
                let number = self.legend.listener_number(listener.name());
                body["address"] = pipe_address(&self.rig.suffixed(&format!("listener{number}")));
                body["enable_reuse_port"] = false.into();
                let log = if arrival.is_hop { reports::hop_log } else { reports::connection_log };
                body["access_log"] = vec![self.rig.shared(("log", arrival.is_hop), log)].into();
                listener_filters.insert(0, own_filter("proxy_protocol", tracers::proxy_header_reader(arrival)));
                if let Some(matcher) = listener.body.get("filter_chain_matcher") {
                    body["filter_chain_matcher"] = matcher.clone();
                    self.rig.adjust(&mut body["filter_chain_matcher"]);
                    proto::wrap_opaque(&mut body["filter_chain_matcher"]);
                }
            }
            Entry::Direct(address) => {
                body["address"] = socket_address(address);
                body["metadata"] = json!({"filter_metadata": {ORIGINAL: {"address": listener.body["address"]}}});
                listener_filters.retain(|filter| proto::packed_type(&filter["typed_config"]) != PROXY_PROTOCOL_TYPE);
                chains.retain(|(index, _)| dials.iter().any(|dial| dial.chain == Some(*index)));
            }
        }
        let mut hasher = DefaultHasher::new();
        let mut built = Vec::new();
        for &(index, chain) in &chains {
            let is_met = |dial: &&Dial| dial.chain == Some(index) || could_take(chain, dial);
            if dials.iter().any(is_met) || self.could_hold_back(chain) {
                built.push(self.chain(chain));
                continue;
            }
            // A hollow chain. Its match still bears on which other chain Envoy picks, and its filters count for the
            // stamp, since a change to them replaces the real listener.
            built.push(proto::compact(json!({"name": chain.body["name"], "filter_chain_match": chain.matches()})));
            feed_filters(&chain.filters, &mut hasher);
            self.out.hollow_chains.insert(ChainPosition { listener: position, chain: index });
        }
        for part in [&body].into_iter().chain(&listener_filters).chain(&built) {
            feed(part, &mut hasher);
        }
        let stamp = format!("{:016x}", hasher.finish());
        for ((index, _), chain) in chains.iter().zip(&mut built) {
            add_stamp(chain, &format!("{stamp}.{index}"), arrival);
        }
        if chains.last().is_some_and(|(_, chain)| chain.is_default) {
            body["default_filter_chain"] = built.pop().into();
        }
        body["listener_filters"] = listener_filters.into();
        body["filter_chains"] = built.into();
        self.out.listeners.push(body);
        self.out.dialled.push(DialledListener { index: position, stamp });
    }

    /// A filter whose config does not come holds back the whole listener, whichever chain it is in.
    fn could_hold_back(&self, chain: &Chain) -> bool {
        let is_awaited = |name: &str| self.setup.withheld.contains(name) || self.config.extension(name).is_none();
        chain.all_filters().any(|(_, filter)| filter.is_discovered() && is_awaited(filter.name()))
    }

    fn chain(&mut self, chain: &Chain) -> Value {
        let mut filters = Vec::new();
        self.filters(Layer::Network, &chain.filters, &mut filters);
        let mut body = object([("name", text(&chain.body["name"]).into()), ("filters", filters.into())]);
        if self.rig.is_pooled() && !chain.matches().is_null() {
            body["filter_chain_match"] = chain.matches().clone();
        }
        let socket = &chain.body["transport_socket"]["typed_config"];
        if proto::config_type(socket) == DOWNSTREAM_TLS_TYPE {
            let unwrapped = proto::unwrap_typed_struct(socket);
            let original = unwrapped.as_ref().unwrap_or(socket);
            if credentials::pins_clients(original) {
                let reason = "chainproof's client has a throwaway certificate, which stands for one that passes";
                self.out.leave_out("the check of a client's name, hash or revocation", reason);
            }
            let context = credentials::tls_context(original, self.setup.hop.as_ref());
            body["transport_socket"] = object([("name", TLS_SOCKET.into()), ("typed_config", context)]);
        }
        body
    }

    pub(super) fn manager(&mut self, manager: &Filter) -> Value {
        let mut config = any(HCM_TYPE, manager.config().clone());
        for field in DROPPED_MANAGER_FIELDS {
            take(&mut config, field);
        }
        for upgrade in items_mut(&mut config, "upgrade_configs") {
            take(upgrade, "filters");
        }
        if let Some(fields) = config.as_object_mut() {
            fields.retain(|_, value| obstacle(value).is_none() && value != "HTTP3");
        }
        self.rig.adjust(&mut config);
        // Envoy takes a manager with no filter at all, but not one that ends with the collector.
        let mut filters = Vec::new();
        if !manager.http.is_empty() {
            filters.push(own_filter("collector", self.rig.shared("collector", reports::collector)));
        }
        self.filters(Layer::Http, &manager.http, &mut filters);
        self.add_fallbacks(manager, &mut filters);
        config["http_filters"] = filters.into();

        config["local_reply_config"] = match take(&mut config, "local_reply_config") {
            Some(own) => reports::on_local_replies(own),
            None => self.rig.shared("local replies", || reports::on_local_replies(json!({}))),
        };

        if self.setup.hop.is_some() {
            config["access_log"] = vec![self.rig.shared(("log", true), reports::hop_log)].into();
        }
        self.add_routes(&mut config, manager);
        config
    }

    /// The listener filters that work without traffic capture.
    fn inspectors(&mut self, listener: &Listener) -> Vec<Value> {
        let mut kept = Vec::new();
        for filter in &listener.listener_filters {
            let message = filter.config_type();
            if !filter.is_discovered()
                && [TLS_INSPECTOR_TYPE, HTTP_INSPECTOR_TYPE, PROXY_PROTOCOL_TYPE, ""].contains(&message)
            {
                let mut body = Value::clone(&filter.body);
                if let Some(config) = proto::unwrap_typed_struct(&body["typed_config"]) {
                    body["typed_config"] = config;
                }
                kept.push(body);
            } else if filter.origin.source.is_users() && !message.ends_with(".OriginalDst") {
                self.out.leave_out(
                    filter.name(),
                    "listener filters other than the inspectors and PROXY protocol are not run",
                );
            }
        }
        kept
    }
}

fn add_stamp(chain: &mut Value, stamp: &str, arrival: Arrival) {
    // Envoy takes a chain with no filter at all, but not one that ends with the stamp.
    if let Some(Value::Array(filters)) = chain.get_mut("filters")
        && !filters.is_empty()
    {
        filters.insert(0, own_filter("stamp", tracers::stamp(stamp, arrival)));
    }
}
