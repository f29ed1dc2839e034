//! The ports and hosts that a proxy serves.

use std::collections::HashMap;

use chainproof_analysis::diff::gather;
use chainproof_analysis::entrance::Entrance;
use chainproof_mesh::Role;
use chainproof_planner::config::{Chain, Config, Connection, Tls, Wire};
use chainproof_xds::proto::{items, text};
use serde_json::Value;

use super::wish::{Wish, distinct};

/// A port and a host, with a request for each of its routes.
pub(super) struct Place {
    pub connection: Connection,
    pub routes: Vec<Wish>,
    /// Whether the configs differ in its routes.
    pub differs: bool,
}

impl Place {
    pub fn all(configs: &[&Config], role: Role) -> Vec<Self> {
        let hosts = configs.iter().enumerate().flat_map(|(side, config)| {
            let found = hosts_of(config, role).into_iter();
            found.map(move |(connection, host)| (format!("{connection:?}"), (side, connection, host)))
        });
        let place = |(_, versions): (String, Vec<(usize, Connection, &Value)>)| {
            let routes =
                versions.iter().flat_map(|(.., host)| items(&host["routes"])).map(|route| Wish::route(&route["match"]));
            let sides: Vec<_> = versions.iter().map(|(side, ..)| *side).collect();
            let differs = (0..configs.len()).any(|side| !sides.contains(&side))
                || versions.iter().any(|(.., host)| *host != versions[0].2);
            Place {
                connection: versions[0].1.clone(),
                routes: distinct(routes.chain([Wish::path(Some(String::new()))])),
                differs,
            }
        };
        gather(hosts).into_iter().map(place).collect()
    }

    /// A policy's host belongs to the place of that name, or to one that takes any.
    pub fn takes(&self, wish: &Wish) -> bool {
        let takes_host = |host: &String| self.connection.host.as_ref().is_none_or(|own| is_under(host, own));
        wish.port.is_none_or(|port| self.connection.port == Some(port)) && wish.host.as_ref().is_none_or(takes_host)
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
fn hosts_of(config: &Config, role: Role) -> Vec<(Connection, &Value)> {
    let tables: HashMap<_, _> = config.routes.iter().map(|routes| (text(&routes["name"]), routes)).collect();
    let mut found = Vec::new();
    for (entrance, chain) in Entrance::all(config, role).filter(|(entrance, _)| entrance.port.is_some()) {
        let name = entrance.names.first().map(|name| concrete(name));
        let tls = (role == Role::Gateway || role == Role::SidecarOutbound).then(|| tls_of(chain));
        let has_sni = tls.is_some_and(|tls| tls != Tls::None);
        let connection = |protocol, host: Option<String>| {
            let sni =
                host.clone().filter(|_| has_sni).map(|host| host.split(':').next().unwrap_or_default().to_owned());
            Connection { port: entrance.port, protocol: Some(protocol), host, tls, sni, ..Connection::default() }
        };
        let Some(manager) = chain.manager().map(|manager| manager.config()) else {
            found.push((connection(Wire::Tcp, name), &Value::Null));
            continue;
        };
        let named = || tables.get(text(&manager["rds"]["route_config_name"])).copied();
        for host in manager.get("route_config").or_else(named).map_or(&[][..], |table| items(&table["virtual_hosts"])) {
            let domain = text(&host["domains"][0]);
            let reached_as = name.clone().filter(|_| domain == "*").unwrap_or_else(|| concrete(domain));
            found.push((connection(Wire::Http, Some(reached_as)), host));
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
