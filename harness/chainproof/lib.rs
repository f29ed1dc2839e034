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
// An optimised build lays out the future of `diff`, which nests two meshes' Envoys deeper than the default allows.
#![recursion_limit = "256"]

mod api;
mod cli;
mod report;

pub use api::{Error, Harness, Report};
#[doc(hidden)]
pub use cli::main;
