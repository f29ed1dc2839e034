//! Runs a config on a real Envoy, sends requests, and reads the trace that comes back.

mod client;
mod fakes;
mod modules;
mod nack;
mod pool;
mod pull;
mod session;
mod tls;
mod token;
mod upstream;

pub use client::{Request, header_text};
pub use modules::Modules;
pub use pool::{EnvoyPool, Loopback, Settings};
pub use session::{Deployment, Observation, Outcome, Session};
pub use tls::install_provider;
pub use token::{Token, TokenKind};
