//! Scenario files: the format, the scheduler, expectations and goldens.

mod bodies;
mod dialects;
mod draft;
mod expect;
mod file;
mod format;
mod fuzz;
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
mod writing;

pub use draft::Draft;
pub use file::Scenario;
pub use format::schema;
pub use fuzz::{Case, check as check_case, shrink};
pub use golden::{GoldenChange, GoldenMode};
pub use names::Names;
pub use origin::ChainSource;
pub use result::{Failure, RequestResult, RunResult, Verdict, bypasses};
pub use run::RunOptions;
pub use schedule::{Round, Schedule, Selection};
pub use stages::Stage;
pub use suite::Suite;
pub use writing::{Setting, written_request};
