//! A gateway's route configurations (L3, P10).

use std::collections::{BTreeSet, HashMap, HashSet};

use chainproof_resources::Context;

use super::hosts::{Hosts, HttpChain};
use super::scoped_routes;
use crate::generate::routes::route_configuration;
use crate::generate::{RouteSite, Routes, SitedRoutes};
use crate::select::{GatewayTraffic, Knowledge, Selection, route_name};

pub fn generate(selection: &Selection, traffic: &GatewayTraffic) -> Vec<Routes> {
    let chains = http_chains(traffic);
    if selection.mesh.control_plane.has_scoped_routes() {
        return scoped_routes::generate(selection, chains);
    }
    // A patch's port is compared with those of all the servers whose route names spell the same one (P10).
    let mut server_ports: HashMap<u16, BTreeSet<u16>> = HashMap::new();
    for chain in &chains {
        let ports = server_ports.entry(RouteName::parse(&chain.route_name).port).or_default();
        ports.extend(chain.servers.iter().map(|bound| bound.server.port));
    }
    let mut configurations = Vec::new();
    for chain in chains {
        let hosts = Hosts::gather(selection, &Vec::from_iter(chain.servers));
        let is_declared = hosts.hosts.iter().any(|host| host.knowledge == Knowledge::Declared);
        let body = route_configuration(&chain.route_name, hosts.collapsed());
        let RouteName { port, port_name, gateway } = RouteName::parse(&chain.route_name);
        let ports = server_ports[&port].iter().copied().collect();
        let site = RouteSite {
            port_name,
            gateway,
            hosts: Knowledge::declared_if(is_declared),
            ..RouteSite::new(chain.route_name, Context::Gateway, ports, traffic.knowledge)
        };
        configurations.push(Routes::Plain(SitedRoutes { site, body }));
    }
    configurations
}

/// Of chains whose routes have the same name, only the first.
fn http_chains<'a>(traffic: &'a GatewayTraffic) -> Vec<HttpChain<'a>> {
    let mut chains = Vec::new();
    let mut names = HashSet::new();
    for (address, groups) in &traffic.listeners {
        for servers in groups.iter().flat_map(|group| group.by_chain()).filter(|servers| servers[0].is_http()) {
            let route_name = route_name(&servers[0].server, address.port);
            if names.insert(route_name.clone()) {
                chains.push(HttpChain { route_name, port: address.port, servers });
            }
        }
    }
    chains
}

/// What the control plane reads back from a route configuration's name.
#[derive(Default)]
struct RouteName {
    port: u16,
    port_name: String,
    /// As `<namespace>/<name>`.
    gateway: String,
}

impl RouteName {
    /// A name with more dots, as from a bind address, gives nothing.
    fn parse(name: &str) -> Self {
        match name.split('.').collect::<Vec<_>>()[..] {
            ["http", port] => Self { port: port.parse().unwrap_or_default(), ..Self::default() },
            ["https", port, port_name, gateway, namespace] => Self {
                port: port.parse().unwrap_or_default(),
                port_name: port_name.to_owned(),
                gateway: format!("{namespace}/{gateway}"),
            },
            _ => Self::default(),
        }
    }
}
