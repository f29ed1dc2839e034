//! Compares the filters of each chain that a client can dial, where the rest of the plan is no more than a guess.

use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_planner as planner;
use chainproof_planner::config::{Chain, Config, Connection, Dialling, Filter, Listener, Origin};
use chainproof_source::error::Result;
use chainproof_xds::compare::{
    Difference, FieldChange, Object, Place, Step, changed_fields, compare_order, rbac_action,
};
use serde_json::Value;

use super::served::{Drift, Limit, Served, Side};
use super::{opaque, spelling};
use crate::diff::judge;
use crate::diff::plans::ways_in;

pub(super) fn compare(
    mesh: &Mesh,
    proxy: &Proxy,
    connection: &Connection,
    served: Served,
    why: Limit,
) -> Result<Drift> {
    let Served { config: mut real, is_traced, .. } = served;
    // The model gets each port that the real proxy has, even if the files do not declare it.
    let on_real = ways_in(connection, proxy.role, [&real]);
    let mut plan = planner::plan(mesh, proxy, planner::Options { connections: &on_real, ..Default::default() })?.config;
    let mut limits = vec![why];
    limits.extend(spelling::align(&mut plan, &mut real));
    limits.extend(opaque::align(&mut plan, &mut real));

    let mut differences = Vec::new();
    for way in ways_in(connection, proxy.role, [&plan, &real]) {
        let (planned_listener, planned_chain) = dialled(&plan, proxy.role, &way).unzip();
        let (real_listener, real_chain) = dialled(&real, proxy.role, &way).unzip();
        let Some(listener) = real_listener.or(planned_listener) else { continue };
        let mut of_chain = compare_order(planned_chain, real_chain, &judge::lineage);
        if let Some((planned_chain, real_chain)) = planned_chain.zip(real_chain).filter(|_| !is_traced) {
            of_chain.extend(users_configs(&plan, planned_chain, &real, real_chain));
        }
        let place = Some(Place { listener, old_chain: planned_chain, new_chain: real_chain });
        differences.extend(of_chain.into_iter().map(|difference| Difference { place, ..difference }));
    }
    Ok(Drift::of(vec![Side { proxy: proxy.clone(), differences }], limits))
}

fn dialled<'a>(config: &'a Config, role: Role, connection: &Connection) -> Option<(&'a Listener, &'a Chain)> {
    let dial = config.dial(role, connection)?;
    Some((&config.listeners[dial.listener], config.chain_of(&dial)?))
}

/// Each of the user's filters against its namesake. Where several have one name, they are paired in order.
fn users_configs<'a>(plan: &Config, planned: &'a Chain, real: &Config, served: &Chain) -> Vec<Difference<'a, Origin>> {
    let mut unpaired: Vec<_> = served.all_filters().collect();
    let mut differences = Vec::new();
    for (layer, filter) in planned.all_filters() {
        let is_namesake = |other: &Filter| other.name() == filter.name() && rbac_action(other) == rbac_action(filter);
        let Some(place) = unpaired.iter().position(|&(at, other)| at == layer && is_namesake(other)) else { continue };
        let (_, namesake) = unpaired.remove(place);
        let configs = config_of(filter, plan).zip(config_of(namesake, real));
        let Some((was, now)) = configs.filter(|_| filter.origin.source.is_users()) else { continue };
        differences.extend(changed_fields(was, now).into_iter().map(|change| Difference {
            object: Object::Filter,
            name: filter.name().to_owned(),
            step: Step::Changed(FieldChange { path: format!("/typed_config{}", change.path), ..change }),
            place: None,
            filter: Some(filter),
            is_implied: false,
        }));
    }
    differences
}

fn config_of<'a>(filter: &'a Filter, config: &'a Config) -> Option<&'a Value> {
    let holder = if filter.is_discovered() { config.extension(filter.name())? } else { &*filter.body };
    holder.get("typed_config")
}
