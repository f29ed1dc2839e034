//! Scenario files, their runs and their goldens, and the answers of the commands that take manifests or a scenario.
//!
//! A [`Suite`] finds the files, and a [`Schedule`] runs them. Each run turns its file into stages, plans them, serves
//! them to Envoy, and checks what comes back.

// Reading a scenario.
mod dialects;
mod file;
mod format;
mod located;
mod names;
mod redis;
mod requests;
mod rule_ids;
mod shapes;
mod stage;
mod stages;
mod vacuous;

// Running one.
mod bypass;
mod each;
mod expect;
mod hints;
mod needs;
mod options;
mod outcomes;
mod parts;
mod path;
mod path_result;
mod planned;
mod result;
mod run;
mod runner;

// Running one against a real control plane.
mod alias;
mod chain_source;
mod command;
mod feed;

// Running many, against their goldens.
mod golden;
mod job;
mod paths;
mod schedule;
mod suite;
mod trace;
mod traffic;

// Writing scenarios.
pub mod draft;
pub mod fuzz;
pub mod saving;
pub mod writing;

// The other commands.
pub mod answers;
pub mod subject;

pub use chain_source::{ChainSource, ClusterCommands};
pub use chainproof_analysis::Hint;
pub use file::Scenario;
pub use format::schema;
pub use golden::{GoldenChange, GoldenMode};
pub use options::RunOptions;
pub use path_result::{HopResult, PathResult};
pub use paths::identity;
pub use result::{Failure, Orders, RequestResult, RunResult, Verdict};
pub use schedule::{Round, Schedule, Selection, Shard};
pub use suite::{Entry, Suite};
