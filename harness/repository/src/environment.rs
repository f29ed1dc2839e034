//! What is applied to one cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Clone, PartialEq)]
pub struct Environment {
    pub name: String,
    /// That of resources without one.
    pub namespace: Option<String>,
    pub(crate) variables: BTreeMap<String, String>,
    /// In the order in which they are applied.
    pub(crate) parts: Vec<Part>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Part {
    /// Files that no tool renders.
    Plain(Vec<PathBuf>),
    /// Its folder.
    Kustomization(PathBuf),
    Chart(Release),
}

#[derive(Clone, PartialEq)]
pub(crate) struct Release {
    pub chart: PathBuf,
    /// Files to lay over the chart's own values.
    pub values: Vec<PathBuf>,
    pub name: Option<String>,
}

impl Environment {
    pub(crate) fn new(name: String, parts: Vec<Part>) -> Self {
        Self { name, namespace: None, variables: BTreeMap::new(), parts }
    }

    pub fn has_chart(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Chart(_)))
    }
}
