//! The services that a proxy can send traffic to, or as many of them as the plan is to cover.

use std::sync::Arc;

use chainproof_mesh::{Clustered, Mesh, Proxy, Scope, Sought};
use chainproof_resources::{Match, Plugin, Service, ServicePort, Sidecar, SidecarListener};

use super::Patches;
use crate::{Coverage, Options};

/// One port of one service.
pub type Member = (Arc<Service>, ServicePort);

pub struct Reach {
    /// Answers for the whole mesh, whatever the coverage.
    pub scope: Arc<Scope>,
    /// What each egress listener is built from.
    pub listeners: Vec<EgressPart>,
    /// The ports that get clusters.
    pub clustered: Vec<Member>,
}

pub struct EgressPart {
    pub listener: SidecarListener,
    /// The listener's place in the scope.
    pub egress: usize,
    pub members: Vec<Member>,
    /// Places in that listener's `routes`.
    pub routes: Vec<usize>,
}

/// What can name a part of the mesh.
pub struct Interest<'a> {
    pub patches: &'a Patches,
    pub plugins: &'a [&'a Arc<Plugin>],
    pub options: Options<'a>,
}

impl Reach {
    pub(super) fn select(mesh: &Mesh, proxy: &Proxy, sidecar: Option<&Sidecar>, interest: &Interest) -> Self {
        let scope = mesh.scope(&proxy.namespace, sidecar);
        let is_whole = interest.options.coverage == Coverage::Whole;
        let focus = (!is_whole).then(|| scope.focus(mesh, &proxy.namespace, &interest.sought(mesh)));
        let mut listeners = Vec::new();
        if proxy.role.is_sidecar() {
            for (index, egress) in scope.egress.iter().enumerate() {
                let routes = match &focus {
                    Some(focus) => focus.routes.range((index, 0)..(index + 1, 0)).map(|&(_, place)| place).collect(),
                    None => (0..egress.routes.len()).collect(),
                };
                let members = scope.members(Some(index), focus.as_ref());
                listeners.push(EgressPart { listener: egress.listener.clone(), egress: index, members, routes });
            }
        }
        let mut clustered = scope.members(None, focus.as_ref());
        if let Some(only) = Clustered::on(mesh, proxy)
            && !clustered.iter().all(|(service, _)| only.includes(service))
        {
            // A service without a cluster cannot stand for others of its kind, so the focus is given up.
            clustered = scope.members(None, None);
            clustered.retain(|(service, _)| only.includes(service));
        }
        Self { listeners, clustered, scope }
    }

    /// Adds a service that the input lacks, to the listener that takes every port.
    pub fn assume(&mut self, member: Member) {
        if self.listeners.last().is_none_or(|part| part.listener.port.is_some()) {
            let listener = SidecarListener::default();
            let egress = self.scope.egress.len() - 1;
            self.listeners.push(EgressPart { listener, egress, members: Vec::new(), routes: Vec::new() });
        }
        if let Some(catch_all) = self.listeners.last_mut() {
            catch_all.members.push(member.clone());
        }
        self.clustered.push(member);
    }
}

impl Interest<'_> {
    fn sought<'s>(&'s self, mesh: &'s Mesh) -> Vec<Sought<'s>> {
        let mut sought: Vec<_> = self.patches.in_force.iter().map(|patch| sought_by(&patch.matches)).collect();
        let mut rest = Sought::default();
        let selected = self.plugins.iter().flat_map(|plugin| &plugin.traffic).flat_map(|entry| &entry.ports);
        rest.ports.extend(selected.filter_map(|port| u16::try_from(port.number).ok()));
        for connection in self.options.connections {
            rest.ports.extend(connection.port);
            rest.names.extend(connection.hostname());
        }
        if let Coverage::Hosts(hosts) = self.options.coverage {
            rest.names.extend(hosts.iter().map(String::as_str));
        }
        rest.names.extend(mesh.required_collectors().map(|(host, _)| host));
        sought.push(rest);
        sought
    }
}

/// The hosts, ports and other names that a match block mentions.
fn sought_by(matches: &Match) -> Sought<'_> {
    let mut name_parts = Vec::new();
    let mut numbers = Vec::new();
    let mut sought = Sought::default();
    if let Some(listener) = &matches.listener {
        name_parts.extend(listener.name.rsplitn(2, '_'));
        numbers.push(listener.port_number);
        sought.names.push(&listener.filter_chain.sni);
        sought.tags.push(&listener.filter_chain.sni);
    }
    if let Some(routes) = &matches.route_configuration {
        name_parts.extend([&routes.name, &routes.vhost.name].into_iter().flat_map(|name| name.rsplitn(2, ':')));
        numbers.push(routes.port_number);
        sought.names.push(&routes.vhost.domain_name);
        sought.tags.extend(routes.vhost.route.as_ref().map(|route| route.name.as_str()));
    }
    if let Some(cluster) = &matches.cluster {
        name_parts.extend(cluster.name.split('|').flat_map(|part| part.split("_.")));
        numbers.push(cluster.port_number);
        sought.names.push(&cluster.service);
        sought.tags.push(&cluster.subset);
    }
    for part in name_parts {
        match part.parse() {
            Ok(number) => numbers.push(number),
            Err(_) => sought.names.push(part),
        }
    }
    sought.ports.extend(numbers.into_iter().filter_map(|number| u16::try_from(number).ok()).filter(|&port| port != 0));
    sought.names.retain(|name| !name.is_empty());
    sought.tags.retain(|tag| !tag.is_empty());
    sought
}
