//! What becomes of a pod on its way to being a proxy (IN1 to IN8).
//!
//! The injector, or the controller that deploys a Gateway, gives the pod labels and variables. Its agent then makes a
//! ProxyConfig and node metadata of those.

mod agent;
pub(crate) mod deployed;
mod node;
pub(crate) mod proxy_config;
pub(crate) mod template;
#[cfg(test)]
mod tests;
mod variables;
