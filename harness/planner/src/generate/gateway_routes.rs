//! A gateway's route configurations and virtual hosts (L3, R10, D11).

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chainproof_resources::{Context, Server, VirtualService};
use serde_json::Value;

use super::clusters::destination_cluster;
use super::routes::{RouteScope, catch_alls_last, http_routes, route_configuration, virtual_host};
use super::{RouteSite, Routes};
use crate::select::{BoundServer, GatewayTraffic, Knowledge, Selection, route_name};

/// A virtual host whose routes are not copied in yet.
#[derive(Clone)]
pub(super) struct Host {
    name: String,
    pub domains: Vec<String>,
    /// Positions among the translations.
    pub sources: Vec<usize>,
    requires_tls: bool,
    pub knowledge: Knowledge,
}

/// The virtual hosts of one route configuration.
pub(super) struct Hosts {
    pub hosts: Vec<Host>,
    /// The routes of each VirtualService, for each Gateway that it attaches to.
    translations: Vec<Vec<Value>>,
}

pub fn generate(selection: &Selection, traffic: &GatewayTraffic) -> Vec<Routes> {
    let (mut chains, mut names) = (Vec::new(), HashSet::new());
    for (&(port, _), groups) in &traffic.listeners {
        let http = groups.iter().flat_map(|group| group.by_chain()).filter(|servers| servers[0].is_http());
        chains.extend(http.map(|servers| (route_name(&servers[0].server, port), port, servers)));
    }
    chains.retain(|(name, ..)| names.insert(name.clone()));
    if selection.mesh.control_plane.has_scoped_routes() {
        return super::scoped_routes::generate(selection, chains);
    }
    // A patch's port is compared with those of all the servers whose route names spell the same one (P10).
    let mut ports: HashMap<u16, BTreeSet<u16>> = HashMap::new();
    for (name, _, servers) in &chains {
        ports.entry(parse_name(name).0).or_default().extend(servers.iter().map(|bound| bound.server.port));
    }
    let configuration = |(name, _, servers): (String, u16, &[BoundServer])| {
        let hosts = Hosts::gather(selection, &Vec::from_iter(servers));
        let (spelt_port, port_name, gateway) = parse_name(&name);
        let ports = ports[&spelt_port].iter().copied().collect();
        let is_declared = hosts.hosts.iter().any(|host| host.knowledge == Knowledge::Declared);
        let site = RouteSite {
            port_name,
            gateway,
            hosts: Knowledge::declared_if(is_declared),
            ..RouteSite::new(name.clone(), Context::Gateway, ports, traffic.knowledge)
        };
        Routes::Plain(site, route_configuration(&name, hosts.collapsed()))
    };
    chains.into_iter().map(configuration).collect()
}

/// The port, the port's name and the Gateway that the control plane reads back from a name. More dots defeat it.
fn parse_name(name: &str) -> (u16, String, String) {
    match name.split('.').collect::<Vec<_>>()[..] {
        ["http", port] => (port.parse().unwrap_or_default(), String::new(), String::new()),
        ["https", port, port_name, gateway, namespace] => {
            (port.parse().unwrap_or_default(), port_name.to_owned(), format!("{namespace}/{gateway}"))
        }
        _ => Default::default(),
    }
}

fn translate(selection: &Selection, server: &Server, source: &VirtualService) -> Vec<Value> {
    let scope = RouteScope {
        mesh: selection.mesh,
        namespace: &selection.proxy.namespace,
        labels: &selection.proxy.labels,
        gateway: &server.gateway,
        port: server.port,
        is_tls: server.tls.is_some(),
        cluster: &|to| destination_cluster(selection, to, server.port),
    };
    http_routes(source, &scope)
}

impl Host {
    fn new(domain: &str, port: u16, knowledge: Knowledge) -> Self {
        let (name, domains) = (format!("{domain}:{port}"), vec![domain.to_owned()]);
        Self { name, domains, sources: Vec::new(), requires_tls: false, knowledge }
    }
}

impl Hosts {
    pub fn gather(selection: &Selection, servers: &[&BoundServer]) -> Self {
        let (mut hosts, mut translations) = (BTreeMap::new(), Vec::new());
        let mut positions = HashMap::new();
        for BoundServer { server, routes: attached } in servers {
            for bound in attached {
                let key = (&server.gateway, std::sync::Arc::as_ptr(&bound.source));
                if let Entry::Vacant(untranslated) = positions.entry(key) {
                    let routes = translate(selection, server, &bound.source);
                    if routes.is_empty() {
                        continue;
                    }
                    untranslated.insert(translations.len());
                    translations.push(routes);
                }
                for domain in &bound.hosts {
                    let new = || Host::new(domain, server.port, Knowledge::declared_if(!bound.is_assumed));
                    let host = hosts.entry(domain.clone()).or_insert_with(new);
                    host.sources.push(positions[&key]);
                    host.requires_tls |= server.redirects_to_https();
                }
            }
            // Here a host keeps its namespace prefix, so no request can match it.
            for domain in
                server.hosts.iter().filter(|_| server.redirects_to_https()).map(|host| host.to_ascii_lowercase())
            {
                let new = Host::new(&domain, server.port, Knowledge::Declared);
                hosts.entry(domain).or_insert(new).requires_tls = true;
            }
        }
        let mut hosts: Vec<_> = hosts.into_values().collect();
        if hosts.is_empty() {
            // It answers everything with 404.
            let port = servers[0].server.port;
            hosts.push(Host { name: format!("blackhole:{port}"), ..Host::new("*", port, Knowledge::Declared) });
        }
        Self { hosts, translations }
    }

    /// Hosts with the very same routes become one, named for the most specific.
    fn collapsed(mut self) -> Vec<Value> {
        let mut hosts = std::mem::take(&mut self.hosts);
        hosts.sort_by_key(|host| (host.domains[0].starts_with('*'), Reverse(host.domains[0].len())));
        let (mut kept, mut latest): (Vec<Host>, HashMap<Vec<usize>, usize>) = Default::default();
        for host in hosts {
            let alike = latest.get(&host.sources).copied().filter(|_| host.knowledge == Knowledge::Declared);
            match alike.filter(|&position| kept[position].requires_tls == host.requires_tls) {
                Some(position) => kept[position].domains.extend(host.domains),
                None => {
                    latest.insert(host.sources.clone(), kept.len());
                    kept.push(host);
                }
            }
        }
        kept.sort_by_cached_key(|host| (host.knowledge == Knowledge::Assumed, host.name.clone()));
        kept.into_iter().map(|host| self.body(host)).collect()
    }

    pub fn body(&self, host: Host) -> Value {
        let mut routes: Vec<_> = host.sources.iter().flat_map(|&source| &self.translations[source]).cloned().collect();
        catch_alls_last(&mut routes);
        let mut body = virtual_host(host.name, host.domains, routes);
        if host.requires_tls || !host.sources.is_empty() {
            body["include_request_attempt_count"] = true.into();
        }
        if host.requires_tls {
            body["require_tls"] = "ALL".into();
        }
        body
    }
}
