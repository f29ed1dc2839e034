//! The mailboxes through which the upstream and Envoy's access log report back to the client.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use envoy_types::pb::envoy::config::core::v3::{address, socket_address};
use envoy_types::pb::envoy::data::accesslog::v3::AccessLogCommon;
use itertools::Itertools;
use tokio::sync::watch;

use super::line::{Line, filter_state};
use super::redis::Bridge;
use crate::instrument::calls::Call;
use crate::instrument::headers;
use crate::{Answer, Received, Script};

/// What is learnt about one connection from elsewhere than its reply.
#[derive(Clone, Default)]
pub(crate) struct Mail {
    /// The run that sends the request, and how it is to be answered.
    run: String,
    pub script: Arc<Script>,
    pub heard: Heard,
    /// Whether the client has had a part of the body, with more to come.
    client_has_part: bool,
    /// How often filters have called each cluster.
    calls_made: HashMap<String, usize>,
    /// How many of those calls are answered after a delay.
    pub delayed_calls: usize,
    /// Once Envoy has logged the connection.
    pub log: Option<ConnectionReport>,
    /// Only for a connection to a hop of a path.
    pub line: Option<Line>,
}

/// What the servers got of one request. [`crate::Traffic`] says what each field means.
#[derive(Clone, Default)]
pub(crate) struct Heard {
    pub attempts: Vec<Received>,
    pub calls: Vec<Received>,
    pub is_streamed: Option<bool>,
}

impl Mail {
    /// Takes note of the request that Envoy forwarded.
    pub fn answer_attempt(&mut self, mut received: Received) -> Answer {
        let answer = self.script.for_attempt(&received.cluster, &self.heard.attempts);
        if !self.script.keeps_bodies {
            received.body = Bytes::new();
        }
        self.heard.attempts.push(received);
        self.heard.is_streamed = None;
        answer
    }

    fn answer_call(&mut self, received: Received) -> Option<Answer> {
        let made = self.calls_made.entry(received.cluster.clone()).or_default();
        let answer = self.script.for_call(&received.cluster).map(|answers| answers.after(*made));
        *made += 1;
        self.delayed_calls += usize::from(answer.as_ref().is_some_and(|answer| !answer.delay.is_zero()));
        if self.script.watches_calls {
            self.heard.calls.push(received);
        }
        answer
    }
}

/// What Envoy says of a connection, in its HTTP reply or else in its log.
#[derive(Clone, Default)]
pub(crate) struct ConnectionReport {
    pub stamp: String,
    /// Those of the network filters.
    pub marks: String,
    pub cluster: String,
}

impl ConnectionReport {
    pub fn logged(entry: &AccessLogCommon) -> Self {
        Self {
            stamp: filter_state(entry, headers::STAMP_STATE),
            marks: filter_state(entry, headers::NETWORK_STATE),
            cluster: entry.upstream_cluster.clone(),
        }
    }
}

/// By the name of a mirror's own cluster.
pub(crate) type CopyCounts = HashMap<String, u64>;

/// By ticket. A connection's PROXY header gives its ticket as the source port, and its request in a header.
#[derive(Default)]
pub(crate) struct Mailboxes {
    open: Mutex<HashMap<u16, watch::Sender<Mail>>>,
    issued: AtomicU16,
    copies: watch::Sender<CopyCounts>,
    /// How long to wait for an event that need not come at all.
    pub patience: Duration,
    pub redis: Bridge,
}

pub(crate) struct Mailbox<'a> {
    pub ticket: u16,
    pub mail: watch::Receiver<Mail>,
    all: &'a Mailboxes,
}

