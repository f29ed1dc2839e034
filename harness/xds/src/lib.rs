//! Envoy config as values: JSON, protobuf and MERGE by descriptors, and which chain a connection picks.

pub mod compare;
pub mod config;
pub mod names;
pub mod proto;
pub mod route_text;
