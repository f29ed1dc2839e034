//! The planned filters of a proxy against those that a real control plane serves it.

use std::collections::HashSet;

use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_planner as planner;
use chainproof_planner::config::{Config, Connection, Dialling};
use chainproof_source::error::Result;
use chainproof_xds::compare::{Place, compare_order};

use super::proxy::describe;
use super::{Comparison, Pair, group, judge};

/// Only the order of filters is compared: a cluster has more in it than the files, so other fields would always differ.
pub fn compare_with_real(mesh: &Mesh, proxy: &Proxy, connection: &Connection, real: &Config) -> Result<Comparison> {
    // The model gets each port that the real proxy has, even if the files do not declare it.
    let on_real = ways_in(connection, proxy.role, [real]);
    let plan = planner::plan(mesh, proxy, planner::Options { connections: &on_real, ..Default::default() })?;
    let configs = [&plan.config, real];
    let mut differences = Vec::new();
    for way in ways_in(connection, proxy.role, configs) {
        let dialled = configs.map(|config| {
            let dial = config.dial(proxy.role, &way)?;
            Some((&config.listeners[dial.listener], config.chain_of(&dial)?))
        });
        let Some((listener, _)) = dialled[1].or(dialled[0]) else { continue };
        let chains = dialled.map(|side| side.map(|(_, chain)| chain));
        for mut difference in compare_order(chains[0], chains[1], &judge::lineage) {
            difference.place = Some(Place { listener, old_chain: chains[0], new_chain: chains[1] });
            differences.push(difference);
        }
    }
    let found = describe(differences, proxy.role, |difference, _| {
        (super::Author::User, difference.filter.and_then(judge::source_line))
    });
    let groups = group::groups([(&[0][..], &found[..])].into_iter());
    Ok(Comparison { proxies: vec![Pair::unnamed(proxy.clone(), proxy.clone())], groups, ..Comparison::default() })
}

/// The user's connection, or without a port one for each chain that a port, a host or a server name picks.
pub(super) fn ways_in<'a>(
    given: &Connection,
    role: Role,
    configs: impl IntoIterator<Item = &'a Config>,
) -> Vec<Connection> {
    let ways = configs.into_iter().flat_map(|config| config.ways_in(role));
    let on_port = ways.filter(|way| given.port.is_none_or(|port| Some(port) == way.port));
    let mut seen = HashSet::new();
    let mut all: Vec<_> = on_port.map(|way| given.clone().or(way)).collect();
    all.retain(|way| seen.insert((way.port, way.protocol, way.host.clone(), way.sni.clone())));
    all.extend((all.is_empty() && given.port.is_some()).then(|| given.clone()));
    all
}
