//! Why a proxy has no cluster for a host, port and subset (CL1, CL3, CL6).

use chainproof_mesh::{Clustered, Proxy, Role, Topic, attachment};
use chainproof_resources::{Destination, DestinationRule, Kind, Meta, Service};
use itertools::Itertools;

use super::{Certainty, Lack, References};

/// What a route or a filter sends traffic to.
#[derive(Clone, Copy)]
pub(in crate::lint) struct Upstream<'a> {
    pub host: &'a str,
    pub port: Option<u16>,
    /// Empty for the whole service.
    pub subset: &'a str,
}

impl<'a> Upstream<'a> {
    pub fn of(to: &'a Destination) -> Self {
        Self { host: &to.host, port: to.port_number(), subset: &to.subset }
    }

    /// From `outbound|<port>|<subset>|<host>`.
    pub fn in_cluster_name(name: &'a str) -> Option<Self> {
        let ["outbound", port, subset, host] = name.split('|').collect_array::<4>()? else { return None };
        Some(Self { host, port: Some(port.parse().ok()?), subset })
    }

    fn is_subset_of(self, rule: &DestinationRule) -> bool {
        rule.subsets.iter().any(|subset| subset.name == self.subset)
    }
}

impl References<'_> {
    /// What no proxy has. `referrer` is the resource that names it.
    pub fn lack(&self, to: Upstream, referrer: &Meta) -> Option<Lack> {
        let Some(service) = self.mesh.store.services_by_host.get(to.host).first() else {
            return self.lack_of_service(to.host, referrer);
        };
        if service.external_name().is_some() {
            return None;
        }
        self.lack_of_port(to).or_else(|| self.lack_of_subset(to))
    }

    /// What the input has, and this proxy is not told of.
    pub fn hidden_from(&self, proxy: &Proxy, to: Upstream, referrer: &Meta) -> Option<Lack> {
        let service = self.mesh.store.services_by_host.get(to.host).first()?;
        if proxy.role == Role::Waypoint || service.external_name().is_some() || self.lack(to, referrer).is_some() {
            return None;
        }
        let sidecar = attachment::sidecar(self.mesh, proxy);
        let scope = self.mesh.scope(&proxy.namespace, sidecar);
        let Some(seen) = scope.service(to.host) else {
            let cause = format!("that service is hidden from a proxy in {} (SC2)", proxy.namespace);
            let or_import = if sidecar.is_some() { ", and list it in the `egress` of the proxy's Sidecar" } else { "" };
            return Some(Lack::shown(cause, format!("have its `exportTo` allow that namespace{or_import}")));
        };
        self.subset_hidden_from(&proxy.namespace, to, seen)
    }

    /// For a host that no resource names, such as one in the install's settings.
    pub fn lack_of_host(&self, host: &str) -> Option<Lack> {
        (!self.has_service(host)).then(|| Lack {
            certainty: Certainty::shown_if(self.mesh.speaks_of(Topic::Host(host))),
            cause: "no service of the input has that host".to_owned(),
            help: "correct the name, or pass the file that has the service too".to_owned(),
        })
    }

    /// A service that a gateway has no cluster for, since none of its routes names it.
    pub fn unrouted(&self, clustered: Option<&Clustered>, host: &str) -> Option<Lack> {
        let service = self.mesh.store.services_by_host.get(host).first()?;
        (!clustered?.includes(service)).then(|| {
            let cause = format!("the gateway has a cluster only for what its routes name, and none names {host} (H57)");
            let help = if self.mesh.control_plane.dialect.ingress_controller {
                "list it in the McpBridge as a `dns` registry and name that, or turn `global.onlyPushRouteCluster` off"
            } else {
                "give it a route, or turn PILOT_FILTER_GATEWAY_CLUSTER_CONFIG off"
            };
            Lack::shown(cause, help)
        })
    }

    /// An ExternalName Service has no cluster of its own: its routes lead to that of the name.
    pub fn lack_behind_alias(&self, host: &str, clustered: Option<&Clustered>) -> Option<Lack> {
        let target = self.mesh.store.services_by_host.get(host).first()?.external_name()?;
        if self.has_service(target) {
            let lack = self.unrouted(clustered, target)?;
            return Some(Lack { cause: format!("that is an ExternalName for {target}, and {}", lack.cause), ..lack });
        }
        let help = if self.mesh.control_plane.dialect.ingress_controller {
            format!("list {target} in the McpBridge as a `dns` registry, and route to that")
        } else {
            format!("add a ServiceEntry for {target}")
        };
        Some(Lack {
            certainty: Certainty::shown_if(self.mesh.speaks_of(Topic::Host(target))),
            cause: format!("that is an ExternalName for {target}, which no service of the input has as its host (CL2)"),
            help,
        })
    }

    /// A subset that some DestinationRule defines, but none that the proxies of `namespace` use.
    pub fn subset_hidden_from(&self, namespace: &str, to: Upstream, service: &Service) -> Option<Lack> {
        let defining = self.rules_by_host.covering(to.host).into_iter().find(|rule| to.is_subset_of(rule))?;
        let used = self.mesh.registry.destination_rules.candidates(service, namespace);
        if used.iter().any(|rule| to.is_subset_of(rule)) {
            return None;
        }
        let name = |rule: &DestinationRule| format!("DestinationRule {}/{}", rule.namespace, rule.name);
        let cause =
            format!("the proxies of {namespace} do not use {}, which defines that subset (CL3)", name(defining));
        let help = match used.first() {
            Some(rule) => format!("they use {}: define the subset there", name(rule)),
            None => format!("put it in {}, with an `exportTo` that allows {namespace}", service.namespace),
        };
        Some(Lack::shown(cause, help))
    }

    /// A service that is not exported to the sidecars of a namespace.
    pub fn unexported_to(&self, namespace: &str, host: &str) -> Option<Lack> {
        let is_exported = |service: &Service| {
            let stated = &service.export_to;
            let audience = if stated.is_empty() { &self.mesh.config.default_service_export_to } else { stated };
            let admits = |to: &String| to == "*" || to == namespace || (to == "." && service.namespace == namespace);
            audience.is_empty() || audience.iter().any(admits)
        };
        let namesakes = self.mesh.store.services_by_host.get(host);
        (!namesakes.is_empty() && !namesakes.iter().any(|service| is_exported(service))).then(|| Lack {
            certainty: Certainty::MayBeElsewhere,
            cause: format!("that service is hidden from the sidecars of {namespace} (SC2)"),
            help: "have its `exportTo` allow that namespace".to_owned(),
        })
    }

    /// What is missing although the input has its like: other Services of the namespace, or a rule for the host.
    pub fn contradiction(&self, to: Upstream, referrer: &Meta) -> Option<Lack> {
        let has_rule = !self.rules_by_host.get(to.host).is_empty();
        let of_service = self.lack(Upstream { subset: "", ..to }, referrer);
        let shown = of_service.filter(|lack| lack.certainty == Certainty::Shown);
        shown.or_else(|| self.lack_of_subset(to).filter(|_| has_rule))
    }

    fn lack_of_service(&self, host: &str, referrer: &Meta) -> Option<Lack> {
        let domain = &self.mesh.install.cluster_domain;
        let certainty = Certainty::shown_if(self.mesh.speaks_of(Topic::Host(host)));
        if let Some((name, namespace)) = domain.stem(host).and_then(|stem| stem.split_once('.')) {
            let lack = self.services.lack(namespace, name, referrer)?;
            let help = self.mesh.registry_named(name).map_or(lack.help, |registry| way_to(registry, referrer));
            return Some(Lack { certainty, help, cause: lack.cause });
        }
        // Only a name with no dot is completed, though DNS would find these too.
        let stem = host.strip_suffix(".svc").unwrap_or(host);
        let completed = stem.split_once('.').map(|(name, namespace)| domain.service_host(name, namespace));
        let meant = completed.filter(|whole| !self.mesh.store.services_by_host.get(whole).is_empty());
        Some(Lack {
            certainty,
            cause: "no Service or ServiceEntry of the input has that host".to_owned(),
            help: meant.map_or("add a ServiceEntry, or pass its file too".to_owned(), |whole| format!("write {whole}")),
        })
    }

    fn lack_of_port(&self, to: Upstream) -> Option<Lack> {
        let wanted = to.port?;
        let namesakes = self.mesh.store.services_by_host.get(to.host);
        let ports = || namesakes.iter().flat_map(|service| service.stream_ports());
        if ports().any(|port| port.number == wanted) {
            return None;
        }
        let help = match ports().find(|port| port.target == wanted) {
            Some(port) => format!("{wanted} is the pods' port: write the service's, {}", port.number),
            None if ports().next().is_none() => "give it one that is not UDP".to_owned(),
            None => format!("it has {}", ports().map(|port| port.number).unique().join(", ")),
        };
        Some(Lack::shown(format!("that service has no port {wanted}"), help))
    }

    fn lack_of_subset(&self, to: Upstream) -> Option<Lack> {
        let rules = self.rules_by_host.covering(to.host);
        if to.subset.is_empty() || rules.iter().any(|rule| to.is_subset_of(rule)) {
            return None;
        }
        let defined = rules.iter().flat_map(|rule| &rule.subsets).map(|subset| &subset.name).unique().join(", ");
        Some(Lack {
            certainty: Certainty::shown_if(self.mesh.speaks_of(Topic::SubsetsOf(to.host))),
            cause: format!("no DestinationRule of the input gives that host the subset {}", to.subset),
            help: if defined.is_empty() { "define it in one".to_owned() } else { format!("it has {defined}") },
        })
    }
}

/// How a route that names a McpBridge's registry as a Service reaches it.
fn way_to(registry: &Service, referrer: &Meta) -> String {
    let host = &registry.host;
    let way = match referrer.kind {
        Kind::Ingress => {
            format!("give the path the McpBridge as its `resource` backend, and set `higress.io/destination: {host}`")
        }
        kind if kind.is_gateway_api() => {
            format!("name {host}, with the group networking.istio.io and the kind Hostname")
        }
        _ => format!("write {host}"),
    };
    format!("the McpBridge has a registry of that name: {way}")
}
