//! Runs plans on Envoy: instrumenting, stand-ins, the client, scenarios and goldens.

pub mod error;
pub mod instrument;
mod node;
pub mod observe;
pub mod options;
pub mod real;
mod runtime;
pub mod scenario;
pub mod webhook;

pub use runtime::{drive, runtime};
