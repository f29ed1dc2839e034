//! One run on one Envoy: deploy a config, wait until Envoy has taken or refused it, and send requests.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use chainproof_envoy::ads::{Kind, Reply, Snapshot, Status};
use chainproof_envoy::{Breakdown, Envoy, Version};
use chainproof_model::config::{Chain, Config, Connection, Dialling, Role};
use chainproof_model::names::{PROXY_PROTOCOL_TYPE, ROUTER};
use chainproof_text::join;
use chainproof_xds::proto::text;
use hyper::HeaderMap;
use serde::Serialize;

use super::client::{self, Target, Trace, header_text};
use super::{EnvoyPool, Modules, Request};
use crate::error::{Error, Result};
use crate::instrument::{self, Entry, Instrumented, Legend, NATIVE_TRACER, Rig, StandIn, Wishes, headers, protocol};

/// The first Envoy whose dynamic modules have the ABI of the native tracer.
const NATIVE_SINCE: Version = Version(1, 38, 0);

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Served,
    /// Envoy's own message.
    Rejected(String),
    /// The ECDS resources that the listener waits for.
    Warming(Vec<String>),
}

impl Outcome {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Served => "served",
            Self::Rejected(_) => "rejected",
            Self::Warming(_) => "warming",
        }
    }

    pub fn detail(&self) -> Option<String> {
        match self {
            Self::Served => None,
            Self::Rejected(message) => Some(message.clone()),
            Self::Warming(names) => Some(format!("the listener waits for the ECDS config of {}", names.join(", "))),
        }
    }
}

pub struct Deployment {
    pub outcome: Outcome,
    pub stand_ins: Vec<StandIn>,
    /// Whether the listeners differ from those served before.
    pub replaces_listener: bool,
}

/// What Envoy did with one request. Nothing here comes from the plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Observation {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(rename = "closed", skip_serializing_if = "std::ops::Not::not")]
    pub is_closed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter_chain: Option<String>,
    pub network: Vec<String>,
    pub http: Vec<String>,
    pub response: Vec<String>,
    #[serde(skip)]
    pub route: String,
    #[serde(skip)]
    pub cluster: String,
    #[serde(skip)]
    pub response_headers: HeaderMap,
    #[serde(skip)]
    pub upstream_headers: Option<HeaderMap>,
}

impl Observation {
    /// They pin the buffers of the connection, which a long run cannot afford to keep.
    pub fn forget_headers(&mut self) {
        (self.response_headers, self.upstream_headers) = Default::default();
    }
}

struct Serving {
    config: Arc<Config>,
    /// The address and the stamp of each served listener, by its index in the config.
    listeners: HashMap<usize, (SocketAddr, String)>,
    /// False once a later update has been refused or held back, since Envoy may have taken a part of it.
    is_latest: bool,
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
}

