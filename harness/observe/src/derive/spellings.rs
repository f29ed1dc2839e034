//! Other spellings of a path, which a proxy may or may not take for the path itself.

use std::collections::BTreeSet;

use chainproof_planner::config::Filter;
use itertools::Itertools;

/// The fields of a connection manager that rewrite or refuse a path before any filter sees it.
const NORMALISATION: [&str; 4] =
    ["normalize_path", "merge_slashes", "path_with_escaped_slashes_action", "path_normalization_options"];

/// All that decides which spellings some filters take for one path. Where two differ, spellings are worth sending.
#[derive(PartialEq)]
pub struct PathReading(BTreeSet<String>);

impl PathReading {
    pub fn of<'a>(filters: impl Iterator<Item = &'a Filter>) -> Self {
        let reading = |filter: &Filter| {
            let source = &filter.origin.source;
            if filter.is_manager() {
                Some(NORMALISATION.iter().map(|field| &filter.config()[field]).join(" "))
            } else if source.is_users() && source.class() != "policy" {
                Some(filter.config().to_string()).filter(|config| config.contains(":path"))
            } else {
                None
            }
        };
        Self(filters.filter_map(reading).collect())
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        !self.0.is_empty() && !other.0.is_empty() && self != other
    }
}

/// One for each way in which a path can be normalised. The root has none.
pub(super) fn spellings(path: &str) -> Vec<String> {
    let Some(rest) = path.strip_prefix('/').filter(|rest| !rest.is_empty()) else { return Vec::new() };
    let mut all =
        vec![format!("//{rest}"), format!("/a/../{rest}"), format!("/a%2f..%2f{rest}"), format!("/%2f{rest}")];
    if let Some((parent, name)) = rest.split_once('/') {
        all.extend([format!("/{parent}//{name}"), format!("/{parent}%2f{name}"), format!("/{parent}%5c{name}")]);
    }
    all.extend(in_other_case(path));
    all
}

pub(super) fn in_other_case(path: &str) -> Option<String> {
    [path.to_ascii_uppercase(), path.to_ascii_lowercase()].into_iter().find(|other| other != path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_a_spelling_for_each_kind_of_normalisation() {
        for (path, expected) in [
            ("/", ""),
            ("/admin", "//admin /a/../admin /a%2f..%2fadmin /%2fadmin /ADMIN"),
            ("/1/2", "//1/2 /a/../1/2 /a%2f..%2f1/2 /%2f1/2 /1//2 /1%2f2 /1%5c2"),
        ] {
            assert_eq!(spellings(path).join(" "), expected);
        }
    }
}
