//! Has Envoy validate a whole config as it was planned.
//!
//! Beside what is served for real, Envoy gets copies of the listeners and clusters that no traffic can reach: the
//! listeners are not bound, and nothing routes to the clusters. A copy holds only the parts that are new to Envoy.

mod caveat;
mod defuse;
mod filters;
mod parts;
mod spelling;
mod tls;

use std::borrow::Cow;
use std::collections::HashSet;

use caveat::Cause;
pub use caveat::Caveat;
use chainproof_planner::config::{Chain, Config, Filter, Listener};
use chainproof_resources::names::{HCM, HCM_TYPE, Layer};
use chainproof_xds::proto::{self, any, object, take, text};
use itertools::Itertools;
pub use parts::Accepted;
use parts::{Part, Parts, Place};
use serde_json::{Value, json};

use super::{Instrumented, Rig, Setup};

/// In the name of each copy, before a number.
pub const CHECK_MARK: &str = "~check";
/// Holds the route configurations that a real proxy gets by RDS.
pub const ROUTES_LISTENER: &str = "chainproof.routes";
const OWN_ADDRESSES: [&str; 2] = ["address", "additional_addresses"];

#[derive(Default)]
pub struct Check {
    /// To count as accepted, unless Envoy rejects the push.
    pub parts: Accepted,
    pub caveats: Vec<Caveat>,
}

struct Checker<'a> {
    config: &'a Config,
    setup: &'a Setup,
    parts: Parts<'a>,
    out: &'a mut Instrumented,
}

/// Adds the copies to `out`. `serial` is a number that no other push has.
pub fn check(
    config: &Config,
    rig: &Rig,
    setup: &Setup,
    accepted: &Accepted,
    serial: usize,
    out: &mut Instrumented,
) -> Check {
    if setup.is_running_already {
        return Check::default();
    }
    let suffix = &rig.suffixed(&format!("{CHECK_MARK}{serial}"));
    let clusters = config.clusters.iter().map(|cluster| text(&cluster["name"])).collect();
    let parts = Parts {
        rig,
        suffix,
        clusters,
        accepted,
        fresh: Accepted::new(),
        caveats: Vec::new(),
        noted: HashSet::new(),
        is_incomplete: false,
    };
    let mut checker = Checker { config, setup, parts, out };

    // Two listeners with one name or address are a fault only together.
    let claims_of = |listener: &Listener| {
        let address = listener.body.get("address").map(Value::to_string);
        address.into_iter().chain([listener.name().to_owned()])
    };
    let claims = config.listeners.iter().flat_map(claims_of).counts();
    for listener in &config.listeners {
        checker.listener(listener, claims_of(listener).any(|claim| claims[&claim] > 1));
    }
    checker.routes();
    for cluster in &config.clusters {
        checker.cluster(cluster);
    }
    let Parts { fresh, caveats, is_incomplete, .. } = checker.parts;
    Check { parts: if is_incomplete { Accepted::new() } else { fresh }, caveats }
}

