//! What is served to an Envoy that someone else starts.

use std::net::SocketAddr;

use chainproof_envoy::ads::{ByKind, Encoder, Snapshot};
use chainproof_mesh::Role;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::instrument::{Legend, Rig, StandIn, instrument, socket_address};
use chainproof_observe::{Adapted, Loopback, UserCode};
use chainproof_planner::config::{Config, Dial, Listener};
use chainproof_xds::proto::wrap_opaque;

use crate::paths::identity;
use crate::subject::Subject;

/// The whole plan without tracers, as a control plane would serve it.
pub fn plain(mut config: Config, encoder: &Encoder) -> Result<Snapshot> {
    let mut listeners: Vec<_> = config.listeners.iter().map(Listener::to_json).collect();
    for resource in
        [&mut config.clusters, &mut listeners, &mut config.routes, &mut config.extensions].into_iter().flatten()
    {
        wrap_opaque(resource);
    }
    let resources = ByKind {
        clusters: &config.clusters[..],
        listeners: &listeners[..],
        routes: &config.routes[..],
        extensions: &config.extensions[..],
    };
    encoder.snapshot(resources).map_err(|error| Error::usage(error.to_string()))
}

/// An Envoy that shares this machine's loopback.
pub struct ForeignEnvoy<'a> {
    pub loopback: &'a Loopback<SocketAddr>,
    /// Where it is to serve the chain.
    pub listen: SocketAddr,
    pub user_code: UserCode,
}

/// One chain with its tracers.
pub struct Traced {
    pub snapshot: Snapshot,
    pub dial: Dial,
    pub adapted: Vec<Adapted>,
    pub stand_ins: Vec<StandIn>,
}

impl ForeignEnvoy<'_> {
    pub fn traced(&self, subject: &Subject, role: Role, config: Config, encoder: &Encoder) -> Result<Traced> {
        let dial = subject.dial(&config, role)?;
        let (mut setup, mut modules) = subject.setup(&config)?;
        // That Envoy has another working directory.
        for path in modules.mapped.values_mut() {
            *path = identity(path);
        }
        setup.modules = modules.in_place(&config)?;
        setup.libraries = modules.unstaged_libraries(&config);
        let served = instrument(&config, std::slice::from_ref(&dial), &self.rig(), &setup, &mut Legend::default());
        let snapshot = encoder.snapshot(served.lists()).map_err(|error| Error::usage(error.to_string()))?;
        Ok(Traced { snapshot, dial, adapted: served.adapted, stand_ins: served.stand_ins })
    }

    fn rig(&self) -> Rig<'static> {
        let mut services = self.loopback.services;
        if services.ip().is_unspecified() {
            services.set_ip(self.loopback.upstream.ip());
        }
        let rig = Rig::foreign(self.listen, socket_address(self.loopback.upstream), Some(socket_address(services)));
        Rig { code_ban: self.user_code.ban(Some(&"chainproof does not start it")), ..rig }
    }
}
