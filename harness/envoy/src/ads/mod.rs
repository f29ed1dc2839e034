//! A small state-of-the-world ADS server: snapshots in, ACK or NACK out.

mod cache;
mod exchange;
mod kind;
mod server;
mod shared;
mod snapshot;
mod stream;

pub use cache::Encoder;
pub use exchange::{log_request, log_response};
pub use kind::{ByKind, Kind};
pub use server::{Ads, Node};
pub use snapshot::Snapshot;
pub use stream::{Reply, Status};
