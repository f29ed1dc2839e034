//! The async runtime on which the Envoys are driven.

use chainproof_envoy::Breakdown;
use tokio::runtime::{Builder, Runtime};

/// One thread does all of the harness's work. It is far less than Envoy's, and threads would add to it.
pub fn runtime() -> Result<Runtime, Breakdown> {
    Builder::new_current_thread().enable_all().build().map_err(Breakdown::system("start the async runtime"))
}
