//! The services that a proxy can reach, and the clusters for them.

use std::collections::BTreeSet;

use chainproof_xds::proto::{any, compact};
use serde_json::{Value, json};

use super::matching::Knowledge;
use super::patch::Cluster;
use super::{Planner, Reach};
use crate::config::Role;
use crate::manifest::{Destination, Service, TargetKind};
use crate::names::TLS_SOCKET;

pub(super) const PASSTHROUGH: &str = "PassthroughCluster";
pub(super) const BLACK_HOLE: &str = "BlackHoleCluster";
/// Where a filled-in route leads.
pub(super) const FILLED_HOST: &str = "upstream.default.svc.cluster.local";
/// How many objects beyond its own a sampled proxy gets.
pub(super) const SAMPLE: usize = 3;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Target {
    host: String,
    port: u16,
    subset: String,
}

pub(super) fn plain_cluster(name: &str, kind: &str, knowledge: Knowledge) -> Cluster {
    let mut body = json!({"name": name, "type": kind, "connect_timeout": "10s"});
    match kind {
        "EDS" => body["eds_cluster_config"] = json!({"eds_config": super::builtin::ads(), "service_name": name}),
        "ORIGINAL_DST" => body["lb_policy"] = "CLUSTER_PROVIDED".into(),
        _ => {}
    }
    Cluster { body, served: Vec::new(), knowledge }
}

impl<'a> Planner<'a> {
    pub(super) fn visible_services(&self) -> Vec<&'a Service> {
        let store = &self.mesh.store;
        let mut services: Vec<&Service> = match self.options.reach {
            Reach::Whole => store.services.iter().map(|service| &**service).collect(),
            Reach::Sample => {
                let mut sample: Vec<_> = store.services_by_namespace.get(&self.proxy.namespace).iter().collect();
                sample.extend(store.services.iter().take(SAMPLE));
                for word in self.patches.iter().flat_map(|patch| mentioned(&patch.matches)) {
                    sample.extend(store.services_by_host.get(&word));
                    let on_port = word.parse().map_or(&[][..], |port: u16| store.services_by_port.get(&port));
                    sample.extend(on_port.iter().take(SAMPLE));
                }
                sample.into_iter().map(|service| &**service).collect()
            }
        };
        let mut hosts = BTreeSet::new();
        services.retain(|service| service.is_visible_from(&self.proxy.namespace) && hosts.insert(&service.host));
        services
    }

    pub(super) fn destination_cluster(&self, to: &Destination, listener_port: u16) -> String {
        self.cluster_for(&to.host, to.port.as_ref().map(|port| port.number), &to.subset, listener_port)
    }

    /// The cluster's name. It is filled in later if no service gives it.
    pub(super) fn cluster_for(&self, host: &str, port: Option<u16>, subset: &str, listener_port: u16) -> String {
        let only_port = || match &self.mesh.store.services_by_host.get(host).first()?.ports[..] {
            [only] => Some(only.number),
            _ => None,
        };
        let target = Target {
            host: host.to_owned(),
            port: port.or_else(only_port).unwrap_or(listener_port),
            subset: subset.to_owned(),
        };
        let name = self.cluster_name(&target);
        self.destinations.borrow_mut().insert(target);
        name
    }

    fn cluster_name(&self, Target { host, port, subset }: &Target) -> String {
        match (self.proxy.role, subset.as_str()) {
            (Role::Waypoint, "") => format!("inbound-vip|{port}|http|{host}"),
            (Role::Waypoint, _) => format!("inbound-vip|{port}|http/{subset}|{host}"),
            _ => format!("outbound|{port}|{subset}|{host}"),
        }
    }

    /// One for each port and subset, and one for each destination that the input has no service for.
    pub(super) fn outbound_clusters(&self, ports: impl IntoIterator<Item = (&'a Service, u16)>) -> Vec<Cluster> {
        let store = &self.mesh.store;
        let mut targets = self.destinations.take();
        for (service, port) in ports {
            let rule = store.destination_rules.get(&service.host).first();
            let subsets = rule.into_iter().flat_map(|rule| &rule.subsets).map(|subset| subset.name.as_str());
            targets.extend(subsets.chain([""]).map(|subset| Target {
                host: service.host.clone(),
                port,
                subset: subset.to_owned(),
            }));
        }
        let cluster = |target: &Target| {
            let service = store.services_by_host.get(&target.host).first();
            let mut cluster = plain_cluster(
                &self.cluster_name(target),
                "EDS",
                if service.is_some() { Knowledge::Open } else { Knowledge::Filled },
            );
            self.secure(&mut cluster.body, target, service.is_none_or(|service| service.kind == TargetKind::Service));
            cluster
        };
        let fixed = [
            plain_cluster(BLACK_HOLE, "STATIC", Knowledge::Open),
            plain_cluster(PASSTHROUGH, "ORIGINAL_DST", Knowledge::Open),
        ];
        targets.iter().map(cluster).chain(fixed).collect()
    }

    /// A DestinationRule's `tls`, or else the socket matches of automatic mTLS.
    fn secure(&self, cluster: &mut Value, target: &Target, is_in_mesh: bool) {
        let rule = self.mesh.store.destination_rules.get(&target.host).first();
        let subset = rule.and_then(|rule| rule.subsets.iter().find(|subset| subset.name == target.subset));
        let tls = subset
            .and_then(|subset| subset.traffic_policy.tls(target.port))
            .or_else(|| rule?.traffic_policy.tls(target.port));
        let socket = |sni: &str| {
            let context = compact(json!({"common_tls_context": {}, "sni": sni}));
            json!({"name": TLS_SOCKET, "typed_config": any("envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext", context)})
        };
        let mesh_sni = format!("outbound_.{}_.{}_.{}", target.port, target.subset, target.host);
        match tls.map(|tls| (tls.mode.as_deref().unwrap_or("DISABLE"), tls.sni.as_str())) {
            Some(("DISABLE", _)) => {}
            Some(("ISTIO_MUTUAL", "")) => cluster["transport_socket"] = socket(&mesh_sni),
            Some((_, sni)) => cluster["transport_socket"] = socket(sni),
            None if is_in_mesh && self.mesh.config.has_auto_mtls() && self.proxy.role != Role::Waypoint => {
                let raw = any("envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer", json!({}));
                cluster["transport_socket_matches"] = json!([
                    {"name": "tlsMode-istio", "match": {"tlsMode": "istio"}, "transport_socket": socket(&mesh_sni)},
                    {"name": "tlsMode-disabled", "match": {}, "transport_socket": {"name": "envoy.transport_sockets.raw_buffer", "typed_config": raw}},
                ]);
            }
            None => {}
        }
    }
}

/// The hosts and ports in a match block.
fn mentioned(matches: &crate::manifest::Match) -> Vec<String> {
    let listener =
        matches.listener.iter().flat_map(|l| [l.name.clone(), l.port_number.to_string(), l.filter_chain.sni.clone()]);
    let routes = matches.route_configuration.iter();
    let routes = routes
        .flat_map(|r| [r.name.clone(), r.port_number.to_string(), r.vhost.name.clone(), r.vhost.domain_name.clone()]);
    let cluster = matches.cluster.iter().flat_map(|c| [c.name.clone(), c.port_number.to_string(), c.service.clone()]);
    listener
        .chain(routes)
        .chain(cluster)
        .flat_map(|field| field.split(['|', ':', '_']).map(str::to_owned).collect::<Vec<_>>())
        .collect()
}
