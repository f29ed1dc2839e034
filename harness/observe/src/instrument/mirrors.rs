//! Mirrors. Each sends to a cluster of its own, so that a copy never passes for the request itself.

use chainproof_xds::proto::{take, take_list, text};
use serde_json::{Value, json};

use super::own::{OWN, add_upstream_filter, loopback_cluster, own_filter};
use super::{Instrumenter, Rig, clusters, headers, tracers};

const POLICIES: &str = "request_mirror_policies";

/// A mirror of a route.
#[derive(Clone, Debug, PartialEq)]
pub struct Mirror {
    pub cluster: String,
    /// As the route states it. Nothing can steer Envoy's draw for a mirror, so here it gets every request.
    pub percent: f64,
}

impl Instrumenter<'_> {
    /// `holder` is any message of a route configuration. Unless the run watches mirrors, it loses them.
    pub(super) fn mirrors(&mut self, holder: &mut Value) {
        let policies = take_list(holder, POLICIES);
        if self.setup.extras.mirrors && !policies.is_empty() {
            holder[POLICIES] = policies.into_iter().filter_map(|policy| self.mirror(policy)).collect();
        }
    }

    /// `None` for a mirror that would get nothing.
    fn mirror(&mut self, mut policy: Value) -> Option<Value> {
        if take(&mut policy, "cluster_header").is_some() {
            self.out.leave_out("a mirror to the cluster that a header names", "its copies cannot be told apart");
            return None;
        }
        let planned = self.config.clusters.iter().find(|cluster| cluster["name"] == policy["cluster"])?;
        let percent = take(&mut policy, "runtime_fraction").map_or(100.0, |share| percent(&share["default_value"]));
        if percent == 0.0 || !clusters::has_endpoint(planned, self.config, self.setup) {
            return None;
        }
        let mirror = Mirror { cluster: text(&policy["cluster"]).to_owned(), percent };
        let known = &mut self.legend.mirrors;
        let name = match known.iter().find(|(_, held)| **held == mirror) {
            Some((name, _)) => name.clone(),
            None => self.rig.suffixed(&format!("{OWN}mirror{}", known.len())),
        };
        known.insert(name.clone(), mirror);
        policy["cluster"] = name.into();
        Some(policy)
    }
}

/// Of a `FractionalPercent`.
pub(crate) fn percent(share: &Value) -> f64 {
    let per_percent = match text(&share["denominator"]) {
        "MILLION" => 10_000.0,
        "TEN_THOUSAND" => 100.0,
        _ => 1.0,
    };
    (share["numerator"].as_f64().unwrap_or_default() / per_percent).min(100.0)
}

/// It names itself in each copy, and makes a connection for each. Envoy counts that as soon as it starts the copy.
pub(super) fn own_cluster(name: &str, rig: &Rig) -> Value {
    let mut cluster = loopback_cluster(name, &rig.upstream);
    let naming = json!({"append": tracers::overwrite(headers::COPY, name.to_owned())});
    add_upstream_filter(&mut cluster, own_filter("copy", tracers::mutation(vec![naming], vec![])));
    cluster
}
