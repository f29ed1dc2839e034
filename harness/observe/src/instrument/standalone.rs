//! A bootstrap that holds everything, for a plain `envoy -c`.

use std::net::SocketAddr;

use base64::Engine;
use chainproof_planner::config::{Config, Dial};
use chainproof_resources::names::{HCM, HCM_TYPE, ROUTER, ROUTER_TYPE};
use chainproof_xds::proto::{self, any, take};
use serde_json::{Value, json};

use super::{Entry, Legend, Rig, Setup, StandIn, WASM_TRACER, instrument};

const UPSTREAM: &str = "chainproof.upstream";

impl Rig<'_> {
    /// For an Envoy that the harness did not start, and that cannot read its files.
    pub fn foreign(address: SocketAddr, upstream: Value, services: Option<Value>) -> Self {
        let wasm_tracer = json!({"inline_bytes": base64::engine::general_purpose::STANDARD.encode(WASM_TRACER)});
        Self {
            types: None,
            native_tracer: None,
            wasm_tracer,
            upstream,
            services,
            entry: Entry::Direct(address),
            code_ban: None,
            encoder: None,
        }
    }
}

/// The upstream is a second listener inside Envoy.
pub fn static_bootstrap(config: &Config, dial: &Dial, setup: &Setup, address: SocketAddr) -> (Value, Vec<StandIn>) {
    let rig = Rig::foreign(address, json!({"envoy_internal_address": {"server_listener_name": UPSTREAM}}), None);
    let (stock, stand_in) = super::for_stock_envoy(config).unzip();
    let mut out =
        instrument(stock.as_ref().unwrap_or(config), std::slice::from_ref(dial), &rig, setup, &mut Legend::default());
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
    let route = json!({"match": {"prefix": "/"}, "direct_response": {"status": 200}});
    let manager = json!({
        "stat_prefix": UPSTREAM,
        "route_config": {"virtual_hosts": [{"name": UPSTREAM, "domains": ["*"], "routes": [route]}]},
        "http_filters": [{"name": ROUTER, "typed_config": any(ROUTER_TYPE, json!({}))}],
    });
    let chain = json!({"filters": [{"name": HCM, "typed_config": any(HCM_TYPE, manager)}]});
    out.listeners.push(json!({"name": UPSTREAM, "internal_listener": {}, "filter_chains": [chain]}));

    let bootstrap = json!({
        "node": {"id": "chainproof", "cluster": "chainproof"},
        "bootstrap_extensions": [super::tracers::internal_listeners()],
        "layered_runtime": {"layers": [{"name": "istio", "static_layer": {"re2.max_program_size.error_level": 32768}}]},
        "static_resources": {"listeners": out.listeners, "clusters": out.clusters},
    });
    out.stand_ins.extend(stand_in);
    (bootstrap, out.stand_ins)
}
