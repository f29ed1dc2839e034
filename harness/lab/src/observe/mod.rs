//! Runs a config on a real Envoy, sends requests, and reads the trace that comes back.

mod answers;
mod client;
mod code_errors;
mod deployment;
mod loopback;
mod modules;
mod nack;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod neutrality;
mod observation;
mod one_off;
mod picking;
mod pool;
mod proxy_header;
mod pull;
mod session;
mod settle;
mod token;
mod upstream;

pub use answers::{Answer, Script};
pub use client::{Request, header_text};
pub use code_errors::CodeError;
pub use deployment::{Deployment, Outcome};
pub use loopback::Loopback;
pub use modules::Modules;
pub use nack::without_dump;
pub use observation::{Observation, RequestOutcome};
pub use one_off::Observed;
pub use picking::OwnEnvoy;
pub use pool::{EnvoyPool, Settings};
pub use session::Session;
pub use token::{Token, TokenKind};

pub use crate::instrument::{Adapted, Caveat, RbacAction, UserCode};