impl Checker<'_> {
    fn renamed(&self, name: &str) -> Value {
        format!("{name}{}", self.parts.suffix).into()
    }

    fn cluster(&mut self, cluster: &Value) {
        let name = text(&cluster["name"]);
        let is_dns = text(&cluster["type"]).ends_with("_DNS");
        let place = Place::Cluster { resolves_names: is_dns || cluster.get("cluster_type").is_some() };
        let describe = &|| format!("the cluster {name}");
        let Some(mut copy) = self.parts.unseen(&Part { place, value: cluster, describe, is_generated: false }) else {
            return;
        };
        copy["name"] = self.renamed(name);
        // For any other family, Envoy would ask a name server about the loopback address.
        if matches!(place, Place::Cluster { resolves_names: true }) && cluster["lb_policy"] != "CLUSTER_PROVIDED" {
            copy["dns_lookup_family"] = "V4_ONLY".into();
        }
        // Envoy answers no push while a cluster waits for its first health check.
        copy["wait_for_warm_on_init"] = false.into();
        self.out.clusters.push(copy);
    }

    fn routes(&mut self) {
        let mut chains = Vec::new();
        for routes in &self.config.routes {
            let describe = &|| format!("the route configuration {}", text(&routes["name"]));
            let value = &without_configs_of(&self.out.code.libraries, routes);
            let part = Part { place: Place::Routes, value, describe, is_generated: false };
            let Some(mut copy) = self.parts.unseen(&part) else { continue };
            // Unlike inline routes, those from RDS may name any cluster.
            copy["validate_clusters"] = (routes["validate_clusters"] == true).into();
            let manager = any(HCM_TYPE, object([("stat_prefix", "routes".into()), ("route_config", copy)]));
            let filters = vec![object([("name", HCM.into()), ("typed_config", manager)])];
            let matches = json!({"server_names": [chains.len().to_string()]});
            chains.push(object([("filter_chain_match", matches), ("filters", filters.into())]));
        }
        if !chains.is_empty() {
            let name = self.renamed(ROUTES_LISTENER);
            let listener = [("name", name), ("internal_listener", json!({})), ("filter_chains", chains.into())];
            self.out.listeners.push(object(listener));
        }
    }

    /// `is_contested` says that another listener has its name or its address.
    fn listener(&mut self, listener: &Listener, is_contested: bool) {
        let describe = &|| format!("the listener {}", listener.name());
        let outline = outline(listener);
        let part = Part { place: Place::Listener, value: &outline, describe, is_generated: false };
        if listener.body["address"]["socket_address"]["protocol"] == "UDP" {
            return self.parts.note(&part, &[Cause::Datagrams]);
        }
        let awaited = self.awaited_by(listener);
        self.parts.note(&part, &awaited);
        let unseen_outline = self.parts.unseen(&part);

        let contents: Vec<_> = listener.chains.iter().map(|chain| self.chain(chain, describe)).collect();
        let is_needed = is_contested || contents.iter().any(|fields| !fields.is_empty());
        let copy = match unseen_outline {
            None if is_needed => self.parts.defuse(&part).value,
            unseen => unseen,
        };
        let Some(mut copy) = copy else {
            self.parts.is_incomplete |= is_needed;
            return;
        };
        let mut chains = proto::take_list(&mut copy, "filter_chains");
        for (chain, fields) in chains.iter_mut().zip(contents) {
            for (field, value) in fields {
                chain[field] = value;
            }
        }
        if take(&mut copy, "has_default_chain").is_some() {
            copy["default_filter_chain"] = chains.pop().into();
        }
        copy["name"] = self.renamed(listener.name());
        copy["filter_chains"] = chains.into();
        unbind(&mut copy, &listener.body);
        self.out.listeners.push(copy);
    }

    /// The ECDS configs that a listener would wait for. A dialled listener really waits, so those are left out here.
    fn awaited_by(&self, listener: &Listener) -> Vec<Cause> {
        let is_awaited = |filter: &&Filter| {
            let name = filter.name();
            filter.is_discovered()
                && filter.body["config_discovery"]["apply_default_config_without_warming"] != true
                && self.config.extension(name).is_none()
                && !self.setup.stand_ins.contains_key(name)
                && !self.out.awaited.contains(&self.parts.rig.suffixed(name))
        };
        let filters = listener.chains.iter().flat_map(Chain::all_filters).map(|(_, filter)| filter);
        filters.filter(is_awaited).map(|filter| Cause::AwaitsConfig(filter.name().to_owned())).collect()
    }

    /// The fields of the chain that hold something new.
    fn chain(&mut self, chain: &Chain, describe: &dyn Fn() -> String) -> Vec<(&'static str, Value)> {
        let mut fields = Vec::new();
        if let Some(value) = chain.body.get("transport_socket") {
            let part = Part { place: Place::TransportSocket, value, describe, is_generated: false };
            fields.extend(self.parts.unseen(&part).map(|socket| ("transport_socket", socket)));
        }
        let filters = self.filters(Layer::Network, &chain.filters);
        if !filters.is_empty() {
            fields.push(("filters", filters.into()));
        }
        fields
    }
}

/// Golang filters that run parse the configs of their routes themselves.
fn without_configs_of<'a>(filters: &[String], routes: &'a Value) -> Cow<'a, Value> {
    let mut routes = Cow::Borrowed(routes);
    for name in filters {
        proto::walk_mut(routes.to_mut(), &mut |message| {
            if let Some(configs) = message.get_mut("typed_per_filter_config") {
                take(configs, name);
            }
        });
    }
    routes
}

/// A listener without what its chains hold, and without its addresses, which [`unbind`] puts back.
fn outline(listener: &Listener) -> Value {
    let mut outline = listener.body.clone();
    // Under this name the address counts for the fingerprint, and is not moved to loopback.
    if let Some(socket) = listener.body["address"].get("socket_address") {
        outline["bound_to"] = socket.clone();
    }
    for field in OWN_ADDRESSES {
        take(&mut outline, field);
    }
    let inline = listener.listener_filters.iter().filter(|filter| !filter.is_discovered());
    outline["listener_filters"] = inline.map(|filter| Value::clone(&filter.body)).collect();
    let without_socket = |chain: &Chain| {
        let fields = chain.body.as_object().into_iter().flatten().filter(|(field, _)| *field != "transport_socket");
        Value::Object(fields.map(|(field, value)| (field.clone(), value.clone())).collect())
    };
    outline["filter_chains"] = listener.chains.iter().map(without_socket).collect();
    if listener.chains.last().is_some_and(|chain| chain.is_default) {
        outline["has_default_chain"] = true.into();
    }
    outline
}

/// The copy keeps its address, so that Envoy sees a clash, but opens no socket.
fn unbind(copy: &mut Value, planned: &Value) {
    match take(copy, "bound_to") {
        Some(socket) => {
            copy["address"] = object([("socket_address", socket)]);
            copy["bind_to_port"] = false.into();
        }
        // Envoy makes the file of a Unix socket in any case.
        None if planned["address"].get("pipe").is_some() => {
            copy["internal_listener"] = json!({});
            for field in ["bind_to_port", "enable_reuse_port", "socket_options", "connection_balance_config"] {
                take(copy, field);
            }
        }
        None => {}
    }
}
