//! A small state-of-the-world ADS server: snapshots in, ACK or NACK out.

mod cache;
mod exchange;
mod server;
mod shared;
mod snapshot;
mod stream;

pub use cache::Encoder;
pub use exchange::{log_request, log_response};
pub use server::{Ads, Node};
pub use snapshot::{Kind, Snapshot};
pub use stream::{Reply, Status};
