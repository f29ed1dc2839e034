//! The ports and hosts that a proxy serves.

use std::collections::HashMap;

use chainproof_analysis::diff::gather;
use chainproof_analysis::entrance::Entrance;
use chainproof_mesh::Role;
use chainproof_planner::config::{Chain, Config, Connection, Tls, Wire};
use chainproof_xds::proto::{items, text, texts_within};
use chainproof_xds::route_text::match_text;
use chainproof_xds::view::VirtualHost;
use itertools::Itertools;
use serde_json::Value;

use super::complete;
use super::partial::{PartialRequest, distinct};
use crate::Request;

/// A port and a host, with a request for each of its routes.
pub(super) struct Destination {
    pub connection: Connection,
    pub routes: Vec<PartialRequest>,
    /// Whether the configs differ in its routes.
    pub differs: bool,
}

/// A request that one route takes.
pub struct RouteRequest {
    /// The first of its virtual host's.
    pub domain: String,
    /// Its name, or else what it matches.
    pub route: String,
    /// The hosts of the services that it leads to.
    pub backends: Vec<String>,
    pub request: Request,
}

/// One for each route of a gateway, and for each of its TCP chains.
pub fn route_requests(config: &Config) -> Vec<RouteRequest> {
    let mut requests = Vec::new();
    for Host { connection, virtual_host, chain } in hosts_of(config, Role::Gateway) {
        let request = Request::new(connection);
        let served = VirtualHost(virtual_host);
        let Some(domain) = served.domains().next() else {
            let domain = request.connection.host.clone().unwrap_or_else(|| "*".to_owned());
            let backends = chain.filters.iter().flat_map(|filter| backends_in(filter.config())).collect();
            requests.push(RouteRequest { domain, route: "any connection".to_owned(), backends, request });
            continue;
        };
        let uses = served.routes().map(|route| route.name()).counts();
        requests.extend(served.routes().filter_map(|route| {
            Some(RouteRequest {
                domain: domain.trim_end_matches(":*").to_owned(),
                route: match route.name() {
                    "" => match_text(route.matches()),
                    name if uses[name] > 1 => format!("{name}: {}", match_text(route.matches())),
                    name => name.to_owned(),
                },
                backends: backends_in(route.forwarding()),
                request: complete(request.clone(), PartialRequest::route(route.matches()), &[])?,
            })
        }));
    }
    requests
}

/// A service's cluster is named as `outbound|<port>|<subset>|<host>`.
fn backends_in(forwarding: &Value) -> Vec<String> {
    let mut hosts = Vec::new();
    texts_within(forwarding, &mut |name| hosts.extend(name.rsplit_once('|').map(|(_, host)| host.to_owned())));
    hosts
}

/// A destination as one config has it.
struct Host<'a> {
    connection: Connection,
    /// Null for a TCP chain.
    virtual_host: &'a Value,
    chain: &'a Chain,
}

impl Destination {
    pub fn all(configs: &[&Config], role: Role) -> Vec<Self> {
        let hosts = configs.iter().enumerate().flat_map(|(config_index, config)| {
            hosts_of(config, role).into_iter().map(move |host| (format!("{:?}", host.connection), (config_index, host)))
        });
        let merge = |(_, found): (String, Vec<(usize, Host)>)| {
            let (config_indexes, versions): (Vec<_>, Vec<_>) = found.into_iter().unzip();
            let first = &versions[0];
            let is_in_all = (0..configs.len()).all(|index| config_indexes.contains(&index));
            let routes = versions.iter().flat_map(|host| items(&host.virtual_host["routes"]));
            let requests = routes.flat_map(|route| PartialRequest::routes(&route["match"]));
            Self {
                connection: first.connection.clone(),
                routes: distinct(requests.chain([PartialRequest::path(Some(String::new()))])),
                differs: !is_in_all || versions.iter().any(|host| host.virtual_host != first.virtual_host),
            }
        };
        gather(hosts).into_iter().map(merge).collect()
    }

    /// A policy's host belongs to the destination of that name, or to one that takes any.
    pub fn takes(&self, partial: &PartialRequest) -> bool {
        let takes_host = |host: &String| self.connection.host.as_ref().is_none_or(|own| is_under(host, own));
        partial.port.is_none_or(|port| self.connection.port == Some(port))
            && partial.host.as_ref().is_none_or(takes_host)
    }
}

/// `own` has a stand-in where its domain has a wildcard.
fn is_under(host: &str, own: &str) -> bool {
    let host = host.split(':').next().unwrap_or(host);
    own == host || own == ANY_HOST || own.strip_prefix(WILDCARD).is_some_and(|suffix| host.ends_with(suffix))
}

const WILDCARD: &str = "any";
/// Stands for the domain `*`.
pub const ANY_HOST: &str = "any.example.com";

fn concrete(domain: &str) -> String {
    if domain == "*" { ANY_HOST.to_owned() } else { domain.trim_end_matches(":*").replace('*', WILDCARD) }
}

/// A connection for each virtual host of each chain that has a port, and one for each TCP chain.
fn hosts_of(config: &Config, role: Role) -> Vec<Host<'_>> {
    let tables: HashMap<_, _> = config.routes.iter().map(|routes| (text(&routes["name"]), routes)).collect();
    let mut found = Vec::new();
    for (entrance, chain) in Entrance::all(config, role).filter(|(entrance, _)| entrance.port.is_some()) {
        let name = entrance.names.first().map(|name| concrete(name));
        let tls = (role == Role::Gateway || role == Role::SidecarOutbound).then(|| tls_of(chain));
        let has_sni = tls.is_some_and(|tls| tls != Tls::None);
        let connection = |protocol, host: Option<String>| {
            let sni = match &host {
                Some(host) if has_sni => host.split(':').next().map(str::to_owned),
                _ => None,
            };
            Connection { port: entrance.port, protocol: Some(protocol), host, tls, sni, ..Connection::default() }
        };
        let Some(manager) = chain.manager().map(|manager| manager.config()) else {
            found.push(Host { connection: connection(Wire::Tcp, name), virtual_host: &Value::Null, chain });
            continue;
        };
        let named = || tables.get(text(&manager["rds"]["route_config_name"])).copied();
        for host in manager.get("route_config").or_else(named).map_or(&[][..], |table| items(&table["virtual_hosts"])) {
            let domain = text(&host["domains"][0]);
            let reached_as = match &name {
                Some(name) if domain == "*" => name.clone(),
                _ => concrete(domain),
            };
            found.push(Host { connection: connection(Wire::Http, Some(reached_as)), virtual_host: host, chain });
        }
    }
    found
}

fn tls_of(chain: &Chain) -> Tls {
    let expects_hello = chain.matches()["transport_protocol"] == "tls" || chain.matches().get("server_names").is_some();
    match chain.body.get("transport_socket") {
        Some(socket) if socket["typed_config"]["require_client_certificate"] == true => Tls::Mtls,
        None if !expects_hello => Tls::None,
        _ => Tls::Tls,
    }
}
