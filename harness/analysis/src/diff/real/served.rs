//! What goes into a comparison with a real proxy, and what comes out.

use std::fmt;

use chainproof_mesh::Proxy;
use chainproof_planner::Assumption;
use chainproof_planner::config::{Config, Origin};
use chainproof_text::{plural, some_of};
use chainproof_xds::compare::{Difference, Step};
use chainproof_xds::proto::{is_redacted, text};

use crate::diff::change::Author;
use crate::diff::comparison::Comparison;
use crate::diff::found::{self, Blame};
use crate::diff::group::{self, Shared};
use crate::diff::judge;
use crate::diff::pairs::Pair;

/// A real proxy's config, with nothing filled in.
pub struct Served {
    pub config: Config,
    pub sections: Sections,
    /// Whether it came back from `serve`, which puts tracers in the place of some filters.
    pub is_traced: bool,
}

/// Which kinds of resource the source lists beside listeners. It then lists all of that kind.
#[derive(Clone, Copy)]
pub struct Sections {
    pub routes: bool,
    pub clusters: bool,
    pub extensions: bool,
}

impl Sections {
    pub const ALL: Self = Self { routes: true, clusters: true, extensions: true };
}

pub struct Drift {
    pub comparison: Comparison,
    /// What was not compared.
    pub notes: Vec<String>,
}

/// Why some of the config is not compared.
pub(super) enum Limit {
    Traced,
    Fork,
    Assumed(Assumption),
    /// The kinds that the source does not list.
    Unlisted(Vec<String>),
    Foreign(Vec<String>),
    /// How many differences are in values that one side does not show.
    Unseen(usize),
    /// The types that came as bytes, and have no schema.
    Unread(Vec<String>),
    FetchedModules,
    DefaultMeshConfig,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const ONLY_FILTERS: &str = "only the order of filters and the configs of yours are compared";
        match self {
            Self::Traced => f.write_str("only the order of filters is compared, since this proxy runs tracers"),
            Self::Fork => write!(f, "{ONLY_FILTERS}, since this proxy's Envoy has fields of its own"),
            Self::Assumed(guess) => write!(f, "{ONLY_FILTERS}, since the plan has to assume {guess}"),
            Self::Unlisted(kinds) => write!(f, "not compared, since the source has none: {}", kinds.join(", ")),
            Self::Foreign(hosts) => {
                write!(
                    f,
                    "not compared, since the files lack them: {} ({})",
                    plural(hosts.len(), "service"),
                    some_of(hosts, 3)
                )
            }
            Self::Unseen(count) => {
                write!(f, "not compared: {} that Envoy redacts or the control plane fetches", plural(*count, "value"))
            }
            Self::Unread(types) => write!(f, "not compared, since only a dump has them as text: {}", some_of(types, 3)),
            Self::FetchedModules => f.write_str("not compared: the URLs of Wasm modules, which Istio's agent replaces"),
            Self::DefaultMeshConfig => f.write_str("the files have no mesh config, so the plan has the chart's"),
        }
    }
}

/// The differences of one gateway, waypoint or side of a sidecar.
pub(super) struct Side<'a> {
    pub proxy: Proxy,
    pub differences: Vec<Difference<'a, Origin>>,
}

impl Drift {
    pub(super) fn of(mut sides: Vec<Side>, mut limits: Vec<Limit>) -> Self {
        let mut unseen = std::collections::HashSet::new();
        for side in &mut sides {
            let hidden = side.differences.extract_if(.., |difference| is_unseen(&difference.step));
            unseen.extend(hidden.map(|difference| (difference.name, difference.step)));
        }
        if !unseen.is_empty() {
            limits.push(Limit::Unseen(unseen.len()));
        }
        let blame = |difference: &Difference<Origin>| Blame { by: Author::User, cause: planned_line(difference) };
        let found: Vec<_> =
            sides.iter().map(|side| found::distinct(&side.differences, side.proxy.role, blame)).collect();
        let places: Vec<_> = (0..sides.len()).collect();
        let shared: Vec<_> = places.chunks(1).zip(&found).map(|(proxies, found)| Shared { proxies, found }).collect();
        let groups = group::groups(&shared);
        let proxies = sides.into_iter().map(|side| Pair::unnamed(side.proxy.clone(), side.proxy)).collect();
        let notes = limits.iter().map(ToString::to_string).collect();
        Self { comparison: Comparison { proxies, groups, ..Comparison::default() }, notes }
    }
}

/// A real filter has no origin, so the line is that of its namesake in the plan.
fn planned_line(difference: &Difference<Origin>) -> Option<crate::diff::Cause> {
    let filter = difference.filter?;
    let planned = difference.place.and_then(|place| place.old_chain).into_iter().flat_map(|chain| chain.all_filters());
    let mut namesakes = planned.map(|(_, planned)| planned).filter(|planned| planned.name() == filter.name());
    let only = namesakes.next().filter(|_| namesakes.next().is_none());
    judge::source_line(filter).or_else(|| judge::source_line(only?))
}

/// A dump has no secrets, and a plan has no keys from a `jwksUri`.
fn is_unseen(step: &Step) -> bool {
    let Step::Changed(change) = step else { return false };
    let awaits_keys = change.path.ends_with("/local_jwks/inline_string") && text(&change.from).contains("\"jwksUri\"");
    change.from.is_string() && change.to.is_string() && (awaits_keys || is_redacted(&change.to))
}
