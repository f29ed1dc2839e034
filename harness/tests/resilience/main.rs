//! Faults, limits, confinement and containers. The tests watch processes through /proc, and use the pinned Linux binaries.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![cfg(target_os = "linux")]

mod compose;
mod confinement;
mod containers;
mod download;
mod faults;
mod isolation;
mod limits;
mod peers;
mod rig;
mod signals;
#[path = "../support/mod.rs"]
mod support;
