//! The pass over clusters (P19, P24, P26, P30).

use std::collections::HashSet;

use chainproof_resources::{ApplyTo, Context, Operation};
use chainproof_xds::proto::{items_mut, text};
use serde_json::Value;

use super::matching::{self, ClusterName};
use super::merge::{ignored_beside_socket, merge_into, merge_socket};
use super::{Miss, NoOp, Outcomes, Sieve, Target};
use crate::generate::{Cluster, ClusterBatch};
use crate::select::Numbered;

pub fn patch(sieve: &Sieve, batches: Vec<ClusterBatch>, outcomes: &mut Outcomes) -> Vec<Value> {
    let mut clusters = Vec::new();
    let mut inbound = Vec::new();
    for batch in batches {
        let list = if batch.context == Some(Context::SidecarInbound) { &mut inbound } else { &mut clusters };
        match batch.context {
            Some(context) => list.extend(patch_batch(sieve, batch.clusters, context, outcomes)),
            None => list.extend(batch.clusters.into_iter().map(|cluster| cluster.body)),
        }
    }
    // The control plane lists the inbound ones last, and keeps the first cluster of a name.
    clusters.append(&mut inbound);
    let mut names = HashSet::new();
    clusters.retain(|cluster| names.insert(text(&cluster["name"]).to_owned()));
    clusters
}

fn patch_batch(sieve: &Sieve, clusters: Vec<Cluster>, context: Context, outcomes: &mut Outcomes) -> Vec<Value> {
    let in_context = outcomes.passing(sieve.patches.to(ApplyTo::Cluster), |patch| matching::context(patch, context));
    let edit = |cluster: Cluster| {
        let name = text(&cluster.body["name"]);
        let names = || {
            let mut names = vec![name.to_owned(), ClusterName::parse(name).host.to_owned()];
            names.extend_from_slice(&cluster.served);
            names
        };
        let mut edits = sieve.candidates(ApplyTo::Cluster, names);
        edits.retain(|patch| patch.operation != Operation::Add && matching::context(patch, context).is_ok());
        patch_cluster(cluster, &edits, outcomes)
    };
    let mut patched: Vec<_> = clusters.into_iter().filter_map(edit).collect();
    for patch in in_context.into_iter().filter(|patch| patch.operation == Operation::Add) {
        if context != Context::SidecarInbound || patch.matches.context != Context::Any {
            outcomes.hit(patch, &Target::Cluster(patch.value_name().to_owned()));
            patched.push(patch.value.clone());
        }
    }
    patched
}

/// `None` if a patch removes it.
fn patch_cluster(cluster: Cluster, patches: &[&Numbered], outcomes: &mut Outcomes) -> Option<Value> {
    let Cluster { mut body, served, knowledge } = cluster;
    for patch in patches {
        let name = text(&body["name"]).to_owned();
        if !outcomes.passes(patch, matching::cluster(patch, &name, &served, knowledge)) {
            continue;
        }
        let merged = match patch.operation {
            Operation::Replace => Err(NoOp::Unsupported.into()),
            _ => merge_cluster(&mut body, patch, outcomes),
        };
        if outcomes.passes(patch, merged) {
            outcomes.hit(patch, &Target::Cluster(name));
        }
        if patch.operation == Operation::Remove {
            return None;
        }
    }
    Some(body)
}

/// Of a value with a transport socket, only the socket counts (P30).
fn merge_cluster(cluster: &mut Value, patch: &Numbered, outcomes: &mut Outcomes) -> Result<(), Miss> {
    let socket = match patch.value.get("transport_socket") {
        Some(socket) if patch.operation == Operation::Merge => socket,
        _ => {
            merge_into(cluster, patch, outcomes);
            return Ok(());
        }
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
        // Different types are noted, but they end the patching only of listeners.
        Some(held) => _ = merge_socket(held, patch, outcomes),
        None if has_matches => return Err(NoOp::NoSocketMatch.into()),
        None => {
            cluster["transport_socket"] = socket.clone();
            outcomes.lose(patch, ignored_beside_socket(patch));
        }
    }
    Ok(())
}
