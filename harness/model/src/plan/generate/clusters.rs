//! The clusters for the services that a proxy can reach.

use std::collections::BTreeSet;

use chainproof_xds::proto::{any, compact, items};
use serde_json::{Value, json};

use super::{Cluster, Generated, Routes};
use crate::config::Role;
use crate::manifest::{Destination, Service, TargetKind};
use crate::names::TLS_SOCKET;
use crate::plan::select::{Knowledge, Selection};

pub(super) const PASSTHROUGH: &str = "PassthroughCluster";
pub(super) const BLACK_HOLE: &str = "BlackHoleCluster";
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

pub(super) fn destination_cluster(selection: &Selection, to: &Destination, listener_port: u16) -> String {
    cluster_for(selection, &to.host, to.port.as_ref().map(|port| port.number), &to.subset, listener_port)
}

/// The cluster's name.
pub fn cluster_for(selection: &Selection, host: &str, port: Option<u16>, subset: &str, listener_port: u16) -> String {
    let only_port = || match &selection.mesh.store.services_by_host.get(host).first()?.ports[..] {
        [only] => Some(only.number),
        _ => None,
    };
    let target = Target {
        host: host.to_owned(),
        port: port.or_else(only_port).unwrap_or(listener_port),
        subset: subset.to_owned(),
    };
    cluster_name(selection, &target)
}

fn cluster_name(selection: &Selection, Target { host, port, subset }: &Target) -> String {
    match (selection.proxy.role, subset.as_str()) {
        (Role::Waypoint, "") => format!("inbound-vip|{port}|http|{host}"),
        (Role::Waypoint, _) => format!("inbound-vip|{port}|http/{subset}|{host}"),
        _ => format!("outbound|{port}|{subset}|{host}"),
    }
}

/// One for each port and subset, and one for each destination that the input has no service for.
pub(super) fn outbound_clusters<'a>(
    selection: &Selection,
    generated: &Generated,
    ports: impl IntoIterator<Item = (&'a Service, u16)>,
) -> Vec<Cluster> {
    let store = &selection.mesh.store;
    let mut targets = destinations(generated);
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
            &cluster_name(selection, target),
            "EDS",
            if service.is_some() { Knowledge::Open } else { Knowledge::Assumed },
        );
        secure(selection, &mut cluster.body, target, service.is_none_or(|service| service.kind == TargetKind::Service));
        cluster
    };
    let fixed = [
        plain_cluster(BLACK_HOLE, "STATIC", Knowledge::Open),
        plain_cluster(PASSTHROUGH, "ORIGINAL_DST", Knowledge::Open),
    ];
    targets.iter().map(cluster).chain(fixed).collect()
}

/// A DestinationRule's `tls`, or else the socket matches of automatic mTLS.
fn secure(selection: &Selection, cluster: &mut Value, target: &Target, is_in_mesh: bool) {
    let rule = selection.mesh.store.destination_rules.get(&target.host).first();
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
        None if is_in_mesh && selection.mesh.config.has_auto_mtls() && selection.proxy.role != Role::Waypoint => {
            let raw = any("envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer", json!({}));
            cluster["transport_socket_matches"] = json!([
                {"name": "tlsMode-istio", "match": {"tlsMode": "istio"}, "transport_socket": socket(&mesh_sni)},
                {"name": "tlsMode-disabled", "match": {}, "transport_socket": {"name": "envoy.transport_sockets.raw_buffer", "typed_config": raw}},
            ]);
        }
        None => {}
    }
}

/// The services' clusters that some route or filter leads to.
fn destinations(generated: &Generated) -> BTreeSet<Target> {
    let listeners = generated.listeners.iter().flat_map(|batch| &batch.listeners);
    let chains = listeners.flat_map(|sited| &sited.listener.chains);
    let configs: Vec<_> = chains.flat_map(|chain| chain.all_filters()).map(|(_, filter)| filter.config()).collect();
    let mut configurations: Vec<_> = configs.iter().map(|config| &config["route_config"]).collect();
    for routes in &generated.routes {
        match routes {
            Routes::Plain(_, body) => configurations.push(body),
            Routes::Scoped { scopes, .. } => configurations.extend(scopes.iter().map(|(_, body)| body)),
        }
    }
    let mut names = Vec::new();
    for config in &configs {
        let grpc = &config["grpc_service"]["envoy_grpc"]["cluster_name"];
        names.extend([&config["cluster"], grpc, &config["http_service"]["server_uri"]["cluster"]]);
    }
    let hosts = configurations.into_iter().flat_map(|configuration| items(&configuration["virtual_hosts"]));
    for action in hosts.flat_map(|host| items(&host["routes"])).map(|route| &route["route"]) {
        names.push(&action["cluster"]);
        names.extend(items(&action["weighted_clusters"]["clusters"]).iter().map(|weighted| &weighted["name"]));
    }
    names.into_iter().filter_map(|name| Target::named(name.as_str()?)).collect()
}

impl Target {
    /// The reverse of [`cluster_name`].
    fn named(cluster: &str) -> Option<Self> {
        let (port, subset, host) = match cluster.splitn(4, '|').collect::<Vec<_>>()[..] {
            ["outbound", port, subset, host] => (port, subset, host),
            ["inbound-vip", port, protocol, host] => (port, protocol.strip_prefix("http/").unwrap_or_default(), host),
            _ => return None,
        };
        Some(Self { host: host.to_owned(), port: port.parse().ok()?, subset: subset.to_owned() })
    }
}
