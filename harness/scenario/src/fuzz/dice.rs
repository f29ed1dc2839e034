//! Random plugins and EnvoyFilters. Names and priorities come from short lists, so that they often collide.
//!
//! A seed stands for a case only as long as the dice are thrown in the same order.

use chainproof_resources::dialect::Dialect;
use chainproof_resources::names::{
    CORS, GOLANG_TYPE, HCM, LUA_TYPE, METADATA_EXCHANGE, NETWORK_RBAC_TYPE, RBAC, RBAC_TYPE, ROUTER,
};
use chainproof_xds::proto::{any, compact, type_url};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

const PHASES: &[&str] = &["AUTHN", "AUTHN", "AUTHZ", "STATS"];
const PRIORITIES: &[i32] = &[-5, 0, 10, 10, 200];
const FILTERS: &[&str] = &["a", "b", "c", "d"];

/// A scenario without its expectations.
pub(super) fn random_scenario(seed: u64, dialect: &Dialect) -> Value {
    let mut dice = Dice(StdRng::seed_from_u64(seed));
    let role = dice.pick(&["gateway", "gateway", "gateway", "sidecar-inbound", "sidecar-outbound", "waypoint"]);
    let targets = match role {
        "waypoint" => json!([{"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "waypoint"}]),
        _ => Value::Null,
    };
    let mut resources = Vec::new();
    for (plugin, filter) in [("p", "e"), ("p-2", "e-2"), ("q", "f"), ("r", "g")] {
        if dice.0.random_bool(0.6) {
            resources.push(dice.plugin(plugin, &targets));
        }
        if dice.0.random_bool(0.5) {
            resources.push(dice.envoy_filter(filter, &targets));
        }
    }
    let namespace = dice.pick(&["root", "app"]);
    json!({
        "dialects": [dialect.name],
        "mixed_sort": dice.0.random_bool(0.85),
        "proxy": {"role": role, "namespace": namespace, "root_namespace": "root", "labels": {}, "port": 8080},
        "resources": resources,
    })
}

struct Dice(StdRng);

impl Dice {
    fn pick<T: Clone + Default>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).cloned().unwrap_or_default()
    }

    fn maybe<T: Clone + Default>(&mut self, chance: f64, choices: &[T]) -> Option<T> {
        self.0.random_bool(chance).then(|| self.pick(choices))
    }

    fn metadata(&mut self, name: &str) -> Value {
        let created = self.maybe(0.5, &["2025-01-01T00:00:00Z", "2025-01-01T00:00:01Z", "2025-01-02T00:00:00Z"]);
        compact(json!({"name": name, "namespace": self.pick(&["root", "root", "app"]), "creationTimestamp": created}))
    }

    fn plugin(&mut self, name: &str, targets: &Value) -> Value {
        let mut spec =
            json!({"phase": self.maybe(0.8, PHASES), "priority": self.maybe(0.7, PRIORITIES), "targetRefs": targets});
        let wasm = compact(json!({
            "url": "oci://registry.example.com/plugin:1",
            "type": self.maybe(0.2, &["NETWORK"]),
            "failStrategy": self.maybe(0.2, &["FAIL_OPEN"]),
        }));
        let (group, kind) = self.pick(&[
            ("extensions.istio.io", "WasmPlugin"),
            ("extensions.istio.io", "WasmPlugin"),
            ("extensions.higress.io", "WasmPlugin"),
            ("extensions.istio.io", "TrafficExtension"),
        ]);
        match kind {
            "TrafficExtension" => spec["wasm"] = wasm,
            _ => json_patch::merge(&mut spec, &wasm),
        }
        json!({
            "apiVersion": format!("{group}/v1alpha1"),
            "kind": kind,
            "metadata": self.metadata(name),
            "spec": compact(spec),
        })
    }

    fn patches(&mut self) -> Vec<Value> {
        let name = self.pick(FILTERS);
        let operation = self.pick(&[
            "INSERT_BEFORE",
            "INSERT_BEFORE",
            "INSERT_BEFORE",
            "INSERT_AFTER",
            "INSERT_FIRST",
            "ADD",
            "REPLACE",
            "REMOVE",
            "MERGE",
        ]);
        let context = self.maybe(0.2, &["GATEWAY", "SIDECAR_INBOUND", "SIDECAR_OUTBOUND"]);
        let patch = |target: &str, filter: Option<Value>, value: Value| {
            let listener = filter.map(|filter| json!({"filterChain": {"filter": filter}}));
            let matches = compact(json!({"context": context, "listener": listener}));
            json!({"applyTo": target, "match": matches, "patch": {"operation": operation, "value": value}})
        };
        if self.0.random_bool(0.15) {
            let config = any(NETWORK_RBAC_TYPE, json!({"stat_prefix": "open"}));
            let value = json!({"name": format!("net-{name}"), "typed_config": config});
            let anchor =
                self.maybe(0.8, &[HCM, HCM, "net-a", "net-b", METADATA_EXCHANGE]).map(|name| json!({"name": name}));
            return vec![patch("NETWORK_FILTER", anchor, value)];
        }
        let plugins = [
            "extensions.istio.io/wasmplugin/root.p",
            "extensions.istio.io/trafficextension/root.p~istio-translated-wasmplugin",
        ];
        let anchors =
            [&[ROUTER, ROUTER, CORS, METADATA_EXCHANGE, RBAC, "envoy.filters.http.fault"], FILTERS, &plugins].concat();
        let anchor = self.maybe(0.8, &anchors).map(|anchor| json!({"name": HCM, "subFilter": {"name": anchor}}));
        let golang = any(GOLANG_TYPE, json!({"library_id": "x", "library_path": "x.so", "plugin_name": "x"}));
        if operation == "MERGE" || self.0.random_bool(0.8) {
            let config =
                self.pick(&[any(LUA_TYPE, json!({})), any(LUA_TYPE, json!({})), golang, any(RBAC_TYPE, json!({}))]);
            return vec![patch("HTTP_FILTER", anchor, json!({"name": name, "typed_config": config}))];
        }
        let discovery = json!({"config_source": {"ads": {}}, "type_urls": [type_url(GOLANG_TYPE)]});
        let value = json!({"name": name, "typed_config": golang});
        let extension = json!({"applyTo": "EXTENSION_CONFIG", "patch": {"operation": "ADD", "value": value}});
        vec![patch("HTTP_FILTER", anchor, json!({"name": name, "config_discovery": discovery})), extension]
    }

    fn envoy_filter(&mut self, name: &str, targets: &Value) -> Value {
        let patches: Vec<_> = (0..self.0.random_range(1..3)).flat_map(|_| self.patches()).collect();
        let spec = json!({
            "priority": self.maybe(0.4, PRIORITIES),
            "wasmPhase": self.maybe(0.5, PHASES),
            "wasmPriority": self.maybe(0.5, PRIORITIES),
            "targetRefs": targets,
            "configPatches": patches,
        });
        json!({
            "apiVersion": "networking.istio.io/v1alpha3",
            "kind": "EnvoyFilter",
            "metadata": self.metadata(name),
            "spec": compact(spec),
        })
    }
}
