//! Random inputs, checked against a real Envoy.

mod dice;

use std::path::Path;
use std::sync::Arc;

use chainproof_analysis::predicts_rejection;
use chainproof_mesh::{Mesh, inventory};
use chainproof_observe::EnvoyPool;
use chainproof_observe::error::{Error, Result};
use chainproof_planner as planner;
use chainproof_planner::config::{Chain, Dialling, Filter};
use chainproof_resources::dialect::{DIALECTS, Dialect};
use chainproof_source::Document;
use chainproof_xds::proto::items;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::file::Scenario;
use crate::job::run_alone;
use crate::result::Verdict;

/// A scenario without its expectations.
#[derive(Clone)]
pub struct Case {
    pub seed: u64,
    pub dialect: &'static Dialect,
    value: Value,
}

/// What the plan says of a case.
#[derive(Debug, PartialEq)]
struct Prediction {
    /// What Envoy will do, as keys of a scenario.
    expectations: Value,
    config: Value,
}

/// What Envoy did with a case.
pub enum CaseOutcome {
    ServedAsPlanned,
    RejectedAsPlanned,
    Failed(String),
}

impl Case {
    /// With no dialect, consecutive seeds take each in turn.
    pub fn generate(seed: u64, dialect: Option<&'static Dialect>) -> Self {
        let dialect = dialect.unwrap_or(&DIALECTS[(seed % DIALECTS.len() as u64) as usize]);
        Self { seed, dialect, value: dice::random_scenario(seed, dialect) }
    }

    fn scenario(value: Value) -> Result<Scenario> {
        Scenario::from_document(Path::new("fuzz"), Document::generated("fuzz", value))
    }

    fn prediction(&self) -> Result<Prediction> {
        let scenario = Self::scenario(self.value.clone())?;
        let mesh = Mesh::load(&scenario.inputs, &scenario.load_options(scenario.dialects[0]))?;
        let proxy = inventory::infer(&mesh, &scenario.hints());
        let connection = scenario.connection();
        let options = planner::Options { connections: std::slice::from_ref(&connection), ..Default::default() };
        let config = planner::plan(&mesh, &proxy, options)?.config;
        let dial = config.dial(proxy.role, &connection);
        // Envoy validates every listener, and not only the one that is dialled.
        let is_misordered = config.listeners.iter().any(predicts_rejection);
        let is_emptied = config.listeners.iter().any(|listener| listener.chains.is_empty());
        let expectations = match dial.as_ref().and_then(|dial| config.chain_of(dial)) {
            // Its message may be about either fault.
            _ if is_misordered && is_emptied => json!({"rejected": "filter chain"}),
            _ if is_misordered => json!({"rejected": "terminal"}),
            _ if is_emptied => json!({"rejected": "no filter chains"}),
            Some(chain) => json!({"requests": [{"expect": expected_trace(chain)}]}),
            None => json!({"requests": [{"expect": {"closed": true}}]}),
        };
        Ok(Prediction { expectations, config: config.to_json() })
    }

    /// The scenario that expects what the plan says.
    pub fn to_scenario(&self) -> Result<Value> {
        let mut scenario =
            json!({"description": format!("Envoy should do what the plan says (fuzz seed {})", self.seed)});
        json_patch::merge(&mut scenario, &self.value);
        json_patch::merge(&mut scenario, &self.prediction()?.expectations);
        Ok(scenario)
    }

    /// Each case with one resource or one patch fewer.
    fn smaller(&self) -> Vec<Self> {
        let resources = items(&self.value["resources"]);
        let patch_lists = (0..resources.len()).map(|index| format!("/resources/{index}/spec/configPatches"));
        let mut smaller = Vec::new();
        for list in std::iter::once("/resources".to_owned()).chain(patch_lists) {
            for index in 0..self.value.pointer(&list).map_or(0, |list| items(list).len()) {
                let mut case = self.clone();
                if let Some(Value::Array(items)) = case.value.pointer_mut(&list) {
                    items.remove(index);
                }
                smaller.push(case);
            }
        }
        smaller
    }
}

/// A request passes every filter of the chain, and its response passes them in reverse.
fn expected_trace(chain: &Chain) -> Value {
    let names = |filters: &[Filter]| filters.iter().map(|filter| filter.name().to_owned()).collect::<Vec<_>>();
    let network = names(&chain.filters);
    if chain.manager().is_none() {
        return json!({"exact_network_order": network});
    }
    let http = names(chain.http_filters());
    let response: Vec<_> = http.iter().rev().collect();
    json!({"status": 200, "exact_network_order": network, "exact_order": http, "response_order": response})
}

/// Holds the plan against Envoy, and against the plan for the same resources in another order.
pub async fn check(pool: &EnvoyPool, turn: usize, case: &Case) -> Result<CaseOutcome> {
    let mut shuffled = case.clone();
    if let Some(resources) = shuffled.value["resources"].as_array_mut() {
        resources.shuffle(&mut StdRng::seed_from_u64(case.seed));
    }
    if shuffled.prediction()? != case.prediction()? {
        return Ok(CaseOutcome::Failed("shuffling the documents changes the plan".to_owned()));
    }
    let written = case.to_scenario()?;
    let is_rejected = written.get("rejected").is_some();
    let results = run_alone(pool, turn, Case::scenario(written)?).await;
    let Some(failed) = results.into_iter().find(|result| result.outcome != Verdict::Pass) else {
        return Ok(if is_rejected { CaseOutcome::RejectedAsPlanned } else { CaseOutcome::ServedAsPlanned });
    };
    match failed.error.and_then(Arc::into_inner).filter(Error::is_lack_of_envoy) {
        Some(error) => Err(error),
        None => Ok(CaseOutcome::Failed(failed.detail.unwrap_or_default())),
    }
}

/// Drops resources and patches for as long as the case still fails.
pub async fn shrink(
    mut case: Case,
    mut detail: String,
    mut check: impl AsyncFnMut(&Case) -> Result<CaseOutcome>,
) -> Result<(Case, String)> {
    'smaller: loop {
        for candidate in case.smaller() {
            if let CaseOutcome::Failed(still) = check(&candidate).await? {
                case = candidate;
                detail = still;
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
            (0..40).map(|seed| Case::generate(seed, None).prediction().unwrap().expectations.to_string()).collect();
        for sign in ["rejected", "extensions.istio.io/", "\"a\""] {
            assert!(predictions.iter().any(|prediction| prediction.contains(sign)), "no case has {sign}");
        }
    }

    #[tokio::test]
    async fn a_failure_shrinks_to_the_one_patch_that_causes_it() {
        let fails = |case: &Case| case.value.to_string().contains("INSERT_FIRST");
        let case =
            (0..).map(|seed| Case::generate(seed, None)).find(|case| fails(case) && case.smaller().len() > 8).unwrap();
        let check = async |case: &Case| {
            Ok(if fails(case) { CaseOutcome::Failed(String::new()) } else { CaseOutcome::ServedAsPlanned })
        };
        let (case, _) = shrink(case, String::new(), check).await.unwrap();
        assert_eq!(case.value["resources"].as_array().unwrap().len(), 1);
        assert_eq!(case.value["resources"][0]["spec"]["configPatches"].as_array().unwrap().len(), 1);
        assert!(Case::scenario(case.to_scenario().unwrap()).unwrap().stages(&DIALECTS[0]).is_ok());
    }
}
