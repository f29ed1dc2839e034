//! `routes` for a terminal.

use chainproof_analysis::routes::{FilterOnRoute, Level, Route, State};
use chainproof_resources::names::short;
use chainproof_scenario::answers::routes::RouteTable;
use chainproof_text::{plural, printable};
use itertools::join;

use super::diagnostics::findings;
use super::style::{BOLD, DIM, paint};

pub fn routes(table: &RouteTable) -> String {
    let mut out = by_host(&table.routes) + &findings(&table.left_out);
    for what in &table.filled {
        out += &format!("assumed: {}\n", printable(what));
    }
    let count = plural(table.routes.len(), "route");
    out + &printable(&format!("{count} of the {}, in {}", table.proxy, table.control_plane)) + "\n"
}

/// Built-in filters are named only where a route changes them.
fn by_host(routes: &[Route]) -> String {
    let mut out = String::new();
    for same_host in routes.chunk_by(|a, b| (a.port, &a.host) == (b.port, &b.host)) {
        let port = same_host[0].port.map_or("other ports".to_owned(), |port| format!("port {port}"));
        out += &format!("{}\n", paint(BOLD, format!("{port}, host {}", same_host[0].host)));
        for route in same_host {
            let name = if route.route.is_empty() { String::new() } else { format!("{}: ", route.route) };
            out += &format!("  {}\n", printable(&format!("{name}{} → {}", route.r#match, route.destination)));
            for (state, word) in [(State::On, "on"), (State::Overridden, "overridden"), (State::Off, "off")] {
                let is_shown =
                    |filter: &&FilterOnRoute| filter.state == state && (!filter.is_built_in || filter.set_by.is_some());
                let names = join(route.filters.iter().filter(is_shown).map(label), ", ");
                if !names.is_empty() {
                    out += &format!("    {}  {}\n", paint(DIM, format!("{word:10}")), printable(&names));
                }
            }
        }
        out += "\n";
    }
    out
}

fn label(filter: &FilterOnRoute) -> String {
    let level = filter.set_by.and_then(|level| match level {
        Level::Route => None,
        Level::MatchRules => filter.rules.is_empty().then_some("no rule fits"),
        Level::WeightedCluster => Some("for one destination"),
        Level::VirtualHost => Some("for the host"),
        Level::RouteConfiguration => Some("for all hosts"),
        Level::Filter => Some("by default"),
    });
    let details =
        join(filter.action.as_deref().into_iter().chain(level).chain(filter.rules.iter().map(String::as_str)), ", ");
    if details.is_empty() { short(&filter.name).to_owned() } else { format!("{} ({details})", short(&filter.name)) }
}
