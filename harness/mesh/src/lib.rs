//! What the resources amount to: services, routes in Istio's terms, scopes, and the proxies.

mod admitted;
pub mod attachment;
mod gateway_api;
mod higress;
mod ingress;
mod install;
pub mod inventory;
mod load;
mod providers;
mod proxy;
mod role;
mod routing;
mod scope;
mod selectable;
mod service_index;
mod store;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;

pub use higress::{Acting, NamePattern, PluginRule, PluginRules, gateway_labels as higress_gateway_labels};
pub use load::Mesh;
pub use proxy::Proxy;
pub use role::Role;
pub use scope::{Egress, Registry, Scope, Sought};
pub use selectable::Selectable;
pub use store::Index;
