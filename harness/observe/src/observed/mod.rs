//! What Envoy made of a config, and of each request.

mod code_error;
pub(crate) mod code_log;
mod deployment;
mod observation;
mod received;
mod replayed;
mod traffic;

pub use code_error::CodeError;
pub use deployment::{Deployment, Outcome};
pub use observation::{Observation, RequestOutcome};
pub use received::Received;
pub use replayed::Replayed;
pub use traffic::{HttpVersion, Traffic};
