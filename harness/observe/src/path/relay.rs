//! Carries the bytes of one request from hop to hop, as the cluster's network would.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io;
use std::pin::pin;
use std::time::Duration;

use chainproof_network::{End, Entrance, Leg, Refusal, Server, TlsUse};
use chainproof_planner::config::{Config, Dial, Tls, Wire};
use futures_util::future::{FutureExt, LocalBoxFuture, join};
use futures_util::stream::{FuturesOrdered, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use super::convoy::MOST_HOPS;
use super::logged::{Entries, Logged, is_of_request};
use super::traveller::{Station, Traveller, Visit};
use super::{Client, Ending, Hop, HopRole, Journey, Passage, Scheme, Security, Trip};
use crate::client::{self, Trace};
use crate::error::{Error, Result};
use crate::instrument::splits;
use crate::servers::line::{Line, Onward};
use crate::servers::mailbox::Mailbox;
use crate::servers::upstream;
use crate::session::needs_proxy_header;
use crate::transport::opening::{Opening, peek};
use crate::transport::{Stream, proxy_header};
use crate::{Observation, Outcome};

const BUFFER_BYTES: usize = 64 << 10;
/// A hop waits while the next one compiles its modules.
const MODULE_ALLOWANCE: Duration = Duration::from_secs(300);

pub(super) struct Relay<'r, 'a> {
    traveller: &'r Traveller<'a>,
    trip: &'r Trip,
    /// The client's. The server reports to it.
    mailbox: Mailbox<'a>,
    /// The client has its answer. Proxies keep their connections for later requests, so only this ends them.
    over: CancellationToken,
    has_kept_a_hop_waiting: Cell<bool>,
}

/// The rest of a way, from some connection on.
struct Trail {
    hops: Vec<Hop>,
    ending: Ending,
    server_tls: Option<Security>,
    alternatives: BTreeSet<String>,
}

impl From<Ending> for Trail {
    fn from(ending: Ending) -> Self {
        Self { hops: Vec::new(), ending, server_tls: None, alternatives: BTreeSet::new() }
    }
}

impl Trail {
    /// Behind a proxy that gave up, another replies only if it loses its upstream before its client. Nobody gets that.
    fn forget_replies(&mut self) {
        for Passage { seen, .. } in self.hops.iter_mut().filter_map(|hop| hop.envoy.as_mut()) {
            seen.status = None;
            seen.response.clear();
            seen.details.clear();
        }
    }
}

impl<'r, 'a> Relay<'r, 'a> {
    pub fn new(traveller: &'r Traveller<'a>, trip: &'r Trip) -> Self {
        let mailbox = traveller.pool().loopback.mailboxes.open("", &trip.request.script);
        Self { traveller, trip, mailbox, over: CancellationToken::new(), has_kept_a_hop_waiting: Cell::new(false) }
    }

    pub fn has_kept_a_hop_waiting(&self) -> bool {
        self.has_kept_a_hop_waiting.get()
    }

    pub async fn run(&self) -> Result<Journey> {
        let Trip { client, url, request, preference } = self.trip;
        let network = self.traveller.network;
        let leg = match client {
            Client::Pod(pod) => network.leave_pod(pod, &url.host, url.port(), preference),
            Client::Outside => network.enter(&url.host, url.port(), request.connection.from.ip, preference),
        };
        let call = self.trip.call(network.mesh.config.trust_domain());
        let (near, far) = tokio::io::duplex(BUFFER_BYTES);
        let asking = client::converse(Box::new(near), &call, &self.mailbox).inspect(|_| self.over.cancel());
        let (trace, trail) = join(asking, self.follow(leg, Box::new(far), 0)).await;
        let trail = trail?.unwrap_or_else(|| Ending::Stopped.into());
        let trace = trace.map_err(|error| Error::usage(format!("cannot send the request: {error}")))?;

        let heard = self.mailbox.heard();
        let ending = match trail.ending {
            Ending::Served(server) if url.scheme != Scheme::Tcp && heard.attempts.is_empty() => {
                Ending::NotUnderstood { server, arrived: Security::None }
            }
            ending => ending,
        };
        let mut reply = Observation::of_ends(Trace { heard, ..trace });
        let passages = trail.hops.iter().filter_map(|hop| hop.envoy.as_ref());
        reply.traffic.mirrors = passages.flat_map(|passage| passage.seen.traffic.mirrors.clone()).collect();
        let client = if let Client::Pod(pod) = client { Some(pod.clone()) } else { None };
        let Trail { hops, server_tls, alternatives, .. } = trail;
        Ok(Journey { client, hops, ending, server_tls, reply, alternatives })
    }

    /// `None` for a connection that ends before its first byte. `depth` is how many Envoys it has passed.
    fn follow(&self, leg: Leg, stream: Stream, depth: usize) -> LocalBoxFuture<'_, Result<Option<Trail>>> {
        Box::pin(async move {
            let Some(Ok((opening, stream))) = self.unless_over(peek(stream)).await else { return Ok(None) };
            let arrived = |is_tunnelled| if is_tunnelled { Security::Hbone } else { Security::of(&opening) };
            let mut trail = match leg.end {
                End::Refused(refusal) => Ending::Refused(refusal).into(),
                End::Server(server) => match self.serve(server, opening.clone(), stream).await {
                    Some(ending) => Trail { server_tls: Some(Security::of(&opening)), ..ending.into() },
                    None => return Ok(None),
                },
                End::Proxy(_) if depth == MOST_HOPS => Ending::Refused(Refusal::Loop { hops: MOST_HOPS }).into(),
                End::Proxy(entrance) => {
                    self.pass(&entrance, arrived(entrance.is_tunnelled), &opening, stream, depth).await?
                }
            };
            let ztunnels = leg.ztunnels.into_iter().map(|ztunnel| Hop {
                tls: arrived(ztunnel.is_tunnelled),
                pod: ztunnel.pod,
                role: HopRole::Ztunnel,
                envoy: None,
            });
            trail.hops.splice(0..0, ztunnels);
            trail.alternatives.extend(leg.alternatives);
            Ok(Some(trail))
        })
    }

    /// Work that is ready counts, even if the request is over.
    async fn unless_over<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.over.cancelled() => None,
        }
    }

    /// Stands for the application. `None` if nothing comes after the handshake.
    async fn serve(&self, server: Server, opening: Opening, stream: Stream) -> Option<Ending> {
        let arrived = Security::of(&opening);
        let is_understood = match server.tls {
            TlsUse::Never => arrived == Security::None,
            TlsUse::Always => arrived == Security::Tls,
            TlsUse::AsAsked => arrived != Security::Mtls,
            TlsUse::AnyKind => true,
        };
        if !is_understood {
            return Some(Ending::NotUnderstood { server, arrived });
        }
        let mailboxes = &self.traveller.pool().loopback.mailboxes;
        let shown = self.trip.request.script.server_certificate;
        let (opening, stream) = self.unless_over(upstream::end_tls(opening, stream, mailboxes, shown)).await?.ok()?;
        self.unless_over(upstream::serve_http(&opening, stream, mailboxes.clone(), Some(self.mailbox.ticket))).await;
        Some(Ending::Served(server))
    }

    /// Takes a connection through one Envoy, and on from there.
    async fn pass(
        &self,
        entrance: &Entrance,
        tls: Security,
        opening: &Opening,
        stream: Stream,
        depth: usize,
    ) -> Result<Trail> {
        let sni = opening.hello().and_then(|hello| hello.sni.as_deref());
        let host = self.trip.request.connection.hostname().unwrap_or(&self.trip.url.host);
        let plan = self.traveller.plans.of(entrance, host, sni)?;
        let Some(mut dial) = dial_for(entrance, &plan.config, opening) else {
            let refusal = Refusal::NoListener { pod: entrance.pod.id.clone(), port: entrance.destination.port() };
            return Ok(Ending::Refused(refusal).into());
        };
        let preference = &self.trip.preference;
        let visit = Visit { entrance, plan: &plan, dial: &dial, is_http2: opening.is_http2(), preference, depth };
        let (station, is_new) = self.traveller.station(&visit).await?;
        if is_new && depth > 0 {
            self.has_kept_a_hop_waiting.set(true);
        }

        let mut trail = Trail::from(Ending::Stopped);
        let mut seen = Observation { is_closed: true, ..Observation::default() };
        let mut logged = Logged::default();
        if station.deployment.outcome == Outcome::Served {
            let (Some(entries), onward) = self.carry(&station, &visit, stream).await? else { return Ok(trail) };
            let trace;
            (trace, logged) = entries.read();
            dial.chain = trace.connection.stamp.split_once('.').and_then(|(_, chain)| chain.parse().ok());
            seen = station.session.observe_hop(&dial, trace).await?;
            // A later proxy that still held the request when this one gave up did not stop it.
            let was_cut_off = |onward: &Trail| logged.has_timed_out && matches!(onward.ending, Ending::Stopped);
            if let Some(onward) = onward.filter(|onward| !logged.has_ended_it() && !was_cut_off(onward)) {
                trail = onward;
                let mut later = trail.hops.iter_mut().filter_map(|hop| hop.envoy.as_mut());
                if let Some(next) = later.find(|next| next.logged.request.is_some()) {
                    next.logged.follow(&logged);
                }
                if logged.has_timed_out && seen.details != "via_upstream" {
                    trail.forget_replies();
                }
            }
            seen.is_closed = seen.status.is_none() && !matches!(trail.ending, Ending::Served(_));
            if let Some(split) = &seen.split {
                trail.alternatives.extend(splits::fellows(split, &seen.cluster));
            }
        }
        let deployment = station.deployment.clone();
        let passage = Passage {
            proxy: entrance.proxy.clone(),
            destination: entrance.destination.clone(),
            plan,
            dial,
            deployment,
            seen,
            logged,
        };
        let role = HopRole::Envoy(entrance.proxy.role);
        trail.hops.insert(0, Hop { pod: entrance.pod.clone(), role, tls, envoy: Some(passage) });
        Ok(trail)
    }

    /// Joins the stream to the station's Envoy until that has logged it, and follows each connection that it makes.
    /// Gives the trail of the last one. There are no entries if the hop before gave up and this one had shown no sign of
    /// the connection: Envoy drops one that is closed before it has read the PROXY header, and logs no ticket.
    async fn carry(
        &self,
        station: &Station<'_>,
        visit: &Visit<'_>,
        stream: Stream,
    ) -> Result<(Option<Entries>, Option<Trail>)> {
        let (connections, mut onward) = unbounded_channel();
        let (log, mut entries) = unbounded_channel();
        let mailboxes = &self.traveller.pool().loopback.mailboxes;
        let mailbox = mailboxes.open(station.session.run(), &self.trip.request.script);
        let line = Line { connections, log, expected_names: station.expected_names.clone() };
        mailboxes.deliver(mailbox.ticket, |mail| mail.line = Some(line));

        let is_taken_up = Cell::new(false);
        let logging = async {
            let mut envoy = station.session.connect().await?;
            envoy.write_all(&self.preface(visit, mailbox.ticket)).await?;
            self.unless_over(splice(stream, envoy, &is_taken_up)).await;
            if visit.depth > 0 && !is_taken_up.get() {
                return Ok(None);
            }
            let mut request = None;
            let connection = loop {
                match entries.recv().await.ok_or(io::ErrorKind::BrokenPipe)? {
                    entry if is_of_request(&entry) => request = Some(entry),
                    connection => break connection,
                }
            };
            if self.trip.request.script.watches_calls {
                station.session.wait_for_calls(&mailbox).await?;
                let calls = mailbox.heard().calls;
                mailboxes.deliver(self.mailbox.ticket, |mail| mail.heard.calls.extend(calls));
            }
            Ok(Some(Entries { request, connection }))
        };
        let modules = &self.traveller.options.modules;
        let allowance = if modules.pull || !modules.mapped.is_empty() { MODULE_ALLOWANCE } else { Duration::ZERO };
        let awaited = || format!("{} to finish with {}", visit.entrance.pod.id, self.trip.url);
        let mut logging = pin!(station.session.envoy().within_extra(allowance, awaited, logging));

        let mut following = FuturesOrdered::new();
        let mut last = None;
        let logged = loop {
            tokio::select! {
                biased;
                Some(Onward { cluster, stream }) = onward.recv() => {
                    is_taken_up.set(true);
                    let Some(exit) = station.exits.get(&cluster) else { continue };
                    let leg = self.traveller.network.leave_proxy(visit.entrance, exit, visit.preference);
                    following.push_back(self.follow(leg, stream, visit.depth + 1));
                }
                logged = &mut logging => break logged?,
                Some(trail) = following.next() => last = trail?.or(last),
            }
        };
        while let Some(trail) = following.next().await {
            last = trail?.or(last);
        }
        Ok((logged, last))
    }

    /// The harness's PROXY header, and for a client outside, that of the load balancer if the listener needs one.
    fn preface(&self, Visit { dial, plan, depth, .. }: &Visit, ticket: u16) -> Vec<u8> {
        let principal = dial.from.principal(self.traveller.network.mesh.config.trust_domain());
        let is_balanced = *depth == 0 && matches!(self.trip.client, Client::Outside);
        let count = 1 + usize::from(is_balanced && needs_proxy_header(&plan.config.listeners[dial.listener]));
        proxy_header::encode((dial.source(), ticket).into(), dial.destination, &principal).repeat(count)
    }
}

