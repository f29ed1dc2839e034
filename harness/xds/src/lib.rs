//! Envoy config as values. It knows nothing of Istio's resources, and does no I/O.
//!
//! [`config`] holds one proxy's config, [`view`] reads the messages in it, [`proto`] parses, merges and encodes them,
//! and [`compare`] finds where two configs differ.

pub mod calls;
pub mod compare;
pub mod config;
pub mod contrib;
pub mod names;
pub mod proto;
pub mod route_text;
pub mod scopes;
pub mod view;
