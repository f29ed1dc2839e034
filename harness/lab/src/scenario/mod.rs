//! Scenario files: the format, the scheduler, expectations and goldens.

mod alias;
mod bodies;
mod command;
mod dialects;
mod expect;
mod file;
mod format;
mod golden;
mod job;
mod names;
mod origin;
mod outcomes;
mod planned;
mod result;
mod run;
mod schedule;
mod stages;
mod suite;
mod trace;
mod vacuous;

pub use file::Scenario;
pub use format::SCHEMA;
pub use golden::{GoldenChange, GoldenMode};
pub use job::run_alone;
pub use names::Names;
pub use origin::ChainSource;
pub use result::{Failure, RequestResult, RunResult, Verdict, bypasses};
pub use run::RunOptions;
pub use schedule::{Round, Schedule, Selection};
pub use stages::Stage;
pub use suite::{Suite, identity, relative};
