//! Scenario files: the format, the scheduler, expectations and goldens.

mod alias;
mod bodies;
mod command;
mod dialects;
pub mod draft;
mod expect;
mod file;
mod format;
pub mod fuzz;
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
pub mod subject;
mod suite;
mod trace;
mod vacuous;
pub mod writing;

pub use file::Scenario;
pub use format::schema;
pub use golden::{GoldenChange, GoldenMode};
pub use job::run_alone;
pub use names::Names;
pub use origin::ChainSource;
pub use result::{Failure, RequestResult, RunResult, Verdict, bypasses};
pub use run::RunOptions;
pub use schedule::{Round, Schedule, Selection};
pub use stages::Stage;
pub use suite::{Suite, identity, relative};
