//! Runs plans on Envoy: instrumenting, stand-ins, the client, scenarios and goldens.

pub mod derive;
pub mod error;
pub mod instrument;
pub mod live;
pub mod observe;
pub mod options;
pub mod review;
mod runtime;
pub mod scenario;
pub mod subject;
pub mod validation;
pub mod webhook;

pub use runtime::runtime;
