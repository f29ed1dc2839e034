//! The lines that findings point at.

use chainproof_planner::Clause;
use chainproof_planner::config::{Filter, Source};
use chainproof_resources::Patch;
use chainproof_source::Location;
use heck::ToLowerCamelCase;

use crate::outcomes::match_field;

/// The line that puts a filter in its chain. `None` unless it is the user's.
pub(super) fn locate_filter(filter: &Filter) -> Option<Location> {
    match &filter.origin.source {
        source if !source.is_users() => None,
        Source::Patch(patch) => Some(patch.locate("/patch/operation")),
        source => source.resource().map(|meta| meta.locate("/metadata/name")),
    }
}

/// Where a field of a patch's value is written, in either spelling. The steps of `path` are separated by dots.
pub(super) fn locate_field(patch: &Patch, path: &str) -> Location {
    let document = patch.owner.document().value();
    let mut pointer = patch.pointer("/patch/value");
    for step in path.split('.') {
        let spellings = [format!("{pointer}/{step}"), format!("{pointer}/{}", step.to_lower_camel_case())];
        if let Some(written) = spellings.into_iter().find(|spelling| document.pointer(spelling).is_some()) {
            pointer = written;
        }
    }
    patch.owner.locate(&pointer)
}

/// Within a patch, the field that a clause compares. It is the whole patch if the clause has none.
pub(super) fn clause_pointer(clause: Clause) -> String {
    match_field(clause).map_or_else(String::new, |field| format!("/match/{}", field.replace('.', "/")))
}
