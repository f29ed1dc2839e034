//! An EnvoyFilter depends on internals that any upgrade may change. Istio's webhook says so for each of them (V1).

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::EnvoyFilter;
use chainproof_resources::finding::{Code, Finding};

use crate::lint::rule::Rule;

pub(super) struct EnvoyFilterCaution;

impl Rule for EnvoyFilterCaution {
    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let message = "an EnvoyFilter depends on internals that any upgrade may change (V1)";
        let help = "run `chainproof diff --to` the next release before upgrading";
        let cautioned = mesh.store.user_envoy_filters.iter().filter(|filter| !has_refused_selector(filter));
        cautioned.map(|filter| Code::EnvoyFilterCaution.at(filter.meta.locate("/kind"), message).help(help)).collect()
    }
}

/// The webhook gives no caution if it refuses the selector (V2).
fn has_refused_selector(filter: &EnvoyFilter) -> bool {
    filter.refusal.as_ref().is_some_and(|refusal| refusal.rule == Some("V2"))
}
