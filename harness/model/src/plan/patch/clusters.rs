//! The pass over clusters (P19, P24, P26, P30).

use chainproof_xds::proto::{self, Lost, items_mut, text};
use serde_json::Value;

use super::no_op;
use crate::manifest::{ApplyTo, Context, Operation};
use crate::plan::Planner;
use crate::plan::ledger::{Clause, Miss, Tracked};
use crate::plan::matching::{self, Knowledge};

/// A generated cluster, before patches.
pub struct Cluster {
    pub body: Value,
    /// The hosts that an inbound cluster serves.
    pub served: Vec<String>,
    pub knowledge: Knowledge,
}

impl Planner<'_> {
    pub(in crate::plan) fn patch_clusters(&self, clusters: Vec<Cluster>, context: Context) -> Vec<Value> {
        let patches = self.patches_to(ApplyTo::Cluster).filter(|patch| patch.passes(matching::context(patch, context)));
        let (additions, edits): (Vec<_>, Vec<_>) = patches.partition(|patch| patch.operation == Operation::Add);
        let mut patched: Vec<_> = clusters.into_iter().filter_map(|cluster| patch_cluster(cluster, &edits)).collect();
        for patch in
            additions.into_iter().filter(|p| context != Context::SidecarInbound || p.matches.context != Context::Any)
        {
            patch.hit(format_args!("cluster {}", patch.value_name()));
            patched.push(patch.value.clone());
        }
        patched
    }
}

fn patch_cluster(Cluster { mut body, served, knowledge }: Cluster, patches: &[&Tracked]) -> Option<Value> {
    for patch in patches {
        let name = text(&body["name"]).to_owned();
        if !patch.passes(matching::cluster(patch, &name, &served, knowledge)) {
            continue;
        }
        let outcome = if patch.operation == Operation::Replace {
            Err(no_op(patch, "P19"))
        } else {
            merge_cluster(&mut body, patch)
        };
        if patch.passes(outcome) {
            patch.hit(format_args!("cluster {name}"));
        }
        if patch.operation == Operation::Remove {
            return None;
        }
    }
    Some(body)
}

fn merge_cluster(cluster: &mut Value, patch: &Tracked) -> Result<(), Miss> {
    let Some(socket) = patch.value.get("transport_socket").filter(|_| patch.operation == Operation::Merge) else {
        patch.lose(proto::merge(proto::CLUSTER, cluster, &patch.value));
        return Ok(());
    };
    let is_same = |held: &&mut Value| held["name"] == socket["name"];
    let has_matches = cluster.get("transport_socket_matches").is_some();
    let held = if has_matches {
        items_mut(cluster, "transport_socket_matches")
            .iter_mut()
            .filter_map(|entry| entry.get_mut("transport_socket"))
            .find(is_same)
    } else {
        cluster.get_mut("transport_socket").filter(is_same)
    };
    match held {
        Some(held) => drop(merge_socket(held, patch)),
        None if has_matches => {
            let cause = format!("the cluster has socket matches, and none is named {} (P30)", text(&socket["name"]));
            return Err(Miss::new(Clause::NoOp, cause));
        }
        None => {
            cluster["transport_socket"] = socket.clone();
            patch.lose(ignored_beside_socket(patch));
        }
    }
    Ok(())
}

/// Merges the two socket configs, and nothing else of the value. `None` if their types differ.
pub(super) fn merge_socket(held: &mut Value, patch: &Tracked) -> Option<()> {
    let mut lost = ignored_beside_socket(patch);
    if let (Some(held), Some(config)) =
        (held.get_mut("typed_config"), patch.value["transport_socket"].get("typed_config"))
    {
        lost.extend(
            proto::merge_any(held, config)
                .map_err(|mismatch| patch.account.borrow_mut().aborts = Some(mismatch))
                .ok()?,
        );
    }
    patch.lose(lost);
    Some(())
}

fn ignored_beside_socket(patch: &Tracked) -> Vec<Lost> {
    let fields = patch.value.as_object().into_iter().flatten().filter(|(field, _)| *field != "transport_socket");
    fields.map(|(field, _)| Lost { field: field.clone(), kept: Value::Null }).collect()
}
