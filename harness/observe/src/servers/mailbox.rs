//! The mailboxes through which the upstream and Envoy's access log report back to the client.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use envoy_types::pb::envoy::config::core::v3::{address, socket_address};
use envoy_types::pb::envoy::data::accesslog::v3::AccessLogCommon;
use hyper::HeaderMap;
use itertools::Itertools;
use tokio::sync::watch;

use super::line::{Line, filter_state};
use crate::instrument::calls::Call;
use crate::instrument::headers;
use crate::{Answer, Script};

/// What is learnt about one connection from elsewhere than its reply.
#[derive(Clone, Default)]
pub(crate) struct Mail {
    /// The run that sends the request, and how it is to be answered.
    run: String,
    pub script: Arc<Script>,
    /// The last attempt.
    pub received: Option<Received>,
    /// How often filters have called each cluster.
    calls_made: HashMap<String, usize>,
    /// Once Envoy has logged the connection.
    pub log: Option<ConnectionReport>,
    /// Only for a connection to a hop of a path.
    pub line: Option<Line>,
}

/// The request as it reached the upstream.
#[derive(Clone)]
pub(crate) struct Received {
    /// It counts from 1.
    pub attempt: usize,
    pub version: hyper::Version,
    pub method: String,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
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
}

pub(crate) struct Mailbox<'a> {
    pub ticket: u16,
    pub mail: watch::Receiver<Mail>,
    all: &'a Mailboxes,
}

impl Mailboxes {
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
    pub fn answer_call(&self, call: &Call) -> Option<Answer> {
        let mut answer = None;
        self.lock().values().find(|mail| mail.borrow().run == call.run)?.send_modify(|mail| {
            let made = mail.calls_made.entry(call.cluster.clone()).or_default();
            answer = mail.script.for_call(&call.cluster).map(|answers| answers.after(*made));
            *made += 1;
        });
        answer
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

impl Drop for Mailbox<'_> {
    fn drop(&mut self) {
        self.all.lock().remove(&self.ticket);
    }
}
