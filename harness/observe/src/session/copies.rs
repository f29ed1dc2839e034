//! Which mirrors got a copy of a request.
//!
//! Envoy does not wait for a mirror, so a copy may arrive after the reply. But it starts each copy before it forwards
//! the request itself. Its counters then say which copies to wait for, and that there are no others.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use chainproof_envoy::Breakdown;

use super::Session;
use crate::instrument::Mirror;
use crate::servers::mailbox::CopyCounts;

/// What was known of each mirror's own cluster after the last request, by its name.
#[derive(Default)]
pub(super) struct Tallies(Mutex<HashMap<String, Tally>>);

#[derive(Clone, Copy, Default)]
struct Tally {
    copies: u64,
    /// Those that were made for a copy which Envoy then gave up. A later copy takes one of them.
    spare_connections: u64,
}

/// Each copy counts as a connection at once, and as a request only when that is open.
#[derive(Clone, Copy)]
struct Counters {
    connections: u64,
    requests: u64,
}

impl Tally {
    /// Envoy gives up a copy only if it answers the request itself.
    fn after(self, Counters { connections, requests }: Counters, is_upstreams_reply: bool) -> Self {
        let unused = connections.saturating_sub(requests);
        let spare_connections = if is_upstreams_reply { unused.min(self.spare_connections) } else { unused };
        Self { copies: connections - spare_connections, spare_connections }
    }
}

impl Counters {
    fn of(cluster: &str, listing: &str) -> Self {
        let counter = |name| host_counter(listing, cluster, name);
        Self { connections: counter("cx_total"), requests: counter("rq_total") }
    }
}

/// Of a cluster with one host. `listing` has lines such as `CLUSTER::ADDRESS::cx_total::1`.
pub(super) fn host_counter(listing: &str, cluster: &str, name: &str) -> u64 {
    let name = format!("::{name}::");
    let mut own = listing.lines().filter_map(|line| line.strip_prefix(cluster)?.strip_prefix("::"));
    own.find_map(|line| line.split_once(&name)?.1.parse().ok()).unwrap_or_default()
}

impl Session<'_> {
    /// Those that got one since the last call.
    pub(super) async fn new_copies(&self, is_upstreams_reply: bool) -> Result<Vec<Mirror>, Breakdown> {
        if self.legend.mirrors.is_empty() {
            return Ok(Vec::new());
        }
        let arrival = async {
            let grown = self.count_copies(&self.envoy.admin("/clusters").await?, is_upstreams_reply);
            self.pool.loopback.mailboxes.wait_for_copies(&grown).await?;
            Ok(grown)
        };
        let grown = self.envoy.within(|| "the copies for its mirrors".to_owned(), arrival).await?;
        let mirrors = self.legend.mirrors.iter().filter(|(name, _)| grown.contains_key(*name));
        Ok(mirrors.map(|(_, mirror)| mirror.clone()).collect())
    }

    /// Gives the totals of those that have grown.
    fn count_copies(&self, listing: &str, is_upstreams_reply: bool) -> CopyCounts {
        let mut tallies = self.tallies.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut grown = CopyCounts::new();
        for name in self.legend.mirrors.keys() {
            let tally = tallies.entry(name.clone()).or_default();
            let before = *tally;
            *tally = before.after(Counters::of(name, listing), is_upstreams_reply);
            if tally.copies > before.copies {
                grown.insert(name.clone(), tally.copies);
            }
        }
        grown
    }
}
