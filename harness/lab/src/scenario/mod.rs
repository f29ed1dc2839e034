//! Scenario files: the format, the runner, expectations and goldens.

mod expect;
mod file;
mod format;
mod fuzz;
mod golden;
mod names;
mod origin;
mod outcomes;
mod result;
mod run;
mod stages;
mod suite;

pub use file::Scenario;
pub use format::schema;
pub use fuzz::{Case, check as check_case, shrink};
pub use golden::GoldenMode;
pub use names::Names;
pub use origin::ChainSource;
pub use result::{Failure, RequestResult, RunResult, Verdict, bypasses};
pub use run::{RunOptions, run};
pub use stages::Stage;
pub use suite::{Job, Suite};
