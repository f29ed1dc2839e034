//! The TLS that DestinationRules have clients start (CL3, CL5).

use std::collections::{HashMap, HashSet};
use std::fmt;

use chainproof_mesh::Mesh;
use chainproof_resources::hosts::HostIndex;
use chainproof_resources::{ClientTls, DestinationRule, Kind, Labels, Meta, Service, ServicePort, Subset};
use chainproof_source::Location;
use chainproof_xds::proto::items;

use super::{Route, Server, Traffic};

/// What one cluster of a client leads to.
#[derive(Clone, Copy)]
pub(in crate::lint) struct TlsCall<'a> {
    pub service: &'a Service,
    pub port: &'a ServicePort,
    pub subset: Option<&'a Subset>,
}

pub(in crate::lint) struct StatedTls<'a> {
    pub call: TlsCall<'a>,
    pub tls: &'a ClientTls,
    /// As the control plane has merged it.
    pub rule: &'a DestinationRule,
    /// The DestinationRule or the BackendTLSPolicy that states it.
    pub meta: &'a Meta,
    pub at: Location,
}

impl<'a> TlsCall<'a> {
    /// For each port, the whole service and each subset of the rule.
    pub fn all(service: &'a Service, rule: Option<&'a DestinationRule>) -> impl Iterator<Item = Self> {
        let subsets = rule.into_iter().flat_map(|rule| &rule.subsets).map(Some);
        let whole_and_subsets = std::iter::once(None).chain(subsets);
        whole_and_subsets.flat_map(move |subset| service.stream_ports().map(move |port| Self { service, port, subset }))
    }

    pub fn servers(self, traffic: &Traffic) -> Vec<Server> {
        traffic.servers(self.service, self.port, self.subset.map_or(&Labels::new(), |subset| &subset.labels))
    }

    pub fn stated_by(self, rule: Option<&'a DestinationRule>) -> Option<&'a ClientTls> {
        rule?.policy(self.port.number, self.subset).tls
    }

    pub fn is_taken_by(self, route: &Route) -> bool {
        route.leads_to_port(self.port) && route.to.subset == self.subset.map_or("", |subset| &subset.name)
    }

    /// Whether a route takes it, or a sidecar does for want of one.
    pub fn is_in_use(self, traffic: &Traffic) -> bool {
        let mut own_routes = traffic.mesh.store.mesh_routes_by_host.get(&self.service.host).iter();
        let is_routed = own_routes.any(|routes| match self.port.protocol {
            protocol if protocol.may_be_http() && !routes.http.is_empty() => true,
            _ => routes.tcp.iter().chain(&routes.tls).any(|rule| rule.covers(self.port.number)),
        });
        (self.subset.is_none() && !is_routed) || self.is_routed(traffic)
    }

    pub fn is_routed(self, traffic: &Traffic) -> bool {
        traffic.routes_to(self.service).iter().any(|route| self.is_taken_by(route))
    }
}

impl fmt::Display for TlsCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(subset) = self.subset {
            write!(f, "the subset {} of ", subset.name)?;
        }
        write!(f, "{}:{}", self.service.host, self.port.number)
    }
}

impl StatedTls<'_> {
    /// Whether some client uses it. A subset with TLS of its own is meant to be used, whether or not a route is there.
    pub fn is_in_use(&self, traffic: &Traffic) -> bool {
        let TlsCall { port, subset, .. } = self.call;
        (subset.is_some() && self.rule.own_tls(port.number, subset).is_some()) || self.call.is_in_use(traffic)
    }

    /// Whether it is the rule that a proxy of this namespace and with these labels goes by.
    pub fn is_used_in(&self, mesh: &Mesh, namespace: &str, labels: Option<&Labels>) -> bool {
        let used = mesh.registry.destination_rules.find(self.call.service, namespace, labels);
        used.is_some_and(|used| used.namespace == self.rule.namespace && used.name == self.rule.name)
    }

    /// Whether a sidecar gets what it needs for it. Only a rule that selects the sidecar gives it a Secret (CL9).
    pub fn holds_for_sidecars(&self) -> bool {
        let credential = &self.tls.credential_name;
        credential.is_empty() || credential.starts_with("configmap://") || self.rule.selector().is_some()
    }
}

