//! One run on one Envoy: deploy a config, and send requests.

mod calls;
mod contrib;
mod copies;
mod faults;
mod hop;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod hosting;
mod nack;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod neutrality;
mod one_off;
mod push;
mod redis;

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Instant;

use chainproof_envoy::{Breakdown, Confinement, Envoy};
use chainproof_mesh::Role;
use chainproof_planner::config::{Chain, Config, Connection, Dial, Dialling, Filter, Listener};
use chainproof_resources::names::PROXY_PROTOCOL_TYPE;
use copies::Tallies;
pub use nack::without_dump;
pub use one_off::Observed;
use push::{Push, until};

use crate::client::{self, Call, Target, Trace};
use crate::error::{Error, Result};
use crate::instrument::{
    self, ChainPosition, Check, DialledListener, Entry, Instrumented, Legend, NativeTracer, RealCode, Rig, Setup, draws,
};
use crate::modules::{Compiled, LoadLog};
use crate::observed::code_log;
use crate::servers::script;
use crate::{Caveat, CodeError, Deployment, EnvoyPool, Modules, Observation, Outcome, Request, SharedRedis, TooOld};

/// The config that requests go to.
struct Serving {
    config: Arc<Config>,
    /// Where each of the connections that it was deployed for leads.
    dials: HashMap<Connection, Dial>,
    /// By their index in the config.
    listeners: HashMap<usize, ActiveListener>,
    /// The chains that were left without filters.
    hollow_chains: HashSet<ChainPosition>,
    code: RealCode,
    must_meet_needs: bool,
    marks_bodies: bool,
    trust_domain: String,
    /// The plugins that did not load, and that Envoy skips.
    load_failures: Vec<CodeError>,
    /// What Golang filters logged while they parsed their configs.
    load_logs: Vec<String>,
    /// False once a later update has been refused or held back, since Envoy may have taken a part of it.
    is_latest: bool,
}

struct ActiveListener {
    socket: String,
    stamp: String,
}

pub struct Session<'a> {
    pool: &'a EnvoyPool,
    envoy: &'a Envoy,
    role: Role,
    suffix: String,
    legend: Legend,
    /// The chains of each listener version, by its stamp.
    chain_labels: HashMap<String, Vec<String>>,
    serving: Option<Serving>,
    tallies: Tallies,
    redis: SharedRedis,
}

impl<'a> Session<'a> {
    pub fn new(pool: &'a EnvoyPool, envoy: &'a Envoy, role: Role) -> Self {
        let suffix = format!("~run{}", pool.serial());
        Self {
            pool,
            envoy,
            role,
            suffix,
            legend: Legend::default(),
            chain_labels: HashMap::new(),
            serving: None,
            tallies: Tallies::default(),
            redis: SharedRedis::default(),
        }
    }