/// The connection as its first bytes show it. `None` if nothing listens there.
fn dial_for(entrance: &Entrance, config: &Config, opening: &Opening) -> Option<Dial> {
    let hello = opening.hello();
    let mut dial = Dial {
        listener: entrance.listener(config)?,
        chain: None,
        destination: entrance.local_address(),
        protocol: if *opening == Opening::Other { Wire::Tcp } else { Wire::Http },
        host: entrance.destination.place.name().to_owned(),
        tls: match Security::of(opening) {
            Security::Mtls => Tls::Mtls,
            Security::Tls => Tls::Tls,
            Security::None | Security::Hbone => Tls::None,
        },
        sni: hello.and_then(|hello| hello.sni.clone()),
        alpn: hello.map(|hello| hello.alpn.clone()).unwrap_or_default(),
        from: entrance.source.clone(),
    };
    dial.chain = config.listeners[dial.listener].pick_chain(&dial);
    Some(dial)
}

/// Copies both ways until Envoy closes. A failed write does not end it, since an early reply may still be unread.
/// `is_taken_up` is set once Envoy answers, or closes of its own accord.
async fn splice(client: Stream, envoy: Stream, is_taken_up: &Cell<bool>) {
    let (mut from_client, mut to_client) = tokio::io::split(client);
    let (from_envoy, mut to_envoy) = tokio::io::split(envoy);
    let has_client_left = Cell::new(false);
    let back = async {
        let mut from_envoy = BufReader::new(from_envoy);
        if from_envoy.fill_buf().await.is_ok_and(|bytes| !bytes.is_empty()) || !has_client_left.get() {
            is_taken_up.set(true);
        }
        _ = tokio::io::copy_buf(&mut from_envoy, &mut to_client).await;
    };
    let forth = async {
        // A write fails where Envoy has closed first.
        has_client_left.set(tokio::io::copy(&mut from_client, &mut to_envoy).await.is_ok());
        _ = to_envoy.shutdown().await;
        std::future::pending().await
    };
    tokio::select! {
        () = back => {}
        () = forth => {}
    }
}
