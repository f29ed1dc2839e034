//! Whole runs, for callers with one config and no steps.

use std::collections::BTreeSet;
use std::sync::Arc;

use chainproof_envoy::Version;
use chainproof_mesh::Role;
use chainproof_planner::config::Config;

use crate::error::{Error, Result};
use crate::instrument::Setup;
use crate::{Caveat, Deployment, EnvoyPool, Modules, Observation, Outcome, Request, Session};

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
    pub async fn observe(
        &self,
        choice: usize,
        config: Arc<Config>,
        role: Role,
        requests: &[Request],
        setup: Setup,
        modules: &Modules,
    ) -> Result<Observed> {
        let mut connections: Vec<_> = requests.iter().map(|request| request.connection.clone()).collect();
        connections.dedup();
        let lease = self.lease(choice).await?;
        let mut session = Session::new(self, &lease.envoy, role);
        let run = async {
            let mut deployment = session.deploy(config, &connections, setup, modules).await?;
            let mut observations = Vec::new();
            if deployment.outcome == Outcome::Served {
                for request in requests {
                    observations.push(session.send(request).await?);
                }
            }
            let unmet = observations.iter().filter_map(|seen| seen.unmet.as_ref());
            deployment.caveats.extend(unmet.collect::<BTreeSet<_>>().into_iter().map(Caveat::from));
            Ok(Observed { envoy: lease.envoy.version, deployment, observations })
        };
        let observed = run.await;
        let is_sound = !matches!(observed, Err(Error::Envoy(_)));
        self.release(lease, is_sound).await;
        observed
    }
}