impl Mailboxes {
    /// `deadline` is that of a reply, which must be able to come after the patience has run out.
    pub fn new(deadline: Duration) -> Self {
        Self { patience: deadline / 4, ..Self::default() }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<u16, watch::Sender<Mail>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open(&self, run: &str, script: &Arc<Script>) -> Mailbox<'_> {
        let ticket = self.issued.fetch_add(1, Ordering::Relaxed) | 0x8000;
        let (sender, mail) = watch::channel(Mail { run: run.to_owned(), script: script.clone(), ..Mail::default() });
        self.lock().insert(ticket, sender);
        Mailbox { ticket, mail, all: self }
    }

    /// A call does not say which request caused it, but a run has one request under way.
    pub fn answer_call(&self, call: Call, received: Received) -> Option<Answer> {
        let mut answer = None;
        let received = Received { cluster: call.cluster, ..received };
        let open = self.lock();
        open.values()
            .find(|mail| mail.borrow().run == call.run)?
            .send_modify(|mail| answer = mail.answer_call(received));
        answer
    }

    /// Keeps the upstream's last chunk back until the client has had an earlier one. Behind a filter that buffers the
    /// body, the client never does, and nothing tells that from a slow filter but the end of the patience.
    pub async fn hold_last_chunk(self: Arc<Self>, ticket: u16) {
        let Some(mut mail) = self.lock().get(&ticket).map(watch::Sender::subscribe) else { return };
        let had_part = async { mail.wait_for(|mail| mail.client_has_part).await.is_ok() };
        let is_streamed = tokio::time::timeout(self.patience, had_part).await.unwrap_or(false);
        self.deliver(ticket, |mail| mail.heard.is_streamed = Some(is_streamed));
    }

    pub fn note_copy(&self, cluster: &str) {
        self.copies.send_modify(|arrived| *arrived.entry(cluster.to_owned()).or_default() += 1);
    }

    pub async fn wait_for_copies(&self, started: &CopyCounts) -> io::Result<()> {
        let has_all = |arrived: &CopyCounts| started.iter().all(|(name, count)| arrived.get(name) >= Some(count));
        self.copies.subscribe().wait_for(has_all).await.map(drop).map_err(io::Error::other)
    }

    pub fn line(&self, ticket: u16) -> Option<Line> {
        self.lock().get(&ticket)?.borrow().line.clone()
    }

    /// The names to put in a certificate, so that any hop that asks for this server name accepts it.
    pub fn names_expected_of(&self, sni: Option<&str>) -> Vec<String> {
        let lines: Vec<_> = self.lock().values().filter_map(|mail| mail.borrow().line.clone()).collect();
        let expected = lines.iter().flat_map(|line| line.expected_names.of(sni));
        sni.into_iter().chain(expected).unique().map(str::to_owned).collect()
    }

    /// Takes an entry of Envoy's access log.
    pub fn note_connection(&self, entry: AccessLogCommon) -> Option<()> {
        let address::Address::SocketAddress(source) = entry.downstream_remote_address.clone()?.address? else {
            return None;
        };
        let socket_address::PortSpecifier::PortValue(ticket) = source.port_specifier? else { return None };
        let report = ConnectionReport::logged(&entry);
        self.deliver(ticket.try_into().ok()?, |mail| mail.log = Some(report));
        Some(())
    }

    pub fn deliver(&self, ticket: u16, write: impl FnOnce(&mut Mail)) {
        if let Some(sender) = self.lock().get(&ticket) {
            sender.send_modify(write);
        }
    }
}

impl Mailbox<'_> {
    pub fn note_part_of_body(&self) {
        self.all.deliver(self.ticket, |mail| mail.client_has_part = true);
    }

    /// Waits until Envoy has logged the connection.
    pub async fn log(&mut self) -> io::Result<ConnectionReport> {
        let mail = self.mail.wait_for(|mail| mail.log.is_some()).await.map_err(io::Error::other)?;
        Ok(mail.log.clone().unwrap_or_default())
    }

    pub fn heard(&self) -> Heard {
        self.mail.borrow().heard.clone()
    }
}

impl Drop for Mailbox<'_> {
    fn drop(&mut self) {
        self.all.lock().remove(&self.ticket);
    }
}