pub(super) fn stated(mesh: &Mesh) -> Vec<StatedTls<'_>> {
    let mut by_host = HostIndex::default();
    // Every namespace may have the same rule for all hosts. One stands for those, so that the time stays linear.
    let mut wildcards = HashSet::new();
    for rule in &mesh.store.destination_rules {
        let modes: Vec<_> = rule.all_tls().map(|tls| tls.mode).collect();
        let is_local_wildcard = rule.host.starts_with('*') && rule.namespace != mesh.root_namespace;
        if !modes.is_empty() && (!is_local_wildcard || wildcards.insert((&rule.host, modes))) {
            by_host.add(&rule.host, &**rule);
        }
    }
    let sources = Sources::of(mesh);
    let mut all = Vec::new();
    for service in mesh.store.services.iter().filter(|service| service.external_name().is_none()) {
        let mut seen = HashSet::new();
        for &written in by_host.covering(&service.host) {
            // The clients that it is written for, for whom another rule may go before it.
            for namespace in written.audience().chain([written.namespace.as_str()]) {
                let Some(rule) = mesh.registry.destination_rules.find(service, namespace, written.selector()) else {
                    continue;
                };
                for call in TlsCall::all(service, Some(rule)) {
                    let Some(tls) = call.stated_by(Some(rule)) else { continue };
                    let is_own = rule.namespace == written.namespace && rule.host == written.host;
                    let Some((meta, at)) = sources.find(written, call).filter(|_| is_own) else { continue };
                    let is_its_mode = written.all_tls().any(|own| own.mode == tls.mode);
                    if is_its_mode && seen.insert((meta.id(), call.port.number, call.subset.map(|it| &it.name))) {
                        all.push(StatedTls { call, tls, rule, meta, at });
                    }
                }
            }
        }
    }
    all
}

/// The resources that rules are made of.
struct Sources<'a> {
    /// By namespace and name.
    rules: HashMap<(&'a str, &'a str), &'a Meta>,
    /// By the namespace and the name of each target.
    backend_policies: HashMap<(&'a str, &'a str), &'a Meta>,
}

impl<'a> Sources<'a> {
    fn of(mesh: &'a Mesh) -> Self {
        let rules = mesh.resources_of(Kind::DestinationRule).map(|meta| ((&*meta.namespace, &*meta.name), &**meta));
        let mut backend_policies = HashMap::new();
        for meta in mesh.resources_of(Kind::BackendTlsPolicy) {
            for name in items(&meta.manifest.spec()["targetRefs"]).iter().filter_map(|target| target["name"].as_str()) {
                backend_policies.insert((&*meta.namespace, name), &**meta);
            }
        }
        Self { rules: rules.collect(), backend_policies }
    }

    /// The narrowest `tls` that the rule has for the call.
    fn find(&self, rule: &'a DestinationRule, call: TlsCall<'a>) -> Option<(&'a Meta, Location)> {
        let Some(&meta) = self.rules.get(&(&*rule.namespace, &*rule.name)) else {
            let policy = *self.backend_policies.get(&(&*rule.namespace, &*call.service.name))?;
            return Some((policy, policy.locate("/spec/targetRefs")));
        };
        let whole = meta.document().value();
        let subset = rule.subsets.iter().position(|own| call.subset.is_some_and(|subset| subset.name == own.name));
        let holders = subset.map(|index| format!("/spec/subsets/{index}")).into_iter().chain(["/spec".to_owned()]);
        let mut pointers = holders.flat_map(|holder| {
            let of_ports = format!("{holder}/trafficPolicy/portLevelSettings");
            let entries = whole.pointer(&of_ports).map_or(&[][..], items);
            let port = entries.iter().position(|entry| entry["port"]["number"] == call.port.number);
            port.map(|index| format!("{of_ports}/{index}/tls"))
                .into_iter()
                .chain([format!("{holder}/trafficPolicy/tls")])
        });
        pointers.find(|pointer| whole.pointer(pointer).is_some()).map(|pointer| (meta, meta.locate(&pointer)))
    }
}
