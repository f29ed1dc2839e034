//! A session whose Envoy is one hop of a path. It is handed connections, and reports by its access log.

use std::io;
use std::sync::Arc;

use chainproof_envoy::Envoy;
use chainproof_planner::config::{Config, Connection, Dial};

use super::Session;
use crate::client::Trace;
use crate::error::Result;
use crate::instrument::Setup;
use crate::transport::Stream;
use crate::{Deployment, Modules, Observation};

impl Session<'_> {
    /// Serves the one listener that the connection comes to.
    pub(crate) async fn deploy_hop(
        &mut self,
        config: Arc<Config>,
        dial: &Dial,
        setup: Setup,
        modules: &Modules,
    ) -> Result<Deployment> {
        self.deploy_for(config, |_| vec![(Connection::default(), dial.clone())], setup, modules).await
    }

    pub(crate) fn envoy(&self) -> &Envoy {
        self.envoy
    }

    /// What the names of the run end with.
    pub(crate) fn run(&self) -> &str {
        &self.suffix
    }

    /// To the listener that was deployed.
    pub(crate) async fn connect(&self) -> io::Result<Stream> {
        let listener = self.serving.iter().flat_map(|serving| serving.listeners.values()).next();
        let socket = &listener.ok_or(io::ErrorKind::NotConnected)?.socket;
        Ok(Box::new(self.envoy.connector().connect(socket).await?))
    }

    /// `dial` has the chain that Envoy did pick.
    pub(crate) async fn observe_hop(&self, dial: &Dial, trace: Trace) -> Result<Observation> {
        match &self.serving {
            Some(serving) => self.observe(serving, dial, trace).await,
            None => Ok(Observation::default()),
        }
    }
}
