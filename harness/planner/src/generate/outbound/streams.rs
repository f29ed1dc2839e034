//! The TCP and TLS chains of one service on an outbound listener (SC9).

use std::collections::HashSet;

use chainproof_resources::{Address, Destination, ServicePort, StreamMatch, StreamRoute, VirtualService, selects};

use super::claim::Claim;
use super::domains::alternatives;
use super::draft::{Draft, Upstream, WILDCARD};
use crate::generate::clusters::outbound_name;
use crate::generate::labels;
use crate::generate::stream::Forwarding;

pub fn drafts(claim: &Claim) -> Vec<Draft> {
    let places = claim.egress.routes_near(&claim.service.host);
    let routes = places.into_iter().map(|place| &*claim.egress.routes[place]);
    if claim.port.protocol.is_tls() { tls_drafts(claim, routes) } else { tcp_drafts(claim, routes) }
}

/// One for each distinct match. Without any, one that goes to the service.
fn tls_drafts<'a>(claim: &Claim, routes: impl Iterator<Item = &'a VirtualService>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    let mut seen = HashSet::new();
    // A match's subnets also hold for the later matches that have none.
    let mut ranges = Vec::from_iter(claim.range);
    for (routes, rule) in routes.flat_map(|routes| routes.tls.iter().map(move |rule| (routes, rule))) {
        for entry in rule.r#match.iter().filter(|entry| claim.meets(entry) && !rule.route.is_empty()) {
            if !entry.destination_subnets.is_empty() {
                ranges = subnets(entry).collect();
            }
            if seen.insert((&entry.sni_hosts, &entry.destination_subnets)) {
                let routed = claim.routed(routes, rule, ranges.clone());
                drafts.push(Draft { server_names: entry.sni_hosts.clone(), ..routed });
            }
        }
    }
    if drafts.is_empty() {
        let shares_listener = claim.bind == WILDCARD && claim.selection.address_of(claim.service) == Address::None;
        let is_range = matches!(claim.service.address, Address::Range(..));
        let needs_name = shares_listener || is_range || claim.has_dynamic_dns();
        drafts
            .push(Draft { server_names: if needs_name { claim.server_names() } else { Vec::new() }, ..claim.direct() });
    }
    drafts
}

/// One for each rule with subnets, up to the first that takes everything. Without that, one that goes to the service.
fn tcp_drafts<'a>(claim: &Claim, routes: impl Iterator<Item = &'a VirtualService>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    let own_ranges = Vec::from_iter(claim.range);
    let rules = routes.flat_map(|routes| routes.tcp.iter().map(move |rule| (routes, rule)));
    for (routes, rule) in rules.filter(|(_, rule)| !rule.route.is_empty()) {
        let met = rule.r#match.iter().filter(|entry| claim.meets(entry));
        if rule.r#match.is_empty() || met.clone().any(|entry| entry.destination_subnets.is_empty()) {
            drafts.push(claim.routed(routes, rule, own_ranges));
            return drafts;
        }
        let ranges: Vec<_> = met.flat_map(subnets).collect();
        if !ranges.is_empty() {
            drafts.push(claim.routed(routes, rule, ranges));
        }
    }
    if drafts.iter().all(|draft| draft.ranges != own_ranges) {
        drafts.push(claim.direct());
    }
    drafts
}

fn subnets(entry: &StreamMatch) -> impl Iterator<Item = Address> {
    entry.destination_subnets.iter().filter_map(|subnet| Address::parse(subnet))
}

impl Claim<'_> {
    fn meets(&self, entry: &StreamMatch) -> bool {
        let proxy = self.selection.proxy;
        entry.is_for_mesh_port(self.port.number)
            && selects(&entry.source_labels, &proxy.labels)
            && (entry.source_namespace.is_empty() || entry.source_namespace == proxy.namespace)
    }

    pub(super) fn dynamic_host(&self) -> Option<String> {
        self.has_dynamic_dns().then(|| self.service.host.clone())
    }

    fn server_names(&self) -> Vec<String> {
        let mut names = vec![self.service.host.clone()];
        for alias in &self.service.aliases {
            names.push(alias.clone());
            names.extend(alternatives(alias, self.selection.proxy));
        }
        names
    }

    fn draft(&self, ranges: Vec<Address>, upstream: Upstream) -> Draft {
        let server_names = Vec::new();
        let protocol = self.port.protocol;
        Draft { server_names, ranges, is_sniffed: false, protocol, dynamic_host: None, metadata: None, upstream }
    }

    fn direct(&self) -> Draft {
        let port = self.service.only_port().unwrap_or(self.port.number);
        let cluster = format!("outbound|{port}||{}", self.service.host);
        // Here the statistics know the port by its number alone.
        let port = ServicePort::plain(port, self.port.protocol);
        let upstream = Upstream::Stream(Forwarding::direct(self.selection, self.service, "", &port, &cluster));
        Draft { dynamic_host: self.dynamic_host(), ..self.draft(Vec::from_iter(self.range), upstream) }
    }

    fn routed(&self, routes: &VirtualService, rule: &StreamRoute, ranges: Vec<Address>) -> Draft {
        let cluster = |to: &Destination| {
            outbound_name(to, self.reach.scope.service(&to.host).map(|service| &**service), self.port.number)
        };
        let forwarding = Forwarding::routed(self.selection, routes, &rule.route, self.port, &cluster);
        Draft { metadata: labels::source_metadata(routes), ..self.draft(ranges, Upstream::Stream(forwarding)) }
    }
}