/// Envoy has no event for a listener that turns active, so its state is asked for, less and less often.
async fn until<T>(mut check: impl AsyncFnMut() -> io::Result<Option<T>>) -> io::Result<T> {
    let mut attempts = 0u32;
    loop {
        if let Some(value) = check().await? {
            return Ok(value);
        }
        attempts += 1;
        if attempts > 2 {
            tokio::time::sleep(Duration::from_millis(1 << (attempts - 3).min(6))).await;
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(pool: &'a EnvoyPool, envoy: &'a Envoy, role: Role) -> Self {
        let suffix = format!("~run{}", pool.serial());
        Self { pool, envoy, role, suffix, legend: Legend::default(), chain_labels: HashMap::new(), serving: None }
    }

    /// Serves the listeners that the connections lead to.
    pub async fn deploy(
        &mut self,
        config: Arc<Config>,
        connections: &[Connection],
        mut wishes: Wishes,
        modules: &Modules,
    ) -> Result<Deployment> {
        let (pool, envoy) = (self.pool, self.envoy);
        let dials: Vec<_> = connections.iter().filter_map(|connection| config.dial(self.role, connection)).collect();
        wishes.modules = modules.stage(&config, &pool.run_dir).await?;
        let rig = Rig {
            types: Some(&envoy.types),
            loads_native_tracer: envoy.version >= NATIVE_SINCE && !NATIVE_TRACER.is_empty(),
            wasm_tracer: pool.wasm_tracer.clone(),
            upstream: instrument::socket_address(pool.loopback.upstream),
            services: Some(instrument::socket_address(pool.loopback.services)),
            entry: Entry::Pooled { suffix: self.suffix.clone() },
        };
        let served = instrument::instrument(&config, &dials, &rig, &wishes, &mut self.legend);
        let snapshot =
            Arc::new(pool.encoder.snapshot(served.lists()).map_err(|error| Error::usage(error.to_string()))?);
        for (index, stamp) in &served.stamps {
            self.chain_labels
                .insert(stamp.clone(), config.listeners[*index].chains.iter().map(|chain| chain.label()).collect());
        }
        envoy.receive_files(&pool.run_dir).await?;
        envoy.node.serve(snapshot.clone());
        let outcome = self.settle(&snapshot, &served).await?;

        let was_served =
            |stamp: &String| self.serving.iter().flat_map(|s| s.listeners.values()).any(|(_, held)| held == stamp);
        let replaces_listener = !served.stamps.iter().all(|(_, stamp)| was_served(stamp));
        if outcome == Outcome::Served {
            let addresses = self.addresses(&served).await?;
            let listeners =
                served.stamps.iter().zip(addresses).map(|((index, stamp), address)| (*index, (address, stamp.clone())));
            self.serving = Some(Serving { config, listeners: listeners.collect(), is_latest: true });
        } else if let Some(serving) = &mut self.serving {
            serving.is_latest = false;
        }
        Ok(Deployment { outcome, stand_ins: served.stand_ins, replaces_listener })
    }

    async fn settle(&self, snapshot: &Arc<Snapshot>, served: &Instrumented) -> Result<Outcome, Breakdown> {
        let lists = served.lists();
        let rejection = |status: &Status| {
            status
                .replies
                .iter()
                .find_map(|reply| if let Reply::Nack(text) = reply { Some(text.clone()) } else { None })
        };
        // What Envoy has yet to do. It asks for routes and extensions only once it has taken their listener.
        let pending = |status: &Status| {
            if status.snapshot.as_ref().is_none_or(|held| !Arc::ptr_eq(held, snapshot)) {
                return Some("its ADS stream");
            }
            let is_listener_rejected = matches!(status.replies[Kind::Listener as usize], Reply::Nack(_));
            let is_unrequested = |kind: Kind| {
                let awaited = served.awaited.iter().map(String::as_str).filter(|_| kind == Kind::Extension);
                let mut names = lists[kind as usize].iter().map(|resource| text(&resource["name"])).chain(awaited);
                !kind.is_whole()
                    && !is_listener_rejected
                    && names.any(|name| !status.names[kind as usize].contains(name))
            };
            let is_open = |kind: Kind| {
                matches!((&status.replies[kind as usize], kind.is_whole()), (Reply::Awaited, _) | (Reply::Idle, true))
            };
            Kind::ALL.into_iter().find(|&kind| is_open(kind) || is_unrequested(kind)).map(Kind::service)
        };
        let mut statuses = self.envoy.node.status();
        let awaited = || match pending(&self.envoy.node.status().borrow()) {
            Some(service) if service.ends_with("DS") => format!("its ACK or NACK of {service}"),
            stream => stream.unwrap_or("its ACK").to_owned(),
        };
        let settled = async {
            Ok(rejection(&*statuses.wait_for(|status| pending(status).is_none()).await.map_err(io::Error::other)?))
        };
        if let Some(message) = self.envoy.within(awaited, settled).await? {
            return Ok(Outcome::Rejected(super::nack::readable(self.envoy, message).await?.replace(&self.suffix, "")));
        }
        if served.awaited.is_empty() {
            return Ok(Outcome::Served);
        }
        let states = self.envoy.admin("/config_dump?resource=dynamic_listeners&mask=name,warming_state.version_info");
        let is_warming =
            self.envoy.within(|| "the state of its listeners".to_owned(), states).await?.contains("warming_state");
        let names = served.awaited.iter().map(|name| name.replace(&self.suffix, ""));
        Ok(if is_warming { Outcome::Warming(names.collect()) } else { Outcome::Served })
    }

    /// Envoy chose the ports, and lists a listener once it is active.
    async fn addresses(&self, served: &Instrumented) -> Result<Vec<SocketAddr>, Breakdown> {
        let names: Vec<_> = served.listeners.iter().map(|listener| text(&listener["name"])).collect();
        let (envoy, listed) = (self.envoy, &names);
        let active = until(async move || {
            let listing = envoy.admin("/listeners").await?;
            let address = |name: &&str| listing.split_once(&format!("{name}::"))?.1.lines().next()?.parse().ok();
            Ok(listed.iter().map(address).collect())
        });
        self.envoy
            .within(|| format!("the listener {} to turn active", join(&names, ", ").replace(&self.suffix, "")), active)
            .await
    }

    /// The config that requests go to.
    pub fn config(&self) -> Option<&Arc<Config>> {
        self.serving.as_ref().map(|serving| &serving.config)
    }

    /// `None` if nothing listens where the request would go.
    pub fn target(&self, request: &Request) -> Option<Target> {
        let serving = self.serving.as_ref()?;
        let dial = serving.config.dial(self.role, &request.connection)?;
        let (address, _) = serving.listeners.get(&dial.listener)?;
        let listener_filters = &serving.config.listeners[dial.listener].listener_filters;
        let needs_header = |filter: &&chainproof_model::config::Filter| {
            filter.config_type() == PROXY_PROTOCOL_TYPE
                && filter.config()["allow_requests_without_proxy_protocol"] != true
        };
        let (mut request, chain) = (request.clone(), serving.config.chain_of(&dial));
        if let Some(token) = request.token.take().map(|token| token.sign(chain)) {
            request.add_header("authorization", &format!("Bearer {token}")).ok()?;
        }
        Some(Target {
            door: self.envoy.door(),
            address: *address,
            proxy_headers: 1 + listener_filters.iter().filter(needs_header).count(),
            needs_h2: chain.and_then(Chain::manager).is_some_and(|manager| manager.config()["codec_type"] == "HTTP2"),
            dial,
            request,
        })
    }

    /// A reply counts only if the listener version under test gave it.
    pub async fn send(&self, request: &Request) -> Result<Observation, Breakdown> {
        let (Some(target), Some(serving)) = (self.target(request), &self.serving) else {
            return Ok(Observation { is_closed: true, ..Observation::default() });
        };
        let (stamp, target, pool) = (&serving.listeners[&target.dial.listener].1, &target, self.pool);
        let current = until(async move || {
            let trace = client::send(target, &pool.loopback.mailboxes).await?;
            // A connection that matches no chain has no stamp.
            Ok((!serving.is_latest || trace.stamp.is_empty() || trace.stamp.starts_with(stamp)).then_some(trace))
        });
        let trace = self.envoy.within(|| format!("a reply to {} {}", request.method, request.path), current).await?;
        Ok(self.read(trace))
    }

    /// As [`Self::deploy`], while one request is sent over and over. Gives each distinct thing that it met.
    pub async fn deploy_under_traffic(
        &mut self,
        (config, connections, wishes, modules): (Arc<Config>, &[Connection], Wishes, &Modules),
        target: Target,
    ) -> Result<(Deployment, Vec<Observation>)> {
        let (pool, envoy) = (self.pool, self.envoy);
        let once = async || {
            envoy
                .within(|| "a reply during the change".to_owned(), client::send(&target, &pool.loopback.mailboxes))
                .await
        };
        let mut traces = vec![once().await?];
        let traffic = async {
            loop {
                traces.push(once().await?);
            }
        };
        let deployment = tokio::select! {
            deployment = self.deploy(config, connections, wishes, modules) => deployment?,
            Err::<(), Breakdown>(breakdown) = traffic => return Err(breakdown.into()),
        };
        // With no drain time, Envoy cuts the connections of the listener that it replaces.
        let mut seen: Vec<_> =
            traces.into_iter().filter(|trace| !trace.is_closed).map(|trace| self.read(trace)).collect();
        seen.dedup_by(|a, b| (&a.network, &a.http, &a.response) == (&b.network, &b.http, &b.response));
        Ok((deployment, seen))
    }

    fn read(&self, trace: Trace) -> Observation {
        let header = |name| header_text(&trace.headers, name);
        let label =
            |(version, index): (&str, &str)| self.chain_labels.get(version)?.get(index.parse::<usize>().ok()?).cloned();
        let http = self.legend.read(&header(protocol::REQUEST_TRACE));
        let mut response = self.legend.read(&header(protocol::RESPONSE_TRACE));
        // An early reply passes the router's probe, but the router has no part in a response that it did not start.
        response.retain(|name| name != ROUTER || http.contains(name));
        Observation {
            status: trace.status,
            is_closed: trace.is_closed,
            filter_chain: trace.stamp.split_once('.').and_then(label),
            network: self.legend.read(&trace.network),
            http,
            response,
            route: header(headers::ROUTE),
            cluster: header(headers::CLUSTER),
            upstream_headers: trace.upstream_headers,
            response_headers: trace.headers,
        }
    }
}
