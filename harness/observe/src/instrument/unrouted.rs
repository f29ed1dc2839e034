//! The stretches of a chain in which a request may have no route.
//!
//! Once a filter clears the route cache, the next one to ask for the route has it picked again, and probes ask. Most
//! filters ask first of all, so that a probe in front changes nothing. A few change the request first. Between the
//! clearing and such a filter, no instrument may ask.

use chainproof_planner::config::Filter;
use chainproof_resources::names::{LUA_TYPE, WASM_TYPE};
use chainproof_xds::proto;

use super::Instrumenter;
use super::tracers::TracerKind;

/// These change what routes match on before they ask for the route, if they do ask. None of them ever answers.
const CHANGE_FIRST: [&str; 3] = [".http.header_mutation.", ".http.set_metadata.", ".http.set_filter_state."];
/// These may clear the cache with no `clear_route_cache` in their config.
const CLEAR_UNASKED: [&str; 3] = [".http.ext_proc.", ".http.ip_tagging.", ".http.json_to_metadata."];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Habit {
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
        stretches(&Vec::from_iter(filters.iter().map(|filter| self.habit(filter))))
    }

    fn habit(&self, filter: &Filter) -> Habit {
        let extension = self.config.extension(filter.name()).filter(|_| filter.is_discovered());
        let config = &extension.unwrap_or(&filter.body)["typed_config"];
        let (message, asked) = (proto::config_type(config), self.setup.stand_ins.get(filter.name()));
        let has_module = self.setup.modules.contains_key(filter.name())
            || config["config"]["vm_config"]["code"]["local"].get("inline_bytes").is_some();
        let asks_to_clear = || proto::find_within(config, &|part| (part["clear_route_cache"] == true).then_some(()));
        match asked {
            Some(asked) if !asked.set_header.is_empty() => Habit::Clears,
            Some(asked) if asked.download.is_some() || asked.r#as.is_some_and(|kind| kind != TracerKind::Wasm) => {
                Habit::Asks
            }
            Some(_) if message == WASM_TYPE => Habit::NeverAsks,
            Some(_) => Habit::Asks,
            None if message == WASM_TYPE && !has_module => Habit::NeverAsks,
            None if [WASM_TYPE, LUA_TYPE].contains(&message) || is_among(&CLEAR_UNASKED, message) => Habit::Clears,
            None if asks_to_clear().is_some() => Habit::Clears,
            None if filter.is_discovered() || message.contains(".golang.") => Habit::Asks,
            None if is_among(&CHANGE_FIRST, message) => Habit::ChangesFirst,
            None if !self.rig.has(message) => Habit::NeverAsks,
            None => Habit::Asks,
        }
    }
}

fn is_among(packages: &[&str], message: &str) -> bool {
    packages.iter().any(|package| message.contains(package))
}

fn stretches(habits: &[Habit]) -> Vec<Stretch> {
    let mut places = vec![Stretch::Outside; habits.len()];
    // Behind the last filter, an instrument would be the one that Envoy blames for a missing router.
    let habits = &habits[..habits.len().saturating_sub(1)];
    for start in (0..habits.len()).filter(|&index| habits[index] == Habit::Clears) {
        let unrouted =
            habits[start + 1..].iter().take_while(|habit| matches!(habit, Habit::ChangesFirst | Habit::NeverAsks));
        let changing = unrouted.zip(start + 1..).filter(|(habit, _)| **habit == Habit::ChangesFirst);
        if let Some((_, end)) = changing.last() {
            places[start..end].fill(Stretch::Inside);
            (places[start], places[end]) = (Stretch::Start, Stretch::End);
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use Habit::*;
    use Stretch::*;

    use super::*;

    #[test]
    fn a_stretch_runs_from_a_clearing_to_the_last_change_before_the_route_is_asked_for() {
        let cases: [(&[Habit], &[Stretch]); 4] = [
            (&[Clears, ChangesFirst, Asks], &[Start, End, Outside]),
            (
                &[Clears, NeverAsks, ChangesFirst, ChangesFirst, NeverAsks, Asks],
                &[Start, Inside, Inside, End, Outside, Outside],
            ),
            (&[Clears, Asks, ChangesFirst, Asks], &[Outside; 4]),
            (&[Clears, ChangesFirst], &[Outside; 2]),
        ];
        for (habits, expected) in cases {
            assert_eq!(stretches(habits), expected, "{habits:?}");
        }
    }
}
