//! Runs a config on a real Envoy, sends requests, and reads the trace that comes back.
//!
//! A run takes an Envoy from the [`EnvoyPool`], and opens a [`Session`] on it. The session has the config
//! [instrumented](instrument), pushes it, and gives a [`Deployment`]. Each [`Request`] then gives an [`Observation`].
//!
//! | Folder | Job |
//! |---|---|
//! | `pool` | which Envoys to run, and keeping them warm |
//! | `session` | one run: the push, the wait for Envoy's verdict, and the requests |
//! | `instrument` | the config that Envoy is served, with its tracers and probes. No I/O |
//! | `modules` | the users' Wasm modules |
//! | `client`, `servers` | the two ends of a request, and the services that filters call |
//! | `transport` | streams, TLS, certificates, gRPC and WebSocket for both ends |
//! | `observed` | what Envoy made of a config and of a request |
//! | `derive` | requests that exercise a config. No I/O |
//! | `path` | one request through every proxy on its way, with an Envoy for each |
//! | `reach` | the paths from every client to every Service |
//! | `review` | the same requests through both sides of a diff |
//! | `live`, `webhook` | config from a real control plane, and config that a webhook rewrites |

mod client;
pub mod derive;
pub mod error;
#[cfg(test)]
#[expect(dead_code, reason = "only the host uses the rest")]
#[path = "../tracers/golang/flow.rs"]
mod golang_flow;
pub mod instrument;
pub mod live;
mod modules;
mod observed;
pub mod path;
mod pool;
pub mod reach;
pub mod review;
mod servers;
mod session;
mod transport;
pub mod validation;
pub mod webhook;

pub use client::token::{Token, TokenKind};
pub use client::{HttpKind, Request, header_lines, header_text};
pub use instrument::{Adapted, Caveat, GolangConfig, Mirror, RbacAction, UserCode};
pub use modules::Modules;
pub use observed::{CodeError, Deployment, HttpVersion, Observation, Outcome, Received, RequestOutcome, Traffic};
pub use pool::{EnvoyPool, Lease, Need, NewerEnvoy, OwnEnvoy, Settings, TooOld, options, runtime};
pub use servers::Loopback;
pub use servers::answers::{Answer, Answers, Chunk};
pub use servers::redis::{Redis, RedisSeed, SharedRedis};
pub use servers::script::Script;
pub use session::{Observed, Session, without_dump};
pub use transport::body::Content;
pub use transport::grpc::GrpcStatus;
pub use transport::gzip;
pub use transport::tls::{ClientCertificate, ServerCertificate};
