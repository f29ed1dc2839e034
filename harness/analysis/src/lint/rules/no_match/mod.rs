//! A resource reaches no proxy, or a patch matches nothing on the proxies that it reaches.
//!
//! The cluster accepts both without a word, and whatever they were to enforce is not enforced.

mod hosts;
mod patches;
mod resources;
mod selectors;

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::Finding;

use crate::lint::references::Certainty;
use crate::lint::rule::{Rule, Unapplied};
use crate::lint::usage::Usage;

pub(super) struct NoMatch;

impl Rule for NoMatch {
    fn check_inventory(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        let unreached = inventory.unreached.iter().map(|(meta, cause)| resources::unreached(mesh, meta, cause));
        let idle = selectors::idle(mesh, inventory, Certainty::Shown);
        let astray = resources::beside_bundled_gateway(mesh, inventory);
        unreached.chain(astray).chain(idle).chain(hosts::unknown(mesh, Certainty::Shown)).collect()
    }

    fn check_pedantically(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        let mut findings = selectors::idle(mesh, inventory, Certainty::MayBeElsewhere);
        findings.extend(hosts::unknown(mesh, Certainty::MayBeElsewhere));
        findings
    }

    fn check_usage(&self, mesh: &Mesh, inventory: &Inventory, usage: &Usage) -> Vec<Finding> {
        resources::unused(mesh, inventory, usage)
    }

    fn check_unapplied(&self, unapplied: &Unapplied) -> Option<Finding> {
        patches::unmatched(unapplied)
    }
}
