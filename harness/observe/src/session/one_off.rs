//! Whole runs, for callers with one config and no steps.

use std::sync::Arc;

use chainproof_envoy::Version;
use chainproof_mesh::Role;
use chainproof_planner::config::Config;
use futures_util::future::LocalBoxFuture;

use crate::error::{Error, Result};
use crate::instrument::Setup;
use crate::{Deployment, EnvoyPool, Modules, Observation, Outcome, Request, Session};

pub struct Observed {
    pub envoy: Version,
    pub deployment: Deployment,
    /// One for each request if the config is served, else none.
    pub observations: Vec<Observation>,
}

impl EnvoyPool {
    /// Has Envoy validate every listener, route and cluster. `choice` is an index into the settings' Envoys.
    pub async fn validate(&self, choice: usize, config: Arc<Config>, role: Role) -> Result<Observed> {
        self.observe(choice, config, role, &[], Setup::default(), &Modules::default()).await
    }

    /// As [`Self::validate`], and then sends the requests one after another.
    ///
    /// Boxed, or the whole run would be compiled into the caller's crate, which the release profile does not optimise.
    pub fn observe<'a>(
        &'a self,
        choice: usize,
        config: Arc<Config>,
        role: Role,
        requests: &'a [Request],
        setup: Setup,
        modules: &'a Modules,
    ) -> LocalBoxFuture<'a, Result<Observed>> {
        Box::pin(async move {
            let mut connections: Vec<_> = requests.iter().map(|request| request.connection.clone()).collect();
            connections.dedup();
            let lease = self.lease(choice).await?;
            let mut session = Session::new(self, &lease.envoy, role);
            let observed = async {
                let deployment = session.deploy(config, &connections, setup, modules).await?;
                let mut observations = Vec::new();
                for request in requests.iter().filter(|_| deployment.outcome == Outcome::Served) {
                    observations.push(session.send(request).await?);
                }
                Ok(Observed { envoy: lease.envoy.version, deployment, observations })
            };
            let observed = observed.await;
            self.release(lease, !matches!(observed, Err(Error::Envoy(_)))).await;
            observed
        })
    }
}
