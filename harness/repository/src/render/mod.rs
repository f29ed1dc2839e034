//! Runs Kustomize or Helm on a private copy of the files that it needs, and can read nothing else.

mod helm;
mod kustomize;
mod patches;
mod remote;
mod stage;
mod tool;

pub struct Renderer<'a> {
    pub is_confined: bool,
    /// That of a chart's release.
    pub namespace: Option<&'a str>,
}
