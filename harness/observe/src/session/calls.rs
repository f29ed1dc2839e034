//! Waits for the calls that filters have started and do not wait for themselves.
//!
//! Once Envoy has logged the client's connection, each such call is among the active requests of its cluster.

use std::io;

use super::Session;
use super::push::until;
use crate::instrument::OWN;
use crate::servers::mailbox::Mailbox;

/// `listing` has lines such as `CLUSTER::ADDRESS::rq_active::1`.
fn active_requests(listing: &str) -> usize {
    let of_services = listing.lines().filter(|line| !line.starts_with(OWN) && !line.starts_with("ads::"));
    of_services.filter_map(|line| line.split_once("::rq_active::")?.1.parse::<usize>().ok()).sum()
}

impl Session<'_> {
    /// Call it after the connection has been logged.
    pub(crate) async fn wait_for_calls(&self, mailbox: &Mailbox<'_>) -> io::Result<()> {
        let have_all_come = until(async || {
            let active = active_requests(&self.envoy.admin("/clusters").await?);
            Ok((active <= mailbox.mail.borrow().delayed_calls).then_some(()))
        });
        // A call of an earlier request may be waiting out a long delay.
        tokio::time::timeout(self.pool.loopback.mailboxes.patience, have_all_come).await.unwrap_or(Ok(()))
    }
}
