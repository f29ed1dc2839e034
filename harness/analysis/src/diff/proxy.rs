//! Lists what differs between the two plans of one proxy.

use std::collections::BTreeSet;

use chainproof_mesh::Proxy;
use chainproof_planner::Detail;
use chainproof_source::error::Result;
use chainproof_xds::compare::compare;

use super::change::Author;
use super::doubts;
use super::found::{self, Blame, Found};
use super::judge;
use super::old_and_new::OldAndNew;
use super::patches::{self, WrittenPatches};
use super::sides::Sides;
use crate::narrow;

#[derive(Default)]
pub(super) struct Compared {
    pub found: Vec<Found>,
    pub assumed: Vec<String>,
    /// Set if only these were planned.
    pub hosts: Option<BTreeSet<String>>,
}

impl Sides<'_> {
    /// With `hosts`, an outbound side is planned only for those and for one service of each kind.
    pub(super) fn compare_proxy(
        &self,
        proxies: OldAndNew<&Proxy>,
        hosts: Option<&BTreeSet<String>>,
        detail: Detail,
        still_written: &WrittenPatches,
    ) -> Result<Compared> {
        let role = proxies.new.role;
        let OldAndNew { mut old, mut new } = self.plans_of_role(proxies, hosts, detail)?;
        narrow::to_connection(&mut old.config, role, self.connection);
        narrow::to_connection(&mut new.config, role, self.connection);

        let planes_differ = self.control_planes_differ();
        let differences = compare(&old.config, &new.config, &judge::lineage);
        let mut found = found::distinct(&differences, role, |difference| Blame {
            by: if planes_differ { judge::author(difference) } else { Author::User },
            cause: difference.filter.and_then(judge::source_line),
        });
        if found.is_empty() && !planes_differ {
            return Ok(Compared::default());
        }
        doubts::find_bases(&mut found, &old.config, &new.config);
        let of_patches = patches::compare(&old.outcomes, &new.outcomes, still_written);
        found.extend(of_patches.into_iter().map(Found::outside_chains));
        Ok(Compared { found, assumed: new.filled(), hosts: hosts.cloned() })
    }
}
