//! What the API server and Istio's webhook demand of each kind, and which of its fields are harmless (VK1 to VK5).
//!
//! The shapes are data: the table of kinds says which kind has which, and admission holds objects against them. An
//! EnvoyFilter's spec is checked as it is read, since that takes Envoy's descriptors.

pub mod api_routes;
pub mod backend_tls;
pub mod common;
pub mod destination_rule;
pub mod envelope;
pub mod gateway_api;
pub mod higress;
pub mod ingress;
pub mod listeners;
pub mod plugins;
pub mod security;
pub mod services;
mod shape;
mod syntax;
pub mod telemetry;
pub mod virtual_service;
mod walk;

pub use shape::Shape;
pub use syntax::{is_lower_case_label, is_regex};
pub use walk::{Hint, Judge, Objection, ObjectionKind, Walk};
