//! A repository as its team keeps it: which environments it has, and the manifests of each. Start at [`Layout`].
//!
//! ```text
//! paths, files          the files of the work tree or of a revision
//! settings, scope       chainproof.yaml, and the flags
//! kustomization, chart  which files a tool needs
//! environment           what is applied to one cluster
//! discovery, layout     which environments there are
//! render                running the tools, and finding the source of what they print
//! pairing               which environment of one side is which of the other
//! ```

mod chart;
mod discovery;
mod environment;
mod files;
mod kustomization;
mod layout;
mod pairing;
mod paths;
mod render;
mod scope;
mod settings;

pub use environment::Environment;
pub use layout::Layout;
pub use pairing::{Pair, edited_but_unused, pairs};
pub use paths::top_of;
pub use scope::Scope;
pub use settings::schema;
