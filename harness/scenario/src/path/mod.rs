//! The requests that have a `client` and a `url`, and so cross every proxy on their way.
//!
//! ```text
//! written     reads one, and refuses keys that contradict each other
//! workloads   the clients of a set, and the proxies and servers that `expect` names
//! expect      compares a client's journeys with `expect`
//! run         sends them, one stage at a time
//! ```

mod expect;
mod run;
mod workloads;
mod written;

pub(crate) use run::Paths;
