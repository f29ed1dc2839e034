//! Finds out which filters a failure is about, and asks the plan what became of them.

use chainproof_analysis::{Diagnosis, Hint, Replanner};
use chainproof_mesh::{Mesh, Proxy};
use chainproof_observe::Observation;
use chainproof_planner::config::Connection;
use chainproof_resources::names::{ROUTER, short};
use chainproof_source::Text;
use itertools::Itertools;

use crate::format::Expect;
use crate::names::Names;
use crate::stage::Stage;

/// A stage whose config is the planner's, and on which something failed.
pub(crate) struct Failed<'a> {
    pub stage: &'a Stage,
    pub mesh: &'a Mesh,
    pub proxy: &'a Proxy,
    pub names: &'a Names,
}

impl Failed<'_> {
    /// For a config that Envoy rejected or held back, though it should have served it.
    pub fn unserved(&self) -> Vec<Hint> {
        let first = self.stage.expected.requests.first();
        let connection = first.map_or(&self.stage.connection, |case| &case.request.connection);
        let Some(diagnosis) = self.diagnosis(connection) else { return Vec::new() };
        let written =
            self.stage.expected.requests.iter().map(|case| &case.expect.order).max_by_key(|order| order.len());
        let order = self.full_names(written.into_iter().flatten().map(|name| &name.0));
        diagnosis.unserved(&order.iter().map(String::as_str).collect_vec())
    }

    /// For a request that did not go as expected. `expect` has the filters' full names.
    pub fn request(&self, connection: &Connection, expect: &Expect, seen: &Observation) -> Vec<Hint> {
        let Some(diagnosis) = self.diagnosis(connection) else { return Vec::new() };
        let is_missing = |name: &&str| diagnosis.position(name).is_none();
        let orders = expected_orders(expect, seen);
        let missing = orders.iter().flatten().copied().filter(is_missing).unique().collect_vec();
        if !missing.is_empty() {
            return missing.into_iter().flat_map(|name| diagnosis.missing(name)).collect();
        }
        for order in orders.iter().filter(|order| !diagnosis.has_order(order)) {
            let is_reversed = |(first, second): &(&str, &str)| diagnosis.position(first) > diagnosis.position(second);
            if let Some((first, second)) = order.iter().copied().tuple_windows().find(is_reversed) {
                return diagnosis.reversed([first, second], order);
            }
        }
        if let Some(hint) = self.unexpected_answer(expect, seen) {
            return vec![hint];
        }
        // The failure names no filter, but those that the scenario gives a part are likely to have one in it.
        let cast = self.full_names(self.stage.stand_ins.keys().chain(self.stage.modules.keys()));
        let is_meant_absent = |name: &str| expect.absent.iter().any(|absent| absent.0 == name);
        let missing = cast.iter().map(String::as_str).filter(|name| is_missing(name) && !is_meant_absent(name));
        let hints = missing.flat_map(|name| diagnosis.missing(name)).collect_vec();
        if hints.is_empty() && orders.iter().all(Vec::is_empty) && expect.absent.is_empty() {
            diagnosis.idle_resources()
        } else {
            hints
        }
    }

    fn diagnosis<'a>(&'a self, connection: &'a Connection) -> Option<Diagnosis<'a>> {
        let Self { stage, mesh, proxy, .. } = self;
        Diagnosis::new(&stage.inputs, mesh, Replanner { load: &stage.load, proxy, connection })
    }

    fn full_names<'a>(&self, written: impl Iterator<Item = &'a String>) -> Vec<String> {
        written.filter_map(|name| self.names.resolve(name, false).ok()).collect()
    }

    /// A stand-in that refused the request for want of a header.
    fn unexpected_answer(&self, expect: &Expect, seen: &Observation) -> Option<Hint> {
        let answerer = seen.answered_by()?;
        let is_meant = expect.status == seen.status || expect.answered_by.as_ref().is_some_and(|it| it.0 == answerer);
        let mut stand_ins = self.stage.stand_ins.iter();
        let (_, stand_in) =
            stand_ins.find(|(name, _)| self.names.resolve(name, false).is_ok_and(|it| it == answerer))?;
        let behaviour = &stand_in.value;
        let is_its_refusal = seen.status == Some(behaviour.else_status.unwrap_or(401));
        let header = behaviour.require_header.as_ref().filter(|_| is_its_refusal && !is_meant)?;
        let message =
            format!("the stand-in of {} answered, because the request came without `{header}`", short(answerer));
        Some(Hint::new(stand_in.at.clone(), message).help("send it under the request's `headers`"))
    }
}

/// The orders that the chain must have for `expect` to hold, each from the first filter to the last.
fn expected_orders<'a>(expect: &'a Expect, seen: &'a Observation) -> Vec<Vec<&'a str>> {
    let plain = |names: &'a [Text]| names.iter().map(|name| name.0.as_str()).collect_vec();
    let mut orders = vec![
        plain(&expect.order),
        plain(expect.exact_order.as_deref().unwrap_or_default()),
        plain(expect.exact_network_order.as_deref().unwrap_or_default()),
        plain(&expect.response_order).into_iter().rev().collect(),
        plain(&expect.body_order),
        plain(&expect.response_body_order).into_iter().rev().collect(),
    ];
    let meant = expect.answered_by.as_ref().map(|name| name.0.as_str()).filter(|name| *name != ROUTER);
    let observed = seen.answered_by().filter(|name| *name != ROUTER);
    // The filter that is to answer must come before any other that does, and before those that are to be spared.
    orders.extend(meant.map(|meant| [meant].into_iter().chain(observed).dedup().collect()));
    if let Some(answerer) = meant.or(observed) {
        let reached = expect.absent.iter().filter(|name| seen.http.contains(&name.0));
        orders.extend(reached.map(|name| vec![answerer, &name.0]));
    }
    orders
}
