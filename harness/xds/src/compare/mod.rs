//! Everything in which two configs differ, in time that is linear in their size.
//!
//! Listeners, chains, virtual hosts and clusters are paired by what Envoy picks them by, so their order is no change.
//! The order of filters and routes is.

mod comparer;
mod difference;
mod endpoints;
mod fields;
mod filters;
mod listeners;
mod pairing;
mod routes;
mod rules;

use comparer::Comparer;
pub use comparer::Lineage;
pub use difference::{Difference, Object, Place, Step};
pub use fields::{FieldChange, RULE_NAMES, changed_fields, edited_fields};
pub use filters::rbac_action;
pub use rules::RuleName;

use crate::config::{Chain, Config};
use crate::proto::text;

pub fn compare<'a, O: Clone>(
    old: &'a Config<O>,
    new: &'a Config<O>,
    lineage: Lineage<'a, O>,
) -> Vec<Difference<'a, O>> {
    let by_name = |config: &'a Config<O>| config.extensions.iter().map(|value| (text(&value["name"]), value)).collect();
    let mut comparer = Comparer::new(lineage);
    comparer.old_extensions = by_name(old);
    comparer.new_extensions = by_name(new);
    comparer.listeners(&old.listeners, &new.listeners);
    comparer.extensions_of_no_filter(old, new);
    comparer.route_configurations(&old.routes, &new.routes);
    comparer.named(Object::Cluster, &old.clusters, &new.clusters);
    comparer.endpoints(old, new);
    comparer.found
}

/// Only which filters two chains have, and in what order.
pub fn compare_order<'a, O: Clone>(
    old: Option<&'a Chain<O>>,
    new: Option<&'a Chain<O>>,
    lineage: Lineage<'a, O>,
) -> Vec<Difference<'a, O>> {
    let mut comparer = Comparer::new(lineage);
    comparer.filter_order(&filters::of_chain(old), &filters::of_chain(new));
    comparer.found
}
