//! Sends requests through a mesh, and keeps each Envoy's config for the next one that needs it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use chainproof_envoy::Version;
use chainproof_network::{Entrance, Exit, Network, Preference};
use chainproof_planner::config::{Dial, Tls};
use hyper::header::AUTHORIZATION;
use itertools::Itertools;
use serde_json::Value;
use tokio::sync::Mutex;

use super::convoy::{Convoy, MOST_HOPS};
use super::plans::{HopPlan, Plans};
use super::relay::Relay;
use super::{Journey, PathOptions, Trip};
use crate::error::{Error, Result};
use crate::instrument::{ExpectedNames, HopSetup, Setup, draws};
use crate::{Deployment, EnvoyPool, Session, SharedRedis};

pub struct Traveller<'a> {
    pub network: &'a Network<'a>,
    pub(super) plans: Plans<'a>,
    pub(super) options: PathOptions,
    convoy: &'a Convoy<'a>,
    /// What each of the convoy's Envoys serves.
    stations: [Mutex<Option<Rc<Station<'a>>>>; MOST_HOPS],
    version: Cell<Option<Version>>,
    pub redis: SharedRedis,
    /// That which the last token was made for.
    jwt_provider: RefCell<Option<Value>>,
}

/// An Envoy that serves one proxy's listener.
pub(super) struct Station<'a> {
    key: StationKey,
    _plan: Arc<HopPlan>,
    pub session: Session<'a>,
    pub deployment: Arc<Deployment>,
    pub exits: Arc<HashMap<String, Exit>>,
    pub expected_names: Arc<ExpectedNames>,
}

/// All that the served config depends on.
#[derive(PartialEq)]
struct StationKey {
    /// The station keeps the plan, so no other can come to have its address.
    plan: *const HopPlan,
    listener: usize,
    chain: Option<usize>,
    port: u16,
    tls: Tls,
    sni: Option<String>,
    is_http2: bool,
    preference: Preference,
}

/// A connection that needs an Envoy.
pub(super) struct Visit<'v> {
    pub entrance: &'v Entrance,
    pub plan: &'v Arc<HopPlan>,
    pub dial: &'v Dial,
    pub is_http2: bool,
    pub preference: &'v Preference,
    /// How many Envoys it has passed.
    pub depth: usize,
}

impl<'a> Traveller<'a> {
    pub(super) fn new(convoy: &'a Convoy<'a>, network: &'a Network<'a>, options: PathOptions) -> Self {
        Self {
            network,
            plans: Plans::new(network.mesh, options.extent),
            redis: options.redis.clone().unwrap_or_default(),
            options,
            convoy,
            stations: Default::default(),
            version: Cell::new(None),
            jwt_provider: RefCell::default(),
        }
    }

    pub(super) fn pool(&self) -> &'a EnvoyPool {
        self.convoy.pool
    }

    /// `None` until a request has come to an Envoy.
    pub fn envoy_version(&self) -> Option<Version> {
        self.version.get()
    }

    /// Requests go one at a time. Any shares are those of the first split on the way.
    pub async fn send(&self, trip: &Trip) -> Result<Journey> {
        let mut journey = self.send_once(trip).await?;
        let splitter = journey
            .passages()
            .map(|passage| passage.seen.traffic.weights.clone())
            .find_position(|weights| !weights.is_empty());
        if let Some((place, weights)) = splitter.filter(|_| trip.request.script.counts_shares) {
            for draw in draws::covering(&weights) {
                let drawn =
                    self.send_once(&Trip { request: trip.request.with_draw(draw.number), ..trip.clone() }).await?;
                let cluster = drawn.passages().nth(place).map(|passage| passage.seen.cluster.clone());
                *journey.reply.traffic.shares.entry(cluster.unwrap_or_default()).or_default() += draw.percent;
            }
        }
        Ok(journey)
    }

    async fn send_once(&self, trip: &Trip) -> Result<Journey> {
        let Some(token) = &trip.request.token else { return self.send_undisturbed(trip).await };
        let send_for = async |provider: Option<&Value>| {
            let mut trip = trip.clone();
            trip.request.add_header(AUTHORIZATION.as_str(), &token.bearer(provider)).map_err(Error::usage)?;
            self.send_undisturbed(&trip).await
        };
        // Only the way itself shows which proxy checks tokens.
        let guess = self.jwt_provider.borrow().clone();
        let journey = send_for(guess.as_ref()).await?;
        let met = journey.passages().find_map(|passage| token.provider(passage.chain()?)).cloned();
        if met.is_none() || met == guess {
            return Ok(journey);
        }
        self.jwt_provider.replace(met.clone());
        send_for(met.as_ref()).await
    }

    /// A proxy's timers run while the next hop is being set up. If one may have fired for that, the request goes again.
    async fn send_undisturbed(&self, trip: &Trip) -> Result<Journey> {
        loop {
            let relay = Relay::new(self, trip);
            let journey = relay.run().await?;
            let timer_fired = journey.passages().any(|hop| hop.logged.has_timed_out || hop.logged.attempts > 1);
            if !(timer_fired && relay.has_kept_a_hop_waiting()) {
                return Ok(journey);
            }
        }
    }

    /// Also says whether the Envoy had to be served a new config.
    pub(super) async fn station(&self, visit: &Visit<'_>) -> Result<(Rc<Station<'a>>, bool)> {
        let Visit { plan, dial, is_http2, preference, depth, .. } = *visit;
        let key = StationKey {
            plan: Arc::as_ptr(plan),
            listener: dial.listener,
            chain: dial.chain,
            port: dial.destination.port(),
            tls: dial.tls,
            sni: dial.sni.clone(),
            is_http2,
            preference: preference.clone(),
        };
        let mut held = self.stations[depth].lock().await;
        if let Some(station) = held.as_ref().filter(|station| station.key == key) {
            return Ok((station.clone(), false));
        }
        Ok((held.insert(Rc::new(self.deploy(key, visit).await?)).clone(), true))
    }

    async fn deploy(&self, key: StationKey, visit: &Visit<'_>) -> Result<Station<'a>> {
        let Visit { entrance, plan, dial, is_http2, preference, depth } = *visit;
        let envoy = self.convoy.envoy(depth).await?;
        self.version.set(Some(envoy.version));
        let exits = Arc::new(self.network.exits(&entrance.pod, &plan.config, preference));
        let trust_domain = self.network.mesh.config.trust_domain();
        let hop = HopSetup {
            principal: entrance.pod.peer().principal(trust_domain),
            server_names: self.pool().loopback.mailboxes.names_expected_of(dial.sni.as_deref()),
            is_http2,
            exits: exits.clone(),
            preference: preference.clone(),
        };
        let setup = Setup { hop: Some(hop), trust_domain: Some(trust_domain.to_owned()), ..self.options.setup.clone() };
        let mut session = Session::new(self.pool(), envoy, entrance.proxy.role).sharing(self.redis.clone());
        let deployment = Arc::new(session.deploy_hop(plan.config.clone(), dial, setup, &self.options.modules).await?);
        let expected_names = Arc::new(ExpectedNames::in_config(&plan.config, &exits));
        Ok(Station { key, _plan: plan.clone(), session, deployment, exits, expected_names })
    }
}
