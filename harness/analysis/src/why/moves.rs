//! The EnvoyFilters that might move one filter past another: each removes it, and inserts it again.
//!
//! That also works for a filter whose own resource the user cannot edit, such as one that Higress's controller adds.

use chainproof_mesh::attachment::{self, CreationOrder};
use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_planner::config::{Filter, Source};
use chainproof_resources::names::{GATEWAY_NAME_LABEL, HCM, Layer, short};
use chainproof_resources::{Labels, written_labels};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::priority::written_priority;

/// One filter, and where it is to go.
struct Move<'a> {
    filter: &'a Filter,
    operation: &'static str,
    anchor: &'a str,
}

/// One list of a chain's filters, and the proxy that has it.
pub(super) struct Site<'a> {
    pub mesh: &'a Mesh,
    pub proxy: &'a Proxy,
    pub port: Option<u16>,
    pub layer: Layer,
    pub filters: &'a [Filter],
}

impl Site<'_> {
    /// The manifests worth trying for the filters at these indexes, the sturdiest first.
    pub fn manifests(&self, first: usize, second: usize) -> Vec<Value> {
        let mut moves = self.moves(first, second);
        // A copy of what a policy gave would go on enforcing that after the policy has changed.
        moves.retain(|it| !matches!(it.filter.origin.source, Source::Policy(_)));
        // A filter whose config comes by ECDS moves without a copy of that config.
        moves.sort_by_key(|it| !it.filter.is_discovered());
        let ports = [None, self.port].into_iter().dedup();
        ports.cartesian_product(&moves).map(|(port, it)| self.manifest(it, port)).collect()
    }

    /// A neighbour that is not the user's makes the better anchor, since the filter is lost once its anchor goes.
    fn moves(&self, first: usize, second: usize) -> Vec<Move<'_>> {
        let filters = self.filters;
        let beside = |moved: usize, operation, anchor: usize| Move {
            filter: &filters[moved],
            operation,
            anchor: filters[anchor].name(),
        };
        let is_fixed = |index: &usize| filters.get(*index).is_some_and(|filter| !filter.origin.source.is_users());
        let behind_second = Some(second + 1).filter(is_fixed).map(|next| beside(first, "INSERT_BEFORE", next));
        let ahead_of_first = first.checked_sub(1).filter(is_fixed).map(|last| beside(second, "INSERT_AFTER", last));
        let on_each_other = [beside(first, "INSERT_AFTER", second), beside(second, "INSERT_BEFORE", first)];
        behind_second.into_iter().chain(ahead_of_first).chain(on_each_other).collect()
    }

    fn manifest(&self, Move { filter, operation, anchor }: &Move, port: Option<u16>) -> Value {
        let patch = |on: &str, patch: Value| {
            let (apply_to, filter) = match self.layer {
                Layer::Http => ("HTTP_FILTER", json!({"name": HCM, "subFilter": {"name": on}})),
                _ => ("NETWORK_FILTER", json!({"name": on})),
            };
            let mut listener = json!({"filterChain": {"filter": filter}});
            if let Some(port) = port {
                listener["portNumber"] = port.into();
            }
            let matches = json!({"context": self.proxy.role.context().to_string(), "listener": listener});
            json!({"applyTo": apply_to, "match": matches, "patch": patch})
        };
        let mut spec = self.attachment();
        spec["priority"] = self.last_priority().into();
        spec["configPatches"] = json!([
            patch(filter.name(), json!({"operation": "REMOVE"})),
            patch(anchor, json!({"operation": operation, "value": filter.to_json()})),
        ]);
        let name = short(filter.name()).to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        json!({
            "apiVersion": "networking.istio.io/v1alpha3",
            "kind": "EnvoyFilter",
            "metadata": {"name": format!("move-{}", name.trim_matches('-')), "namespace": self.proxy.namespace},
            "spec": spec,
        })
    }

    /// Picks this proxy alone, by a label that outlasts an upgrade if it has one.
    fn attachment(&self) -> Value {
        if let Some(name) = self.proxy.gateway_name().filter(|_| self.proxy.role == Role::Waypoint) {
            return json!({"targetRefs": [{"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": name}]});
        }
        let naming = [GATEWAY_NAME_LABEL, "app", "app.kubernetes.io/name", "istio"];
        let named = naming.into_iter().find_map(|key| self.proxy.labels.get_key_value(key));
        let labels = match named {
            Some((key, value)) => Labels::from([(key.clone(), value.clone())]),
            None => written_labels(&self.proxy.labels),
        };
        if labels.is_empty() { json!({}) } else { json!({"workloadSelector": {"labels": labels}}) }
    }

    /// One under which its patches run after all others.
    fn last_priority(&self) -> i64 {
        let patches = attachment::patches(self.mesh, self.proxy, CreationOrder::AsGiven);
        patches.iter().map(|patch| written_priority(&patch.owner)).fold(0, i64::max) + 1
    }
}
