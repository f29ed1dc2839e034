//! The types that the kinds are read as. A field that one of them has counts as modelled.

pub mod attachment;
pub mod attribute;
pub mod authorization;
pub mod backend_tls;
pub mod destination;
pub mod destination_rule;
pub mod dialling;
pub mod endpoint;
pub mod envoy_filter;
pub mod gateway;
pub mod http_route;
pub mod locality;
pub mod mesh_config;
pub mod mesh_tls;
pub mod patch_enums;
pub mod patch_match;
pub mod plugin;
pub mod policy;
pub mod port;
pub mod protocol;
pub mod providers;
pub mod proxy_config;
pub mod service;
pub mod sidecar;
pub mod virtual_service;
pub mod workload;
