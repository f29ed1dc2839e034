//! A small state-of-the-world ADS server: snapshots in, ACK or NACK out.

mod server;
mod snapshot;
mod stream;

pub use server::{Ads, Node};
pub use snapshot::{Encoder, Kind, Snapshot};
pub use stream::{Reply, Status};
