//! A proxy's config, in which each filter names the resource that it came from.

mod callee;
mod dialling;
mod offer;
mod origin;
mod reason;
mod ways;

pub use chainproof_xds::config::{Connection, Dial, Fork, Peer, Tls, Wire};
pub use dialling::Dialling;
pub use origin::{Origin, Source};
pub use reason::Reason;
pub use ways::{ChainWay, ways_to_chains};

pub type Config = chainproof_xds::config::Config<Origin>;
pub type Listener = chainproof_xds::config::Listener<Origin>;
pub type Chain = chainproof_xds::config::Chain<Origin>;
pub type Filter = chainproof_xds::config::Filter<Origin>;
