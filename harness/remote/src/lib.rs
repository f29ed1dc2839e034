//! Docker, registries and archives: large libraries in which a run spends almost no time.
//!
//! They are in a crate of their own so that the release profile can leave them unoptimised. A future's code is compiled
//! into the crate that polls it, so each public function gives a boxed one.

pub mod archive;
pub mod docker;
pub mod wasm;
