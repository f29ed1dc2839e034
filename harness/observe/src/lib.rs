//! Runs a config on a real Envoy, sends requests, and reads the trace that comes back.

mod authority;
mod client;
mod code_errors;
mod deployment;
pub mod derive;
pub mod error;
pub mod instrument;
pub mod live;
mod modules;
mod nack;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod neutrality;
mod node;
mod observation;
mod one_off;
pub mod options;
mod picking;
mod pool;
pub mod real;
mod runtime;
mod servers;
mod session;
mod settle;
mod stream;
pub mod validation;
pub mod webhook;

pub use client::token::{Token, TokenKind};
pub use client::{Request, header_text};
pub use code_errors::CodeError;
pub use deployment::{Deployment, Outcome};
pub use modules::Modules;
pub use nack::without_dump;
pub use observation::{Observation, RequestOutcome};
pub use one_off::Observed;
pub use picking::OwnEnvoy;
pub use pool::{EnvoyPool, Settings};
pub use runtime::{drive, runtime};
pub use servers::Loopback;
pub use servers::answers::{Answer, Script};
pub use session::Session;

pub use crate::instrument::{Adapted, Caveat, RbacAction, UserCode};
