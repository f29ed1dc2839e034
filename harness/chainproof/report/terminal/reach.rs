//! `reach` for a terminal.

use chainproof_observe::reach::{Column, PublicRoute, Reach};
use chainproof_text::{plural, printable};

use super::table::table;
use crate::report::words::reach::{anonymous_outcome, audiences, credentials_word};

pub fn reach(reach: &Reach) -> String {
    let mut tables = Vec::new();
    if !reach.columns.is_empty() && !reach.clients.is_empty() {
        let rows = reach.columns.iter().flat_map(|column| column_rows(reach, column));
        tables.push(table(["SERVICE", "STATE", "CLIENTS", "BECAUSE"], rows));
    }
    if !reach.public.is_empty() {
        let heading = ["GATEWAY", "HOST", "ROUTE", "CREDENTIALS", "WITHOUT THEM"];
        tables.push(table(heading, reach.public.iter().map(route_row)));
    }
    tables.join("\n")
}

fn column_rows(reach: &Reach, column: &Column) -> impl Iterator<Item = [String; 4]> + use<> {
    let mut name = Some(format!("{}:{}", column.service, column.port));
    let audiences = audiences(reach, column).into_iter();
    audiences.map(move |audience| {
        [name.take().unwrap_or_default(), audience.state.to_string(), audience.clients, audience.because]
    })
}

fn route_row(route: &PublicRoute) -> [String; 5] {
    let host = format!("{}:{}", route.host, route.port);
    [route.gateway.clone(), host, route.route.clone(), credentials_word(route).to_owned(), anonymous_outcome(route)]
}

pub fn reach_summary(reach: &Reach) -> String {
    let counts = [
        plural(reach.clients.len(), "client"),
        plural(reach.columns.len(), "Service port"),
        plural(reach.public.len(), "public route"),
    ];
    let envoy = reach.envoy.map(|version| format!(" on Envoy {version}")).unwrap_or_default();
    let mut summary = format!("{}, from {}{envoy}", counts.join(", "), plural(reach.tried, "request"));
    for note in reach.gaps.notes() {
        summary += &format!("\nnote: {}", printable(&note));
    }
    summary
}
