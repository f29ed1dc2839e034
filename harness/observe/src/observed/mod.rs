//! What Envoy made of a config, and of each request.

mod code_error;
pub(crate) mod code_log;
mod deployment;
mod observation;
mod traffic;

pub use code_error::CodeError;
pub use deployment::{Deployment, Outcome};
pub use observation::{Observation, RequestLine, RequestOutcome};
pub use traffic::{HttpVersion, Traffic};
