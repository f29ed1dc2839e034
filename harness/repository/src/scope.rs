//! What the flags say about a repository.

#[derive(Clone, Default)]
pub struct Scope {
    /// Only these environments, if any is named.
    pub environments: Vec<String>,
    /// Globs, from the current folder.
    pub exclude: Vec<String>,
    /// Whether Kustomize and Helm may run with the user's rights.
    pub unconfined_tools: bool,
    /// That of a chart's release, unless its environment names one.
    pub namespace: Option<String>,
}
