//! A MERGE meets a config of another type. The control plane then skips all further patches of those listeners (P31).

use chainproof_planner::PatchOutcome;
use chainproof_resources::finding::{Code, Finding};

use crate::lint::rule::Rule;

pub(super) struct MergeAborts;

impl Rule for MergeAborts {
    fn check_outcome(&self, PatchOutcome { patch, aborts, .. }: &PatchOutcome) -> Vec<Finding> {
        let Some(mismatch) = aborts else { return Vec::new() };
        let message = format!("{patch} {mismatch}, which aborts all further patching of these listeners (P31)");
        let help = match patch.anchor() {
            None => "name the one filter that it is meant for, as `subFilter` or `filter`",
            Some(_) => "use the same `@type` as the target. A TypedStruct merges only with a TypedStruct",
        };
        vec![Code::MergeAborts.at(patch.locate("/patch/operation"), message).help(help)]
    }
}
