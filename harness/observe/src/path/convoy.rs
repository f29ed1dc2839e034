//! The Envoys of a path: one for its first proxy, one for its second, and so on.

use std::cell::Cell;

use chainproof_envoy::{Breakdown, Envoy};
use futures_util::future::{join_all, try_join};
use tokio::sync::OnceCell;

use crate::EnvoyPool;
use crate::pool::Lease;

/// A path with more Envoys than this is taken to be a loop.
pub(super) const MOST_HOPS: usize = 8;

pub(super) struct Convoy<'a> {
    pub pool: &'a EnvoyPool,
    choice: usize,
    leases: [OnceCell<Lease<'static>>; MOST_HOPS],
    configs_served: Cell<usize>,
}

impl<'a> Convoy<'a> {
    pub fn new(pool: &'a EnvoyPool, choice: usize) -> Self {
        Self { pool, choice, leases: Default::default(), configs_served: Cell::new(0) }
    }

    /// The Envoy of the proxy with this many before it, for one more config.
    pub async fn envoy(&self, depth: usize) -> Result<&Envoy, Breakdown> {
        self.configs_served.set(self.configs_served.get() + 1);
        // Most paths have a second proxy, and two Envoys start side by side in little more time than one.
        let (lease, _) = try_join(self.lease(depth), self.lease(1)).await?;
        Ok(&lease.envoy)
    }

    async fn lease(&self, depth: usize) -> Result<&Lease<'static>, Breakdown> {
        self.leases[depth].get_or_try_init(|| self.pool.lease_within_job(self.choice)).await
    }

    pub async fn release(self, is_sound: bool) {
        let leases = self.leases.into_iter().filter_map(OnceCell::into_inner);
        let release = |mut lease: Lease<'static>| {
            lease.count_runs(self.configs_served.get());
            self.pool.release(lease, is_sound)
        };
        join_all(leases.map(release)).await;
    }
}
