//! The fields of each kind of resource that the model reads.

pub(crate) mod attachment;
pub(crate) mod authorization;
pub(crate) mod destination_rule;
pub(crate) mod envoy_filter;
pub(crate) mod gateway;
pub(crate) mod http_route;
pub(crate) mod mesh_config;
pub(crate) mod patch_match;
pub(crate) mod patch_validation;
pub(crate) mod plugin;
pub(crate) mod policy;
pub(crate) mod port;
pub(crate) mod providers;
pub(crate) mod proxy_config;
pub(crate) mod service;
pub(crate) mod sidecar;
pub(crate) mod virtual_service;
pub(crate) mod workload;
