//! Finds the patches that could fit an object by its names, so that many patches on many objects take linear time.

use std::collections::{HashMap, HashSet};

use chainproof_resources::{ApplyTo, Operation, Patch};
use chainproof_xds::proto::{items, text};

use super::Outcomes;
use crate::select::{Numbered, Patches};

/// With no more patches than this, each is tried on every object.
const FEW: usize = 16;

pub struct Sieve<'a> {
    pub patches: &'a Patches,
    /// Those that are tried on every object of their kind.
    general: HashMap<ApplyTo, Vec<&'a Numbered>>,
    by_name: HashMap<ApplyTo, HashMap<String, Vec<&'a Numbered>>>,
}

impl<'a> Sieve<'a> {
    /// The patches at the positions in `tried_everywhere` meet every object, to tell how far they get on each.
    pub fn new(patches: &'a Patches, tried_everywhere: &HashSet<usize>) -> Self {
        let values = patches.in_force.iter().map(|patch| &patch.patch.value);
        // Another patch can give an object one of these names while it is being patched.
        let given: HashSet<_> =
            values.flat_map(|value| items(&value["domains"]).iter().chain([&value["name"]])).map(text).collect();
        let mut sieve = Self { patches, general: HashMap::new(), by_name: HashMap::new() };
        for patch in &patches.in_force {
            let is_indexed = patches.in_force.len() > FEW && !tried_everywhere.contains(&patch.position);
            let name = if is_indexed { required_name(patch) } else { None };
            match name {
                Some(name) if !given.contains(name.as_str()) => {
                    sieve.by_name.entry(patch.apply_to).or_default().entry(name).or_default().push(patch)
                }
                _ => sieve.general.entry(patch.apply_to).or_default().push(patch),
            }
        }
        sieve
    }

    /// In patch order. `names` gives all that a match could know the object by.
    pub fn candidates(&self, apply_to: ApplyTo, names: impl FnOnce() -> Vec<String>) -> Vec<&'a Numbered> {
        let mut found = self.general.get(&apply_to).cloned().unwrap_or_default();
        if let Some(by_name) = self.by_name.get(&apply_to) {
            found.extend(names().iter().filter_map(|name| by_name.get(name)).flatten());
            found.sort_by_key(|patch| patch.position);
            found.dedup_by_key(|patch| patch.position);
        }
        found
    }

    /// The positions of the patches that met only some objects, and changed none.
    pub fn unexplained(&self, outcomes: &mut Outcomes) -> HashSet<usize> {
        let indexed = self.by_name.values().flat_map(HashMap::values).flatten();
        indexed.filter(|patch| !outcomes.of(patch).is_applied()).map(|patch| patch.position).collect()
    }
}

/// A name or a port that an object must have for the patch to change it.
fn required_name(patch: &Patch) -> Option<String> {
    if patch.operation == Operation::Add && matches!(patch.apply_to, ApplyTo::VirtualHost | ApplyTo::Cluster) {
        return None;
    }
    let matches = &patch.matches;
    let names = match patch.apply_to {
        ApplyTo::NetworkFilter | ApplyTo::HttpFilter => {
            let listener = matches.listener.as_ref()?;
            let port = if listener.port_number == 0 { String::new() } else { listener.port_number.to_string() };
            vec![listener.filter_chain.sni.clone(), port, listener.name.clone()]
        }
        ApplyTo::HttpRoute | ApplyTo::VirtualHost => {
            let routes = matches.route_configuration.as_ref()?;
            let is_anchored = patch.apply_to == ApplyTo::HttpRoute && patch.operation != Operation::Add;
            let route = if is_anchored { routes.vhost.route.as_ref() } else { None };
            route
                .into_iter()
                .map(|route| &route.name)
                .chain([&routes.vhost.name, &routes.vhost.domain_name, &routes.name])
                .cloned()
                .collect()
        }
        ApplyTo::Cluster => {
            matches.cluster.iter().flat_map(|cluster| [cluster.name.clone(), cluster.service.clone()]).collect()
        }
        _ => Vec::new(),
    };
    names.into_iter().find(|name| !name.is_empty())
}
