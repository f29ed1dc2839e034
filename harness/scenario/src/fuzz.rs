//! Random inputs, checked against a real Envoy.

use std::path::Path;
use std::sync::Arc;

use chainproof_analysis::predicts_rejection;
use chainproof_mesh::Mesh;
use chainproof_observe::EnvoyPool;
use chainproof_observe::error::{Error, Result};
use chainproof_planner as planner;
use chainproof_planner::config::{Dialling, Filter};
use chainproof_resources::dialect::{DIALECTS, Dialect};
use chainproof_resources::names::*;
use chainproof_source::Document;
use chainproof_xds::proto::{any, compact, type_url};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::{RunResult, Scenario, Verdict, run_alone};

/// A scenario without its expectations.
#[derive(Clone)]
pub struct Case {
    pub seed: u64,
    pub dialect: &'static Dialect,
    value: Value,
}

struct Dice(StdRng);

impl Dice {
    fn pick<T: Clone + Default>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).cloned().unwrap_or_default()
    }

    fn maybe<T: Clone + Default>(&mut self, chance: f64, choices: &[T]) -> Option<T> {
        self.0.random_bool(chance).then(|| self.pick(choices))
    }

    fn metadata(&mut self, name: String) -> Value {
        let created = self.maybe(0.5, &["2025-01-01T00:00:00Z", "2025-01-01T00:00:01Z", "2025-01-02T00:00:00Z"]);
        compact(json!({"name": name, "namespace": self.pick(&["root", "root", "app"]), "creationTimestamp": created}))
    }

    fn plugin(&mut self, name: &str, targets: &Value) -> Value {
        let mut spec =
            json!({"phase": self.maybe(0.8, PHASES), "priority": self.maybe(0.7, PRIORITIES), "targetRefs": targets});
        let wasm = compact(
            json!({"url": "oci://registry.example.com/plugin:1", "type": self.maybe(0.2, &["NETWORK"]), "failStrategy": self.maybe(0.2, &["FAIL_OPEN"])}),
        );
        let (version, kind) = self.pick(&[
            ("extensions.istio.io", "WasmPlugin"),
            ("extensions.istio.io", "WasmPlugin"),
            ("extensions.higress.io", "WasmPlugin"),
            ("extensions.istio.io", "TrafficExtension"),
        ]);
        match kind {
            "TrafficExtension" => spec["wasm"] = wasm,
            _ => json_patch::merge(&mut spec, &wasm),
        }
        json!({"apiVersion": format!("{version}/v1alpha1"), "kind": kind, "metadata": self.metadata(name.to_owned()), "spec": compact(spec)})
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
            let matches = compact(
                json!({"context": context, "listener": filter.map(|filter| json!({"filterChain": {"filter": filter}}))}),
            );
            json!({"applyTo": target, "match": matches, "patch": {"operation": operation, "value": value}})
        };
        if self.0.random_bool(0.15) {
            let value = json!({"name": format!("net-{name}"), "typed_config": any(NETWORK_RBAC_TYPE, json!({"stat_prefix": "open"}))});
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
        let golang = any(GOLANG_TYPE, json!({"library_id": "x", "plugin_name": "x"}));
        if operation == "MERGE" || self.0.random_bool(0.8) {
            let config =
                self.pick(&[any(LUA_TYPE, json!({})), any(LUA_TYPE, json!({})), golang, any(RBAC_TYPE, json!({}))]);
            return vec![patch("HTTP_FILTER", anchor, json!({"name": name, "typed_config": config}))];
        }
        let discovery = json!({"config_source": {"ads": {}}, "type_urls": [type_url(GOLANG_TYPE)]});
        let extension = json!({"applyTo": "EXTENSION_CONFIG", "patch": {"operation": "ADD", "value": {"name": name, "typed_config": golang}}});
        vec![patch("HTTP_FILTER", anchor, json!({"name": name, "config_discovery": discovery})), extension]
    }

    fn envoy_filter(&mut self, name: &str, targets: &Value) -> Value {
        let patches: Vec<_> = (0..self.0.random_range(1..3)).flat_map(|_| self.patches()).collect();
        let spec = json!({
            "priority": self.maybe(0.4, PRIORITIES), "wasmPhase": self.maybe(0.5, PHASES), "wasmPriority": self.maybe(0.5, PRIORITIES),
            "targetRefs": targets, "configPatches": patches,
        });
        json!({"apiVersion": "networking.istio.io/v1alpha3", "kind": "EnvoyFilter", "metadata": self.metadata(name.to_owned()), "spec": compact(spec)})
    }
}

