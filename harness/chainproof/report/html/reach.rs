//! The page of `reach`: a matrix in which clients with the same answers share a column.

use std::collections::HashMap;

use askama::Template;
use chainproof_observe::reach::{Column, PublicRoute, Reach, State};
use chainproof_text::{printable, some_of};

use crate::report::terminal::{plain, reach_summary};
use crate::report::words::reach::{Audience, anonymous_outcome, audiences, client_names, credentials_word};

#[derive(Template)]
#[template(path = "reach.html")]
struct Page {
    summary: Vec<String>,
    groups: Vec<Group>,
    rows: Vec<Row>,
    routes: Vec<Route>,
}

/// Clients that get the same from every port.
struct Group {
    label: String,
    members: String,
    /// The place of one of them.
    client: usize,
}

struct Row {
    port: String,
    starts_namespace: bool,
    states: Vec<State>,
    /// Those that are not let through whole.
    limits: Vec<Audience>,
}

struct Route {
    address: String,
    name: String,
    gateway: String,
    credentials: &'static str,
    outcome: String,
}

pub fn reach(reach: &Reach) -> askama::Result<String> {
    let groups = groups(reach);
    let namespace = |column: &Column| column.service.split('/').next().map(str::to_owned);
    let row = |(place, column): (usize, &Column)| Row {
        port: printable(&format!("{}:{}", column.service, column.port)),
        starts_namespace: place > 0 && namespace(&reach.columns[place - 1]) != namespace(column),
        states: groups.iter().map(|group| column.access(group.client).state).collect(),
        limits: audiences(reach, column).into_iter().filter(|audience| audience.state != State::Open).collect(),
    };
    let rows = reach.columns.iter().enumerate().map(row).collect();
    let mut public: Vec<_> = reach.public.iter().collect();
    public.sort_by_key(|route| route.needs_credentials);
    let summary = plain(&reach_summary(reach)).lines().map(str::to_owned).collect();
    Page { summary, groups, rows, routes: public.into_iter().map(route).collect() }.render()
}

fn groups(reach: &Reach) -> Vec<Group> {
    let mut sets = HashMap::<Vec<State>, Vec<usize>>::new();
    for client in 0..reach.clients.len() {
        sets.entry(reach.columns.iter().map(|column| column.access(client).state).collect()).or_default().push(client);
    }
    let group = |members: Vec<usize>| {
        let names = client_names(reach, &members);
        Group { label: printable(&some_of(&names, 1)), members: printable(&names.join(", ")), client: members[0] }
    };
    let mut groups: Vec<_> = sets.into_values().map(group).collect();
    groups.sort_by_key(|group| group.client);
    groups
}

fn route(route: &PublicRoute) -> Route {
    Route {
        address: printable(&format!("{}:{}", route.host, route.port)),
        name: printable(&route.route),
        gateway: printable(&route.gateway),
        credentials: credentials_word(route),
        outcome: printable(&anonymous_outcome(route)),
    }
}
