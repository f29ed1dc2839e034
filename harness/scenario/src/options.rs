//! What holds for all the runs of a round.

use std::path::PathBuf;

use chainproof_observe::webhook::AllowedWebhook;

use crate::chain_source::ChainSource;
use crate::golden::GoldenMode;

#[derive(Default)]
pub struct RunOptions {
    pub golden: GoldenMode,
    pub golden_folder: Option<PathBuf>,
    pub source: ChainSource,
    /// Whether remote Wasm modules are downloaded and run.
    pub pull: bool,
    pub allowed_webhooks: Vec<AllowedWebhook>,
    /// Whether results keep their configs, for a report that draws the chains.
    pub keeps_chains: bool,
    /// The flags that a rerun needs, apart from the dialect, the Envoy and the goldens.
    pub rerun_flags: Vec<String>,
}
