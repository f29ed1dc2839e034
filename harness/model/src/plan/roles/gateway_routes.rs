//! A gateway's route configurations (L3, D11).

use std::collections::{BTreeMap, HashSet};

use chainproof_xds::proto::{self, items, take_list, text};
use serde_json::Value;

use super::gateway::shared_hosts;
use crate::manifest::{ApplyTo, Context, Operation, Server, VirtualService, host_matches};
use crate::plan::Planner;
use crate::plan::clusters::FILLED_HOST;
use crate::plan::matching::{Knowledge, ListenerSite, RouteSite};
use crate::plan::routes::{catch_all, route_configuration, virtual_host};

struct Host {
    domain: String,
    body: Value,
    knowledge: Knowledge,
}

impl Planner<'_> {
    /// Builds the route configuration of one chain, and gives its name.
    pub(super) fn gateway_routes(&self, listener: &ListenerSite, servers: &[&Server]) -> String {
        let (first, port) = (servers[0], listener.port.unwrap_or_default());
        let mut site = RouteSite::new(
            format!("http.{port}"),
            Context::Gateway,
            servers.iter().map(|s| s.port).collect(),
            listener.knowledge,
        );
        if first.tls.is_some() {
            site.name = format!("https.{}.{}.{}", first.port, first.port_name, first.gateway);
            if let Some((name, namespace)) = first.gateway.rsplit_once('.').filter(|_| first.bind.is_empty()) {
                (site.port_name, site.gateway) = (first.port_name.clone(), format!("{namespace}/{name}"));
            }
        }
        if !first.bind.is_empty() {
            site.name = format!("{}.{}", site.name, first.bind);
        }
        let hosts = self.gateway_hosts(port, servers);
        let routes = if self.mesh.control_plane.has_scoped_routes() {
            self.scoped_routes(&site, port, hosts)
        } else {
            site.hosts = if hosts.iter().all(|host| host.knowledge == Knowledge::Filled) {
                Knowledge::Filled
            } else {
                Knowledge::Declared
            };
            self.patch_routes(&site, route_configuration(&site.name, hosts.into_iter().map(|host| host.body).collect()))
        };
        self.routes.borrow_mut().push(routes);
        site.name
    }

    fn gateway_hosts(&self, listener_port: u16, servers: &[&Server]) -> Vec<Host> {
        let mut routed: BTreeMap<&str, (u16, Vec<&VirtualService>)> = BTreeMap::new();
        let mut unrouted = BTreeMap::new();
        for server in servers {
            let bound: Vec<_> =
                self.bound_routes(server).into_iter().filter(|routes| !routes.http.is_empty()).collect();
            for routes in &bound {
                for host in shared_hosts(server, routes) {
                    let (_, sources) = routed.entry(host).or_insert((server.port, Vec::new()));
                    if !sources.iter().any(|held| std::ptr::eq(*held, *routes)) {
                        sources.push(routes);
                    }
                }
            }
            let has_routes = |host: &str| {
                bound.iter().flat_map(|routes| shared_hosts(server, routes)).any(|routed| host_matches(host, routed))
            };
            unrouted
                .extend(server.hosts.iter().filter(|host| !has_routes(host)).map(|host| (host.as_str(), server.port)));
        }
        // A filled-in host must not collide with one that a patch adds.
        let additions = self.patches_to(ApplyTo::VirtualHost).filter(|patch| patch.operation == Operation::Add);
        let added: Vec<_> = additions.flat_map(|patch| items(&patch.patch.value["domains"])).map(text).collect();
        let is_routed = |host: &str| routed.keys().chain(&added).any(|pattern| host_matches(pattern, host));
        let dialled = self
            .options
            .connections
            .iter()
            .filter(|connection| connection.port.is_none_or(|port| port == listener_port));
        let is_accepted =
            |host: &str| servers.iter().flat_map(|server| &server.hosts).any(|pattern| host_matches(pattern, host));
        let mut strays =
            dialled.filter_map(|connection| connection.hostname()).filter(|host| !is_routed(host) && is_accepted(host));
        if strays.any(|host| !unrouted.keys().any(|pattern| host_matches(pattern, host))) {
            unrouted.insert("*", servers[0].port);
        }
        unrouted.retain(|host, _| !routed.contains_key(host) && !added.contains(host));

        let host = |domain: &str, port, routes, knowledge| Host {
            domain: domain.to_owned(),
            body: virtual_host(format!("{domain}:{port}"), vec![domain.to_owned()], routes),
            knowledge,
        };
        let declared = routed.iter().map(|(domain, (port, sources))| {
            host(domain, *port, self.http_routes(sources, *port), Knowledge::Declared)
        });
        let filled = unrouted.into_iter().map(|(domain, port)| {
            self.fill(format!("a catch-all route for {domain}:{port}, which has none"));
            host(
                domain,
                port,
                vec![catch_all("default", &self.cluster_for(FILLED_HOST, None, "", 80))],
                Knowledge::Filled,
            )
        });
        declared.chain(filled).collect()
    }

    /// Patches each scope under its own name, and joins them to be served as plain RDS.
    fn scoped_routes(&self, plain: &RouteSite, port: u16, hosts: Vec<Host>) -> Value {
        let mut joined = Vec::new();
        for Host { domain, body, knowledge } in hosts {
            let site = RouteSite::new(format!("higress-rds-{port}.{domain}"), Context::Gateway, Vec::new(), knowledge);
            let mut scope = self.patch_routes(&site, route_configuration(&site.name, vec![body]));
            for mut host in take_list(&mut scope, "virtual_hosts") {
                // What was merged into the scope holds for its hosts alone. They have most of the same fields.
                let mut inherited = scope.clone();
                proto::take(&mut inherited, "name");
                let mut own = std::mem::replace(&mut host, proto::object([]));
                if let Some(shared) = proto::take(&mut inherited, "typed_per_filter_config") {
                    host["typed_per_filter_config"] = shared;
                }
                proto::merge(ApplyTo::VirtualHost.message(), &mut own, &inherited);
                proto::merge(ApplyTo::VirtualHost.message(), &mut host, &own);
                joined.push(host);
            }
        }
        let mut names = HashSet::new();
        joined.retain(|host| names.insert(text(&host["name"]).to_owned()));
        route_configuration(&plain.name, joined)
    }
}
