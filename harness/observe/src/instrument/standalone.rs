//! A bootstrap that holds everything, for a plain `envoy -c`.

use std::net::SocketAddr;

use chainproof_planner::config::{Config, Dial};
use chainproof_resources::names::{HCM, HCM_TYPE, ROUTER, ROUTER_TYPE};
use chainproof_xds::proto::{self, any, take};
use serde_json::{Value, json};

use super::{Instrumented, Legend, Rig, Setup, StandIn, instrument, tracers};

const UPSTREAM: &str = "chainproof.upstream";

/// The upstream is a second listener inside Envoy.
pub fn static_bootstrap(config: &Config, dial: &Dial, setup: &Setup, address: SocketAddr) -> (Value, Vec<StandIn>) {
    let rig = Rig::foreign(address, json!({"envoy_internal_address": {"server_listener_name": UPSTREAM}}), None);
    let mut out = instrument(config, std::slice::from_ref(dial), &rig, setup, &mut Legend::default());
    inline_discovered(&mut out);
    out.listeners.push(upstream_listener());

    let bootstrap = json!({
        "node": {"id": "chainproof", "cluster": "chainproof"},
        "bootstrap_extensions": [tracers::internal_listeners()],
        "layered_runtime": {"layers": [{"name": "istio", "static_layer": {"re2.max_program_size.error_level": 32768}}]},
        "static_resources": {"listeners": out.listeners, "clusters": out.clusters},
    });
    (bootstrap, out.stand_ins)
}

/// Puts the routes and the ECDS configs into the listeners, since there is no server to ask.
fn inline_discovered(out: &mut Instrumented) {
    let named = |list: &[Value], name: &Value| list.iter().find(|resource| resource["name"] == *name).cloned();
    for listener in &mut out.listeners {
        proto::walk_mut(listener, &mut |message| {
            if let Some(routes) = take(message, "rds").and_then(|rds| named(&out.routes, &rds["route_config_name"])) {
                message["route_config"] = routes;
            }
            if message.get("config_discovery").is_some()
                && let Some(extension) = named(&out.extensions, &message["name"])
            {
                take(message, "config_discovery");
                message["typed_config"] = extension["typed_config"].clone();
            }
        });
    }
}

fn upstream_listener() -> Value {
    let route = json!({"match": {"prefix": "/"}, "direct_response": {"status": 200}});
    let manager = json!({
        "stat_prefix": UPSTREAM,
        "route_config": {"virtual_hosts": [{"name": UPSTREAM, "domains": ["*"], "routes": [route]}]},
        "http_filters": [{"name": ROUTER, "typed_config": any(ROUTER_TYPE, json!({}))}],
    });
    let chain = json!({"filters": [{"name": HCM, "typed_config": any(HCM_TYPE, manager)}]});
    json!({"name": UPSTREAM, "internal_listener": {}, "filter_chains": [chain]})
}
