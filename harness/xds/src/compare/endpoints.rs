//! The endpoints of clusters, compared by workload: how many pods one has, and at which addresses, is no change.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::comparer::Comparer;
use super::difference::Object;
use super::fields::changed_fields;
use super::pairing::canonical;
use crate::config::Config;
use crate::proto::{compact, items, object, text};
use crate::view::{Cluster, LoadAssignment};

impl<O: Clone> Comparer<'_, O> {
    /// Each change is one of the cluster's, below `/endpoints`. A cluster that comes or goes takes its endpoints along.
    pub fn endpoints(&mut self, old: &Config<O>, new: &Config<O>) {
        if old.endpoints == new.endpoints {
            return;
        }
        let old_assignments: HashMap<_, _> = assignments(old).collect();
        for (cluster, now) in assignments(new) {
            if let Some(was) = old_assignments.get(cluster).filter(|was| was.0 != now.0) {
                self.note_fields(Object::Cluster, cluster, changed_fields(&by_workload(*was), &by_workload(now)));
            }
        }
    }
}

/// Each with the name of the cluster that asks for it.
fn assignments<O>(config: &Config<O>) -> impl Iterator<Item = (&str, LoadAssignment<'_>)> {
    let by_name: HashMap<_, _> = config.endpoints.iter().map(LoadAssignment).map(|one| (one.name(), one)).collect();
    let clusters = config.clusters.iter().map(Cluster);
    clusters.filter_map(move |cluster| Some((cluster.name(), *by_name.get(cluster.eds_name()?)?)))
}

/// Under each name, how that endpoint is reached. A workload whose pods are reached in several ways has a list.
fn by_workload(assignment: LoadAssignment) -> Value {
    let mut ways: HashMap<String, Vec<Value>> = HashMap::new();
    for group in assignment.groups() {
        let members = items(&group["lb_endpoints"]);
        let sum: u64 = members.iter().filter_map(|member| member["load_balancing_weight"].as_u64()).sum();
        let share = group["load_balancing_weight"].as_u64().filter(|&share| share != sum);
        for member in members {
            let metadata = &member["metadata"]["filter_metadata"];
            let way = json!({
                "port": address(member).1,
                "socket": metadata["envoy.transport_socket_match"],
                "through_waypoint": metadata["envoy.filters.listener.original_dst"].get("waypoint").map(|_| true),
                "health": member["health_status"].as_str().filter(|&health| health != "HEALTHY"),
                "weight": member["load_balancing_weight"].as_u64().filter(|&weight| weight != 1),
                "locality": group["locality"].as_object().filter(|parts| !parts.is_empty()),
                "locality_weight": share,
                "priority": group["priority"],
            });
            ways.entry(name(member)).or_default().push(compact(way));
        }
    }
    let mut endpoints = Map::new();
    for (name, mut ways) in ways {
        ways.sort_by_cached_key(canonical);
        ways.dedup();
        endpoints.insert(name, if ways.len() == 1 { ways.remove(0) } else { ways.into() });
    }
    object([("endpoints", endpoints.into())])
}

/// `WORKLOAD.NAMESPACE` for a pod, which alone has both a workload and a health status. Any other endpoint goes by
/// its address, which is the user's choice.
fn name(member: &Value) -> String {
    let mut label = text(&member["metadata"]["filter_metadata"]["istio"]["workload"]).split(';');
    match (label.next().filter(|workload| !workload.is_empty()), label.next()) {
        (Some(workload), Some(namespace)) if member.get("health_status").is_some() => format!("{workload}.{namespace}"),
        _ => address(member).0.to_owned(),
    }
}

/// Its host or path, and its port.
fn address(member: &Value) -> (&str, Option<u64>) {
    let address = &member["endpoint"]["address"];
    if let Some((host, port)) = text(&address["envoy_internal_address"]["endpoint_id"]).rsplit_once(':') {
        return (host, port.parse().ok());
    }
    match address.get("socket_address") {
        Some(socket) => (text(&socket["address"]), socket["port_value"].as_u64()),
        None => (text(&address["pipe"]["path"]), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(address: &str, port: u16) -> Value {
        let address = json!({"socket_address": {"address": address, "port_value": port}});
        json!({"endpoint": {"address": address}, "load_balancing_weight": 1})
    }

    fn pod(workload: &str, address: &str, port: u16) -> Value {
        let mut pod = entry(address, port);
        pod["health_status"] = "HEALTHY".into();
        pod["metadata"] =
            json!({"filter_metadata": {"istio": {"workload": format!("{workload};shop;cart;;Kubernetes")}}});
        pod
    }

    #[test]
    fn pods_count_by_their_workload_and_other_endpoints_by_their_address() {
        let cart = || pod("cart", "192.0.2.1", 80);
        for (old, new, expected) in [
            (vec![cart()], vec![pod("cart", "192.0.2.2", 80), pod("cart", "192.0.2.3", 80)], vec![]),
            (vec![cart()], vec![], vec!["/endpoints/cart.shop"]),
            (vec![cart()], vec![cart(), pod("canary", "192.0.2.2", 80)], vec!["/endpoints/canary.shop"]),
            (vec![cart()], vec![pod("cart", "192.0.2.1", 81)], vec!["/endpoints/cart.shop/port"]),
            (
                vec![entry("192.0.2.1", 80)],
                vec![entry("192.0.2.2", 80)],
                vec!["/endpoints/192.0.2.1", "/endpoints/192.0.2.2"],
            ),
        ] {
            let [old, new] = [old, new].map(|members| {
                let group = json!({"load_balancing_weight": members.len(), "lb_endpoints": members});
                by_workload(LoadAssignment(&json!({"endpoints": [group]})))
            });
            let paths: Vec<_> = changed_fields(&old, &new).into_iter().map(|change| change.path).collect();
            assert_eq!(paths, expected, "{old} to {new}");
        }
    }
}
