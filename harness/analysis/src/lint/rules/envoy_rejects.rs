//! A patch gives a contrib extension, such as the Golang filter, a config that Envoy refuses (H70, H71).
//!
//! Stock Envoy lacks those extensions, so `lint --observe`, which raises this code for all others, cannot ask it.

use std::cell::LazyCell;

use chainproof_planner::config::Config;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{ApplyTo, Operation, Patch};
use chainproof_xds::contrib::{Breach, Violation, violations};

use crate::lint::places::locate_steps;
use crate::lint::rule::{Planned, Rule};

pub(super) struct EnvoyRejects;

impl Rule for EnvoyRejects {
    fn check_plan(&self, planned: &Planned) -> Vec<Finding> {
        let remaining = LazyCell::new(|| breaches_in_filters(&planned.plan.config));
        let mut findings = Vec::new();
        for patch in planned.applied_patches().map(|outcome| &*outcome.patch) {
            // A MERGE need not repeat a filter's fields, and a later one may add those that a filter lacks.
            let is_of_filter = patch.apply_to.layer().is_some() || patch.apply_to == ApplyTo::ExtensionConfig;
            let stands = |found: &Violation| match found.breach {
                _ if patch.operation == Operation::Remove => false,
                Breach::Empty { .. } if is_of_filter && is_merged_in(patch, found) => false,
                Breach::Empty { .. } if is_of_filter => remaining.contains(&found.breach),
                _ => true,
            };
            findings.extend(violations(&patch.value).iter().filter(|found| stands(found)).map(|it| finding(patch, it)));
        }
        findings
    }
}

/// Whether it is in the config that the patch merges into a filter's own.
fn is_merged_in(patch: &Patch, found: &Violation) -> bool {
    let is_merge = matches!(patch.operation, Operation::Merge | Operation::MergeAndReplaceList);
    is_merge && found.path.iter().all(|step| step != "http_filters")
}

fn breaches_in_filters(config: &Config) -> Vec<Breach> {
    let bodies = config.filters().map(|(_, filter)| &*filter.body).chain(&config.extensions);
    bodies.flat_map(violations).map(|found| found.breach).collect()
}

fn finding(patch: &Patch, Violation { path, breach }: &Violation) -> Finding {
    let at = locate_steps(patch, path.iter().map(String::as_str));
    Code::EnvoyRejects.at(at, format!("Envoy rejects what {patch} gives it: {breach}")).help(breach.remedy())
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::check;

    const GOLANG: &str = "type.googleapis.com/envoy.extensions.filters.http.golang";

    fn patch(operation: &str, matches: &str, config: &str) -> String {
        let value = format!("{{name: guard, typed_config: {{{config}}}}}");
        format!("{{applyTo: HTTP_FILTER, match: {{{matches}}}, patch: {{operation: {operation}, value: {value}}}}},")
    }

    #[test]
    fn a_golang_filter_is_judged_as_the_patches_leave_it() {
        let config = |fields: &str| format!("'@type': {GOLANG}.v3alpha.Config, {fields}");
        let insert = |config: &str| patch("INSERT_FIRST", "", config);
        let on_guard = "listener: {filterChain: {filter: \
            {name: envoy.filters.network.http_connection_manager, subFilter: {name: guard}}}}";
        let pathless = insert(&config("library_id: a, plugin_name: a"));
        let misnamed = format!("'@type': type.googleapis.com/xds.type.v3.TypedStruct, type_url: {GOLANG}.v3.Config");
        for (patches, expected) in [
            (insert(&config("libraryId: a, libraryPath: a.so, pluginName: a")), Nothing),
            (pathless.clone(), Warning("needs a `library_path`")),
            (insert(&config("library_id: '', library_path: a.so, plugin_name: a")), Warning("set `library_id`")),
            (pathless + &patch("MERGE", on_guard, &config("library_path: a.so")), Nothing),
            (insert(&misnamed), Warning("write envoy.extensions.filters.http.golang.v3alpha.Config")),
        ] {
            let yaml = resource("EnvoyFilter", "istio-system/guard", &format!("configPatches: [{patches}]"));
            check(Code::EnvoyRejects, &yaml, expected);
        }
    }
}
