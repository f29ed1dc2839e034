//! What the resources amount to: services, routes in Istio's terms, scopes, and the proxies.
//!
//! Start at `load`, which makes a [`Mesh`] of the input with the help of `gateway_api`, `ingress` and `higress`. The
//! rest answers questions about it: [`inventory`] lists its proxies, [`attachment`] says which resources reach one, and
//! `scope` which services it is told of.

pub mod attachment;
mod backends;
mod clustered;
mod gateway_api;
mod higress;
mod index;
mod ingress;
mod injector;
mod installation;
pub mod inventory;
mod load;
mod membership;
mod mesh;
mod own_config;
mod providers;
mod proxy;
mod role;
mod routing;
mod scope;
mod selectable;
mod store;
pub mod telemetry;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod topics;
mod waypoints;

pub use backends::Backend;
pub use clustered::Clustered;
pub use higress::{Acting, NamePattern, PluginRule, PluginRules};
pub use index::Index;
pub use installation::Installation;
pub use load::LoadOptions;
pub use membership::Membership;
pub use mesh::Mesh;
pub use proxy::Proxy;
pub use role::Role;
pub use scope::{Egress, Registry, Scope, Sought};
pub use selectable::Selectable;
pub use topics::{Topic, Topics};
pub use waypoints::{Addressed, Waypoints, is_of_waypoint};
