//! Each proxy of the inventory, with the users' filters on it.

use std::collections::{HashMap, HashSet};

use chainproof_mesh::inventory::Member;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::{self as planner, Coverage, Options};
use chainproof_resources::Labels;
use chainproof_source::error::Result;
use rayon::prelude::*;
use serde::Serialize;

#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub namespace: String,
    /// `gateway`, `sidecar` or `waypoint`.
    pub role: String,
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
    let keys = members.par_iter().map(|Member { proxy, .. }| planner::key(mesh, proxy)).collect::<Vec<_>>();
    let by_key: HashMap<_, _> = keys.iter().zip(members).collect();
    let distinct = Vec::from_iter(by_key);
    let planned =
        distinct.par_iter().map(|(key, member)| Ok((*key, users_filters(mesh, &member.proxy)?))).collect::<Vec<_>>();
    let filters = planned.into_iter().collect::<Result<HashMap<_, _>>>()?;
    let keyed: Vec<_> = members.iter().zip(&keys).collect();
    let entry = |sides: &[(&Member, _)]| {
        let Member { name, proxy, is_assumed, location } = sides[0].0;
        let mut seen = HashSet::new();
        let names = sides.iter().flat_map(|(_, key)| &filters[key]).filter(|name| seen.insert(*name));
        Listed {
            name: name.clone(),
            namespace: proxy.namespace.clone(),
            role: if proxy.role.is_sidecar() { "sidecar".to_owned() } else { proxy.role.to_string() },
            labels: proxy.labels.clone(),
            assumed: *is_assumed,
            file: location.as_ref().map(|at| at.file.name.clone()),
            line: location.as_ref().map(|at| at.line),
            filters: names.cloned().collect(),
        }
    };
    let is_one_pod = |a: &Member, b: &Member| a.name == b.name && a.proxy.namespace == b.proxy.namespace;
    Ok(keyed.chunk_by(|a, b| is_one_pod(a.0, b.0)).map(entry).collect())
}

fn users_filters(mesh: &Mesh, proxy: &Proxy) -> Result<Vec<String>> {
    let config = planner::plan(mesh, proxy, Options { coverage: Coverage::Distinct, ..Options::default() })?.config;
    let mut seen = HashSet::new();
    let users = config.filters_of_every_layer().filter(|filter| filter.origin.source.is_users());
    Ok(users.map(|filter| filter.name()).filter(|name| seen.insert(*name)).map(str::to_owned).collect())
}
