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

/// A server that the control plane leaves out.
pub struct Dropped<'a> {
    pub server: &'a Server,
    pub cause: DropCause<'a>,
}

#[derive(Clone, Copy)]
pub enum DropCause<'a> {
    /// An older server with TLS settings lists one of its hosts.
    HostTaken { host: &'a str, by: &'a Server },
    /// An older server without TLS has its port, and the two cannot share that.
    PortTaken { by: &'a Server },
    /// An older HTTPS server of its Gateway has the same port and port name.
    NameTaken,
    /// The pod's port is below 1024, and the proxy does not run as root.
    Privileged { port: u16 },
    /// The Service that a Gateway API Gateway names lacks its port.
    NotInService,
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

#[derive(PartialEq, Eq, Hash)]
struct Claim<'a> {
    port: u16,
    bind: &'a str,
    host: &'a str,
}

#[derive(Default)]
struct Merge<'a> {
    groups: Vec<Group<'a>>,
    group_of: HashMap<GroupKey<'a>, usize>,
    /// The latest server to start a group without TLS on each port.
    plain: HashMap<u16, &'a Server>,
    hosts: TakenHosts<'a>,
    /// The server that took each of those.
    holders: HashMap<Claim<'a>, &'a Server>,
    route_names: HashSet<String>,
}

/// Of servers that conflict, the oldest stays.
pub fn merge<'a>(mut servers: Vec<OnPort<'a>>, dropped: &mut Vec<Dropped<'a>>) -> Vec<Group<'a>> {
    servers.sort_by_key(|&OnPort { server, .. }| {
        let (namespace, name) = server.gateway_parts();
        (server.created, name, namespace)
    });
    let mut merge = Merge::default();
    for OnPort { port, server } in servers {
        match merge.conflict(port, server) {
            Some(cause) => dropped.push(Dropped { server, cause }),
            None => merge.add(port, server),
        }
    }
    merge.groups
}

impl<'a> Merge<'a> {
    fn conflict(&mut self, port: u16, server: &'a Server) -> Option<DropCause<'a>> {
        if server.tls.is_some() {
            let mut claims = server.hosts.iter().map(|host| Claim { port, bind: &server.bind, host });
            if !self.hosts.claim(port, &server.bind, &server.hosts) {
                return claims
                    .find_map(|claim| Some(DropCause::HostTaken { host: claim.host, by: *self.holders.get(&claim)? }));
            }
            self.holders.extend(claims.map(|claim| (claim, server)));
        }
        match self.plain.get(&port) {
            Some(&plain) if plain.bind == server.bind => {
                let can_share = plain.protocol.is_http() && server.protocol.is_http();
                (!can_share).then_some(DropCause::PortTaken { by: plain })
            }
            _ if server.tls_mode().is_some() && server.serves_http() => {
                (!self.route_names.insert(route_name(server, port))).then_some(DropCause::NameTaken)
            }
            _ => None,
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
