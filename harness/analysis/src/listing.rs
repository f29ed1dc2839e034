//! Each proxy of the inventory, with the users' filters on it.

use std::collections::{HashMap, HashSet};

use chainproof_mesh::attachment::attached;
use chainproof_mesh::inventory::Member;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::{self as planner, Coverage, Detail, Options, Plan};
use chainproof_resources::{Labels, written_labels};
use chainproof_source::error::Result;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub namespace: String,
    /// `gateway`, `sidecar` or `waypoint`.
    pub role: String,
    /// Without those that Istio adds to every pod.
    pub labels: Labels,
    pub assumed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Those that a plugin, a patch or a policy puts in some chain, in the order in which they first appear.
    pub filters: Vec<String>,
}

/// The two sides of a sidecar become one entry.
pub fn list(mesh: &Mesh, members: &[Member]) -> Result<Vec<Listed>> {
    let keys: Vec<_> = members.par_iter().map(|member| planner::key(mesh, &member.proxy)).collect();
    let distinct: HashMap<_, _> = keys.iter().zip(members).collect();
    let filters_by_key: HashMap<_, Vec<String>> = distinct
        .into_par_iter()
        .map(|(key, member)| Ok((key, users_filters(mesh, &member.proxy)?)))
        .collect::<Result<_>>()?;
    let sides: Vec<_> =
        members.iter().zip(&keys).map(|(member, key)| Side { member, filters: &filters_by_key[key] }).collect();
    Ok(sides.chunk_by(Side::is_of_same_pod).map(Listed::of_pod).collect())
}

/// A proxy, or one direction of a sidecar.
struct Side<'a> {
    member: &'a Member,
    filters: &'a [String],
}

impl Side<'_> {
    fn is_of_same_pod(&self, other: &Self) -> bool {
        self.member.name == other.member.name && self.member.proxy.namespace == other.member.proxy.namespace
    }
}

impl Listed {
    fn of_pod(sides: &[Side]) -> Self {
        let Member { name, proxy, is_assumed, location } = sides[0].member;
        Self {
            name: name.clone(),
            namespace: proxy.namespace.clone(),
            role: if proxy.role.is_sidecar() { "sidecar".to_owned() } else { proxy.role.to_string() },
            labels: written_labels(&proxy.labels),
            assumed: *is_assumed,
            file: location.as_ref().map(|at| at.file.name.clone()),
            line: location.as_ref().map(|at| at.line),
            filters: sides.iter().flat_map(|side| side.filters).unique().cloned().collect(),
        }
    }
}

fn users_filters(mesh: &Mesh, proxy: &Proxy) -> Result<Vec<String>> {
    let options = Options { coverage: Coverage::Distinct, detail: Detail::Outline, ..Options::default() };
    let config = planner::plan(mesh, proxy, options)?.config;
    let users = config.filters_of_every_layer().filter(|filter| filter.origin.source.is_users());
    Ok(users.map(|filter| filter.name()).unique().map(str::to_owned).collect())
}

/// The plugins that attach to the proxy and are in none of its chains, by the name of their resource.
pub fn left_out(mesh: &Mesh, proxy: &Proxy, plan: &Plan) -> Vec<String> {
    let sources = plan.config.filters().filter_map(|(_, filter)| filter.origin.source.resource());
    let placed: HashSet<_> = sources.map(|meta| meta.id()).collect();
    let unplaced = attached(mesh, proxy).plugins.into_iter().filter(|plugin| !placed.contains(&plugin.meta.id()));
    unplaced.map(|plugin| plugin.meta.to_string()).collect()
}
