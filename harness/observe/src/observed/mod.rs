//! What Envoy made of a config, and of each request.

pub(crate) mod code_errors;
mod deployment;
mod observation;

pub use code_errors::CodeError;
pub use deployment::{Deployment, Outcome};
pub use observation::{Observation, RequestOutcome};
