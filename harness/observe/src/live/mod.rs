//! Config from a real control plane, in place of the planner's: a dump, or a live ADS stream.

mod complete;
mod dump;
mod endpoint;
mod node;
mod note;
mod real;
mod scopes;
mod secrets;
mod subscriptions;
mod watch;

pub use dump::read as read_dump;
pub use endpoint::Endpoint;
pub use node::Node;
pub use real::Real;
pub use watch::{Freshness, Watch};
