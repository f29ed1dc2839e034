//! Merges the servers of the Gateways that select a proxy, and drops those that conflict (L9, R11).

use std::collections::{HashMap, HashSet};

use chainproof_resources::Server;

/// The servers of one port, protocol and bind address, from oldest to newest.
pub struct Group<'a> {
    /// The pod's.
    pub port: u16,
    pub bind: &'a str,
    pub servers: Vec<&'a Server>,
}

/// A server, and the port of the pod that it is for.
pub struct OnPort<'a> {
    pub port: u16,
    pub server: &'a Server,
}

/// What the servers of a group have in common.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey<'a> {
    port: u16,
    protocol: &'a str,
    bind: &'a str,
}

/// The hosts in use, each with its port and the address that last took it.
#[derive(Default)]
pub struct TakenHosts<'a>(HashMap<(u16, &'a str), &'a str>);

impl<'a> TakenHosts<'a> {
    /// Takes all of them, or none.
    pub fn claim(&mut self, port: u16, bind: &'a str, hosts: &'a [String]) -> bool {
        let are_free = hosts.iter().all(|host| self.0.get(&(port, host)) != Some(&bind));
        if are_free {
            self.0.extend(hosts.iter().map(|host| ((port, host.as_str()), bind)));
        }
        are_free
    }
}

#[derive(Default)]
struct Merge<'a> {
    groups: Vec<Group<'a>>,
    group_of: HashMap<GroupKey<'a>, usize>,
    /// The latest server to start a group without TLS on each port.
    plain: HashMap<u16, &'a Server>,
    hosts: TakenHosts<'a>,
    route_names: HashSet<String>,
}

/// Of servers that conflict, the oldest stays.
pub fn merge(mut servers: Vec<OnPort<'_>>) -> Vec<Group<'_>> {
    servers.sort_by_key(|&OnPort { server, .. }| {
        let (namespace, name) = server.gateway_parts();
        (server.created, name, namespace)
    });
    let mut merge = Merge::default();
    for OnPort { port, server } in servers {
        if merge.admits(port, server) {
            merge.add(port, server);
        }
    }
    merge.groups
}

impl<'a> Merge<'a> {
    fn admits(&mut self, port: u16, server: &'a Server) -> bool {
        if server.tls.is_some() && !self.hosts.claim(port, &server.bind, &server.hosts) {
            return false;
        }
        match self.plain.get(&port) {
            Some(plain) if plain.bind == server.bind => plain.protocol.is_http() && server.protocol.is_http(),
            _ if server.tls_mode().is_some() && server.serves_http() => {
                self.route_names.insert(route_name(server, port))
            }
            _ => true,
        }
    }

    fn add(&mut self, port: u16, server: &'a Server) {
        let leader = self.plain.get(&port).copied().filter(|plain| plain.bind == server.bind).unwrap_or(server);
        let key = GroupKey { port, protocol: &leader.protocol_name, bind: &leader.bind };
        let position = *self.group_of.entry(key).or_insert(self.groups.len());
        if position == self.groups.len() {
            self.groups.push(Group { port, bind: &server.bind, servers: Vec::new() });
            if server.tls_mode().is_none() {
                self.plain.insert(port, server);
            }
        }
        self.groups[position].servers.push(server);
    }
}

/// The name of the route configuration of a server that serves HTTP on the pod's `port` (L3).
pub fn route_name(server: &Server, port: u16) -> String {
    let (namespace, gateway) = server.gateway_parts();
    let bind = if server.bind.is_empty() { String::new() } else { format!(".{}", server.bind) };
    if server.protocol.is_http() {
        format!("http.{port}{bind}")
    } else {
        format!("https.{}.{}.{gateway}.{namespace}{bind}", server.port, server.port_name)
    }
}
