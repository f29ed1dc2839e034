//! Downloads a Wasm module. Only `--pull` leads here.

use chainproof_remote::wasm::{self, PullError};
use chainproof_source::limits::MODULE_BYTES;

/// `wanted` is the plugin's `sha256`. Empty means any.
pub(super) async fn pull(url: &str, wanted: &str) -> Result<Vec<u8>, PullError> {
    chainproof_peers::tls::install_provider();
    wasm::pull(url, wanted, MODULE_BYTES).await
}
