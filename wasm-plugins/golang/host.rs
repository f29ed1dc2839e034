//! The host of Golang filters: an Envoy dynamic module that does the part of Envoy's contrib Golang filter.
//!
//! Envoy calls `hooks`, and the user's library calls `calls`. Both meet in a `stream`, whose two `flow`s decide when Go
//! gets the headers, the body and the trailers, and when those pass on.
//!
//! Each Golang filter is served as two neighbours in the chain. The first takes the request and sends local replies,
//! and the second takes the response. A module is not shown its own reply, but a Golang filter is.
//!
//! The build script compiles it with `rustc` alone, for the module ABI of Envoy 1.38 and later.

mod calls;
mod config;
mod envoy;
mod facts;
mod flow;
mod go;
mod hooks;
mod lookout;
mod metadata;
mod metrics;
mod reply;
mod report;
mod stream;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic aborts, so no lock is ever poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
