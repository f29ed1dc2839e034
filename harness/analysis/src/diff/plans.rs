//! Plans one proxy on both sides, so that the two plans cover the same ports and services.

use std::collections::BTreeSet;

use chainproof_mesh::{Proxy, Role};
use chainproof_planner::config::{Config, Connection, Dialling};
use chainproof_planner::{self as planner, Assumption, Coverage, Detail, Plan};
use chainproof_source::error::Result;
use itertools::Itertools;

use super::extent::one_sided_hosts;
use super::old_and_new::OldAndNew;
use super::sides::Sides;
use crate::narrow;

/// Which service stands for its kind can differ between the sides, so both get the other's, until they agree.
const ROUNDS_TO_AGREE: usize = 4;

impl Sides<'_> {
    /// The old and the new plan. A port that is assumed on one side is assumed on both.
    pub fn plans(&self, proxies: OldAndNew<&Proxy>, coverage: Coverage, detail: Detail) -> Result<OldAndNew<Plan>> {
        let plan_both = |connections: &[Connection]| -> Result<OldAndNew<Plan>> {
            let options = planner::Options { connections, coverage, detail, ..Default::default() };
            Ok(OldAndNew {
                old: planner::plan(self.old.mesh, proxies.old, options)?,
                new: planner::plan(self.new.mesh, proxies.new, options)?,
            })
        };
        let OldAndNew { old, new } = plan_both(std::slice::from_ref(self.connection))?;
        // A chain that only one side is given is reported with all its fields.
        if detail == Detail::Outline && old.assumptions != new.assumptions {
            return self.plans(proxies, coverage, Detail::Full);
        }
        let assuming: Vec<_> =
            [&old, &new].into_iter().filter(|plan| assumes_port(plan)).map(|plan| &plan.config).collect();
        if assuming.is_empty() || old.assumptions == new.assumptions {
            return Ok(OldAndNew { old, new });
        }
        let mut connections = ways_in(self.connection, proxies.old.role, assuming);
        connections.push(self.connection.clone());
        plan_both(&connections)
    }

    /// The plans of the proxy's own direction: for every service, or for `hosts` and one service of each kind.
    pub(super) fn plans_of_role(
        &self,
        proxies: OldAndNew<&Proxy>,
        hosts: Option<&BTreeSet<String>>,
        detail: Detail,
    ) -> Result<OldAndNew<Plan>> {
        let role = proxies.new.role;
        if role == Role::SidecarInbound {
            return self.plans(proxies, Coverage::Distinct, detail);
        }
        if let Some(mut hosts) = hosts.cloned() {
            for _ in 0..ROUNDS_TO_AGREE {
                let OldAndNew { old, new } = self.plans(proxies, Coverage::Hosts(&hosts), detail)?;
                let one_sided = one_sided_hosts(&old.config, &new.config);
                if one_sided.is_subset(&hosts) {
                    return Ok(OldAndNew { old, new });
                }
                hosts.extend(one_sided);
            }
        }
        let mut plans = self.plans(proxies, Coverage::Whole, detail)?;
        narrow::to_role(&mut plans.old.config, role);
        narrow::to_role(&mut plans.new.config, role);
        Ok(plans)
    }
}

fn assumes_port(plan: &Plan) -> bool {
    plan.assumptions.iter().any(|assumption| matches!(assumption, Assumption::Listener { .. }))
}

/// The user's connection, or without a port one for each chain that a port, a host or a server name picks.
pub(super) fn ways_in<'a>(
    given: &Connection,
    role: Role,
    configs: impl IntoIterator<Item = &'a Config>,
) -> Vec<Connection> {
    let mut ways: Vec<_> = configs
        .into_iter()
        .flat_map(|config| config.ways_in(role))
        .filter(|way| given.port.is_none_or(|port| Some(port) == way.port))
        .map(|way| given.clone().or(way))
        .unique_by(|way| (way.port, way.protocol, way.host.clone(), way.sni.clone()))
        .collect();
    if ways.is_empty() && given.port.is_some() {
        ways.push(given.clone());
    }
    ways
}
