//! The async runtime on which the Envoys are driven.

use std::pin::Pin;

use chainproof_envoy::Breakdown;
use tokio::runtime::{Builder, Runtime};

/// One thread does all of the harness's work. It is far less than Envoy's, and threads would add to it.
pub fn runtime() -> Result<Runtime, Breakdown> {
    Builder::new_current_thread().enable_all().build().map_err(Breakdown::system("start the async runtime"))
}

/// Not generic, or the event loop would be compiled into the caller's crate, which the release profile does not optimise.
pub fn drive(runtime: &Runtime, work: Pin<&mut dyn Future<Output = ()>>) {
    runtime.block_on(work);
}
