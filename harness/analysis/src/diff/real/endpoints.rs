//! Takes out of endpoints what is the cluster's state, and not its config: whether a pod is well, and where it runs.

use std::collections::{HashMap, HashSet};

use chainproof_mesh::Mesh;
use chainproof_planner::config::Config;
use chainproof_resources::Labels;
use chainproof_xds::proto::{items, items_mut, take, text};
use serde_json::Value;

use super::services::host_in;

pub(super) fn align(mesh: &Mesh, plan: &mut Config, real: &mut Config) {
    let shows_all = |host: &str| {
        let service = mesh.store.services_by_host.get(host).first();
        service.is_some_and(|service| mesh.shows_all_backends(service, &Labels::new()))
    };
    plan.endpoints.retain(|planned| host_in(text(&planned["cluster_name"])).is_some_and(shows_all));
    let mut served: HashMap<_, _> =
        real.endpoints.iter_mut().map(|served| (text(&served["cluster_name"]).to_owned(), served)).collect();
    for planned in &mut plan.endpoints {
        if let Some(served) = served.get_mut(text(&planned["cluster_name"])) {
            align_health(planned, served);
            align_places(planned, served);
        }
    }
}

fn members(assignment: &mut Value) -> impl Iterator<Item = &mut Value> {
    items_mut(assignment, "endpoints").iter_mut().flat_map(|group| items_mut(group, "lb_endpoints"))
}

/// Only a pod's endpoint has a health status in a plan. In Envoy's dump, each has one.
fn align_health(planned: &mut Value, served: &mut Value) {
    let workload = |member: &Value| text(&member["metadata"]["filter_metadata"]["istio"]["workload"]).to_owned();
    let others = members(planned).filter(|member| member.get("health_status").is_none());
    let others: HashSet<_> = others.map(|member| workload(member)).collect();
    for member in members(planned).chain(members(served)) {
        if take(member, "health_status").is_some() && !others.contains(&workload(member)) {
            member["health_status"] = "HEALTHY".into();
        }
    }
}

/// A pod has its node's locality, which decides priorities and weights too. Envoy's dump leaves the weights out.
fn align_places(planned: &mut Value, served: &mut Value) {
    let groups = items(&served["endpoints"]);
    let stated: Vec<_> = items(&planned["endpoints"]).iter().map(|group| &group["locality"]).collect();
    let is_placed = |group: &Value| group["locality"].as_object().is_some_and(|parts| !parts.is_empty());
    let has_pod =
        |group: &Value| items(&group["lb_endpoints"]).iter().any(|member| member.get("health_status").is_some());
    let is_placed_by_node = |group: &Value| is_placed(group) && has_pod(group) && !stated.contains(&&group["locality"]);
    let unknown: &[&str] = if groups.iter().any(is_placed_by_node) {
        &["locality", "priority", "load_balancing_weight"]
    } else if groups.iter().any(|group| group.get("load_balancing_weight").is_none()) {
        &["load_balancing_weight"]
    } else {
        &[]
    };
    for group in items_mut(planned, "endpoints").iter_mut().chain(items_mut(served, "endpoints")) {
        for field in unknown {
            take(group, field);
        }
    }
}
