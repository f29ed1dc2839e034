//! One request through every proxy on its way, each on an Envoy of its own.
//!
//! The harness is the network. Each hop's clusters lead back to it, with their real TLS. It asks the modelled
//! [`Network`] where the connection would have come out, starts that proxy if need be, and passes the bytes on.
//!
//! ```text
//! client ─► harness ─► Envoy ─► harness ─► Envoy ─► harness ─► the pod's stand-in
//! ```

mod convoy;
mod gaps;
mod journey;
mod likeness;
mod logged;
mod passage;
mod plans;
mod probing;
mod relay;
mod traveller;
mod trip;
mod why;

use chainproof_network::Network;
use convoy::Convoy;
pub use gaps::{Gaps, Tally, left_out};
pub use journey::{Ending, Hop, HopRole, Journey, Security};
pub use likeness::{Likeness, reads_identity};
pub use logged::Logged;
pub use passage::Passage;
pub use plans::{Extent, HopPlan, plan_for_paths};
pub use probing::{Probe, Probes};
pub use traveller::Traveller;
pub use trip::{Client, Scheme, Trip, Url};
pub use why::{Blamed, Obstacle, Why};

use crate::error::{Error, Result};
use crate::instrument::Setup;
use crate::{EnvoyPool, Modules, SharedRedis};

#[derive(Clone, Default)]
pub struct PathOptions {
    pub extent: Extent,
    /// This and the next say how filters are to run, on whichever hop they are.
    pub setup: Setup,
    pub modules: Modules,
    /// For keys that are to outlast one journey through the mesh.
    pub redis: Option<SharedRedis>,
}

impl EnvoyPool {
    /// Runs `work`, which sends requests through one mesh. It takes one job, however many Envoys its paths need.
    /// `choice` is an index into the settings' Envoys.
    pub async fn travel<T>(
        &self,
        choice: usize,
        network: &Network<'_>,
        options: PathOptions,
        work: impl AsyncFnOnce(&Traveller<'_>) -> Result<T>,
    ) -> Result<T> {
        let _job = self.job().await?;
        let convoy = Convoy::new(self, choice);
        let done = work(&Traveller::new(&convoy, network, options)).await;
        convoy.release(!matches!(done, Err(Error::Envoy(_)))).await;
        done
    }
}
