//! Works out the Envoy filter order that Istio and Higress manifests give, and checks it on a real Envoy.
//!
//! The library runs scenario files from `cargo test`. Everything else is in the `chainproof` command.
//!
//! ```no_run
//! #[test]
//! fn filters_run_in_the_right_order() -> Result<(), chainproof::Error> {
//!     chainproof::Harness::shared()?.run("scenarios")?.assert_passed();
//!     Ok(())
//! }
//! ```
#![allow(clippy::test_attr_in_doctest, reason = "the example is of a test")]

mod ads;
mod analysis;
mod api;
mod cli;
mod config;
mod dialect;
mod envoy;
mod error;
mod finding;
mod instrument;
mod limits;
mod live;
mod manifest;
mod names;
mod observe;
mod plan;
mod proto;
mod report;
mod scenario;
mod source;
mod text;
mod webhook;

pub use api::{Harness, Report};
#[doc(hidden)]
pub use cli::main;
pub use error::Error;
