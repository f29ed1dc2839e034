//! A gateway with one route configuration for each port and host (D11, H5).

use std::collections::{BTreeSet, HashMap};

use chainproof_resources::Context;
use chainproof_xds::scopes::wider;
use itertools::Itertools;

use super::hosts::{Hosts, HttpChain};
use crate::generate::routes::route_configuration;
use crate::generate::{RouteSite, Routes, SitedRoutes};
use crate::select::{BoundServer, Knowledge, Selection};

/// The hosts of all the chains of one port.
struct Port {
    number: u16,
    all: Hosts,
    /// Where each domain is among those hosts.
    positions: HashMap<String, usize>,
}

pub fn generate(selection: &Selection, chains: Vec<HttpChain>) -> Vec<Routes> {
    let servers = chains.iter().flat_map(|chain| chain.servers.iter().map(|server| (chain.port, server)));
    let mut ports = HashMap::new();
    for (number, servers) in servers.into_group_map() {
        let all = Hosts::gather(selection, &servers);
        let positions = all.hosts.iter().enumerate().map(|(position, host)| (host.domain().to_owned(), position));
        ports.insert(number, Port { number, positions: positions.collect(), all });
    }
    chains
        .into_iter()
        .map(|chain| Routes::Scoped { name: chain.route_name, scopes: ports[&chain.port].scopes(chain.servers) })
        .collect()
}

impl Port {
    /// A TLS chain gets only the hosts that its servers accept, and the wildcards that those fall back on, so that the
    /// config does not grow with their square.
    fn scopes(&self, servers: &[BoundServer]) -> Vec<(String, SitedRoutes)> {
        let bound = servers.iter().flat_map(|server| &server.routes).flat_map(|bound| &bound.hosts);
        let mut chosen: BTreeSet<_> = bound.filter_map(|domain| self.positions.get(domain).copied()).collect();
        let accepted = servers.iter().flat_map(|bound| bound.server.scoped_hosts());
        let tails = if servers[0].server.tls_mode().is_some() {
            accepted.filter_map(|(_, host)| host.strip_prefix('*')).collect()
        } else {
            vec![""]
        };
        for tail in tails {
            let hosts = self.all.hosts.iter().enumerate();
            chosen.extend(hosts.filter(|(_, host)| host.domain().ends_with(tail)).map(|(position, _)| position));
        }
        let wildcards = chosen.iter().flat_map(|&position| wider(self.all.hosts[position].domain()));
        chosen.extend(wildcards.filter_map(|wildcard| self.positions.get(&wildcard).copied()).collect_vec());
        let mut chosen = Vec::from_iter(chosen);
        chosen.sort_by_key(|&position| self.all.hosts[position].knowledge == Knowledge::Assumed);
        chosen.into_iter().map(|position| self.scope(position)).collect()
    }

    fn scope(&self, position: usize) -> (String, SitedRoutes) {
        let host = self.all.hosts[position].clone();
        let domain = host.domain().to_owned();
        let name = format!("higress-rds-{}.{domain}", self.number);
        let site = RouteSite::new(name, Context::Gateway, Vec::new(), host.knowledge);
        let body = route_configuration(&site.name, vec![self.all.body(host)]);
        (domain, SitedRoutes { site, body })
    }
}
