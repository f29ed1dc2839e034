//! A resource reaches no proxy, or a patch matches nothing on the proxies that it reaches.
//!
//! The cluster accepts both without a word, and whatever they were to enforce is not enforced.

mod patches;
mod resources;

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::Finding;

use crate::lint::rule::{Rule, Unapplied};
use crate::lint::usage::Usage;

pub(super) struct NoMatch;

impl Rule for NoMatch {
    fn check_inventory(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        inventory.unreached.iter().map(|(meta, cause)| resources::unreached(mesh, meta, cause)).collect()
    }

    fn check_usage(&self, mesh: &Mesh, inventory: &Inventory, usage: &Usage) -> Vec<Finding> {
        resources::unused(mesh, inventory, usage)
    }

    fn check_unapplied(&self, unapplied: &Unapplied) -> Option<Finding> {
        patches::unmatched(unapplied)
    }
}
