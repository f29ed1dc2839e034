//! The planned filters of a proxy against those that a real control plane serves it.

use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_planner as planner;
use chainproof_planner::config::{Chain, Config, Connection, Dialling, Listener};
use chainproof_source::error::Result;
use chainproof_xds::compare::{Place, compare_order};

use super::change::Author;
use super::comparison::Comparison;
use super::found::{self, Blame};
use super::group::{self, Shared};
use super::judge;
use super::pairs::Pair;
use super::plans::ways_in;

/// Only the order of filters is compared: a cluster has more in it than the files, so other fields would always differ.
pub fn compare_with_real(mesh: &Mesh, proxy: &Proxy, connection: &Connection, real: &Config) -> Result<Comparison> {
    // The model gets each port that the real proxy has, even if the files do not declare it.
    let on_real = ways_in(connection, proxy.role, [real]);
    let plan = planner::plan(mesh, proxy, planner::Options { connections: &on_real, ..Default::default() })?;
    let mut differences = Vec::new();
    for way in ways_in(connection, proxy.role, [&plan.config, real]) {
        let (planned_listener, planned_chain) = dialled(&plan.config, proxy.role, &way).unzip();
        let (real_listener, real_chain) = dialled(real, proxy.role, &way).unzip();
        let Some(listener) = real_listener.or(planned_listener) else { continue };
        for mut difference in compare_order(planned_chain, real_chain, &judge::lineage) {
            difference.place = Some(Place { listener, old_chain: planned_chain, new_chain: real_chain });
            differences.push(difference);
        }
    }
    let found = found::distinct(&differences, proxy.role, |difference, _| Blame {
        by: Author::User,
        cause: difference.filter.and_then(judge::source_line),
    });
    let groups = group::groups(&[Shared { proxies: &[0], found: &found }]);
    Ok(Comparison { proxies: vec![Pair::unnamed(proxy.clone(), proxy.clone())], groups, ..Comparison::default() })
}

fn dialled<'a>(config: &'a Config, role: Role, connection: &Connection) -> Option<(&'a Listener, &'a Chain)> {
    let dial = config.dial(role, connection)?;
    Some((&config.listeners[dial.listener], config.chain_of(&dial)?))
}
