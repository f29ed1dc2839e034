//! What a control plane makes of manifests: the planner, and the findings and differences that rest on it.

pub mod analysis;
pub mod config;
pub mod dialect;
pub mod edit;
pub mod finding;
pub mod inventory;
pub mod manifest;
pub mod names;
pub mod parallel;
pub mod plan;
