//! The stretches of a chain in which a request may have no route.
//!
//! Once a filter clears the route cache, the next one to ask for the route has it picked again, and probes ask. Most
//! filters ask first of all, so that a probe in front changes nothing. A few change the request first. Between the
//! clearing and such a filter, no instrument may ask.

use chainproof_planner::config::Filter;
use chainproof_resources::names::{LUA_TYPE, WASM_TYPE};
use chainproof_xds::proto;

use super::Instrumenter;
use super::behaviour::TracerKind;

/// These change what routes match on before they ask for the route, if they do ask. None of them ever answers.
const CHANGE_FIRST: [&str; 3] = [".http.header_mutation.", ".http.set_metadata.", ".http.set_filter_state."];
/// These may clear the cache with no `clear_route_cache` in their config.
const CLEAR_UNASKED: [&str; 3] = [".http.ext_proc.", ".http.ip_tagging.", ".http.json_to_metadata."];

/// What a filter does about the request's route.
#[derive(Clone, Copy, Debug, PartialEq)]
enum RouteUse {
    Clears,
    ChangesFirst,
    /// Neither it nor its stand-in needs the route.
    NeverAsks,
    Asks,
}

/// Where a filter stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stretch {
    Outside,
    /// The filter that may clear the cache.
    Start,
    /// It is marked by Wasm, which needs no route.
    Inside,
    /// Its probe goes behind it.
    End,
}

impl Instrumenter<'_> {
    pub(super) fn stretches(&self, filters: &[Filter]) -> Vec<Stretch> {
        let changes_first = |filter: &Filter| is_among(&CHANGE_FIRST, filter.config_type());
        if !filters.iter().any(changes_first) {
            return vec![Stretch::Outside; filters.len()];
        }
        stretches(&Vec::from_iter(filters.iter().map(|filter| self.route_use(filter))))
    }

    fn route_use(&self, filter: &Filter) -> RouteUse {
        let extension = if filter.is_discovered() { self.config.extension(filter.name()) } else { None };
        let config = &extension.unwrap_or(&filter.body)["typed_config"];
        let message = proto::config_type(config);
        let has_module = self.setup.modules.contains_key(filter.name())
            || config["config"]["vm_config"]["code"]["local"].get("inline_bytes").is_some();
        let asks_to_clear = || proto::find_within(config, &|part| (part["clear_route_cache"] == true).then_some(()));
        match self.setup.stand_ins.get(filter.name()) {
            Some(asked) if !asked.set_header.is_empty() => RouteUse::Clears,
            Some(asked) if asked.download.is_some() || asked.r#as.is_some_and(|kind| kind != TracerKind::Wasm) => {
                RouteUse::Asks
            }
            Some(_) if message == WASM_TYPE && !self.matches_rules(filter) => RouteUse::NeverAsks,
            Some(_) => RouteUse::Asks,
            None if !has_module && self.matches_rules(filter) => RouteUse::Asks,
            None if message == WASM_TYPE && !has_module => RouteUse::NeverAsks,
            None if [WASM_TYPE, LUA_TYPE].contains(&message) || is_among(&CLEAR_UNASKED, message) => RouteUse::Clears,
            None if self.setup.libraries.contains_key(filter.name()) => RouteUse::Clears,
            None if asks_to_clear().is_some() => RouteUse::Clears,
            None if filter.is_discovered() || message.contains(".golang.") => RouteUse::Asks,
            None if is_among(&CHANGE_FIRST, message) => RouteUse::ChangesFirst,
            None if !self.rig.has(message) => RouteUse::NeverAsks,
            None => RouteUse::Asks,
        }
    }
}

fn is_among(packages: &[&str], message: &str) -> bool {
    packages.iter().any(|package| message.contains(package))
}

fn stretches(uses: &[RouteUse]) -> Vec<Stretch> {
    let mut places = vec![Stretch::Outside; uses.len()];
    // Behind the last filter, an instrument would be the one that Envoy blames for a missing router.
    let uses = &uses[..uses.len().saturating_sub(1)];
    for start in (0..uses.len()).filter(|&index| uses[index] == RouteUse::Clears) {
        let unrouted = uses[start + 1..]
            .iter()
            .take_while(|route_use| matches!(route_use, RouteUse::ChangesFirst | RouteUse::NeverAsks));
        let changing = unrouted.zip(start + 1..).filter(|(route_use, _)| **route_use == RouteUse::ChangesFirst);
        if let Some((_, end)) = changing.last() {
            places[start..end].fill(Stretch::Inside);
            places[start] = Stretch::Start;
            places[end] = Stretch::End;
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use RouteUse::*;
    use Stretch::*;

    use super::*;

    #[test]
    fn a_stretch_runs_from_a_clearing_to_the_last_change_before_the_route_is_asked_for() {
        let cases: [(&[RouteUse], &[Stretch]); 4] = [
            (&[Clears, ChangesFirst, Asks], &[Start, End, Outside]),
            (
                &[Clears, NeverAsks, ChangesFirst, ChangesFirst, NeverAsks, Asks],
                &[Start, Inside, Inside, End, Outside, Outside],
            ),
            (&[Clears, Asks, ChangesFirst, Asks], &[Outside; 4]),
            (&[Clears, ChangesFirst], &[Outside; 2]),
        ];
        for (uses, expected) in cases {
            assert_eq!(stretches(uses), expected, "{uses:?}");
        }
    }
}