    fn rig(&self, setup: &Setup) -> Rig<'a> {
        Rig {
            version: Some(self.envoy.version),
            types: Some(&self.envoy.types),
            native_tracer: NativeTracer::for_envoy(self.envoy.version),
            wasm_tracer: self.pool.wasm_tracer.clone(),
            upstream: self.pool.loopback.upstream.to_json(),
            services: Some(self.pool.loopback.services.to_json()),
            entry: Entry::Pooled { suffix: self.suffix.clone() },
            code_ban: self.pool.settings.user_code.ban(match &self.envoy.confinement {
                Confinement::Unavailable(gap) => Some(gap),
                Confinement::Confined | Confinement::NotAskedFor => None,
            }),
            is_confined: self.envoy.confinement == Confinement::Confined,
            encoder: Some(&self.pool.encoder),
            preference: setup.hop.as_ref().map(|hop| hop.preference.clone()).unwrap_or_default(),
        }
    }

    /// Has Envoy validate the whole config, and serves the chains that the connections could lead to.
    pub async fn deploy(
        &mut self,
        config: Arc<Config>,
        connections: &[Connection],
        setup: Setup,
        modules: &Modules,
    ) -> Result<Deployment> {
        let role = self.role;
        let dials = |config: &Config| {
            let dial = |connection: &Connection| Some((connection.clone(), config.dial(role, connection)?));
            connections.iter().filter_map(dial).collect()
        };
        self.deploy_for(config, dials, setup, modules).await
    }

    /// `dials` says where each connection leads in the config.
    async fn deploy_for(
        &mut self,
        config: Arc<Config>,
        dials: impl FnOnce(&Config) -> Vec<(Connection, Dial)>,
        mut setup: Setup,
        modules: &Modules,
    ) -> Result<Deployment> {
        let pool = self.pool;
        let rig = self.rig(&setup);
        // On a path, a service that one hop lacks may be another's.
        if setup.hop.is_none() {
            script::check_services(&setup, &config)?;
        }
        if let Some(message) = contrib::rejection(&config, &setup) {
            return Ok(Deployment { outcome: Outcome::Rejected(message), ..Deployment::default() });
        }
        let (connections, dials): (Vec<_>, Vec<_>) = dials(&config).into_iter().unzip();
        if rig.code_ban.is_none() && !dials.is_empty() {
            setup.modules = modules.stage(&config, &pool.run_dir, &pool.shelf).await?;
        }
        if !dials.is_empty() {
            setup.libraries = modules.stage_libraries(&config, &rig, &pool.run_dir)?;
        }
        let (served, check) = self.prepare(&config, &dials, &rig, &mut setup)?;
        if served.calls_redis() {
            self.bridge_to_redis(&config, &setup).await?;
        }

        let snapshot = pool.encoder.snapshot(served.lists()).map_err(|error| Error::usage(error.to_string()))?;
        let snapshot = Arc::new(snapshot);
        let allowance = Compiled::allowance(&setup.modules);
        let push = Push { envoy: self.envoy, snapshot: &snapshot, served: &served, suffix: &self.suffix, allowance };
        let (mut outcome, load_log) = self.push(&push, &setup).await?;
        match &mut outcome {
            Outcome::Rejected(message) => message.push_str(&load_log.causes()),
            _ => pool.with_accepted(self.envoy, |accepted| accepted.extend(check.parts)),
        }

        let replaces_listener = !served.dialled.iter().all(|listener| self.is_serving(&listener.stamp));
        if outcome == Outcome::Served {
            let sockets = push.sockets().await?;
            let active = |(DialledListener { index, stamp }, socket)| (index, ActiveListener { socket, stamp });
            let shown = instrument::trust_domain(&config, dials.first().and_then(|dial| config.chain_of(dial)));
            self.serving = Some(Serving {
                trust_domain: shown.or(setup.trust_domain.as_deref()).unwrap_or("cluster.local").to_owned(),
                dials: connections.into_iter().zip(dials).collect(),
                listeners: served.dialled.into_iter().zip(sockets).map(active).collect(),
                hollow_chains: served.hollow_chains,
                code: served.code,
                must_meet_needs: self.must_meet_needs(&setup),
                marks_bodies: setup.extras.body_marks,
                load_failures: load_log.failures(),
                load_logs: load_log.of_go,
                is_latest: true,
                config,
            });
        } else if let Some(serving) = &mut self.serving {
            serving.is_latest = false;
        }
        Ok(Deployment {
            outcome,
            stand_ins: served.stand_ins,
            adapted: served.adapted,
            caveats: check.caveats,
            replaces_listener,
        })
    }

    /// All that Envoy is to be served: the dialled listeners with their instruments, and the copies to validate.
    ///
    /// Of the modules in `setup`, only those that will run stay.
    fn prepare(
        &mut self,
        config: &Config,
        dials: &[Dial],
        rig: &Rig,
        setup: &mut Setup,
    ) -> Result<(Instrumented, Check)> {
        let started = Instant::now();
        let mut served = instrument::instrument(config, dials, rig, setup, &mut self.legend);
        let instrumenting = started.elapsed();
        if !served.unmet.is_empty() && self.must_meet_needs(setup) {
            return Err(TooOld { envoy: self.envoy.version, needs: served.unmet }.into());
        }
        let stock = instrument::for_stock_envoy(config);
        let mut check = self.pool.with_accepted(self.envoy, |accepted| {
            instrument::check(stock.as_ref().unwrap_or(config), rig, setup, accepted, self.pool.serial(), &mut served)
        });
        check.caveats.extend(served.unmet.iter().map(Caveat::from));
        setup.modules.retain(|name, _| served.code.modules.contains(name));
        served.clusters.extend(self.pool.compiled.holders(self.envoy, &setup.modules));
        let copying = started.elapsed() - instrumenting;
        tracing::debug!(?instrumenting, ?copying, new_parts = check.parts.len(), "config is ready");
        for DialledListener { index, stamp } in &served.dialled {
            self.chain_labels.insert(stamp.clone(), config.listeners[*index].chains.iter().map(Chain::label).collect());
        }
        Ok((served, check))
    }

    /// Gives Envoy's verdict, and what it logged while it loaded the users' modules.
    async fn push<'s>(&self, push: &Push<'_>, setup: &'s Setup) -> Result<(Outcome, LoadLog<'s>)> {
        let code = &push.served.code;
        if !code.is_empty() {
            // Discards what an earlier run left in the log.
            self.envoy.code_log().await?;
        }
        if setup.extras.body_marks {
            self.envoy.logged_marks().await?;
        }
        if !code.libraries.is_empty() {
            // A Go runtime cannot be unloaded, and its globals and goroutines must not meet another run.
            self.envoy.retire();
        }
        self.envoy.receive_files(&self.pool.run_dir).await?;
        self.envoy.node.serve(push.snapshot.clone());
        let outcome = push.outcome().await?;
        let loads_code = !code.modules.is_empty() || !code.libraries.is_empty();
        let logged = if loads_code { self.envoy.code_log().await? } else { Vec::new() };
        Ok((outcome, LoadLog::new(logged, &setup.modules, &self.legend)))
    }

    /// If not, what its Envoy is too old for is left out and named.
    fn must_meet_needs(&self, setup: &Setup) -> bool {
        self.pool.settings.picks_own_envoy || setup.is_all_or_nothing
    }

    fn marks_bodies(&self) -> bool {
        self.serving.as_ref().is_some_and(|serving| serving.marks_bodies)
    }

    fn is_serving(&self, stamp: &str) -> bool {
        self.serving.iter().flat_map(|serving| serving.listeners.values()).any(|listener| listener.stamp == stamp)
    }

    /// The config that requests go to.
    pub fn config(&self) -> Option<&Arc<Config>> {
        self.serving.as_ref().map(|serving| &serving.config)
    }

    /// Where a connection leads in that config.
    pub fn dial(&self, connection: &Connection) -> Option<Dial> {
        let serving = self.serving.as_ref()?;
        serving.dials.get(connection).cloned().or_else(|| serving.config.dial(self.role, connection))
    }

    /// `None` if nothing listens where the request would go.
    pub fn target(&self, request: &Request) -> Option<Target> {
        let serving = self.serving.as_ref()?;
        let mut dial = self.dial(&request.connection)?;
        if request.connection.alpn.is_none() {
            dial.alpn = dial.alpn.iter().map(|usual| request.kind.alpn(usual)).collect();
        }
        let listener = serving.listeners.get(&dial.listener)?;
        let mut request = request.clone();
        let chain = serving.config.chain_of(&dial);
        if let Some(token) = request.token.take() {
            request.add_header("authorization", &token.bearer(chain.and_then(|chain| token.provider(chain)))).ok()?;
        }
        Some(Target {
            connector: self.envoy.connector(),
            socket: listener.socket.clone(),
            // The harness's own, and the one that a load balancer would send, however many filters ask for it.
            proxy_headers: 1 + usize::from(needs_proxy_header(&serving.config.listeners[dial.listener])),
            run: self.suffix.clone(),
            call: Call {
                needs_h2: request.kind.needs_http2()
                    || chain.and_then(Chain::manager).is_some_and(|manager| manager.config()["codec_type"] == "HTTP2"),
                principal: dial.from.principal(&serving.trust_domain),
                dial,
                request,
            },
        })
    }

    /// The request's connection must be one of those that the config was deployed for.
    pub async fn send(&self, request: &Request) -> Result<Observation> {
        let mut seen = self.send_once(request).await?;
        if request.script.counts_shares {
            for draw in draws::covering(&seen.traffic.weights) {
                let cluster = self.send_once(&request.with_draw(draw.number)).await?.cluster;
                *seen.traffic.shares.entry(cluster).or_default() += draw.percent;
            }
        }
        Ok(seen)
    }

    /// A reply counts only if the listener version under test gave it.
    async fn send_once(&self, request: &Request) -> Result<Observation> {
        let (Some(target), Some(serving)) = (self.target(request), &self.serving) else {
            return Ok(Observation { is_closed: true, ..Observation::default() });
        };
        let dial = &target.call.dial;
        if dial
            .chain
            .is_some_and(|chain| serving.hollow_chains.contains(&ChainPosition { listener: dial.listener, chain }))
        {
            let cause = "its chain was not deployed".to_owned();
            return Err(Breakdown::System { doing: format!("send a request with {dial}"), cause }.into());
        }
        let manager = serving.config.chain_of(dial).and_then(Chain::manager);
        if manager.is_some_and(|manager| manager.http.is_empty()) {
            return Ok(Observation { is_unsent: true, ..Observation::default() });
        }
        let stamp = &serving.listeners[&dial.listener].stamp;
        let target = &target;
        let current = until(async move || {
            let trace = self.exchange(target).await?;
            // A connection that matches no chain has no stamp.
            let given = &trace.connection.stamp;
            let counts = !serving.is_latest || given.is_empty() || given.starts_with(stamp);
            Ok(counts.then_some(trace))
        });
        let trace = self.envoy.within(|| format!("a reply to {} {}", request.method, request.path), current).await?;
        let mut seen = self.observe(serving, dial, trace).await?;
        if !request.script.watches_body_order {
            // Its client may have left before the body came.
            seen.body_order.clear();
            seen.response_body_order.clear();
        }
        Ok(seen)
    }

    /// Sends the request, and adds what the servers got of it.
    async fn exchange(&self, target: &Target) -> io::Result<Trace> {
        let script = &target.call.request.script;
        let mut mailbox = self.pool.loopback.mailboxes.open(&target.run, script);
        let trace = client::send(target, &mut mailbox).await?;
        // Until then, filters may start calls, and leave marks that would pass for the next request's.
        if script.watches_calls || self.marks_bodies() {
            mailbox.log().await?;
        }
        if script.watches_calls {
            self.wait_for_calls(&mailbox).await?;
        }
        Ok(Trace { heard: mailbox.heard(), ..trace })
    }

    /// Reads the trace of a request that went where `dial` says, and adds what the users' code logged.
    async fn observe(&self, serving: &Serving, dial: &Dial, trace: Trace) -> Result<Observation> {
        let chain = serving.config.chain_of(dial);
        let mut seen = self.read(trace);
        seen.traffic.mirrors = self.new_copies(seen.details == "via_upstream").await?;
        let last = chain.and_then(|chain| chain.filters.last());
        if let Some(proxy) = last.filter(|last| seen.answered_by() == Some(last.name()) && !last.is_manager()) {
            seen.split = instrument::splits::describe(proxy.config());
        }
        self.settle_redis().await?;
        if !serving.code.is_empty() {
            code_log::read(self.envoy.code_log().await?, &self.legend, &serving.code, &mut seen);
        }
        if serving.marks_bodies {
            seen.read_body_marks(&self.envoy.logged_marks().await?, &self.legend);
        }
        let is_reached = |name: &String| seen.http.contains(name) || seen.network.contains(name);
        if serving.code.libraries.iter().any(is_reached) {
            seen.code_logs.splice(..0, serving.load_logs.iter().cloned());
        }
        let skipped = serving.load_failures.iter().filter(|failure| failure.filter.as_ref().is_none_or(is_reached));
        seen.code_errors.extend(Vec::from_iter(skipped.cloned()));

        let listener = &serving.config.listeners[dial.listener].body;
        seen.unmet = instrument::buffer_limit::missed(&serving.code.unheeded_limits, listener, &seen);
        if let Some(need) = seen.unmet.take_if(|need| serving.must_meet_needs && self.envoy.version < need.least()) {
            return Err(TooOld { envoy: self.envoy.version, needs: [need].into() }.into());
        }
        if let Some(need) = chain.and_then(|chain| faults::in_reply(self.envoy.version, chain, &seen)) {
            // Whoever chose this Envoy gets its reply, which is mostly right.
            if self.pool.settings.picks_own_envoy {
                return Err(TooOld { envoy: self.envoy.version, needs: [need].into() }.into());
            }
            seen.unmet = Some(need);
        }
        Ok(seen)
    }

    /// As [`Self::deploy`], while one request is sent over and over.
    ///
    /// Also gives the traces of those requests, without repeats.
    pub async fn deploy_under_traffic(
        &mut self,
        config: Arc<Config>,
        connections: &[Connection],
        setup: Setup,
        modules: &Modules,
        target: Target,
    ) -> Result<(Deployment, Vec<Observation>)> {
        let pool = self.pool;
        let envoy = self.envoy;
        let once = async || {
            let mut mailbox = pool.loopback.mailboxes.open(&target.run, &target.call.request.script);
            let reply = client::send(&target, &mut mailbox);
            envoy.within(|| "a reply during the change".to_owned(), reply).await
        };
        let mut traces = vec![once().await?];
        let traffic = async {
            loop {
                traces.push(once().await?);
            }
        };
        let deployment = tokio::select! {
            deployment = self.deploy(config, connections, setup, modules) => deployment?,
            Err::<(), Breakdown>(breakdown) = traffic => return Err(breakdown.into()),
        };
        // The copies and the marks of that traffic must not pass for those of the next request.
        self.new_copies(false).await?;
        if self.marks_bodies() {
            envoy.logged_marks().await?;
        }
        // With no drain time, Envoy cuts the connections of the listener that it replaces.
        let mut seen: Vec<_> =
            traces.into_iter().filter(|trace| !trace.is_closed).map(|trace| self.read(trace)).collect();
        seen.dedup_by(|a, b| (&a.network, &a.http, &a.response) == (&b.network, &b.http, &b.response));
        Ok((deployment, seen))
    }

    fn read(&self, trace: Trace) -> Observation {
        Observation::read(trace, &self.legend, &self.chain_labels)
    }
}

/// Whether the listener takes only connections that start with a PROXY header, as a load balancer sends it.
pub(crate) fn needs_proxy_header(listener: &Listener) -> bool {
    let demands_one = |filter: &Filter| {
        filter.config_type() == PROXY_PROTOCOL_TYPE && filter.config()["allow_requests_without_proxy_protocol"] != true
    };
    listener.listener_filters.iter().any(demands_one)
}
