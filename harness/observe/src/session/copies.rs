//! Which mirrors got a copy of a request.
//!
//! Envoy does not wait for a mirror, so a copy may arrive after the reply. But it starts each copy before it forwards
//! the request itself. Its counters then say exactly which copies to wait for, and that there are no others.

use std::sync::PoisonError;

use chainproof_envoy::Breakdown;

use super::Session;
use crate::instrument::Mirror;
use crate::servers::mailbox::CopyCounts;

impl Session<'_> {
    /// Those that got one since the last call.
    pub(super) async fn new_copies(&self) -> Result<Vec<Mirror>, Breakdown> {
        if self.legend.mirrors.is_empty() {
            return Ok(Vec::new());
        }
        let arrival = async {
            let started = self.copies_started(&self.envoy.admin("/clusters").await?);
            self.pool.loopback.mailboxes.wait_for_copies(&started).await?;
            Ok(started)
        };
        let now = self.envoy.within(|| "the copies for its mirrors".to_owned(), arrival).await?;
        let mut before = self.copies.lock().unwrap_or_else(PoisonError::into_inner);
        let grown = self.legend.mirrors.iter().filter(|(name, _)| now.get(*name) != before.get(*name));
        let mirrors = grown.map(|(_, mirror)| mirror.clone()).collect();
        *before = now;
        Ok(mirrors)
    }

    /// `listing` has lines such as `CLUSTER::ADDRESS::cx_total::1`.
    fn copies_started(&self, listing: &str) -> CopyCounts {
        let count_in = |line: &str| {
            let (endpoint, count) = line.split_once("::cx_total::")?;
            let (name, _) = self.legend.mirrors.get_key_value(endpoint.split("::").next()?)?;
            Some((name.clone(), count.parse().ok().filter(|count| *count > 0)?))
        };
        listing.lines().filter_map(count_in).collect()
    }
}
