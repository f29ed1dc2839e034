//! A gateway with one route configuration for each port and host (D11, H5).

use std::collections::HashMap;

use chainproof_resources::Context;
use itertools::Itertools;
use serde_json::Value;

use super::gateway_routes::Hosts;
use super::routes::route_configuration;
use super::{RouteSite, Routes};
use crate::select::{BoundServer, Knowledge, Selection};

/// The hosts of all the chains of one port.
struct Port {
    number: u16,
    all: Hosts,
    positions: HashMap<String, usize>,
}

/// Each chain comes with the name of its routes, its port and its servers.
pub fn generate(selection: &Selection, chains: Vec<(String, u16, &[BoundServer])>) -> Vec<Routes> {
    let mut servers_by_port: HashMap<u16, Vec<&BoundServer>> = HashMap::new();
    chains.iter().for_each(|(_, port, servers)| servers_by_port.entry(*port).or_default().extend(*servers));
    let port = |(number, servers): (u16, Vec<&BoundServer>)| {
        let all = Hosts::gather(selection, &servers);
        let positions =
            all.hosts.iter().enumerate().map(|(position, host)| (host.domains[0].clone(), position)).collect();
        (number, Port { number, all, positions })
    };
    let ports: HashMap<_, _> = servers_by_port.into_iter().map(port).collect();
    chains
        .into_iter()
        .map(|(name, port, servers)| Routes::Scoped { name, scopes: ports[&port].scopes(servers) })
        .collect()
}

/// The wildcards that hold a domain, from the narrowest to `*`.
fn wider(domain: &str) -> impl Iterator<Item = String> {
    let tails = domain.match_indices('.').map(|(dot, _)| &domain[dot..]).chain([""]);
    tails.map(|tail| format!("*{tail}")).filter(move |wildcard| wildcard != domain)
}

impl Port {
    /// A TLS chain gets only the hosts that its servers accept, so that the config does not grow with their square.
    fn scopes(&self, servers: &[BoundServer]) -> Vec<(RouteSite, Value)> {
        let bound = servers.iter().flat_map(|server| &server.routes).flat_map(|bound| &bound.hosts);
        let mut chosen: Vec<_> = bound.filter_map(|domain| self.positions.get(domain).copied()).collect();
        let accepted = servers.iter().flat_map(|bound| bound.server.scoped_hosts());
        let mut tails = Vec::from_iter(accepted.filter_map(|(_, host)| host.strip_prefix('*')));
        if servers[0].server.tls_mode().is_none() {
            tails = vec![""];
        }
        for tail in tails {
            let hosts = self.all.hosts.iter().enumerate();
            chosen.extend(hosts.filter(|(_, host)| host.domains[0].ends_with(tail)).map(|(position, _)| position));
        }
        let mut chosen = chosen.into_iter().sorted().dedup().collect_vec();
        chosen.sort_by_key(|&position| self.all.hosts[position].knowledge == Knowledge::Assumed);
        chosen.into_iter().map(|position| self.scope(position)).collect()
    }

    fn scope(&self, position: usize) -> (RouteSite, Value) {
        let mut host = self.all.hosts[position].clone();
        let domain = host.domains[0].clone();
        let wider = wider(&domain).filter_map(|wildcard| Some(&self.all.hosts[*self.positions.get(&wildcard)?]));
        for wider in wider.filter(|wider| wider.knowledge == Knowledge::Declared) {
            let inherited = Vec::from_iter(wider.sources.iter().filter(|source| !host.sources.contains(source)));
            host.sources.extend(inherited);
        }
        let name = format!("higress-rds-{}.{domain}", self.number);
        let site = RouteSite::new(name, Context::Gateway, Vec::new(), host.knowledge);
        let body = route_configuration(&site.name, vec![self.all.body(host)]);
        (site, body)
    }
}
