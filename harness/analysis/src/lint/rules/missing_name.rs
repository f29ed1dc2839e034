//! A patch adds a filter with no `name`. Admission accepts it, and Envoy rejects the whole listener.

use chainproof_resources::finding::{Code, Finding};

use crate::lint::places::locate_filter;
use crate::lint::rule::{Planned, Rule};

pub(super) struct MissingName;

impl Rule for MissingName {
    fn check_plan(&self, Planned { plan, .. }: &Planned) -> Vec<Finding> {
        let message = "this patch leaves a filter with no name, so Envoy rejects the whole listener";
        let help = "add `name` to the filter in `value`";
        let nameless = plan.config.filters_of_every_layer().filter(|filter| filter.name().is_empty());
        nameless.filter_map(locate_filter).map(|at| Code::MissingName.at(at, message).help(help)).collect()
    }
}
