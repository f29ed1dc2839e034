//! Plans one proxy on both sides, so that the two plans cover the same ports and services.

use std::collections::BTreeSet;

use chainproof_mesh::{Proxy, Role};
use chainproof_planner::config::{Config, Connection, Dialling};
use chainproof_planner::{self as planner, Assumption, Coverage, Plan};
use chainproof_source::error::Result;
use itertools::Itertools;

use super::extent::one_sided_hosts;
use super::sides::Sides;
use crate::narrow;

/// Which service stands for its kind can differ between the sides, so both get the other's, until they agree.
const ROUNDS_TO_AGREE: usize = 4;

impl Sides<'_> {
    /// The old and the new plan. A port that is assumed on one side is assumed on both.
    pub fn plans(&self, [old_proxy, new_proxy]: [&Proxy; 2], coverage: Coverage) -> Result<[Plan; 2]> {
        let plan_both = |connections: &[Connection]| -> Result<[Plan; 2]> {
            let options = planner::Options { connections, coverage, is_literal: true, ..Default::default() };
            Ok([planner::plan(self.old.mesh, old_proxy, options)?, planner::plan(self.new.mesh, new_proxy, options)?])
        };
        let [old, new] = plan_both(std::slice::from_ref(self.connection))?;
        let assuming: Vec<_> =
            [&old, &new].into_iter().filter(|plan| assumes_port(plan)).map(|plan| &plan.config).collect();
        if assuming.is_empty() || old.assumptions == new.assumptions {
            return Ok([old, new]);
        }
        let mut connections = ways_in(self.connection, old_proxy.role, assuming);
        connections.push(self.connection.clone());
        plan_both(&connections)
    }

    /// The plans of the proxy's own direction: for every service, or for `hosts` and one service of each kind.
    pub(super) fn plans_of_role(&self, proxies: [&Proxy; 2], hosts: Option<&BTreeSet<String>>) -> Result<[Plan; 2]> {
        let [_, Proxy { role, .. }] = proxies;
        if *role == Role::SidecarInbound {
            return self.plans(proxies, Coverage::Distinct);
        }
        if let Some(mut hosts) = hosts.cloned() {
            for _ in 0..ROUNDS_TO_AGREE {
                let [old, new] = self.plans(proxies, Coverage::Hosts(&hosts))?;
                let one_sided = one_sided_hosts(&old.config, &new.config);
                if one_sided.is_subset(&hosts) {
                    return Ok([old, new]);
                }
                hosts.extend(one_sided);
            }
        }
        let mut plans = self.plans(proxies, Coverage::Whole)?;
        for plan in &mut plans {
            narrow::to_role(&mut plan.config, *role);
        }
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