const PHASES: &[&str] = &["AUTHN", "AUTHN", "AUTHZ", "STATS"];
const PRIORITIES: &[i32] = &[-5, 0, 10, 10, 200];
const FILTERS: &[&str] = &["a", "b", "c", "d"];

impl Case {
    pub fn generate(seed: u64, dialect: Option<&'static Dialect>) -> Self {
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let dialect = dialect.unwrap_or(&DIALECTS[(seed % DIALECTS.len() as u64) as usize]);
        let role = dice.pick(&["gateway", "gateway", "gateway", "sidecar-inbound", "sidecar-outbound", "waypoint"]);
        let targets = json!(
            (role == "waypoint")
                .then(|| json!([{"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "waypoint"}]))
        );
        let mut resources = Vec::new();
        for (plugin, filter) in [("p", "e"), ("p-2", "e-2"), ("q", "f"), ("r", "g")] {
            resources.extend(dice.0.random_bool(0.6).then(|| dice.plugin(plugin, &targets)));
            resources.extend(dice.0.random_bool(0.5).then(|| dice.envoy_filter(filter, &targets)));
        }
        let proxy = json!({"role": role, "namespace": dice.pick(&["root", "app"]), "root_namespace": "root", "labels": {}, "port": 8080});
        Self {
            seed,
            dialect,
            value: json!({"dialects": [dialect.name], "mixed_sort": dice.0.random_bool(0.85), "proxy": proxy, "resources": resources}),
        }
    }

    fn scenario(value: Value) -> Result<Scenario> {
        Scenario::from_document(Path::new("fuzz"), Document::generated("fuzz", value))
    }

    /// What the plan says that Envoy will do, as keys of a scenario, and the whole config.
    fn prediction(&self) -> Result<(Value, Value)> {
        let scenario = Self::scenario(self.value.clone())?;
        let mesh = Mesh::load(&scenario.inputs, &scenario.load_options(scenario.dialects[0]))?;
        let (proxy, connection) =
            (chainproof_mesh::inventory::infer(&mesh, &scenario.hints()), [scenario.connection()]);
        let config =
            planner::plan(&mesh, &proxy, planner::Options { connections: &connection, ..Default::default() })?.config;
        let dial = config.dial(proxy.role, &connection[0]);
        let names = |filters: &[Filter]| filters.iter().map(|filter| filter.name().to_owned()).collect::<Vec<_>>();
        // Envoy validates every listener, and not only the one that is dialled.
        let is_misordered = config.listeners.iter().any(predicts_rejection);
        let is_emptied = config.listeners.iter().any(|listener| listener.chains.is_empty());
        let expected = match dial.as_ref().and_then(|dial| config.chain_of(dial)) {
            // Its message may be about either fault.
            _ if is_misordered && is_emptied => json!({"rejected": "filter chain"}),
            _ if is_misordered => json!({"rejected": "terminal"}),
            _ if is_emptied => json!({"rejected": "no filter chains"}),
            Some(chain) if chain.manager().is_some() => {
                let (http, back) =
                    (names(chain.http_filters()), names(chain.http_filters()).into_iter().rev().collect::<Vec<_>>());
                json!({"requests": [{"expect": {"status": 200, "exact_network_order": names(&chain.filters), "exact_order": http, "response_order": back}}]})
            }
            Some(chain) => json!({"requests": [{"expect": {"exact_network_order": names(&chain.filters)}}]}),
            None => json!({"requests": [{"expect": {"closed": true}}]}),
        };
        Ok((expected, config.to_json()))
    }

    /// The scenario that expects what the plan says.
    pub fn to_scenario(&self) -> Result<Value> {
        let mut scenario =
            json!({"description": format!("Envoy should do what the plan says (fuzz seed {})", self.seed)});
        json_patch::merge(&mut scenario, &self.value);
        json_patch::merge(&mut scenario, &self.prediction()?.0);
        Ok(scenario)
    }

    /// Each case with one resource or one patch fewer.
    fn smaller(&self) -> Vec<Self> {
        let resources = chainproof_xds::proto::items(&self.value["resources"]);
        let lists = (0..resources.len()).map(|index| format!("/resources/{index}/spec/configPatches"));
        let without = |list: &str, index: usize| {
            let mut case = self.clone();
            case.value.pointer_mut(list)?.as_array_mut().filter(|items| index < items.len())?.remove(index);
            Some(case)
        };
        std::iter::once("/resources".to_owned())
            .chain(lists)
            .flat_map(|list| (0..).map_while(|index| without(&list, index)).collect::<Vec<_>>())
            .collect()
    }
}

/// Whether Envoy rejected the case as planned, or else what went wrong.
pub async fn check(pool: &EnvoyPool, turn: usize, case: &Case) -> Result<Result<bool, String>> {
    let mut shuffled = case.clone();
    if let Some(resources) = shuffled.value["resources"].as_array_mut() {
        resources.shuffle(&mut StdRng::seed_from_u64(case.seed));
    }
    if shuffled.prediction()? != case.prediction()? {
        return Ok(Err("shuffling the documents changes the plan".to_owned()));
    }
    let written = case.to_scenario()?;
    let is_rejected = written.get("rejected").is_some();
    let results = run_alone(pool, turn, Case::scenario(written)?).await;
    let Some(RunResult { detail, error, .. }) = results.into_iter().find(|result| result.outcome != Verdict::Pass)
    else {
        return Ok(Ok(is_rejected));
    };
    match error.and_then(Arc::into_inner).filter(Error::is_lack_of_envoy) {
        Some(error) => Err(error),
        None => Ok(Err(detail.unwrap_or_default())),
    }
}

/// Drops resources and patches for as long as the case still fails.
pub async fn shrink(
    mut case: Case,
    mut detail: String,
    mut check: impl AsyncFnMut(&Case) -> Result<Option<String>>,
) -> Result<(Case, String)> {
    'smaller: loop {
        for candidate in case.smaller() {
            if let Some(still) = check(&candidate).await? {
                (case, detail) = (candidate, still);
                continue 'smaller;
            }
        }
        return Ok((case, detail));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(3371), failure_persistence: None, ..Default::default() })]

        #[test]
        fn q1_without_a_phased_resource_the_proposal_changes_nothing(seed: u64) {
            let mut case = Case::generate(seed, None);
            for resource in chainproof_xds::proto::items_mut(&mut case.value, "resources") {
                chainproof_xds::proto::take(&mut resource["spec"], "wasmPhase");
            }
            let [shipped, on, off] = [("higress-2.2", true), ("proposal", true), ("proposal", false)].map(|(dialect, flag)| {
                (case.value["dialects"], case.value["mixed_sort"]) = (json!([dialect]), flag.into());
                case.prediction().unwrap()
            });
            prop_assert_eq!(&on, &shipped);
            prop_assert_eq!(&off, &shipped);
        }
    }

    #[test]
    fn the_cases_hold_plugins_patched_in_filters_and_rejections() {
        let predictions: Vec<_> =
            (0..40).map(|seed| Case::generate(seed, None).prediction().unwrap().0.to_string()).collect();
        for sign in ["rejected", "extensions.istio.io/", "\"a\""] {
            assert!(predictions.iter().any(|prediction| prediction.contains(sign)), "no case has {sign}");
        }
    }

    #[tokio::test]
    async fn a_failure_shrinks_to_the_one_patch_that_causes_it() {
        let fails = |case: &Case| case.value.to_string().contains("INSERT_FIRST");
        let case =
            (0..).map(|seed| Case::generate(seed, None)).find(|case| fails(case) && case.smaller().len() > 8).unwrap();
        let (case, _) = shrink(case, String::new(), async |case| Ok(fails(case).then(String::new))).await.unwrap();
        assert_eq!(case.value["resources"].as_array().unwrap().len(), 1);
        assert_eq!(case.value["resources"][0]["spec"]["configPatches"].as_array().unwrap().len(), 1);
        assert!(Case::scenario(case.to_scenario().unwrap()).unwrap().stages(&DIALECTS[0]).is_ok());
    }
}
