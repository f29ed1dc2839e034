//! Black-box tests of the `chainproof` binary, one file a subject.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![allow(clippy::disallowed_methods, reason = "this is no part of the release build")]

#[path = "../support/mod.rs"]
mod support;

mod background;
mod fixtures;

mod bad_scenarios;
mod caveats;
mod diff;
mod docs;
mod dumps;
mod each_proxy;
mod endpoints;
mod environments;
mod envoys;
mod explain;
mod files;
mod formats;
mod gaps;
mod gate;
mod goldens;
mod higress;
mod hints;
mod keeping;
mod lint;
mod live;
mod messages;
mod modules;
mod path_scenarios;
mod proxies;
mod reach;
mod released;
mod render;
mod replies;
mod reports;
mod secrets;
mod send;
mod setup;
mod suites;
mod traffic;
mod user_code;
mod validation;
mod verdicts;
mod webhook;
mod whole_config;
mod xds;
