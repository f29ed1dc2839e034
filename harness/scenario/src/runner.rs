//! What all the parts of one run share.

use chainproof_observe::error::Result;
use chainproof_observe::{EnvoyPool, Lease};

use crate::file::Scenario;
use crate::options::RunOptions;
use crate::result::RunResult;

#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    pub pool: &'a EnvoyPool,
    /// An index into the pool's Envoys.
    pub envoy: usize,
    pub scenario: &'a Scenario,
    pub options: &'a RunOptions,
}

impl<'a> Runner<'a> {
    /// Records the Envoy's version. `None` if it is too old for the scenario, which is then skipped.
    pub async fn lease(self, result: &mut RunResult) -> Result<Option<Lease<'a>>> {
        let lease = self.pool.lease(self.envoy).await?;
        let version = lease.envoy.version;
        result.envoy = version.to_string();
        if let Some(least) = self.scenario.min_envoy().filter(|least| version < *least) {
            result.skip(format!("it needs Envoy {least} or later"));
            self.pool.release(lease, true).await;
            return Ok(None);
        }
        Ok(Some(lease))
    }
}
