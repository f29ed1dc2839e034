//! The endpoint that each of a proxy's clusters connects to, and where that connection comes next (NW3).

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use chainproof_mesh::{Proxy, Role};
use chainproof_planner::config::Config;
use chainproof_planner::port_mtls;
use chainproof_resources::MtlsMode;
use chainproof_resources::names::{ORIGINAL_DESTINATION, TUNNEL_START};
use chainproof_xds::proto::{self, items, text};
use chainproof_xds::view::{Cluster, LoadAssignment};
use serde_json::{Value, json};

use crate::leg::Picked;
use crate::walk::Walk;
use crate::{Dataplane, Destination, Entrance, Leg, Network, Place, Pod, Preference, Refusal};

const SOCKET_MATCH: &str = "envoy.transport_socket_match";

/// One endpoint of a cluster.
#[derive(Clone)]
pub struct Exit {
    /// The labels by which the cluster picks its transport socket for it.
    pub socket_labels: Value,
    target: Target,
    alternatives: Vec<String>,
}

#[derive(Clone)]
enum Target {
    Socket(Destination),
    /// It ends at `waypoint`, or else at the destination's own pod.
    Tunnel {
        to: Destination,
        waypoint: Option<Arc<Pod>>,
    },
    /// The address that the client dialled, perhaps on another port.
    Dialled {
        port: Option<u16>,
    },
    /// The same, through a tunnel.
    DialledByTunnel,
    /// A loopback address or a Unix socket.
    OwnPod {
        port: Option<u16>,
    },
}

impl Target {
    /// The workload behind it, by which one of a cluster's endpoints is picked.
    fn name(&self) -> &str {
        match self {
            Self::Tunnel { waypoint: Some(waypoint), .. } => &waypoint.id,
            Self::Socket(to) | Self::Tunnel { to, .. } => to.place.name(),
            Self::Dialled { .. } | Self::DialledByTunnel | Self::OwnPod { .. } => "",
        }
    }
}

impl From<Target> for Exit {
    fn from(target: Target) -> Self {
        Self { socket_labels: Value::Null, target, alternatives: Vec::new() }
    }
}

impl Network<'_> {
    /// The endpoint to take in each of a proxy's clusters, by the cluster's name. One that has none is left out.
    pub fn exits(&self, pod: &Pod, config: &Config, preference: &Preference) -> HashMap<String, Exit> {
        let assignments: HashMap<_, _> = config.endpoints.iter().map(|one| (LoadAssignment(one).name(), one)).collect();
        let exit = |cluster: Cluster| {
            if cluster.discovery_type() == "ORIGINAL_DST" || cluster.0.get("cluster_type").is_some() {
                let port = proto::port(&cluster.0["original_dst_lb_config"]["upstream_port_override"]);
                return Some(Target::Dialled { port }.into());
            }
            let discovered = cluster.eds_name().and_then(|name| assignments.get(name).copied());
            let members = self.members(pod, LoadAssignment(discovered.unwrap_or(&cluster.0["load_assignment"])));
            match preference.pick(members, |member| member.target.name()) {
                Some(Picked { chosen, others }) => Some(Exit { alternatives: others, ..chosen }),
                None if discovered.is_none() || config.empty_clusters.contains(cluster.name()) => None,
                None => Some(self.assumed_member(cluster)),
            }
        };
        config
            .clusters
            .iter()
            .map(Cluster)
            .filter_map(|cluster| Some((cluster.name().to_owned(), exit(cluster)?)))
            .collect()
    }

    /// Those of the first priority that has any.
    fn members(&self, pod: &Pod, assignment: LoadAssignment) -> Vec<Exit> {
        let priority = |group: &Value| group["priority"].as_u64().unwrap_or_default();
        let groups = || assignment.groups().iter().filter(|group| !items(&group["lb_endpoints"]).is_empty());
        let first = groups().map(priority).min();
        let members =
            groups().filter(|group| Some(priority(group)) == first).flat_map(|group| items(&group["lb_endpoints"]));
        let exit = |member: &Value| {
            let socket_labels = member["metadata"]["filter_metadata"][SOCKET_MATCH].clone();
            Some(Exit { socket_labels, ..self.target_of(pod, member)?.into() })
        };
        members.filter(|member| member["health_status"] != "DRAINING").filter_map(exit).collect()
    }

    /// `None` for a name that does not resolve.
    fn target_of(&self, pod: &Pod, member: &Value) -> Option<Target> {
        let address = &member["endpoint"]["address"];
        let metadata = &member["metadata"]["filter_metadata"];
        // The label for telemetry starts with the workload and its namespace.
        let namespace = text(&metadata["istio"]["workload"]).split(';').nth(1).unwrap_or_default();
        if address["envoy_internal_address"]["server_listener_name"] == TUNNEL_START {
            return Some(self.tunnel_target(&metadata[ORIGINAL_DESTINATION], namespace));
        }
        let host = text(&address["socket_address"]["address"]);
        let Some(port) = proto::port(&address["socket_address"]["port_value"]) else {
            return Some(Target::OwnPod { port: None });
        };
        let to = match host.parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() || ip == Proxy::SOME_ADDRESS => {
                return Some(Target::OwnPod { port: Some(port) });
            }
            Ok(ip) => self.locate((ip, port).into(), namespace),
            Err(_) if host == "localhost" => return Some(Target::OwnPod { port: Some(port) }),
            Err(_) => self.resolve_name(host, &pod.namespace, port).ok()?.into_iter().next()?,
        };
        Some(Target::Socket(match to.place {
            // It takes the mesh's mTLS, so it has a proxy.
            Place::Outside(name) if metadata[SOCKET_MATCH]["tlsMode"] == "istio" => Destination::unseen(&name, port),
            _ => to,
        }))
    }

    fn tunnel_target(&self, addresses: &Value, namespace: &str) -> Target {
        let address = |key: &str| text(&addresses[key]).parse::<SocketAddr>().ok();
        let Some(local) = address("local") else { return Target::DialledByTunnel };
        match address("waypoint").map(|waypoint| self.locate(waypoint, namespace).place) {
            Some(Place::Pod(waypoint)) => {
                let to = self.locate_service(local).unwrap_or_else(|| self.locate(local, namespace));
                Target::Tunnel { to, waypoint: Some(waypoint) }
            }
            _ => Target::Tunnel { to: self.locate(local, namespace), waypoint: None },
        }
    }

    /// For a cluster whose pods the input does not show: the endpoint that such a pod would have.
    fn assumed_member(&self, cluster: Cluster) -> Exit {
        let parts: Vec<_> = cluster.name().split('|').collect();
        let host = parts.last().copied().unwrap_or_default();
        let number = parts.get(1).and_then(|port| port.parse().ok()).unwrap_or_default();
        let service = self.mesh.store.services_by_host.get(host).first();
        let to = match service.and_then(|service| Some((service, service.port(number)?))) {
            Some((service, port)) => self.assumed_backend(service, port.target),
            None => Destination::unseen(host, number),
        };
        let Place::Pod(pod) = &to.place else { return Target::Socket(to).into() };
        match pod.dataplane {
            Dataplane::Ambient => {
                Exit { socket_labels: json!({"tunnel": "http"}), ..Target::Tunnel { to, waypoint: None }.into() }
            }
            Dataplane::Sidecar { .. }
                if port_mtls(self.mesh, &pod.namespace, &pod.labels, to.port()) != MtlsMode::Disable =>
            {
                Exit { socket_labels: json!({"tlsMode": "istio"}), ..Target::Socket(to).into() }
            }
            _ => Target::Socket(to).into(),
        }
    }

    /// The leg of a connection that a proxy makes for the one that came in at `entrance`.
    pub fn leave_proxy(&self, entrance: &Entrance, exit: &Exit, preference: &Preference) -> Leg {
        let walk = Walk { network: self, source: &entrance.pod.peer(), preference };
        let dialled = &entrance.destination;
        let to_own_pod =
            |port: Option<u16>| walk.to_server(Destination::of_pod(&entrance.pod, port.unwrap_or(dialled.port())));
        let by_tunnel = |to: &Destination, waypoint: Option<&Arc<Pod>>| match (waypoint, &to.place) {
            (Some(end), _) | (None, Place::Pod(end)) => walk.tunnel(end, to.clone()),
            (None, Place::Service(service)) => Refusal::NoTunnel { pod: service.host.clone() }.into(),
            (None, Place::Outside(name) | Place::Unseen(name)) => walk.to_server(Destination::unseen(name, to.port())),
        };
        let is_inbound = entrance.proxy.role == Role::SidecarInbound;
        let leg = match &exit.target {
            Target::OwnPod { port } => to_own_pod(*port),
            Target::Dialled { port } if is_inbound => to_own_pod(*port),
            Target::Socket(to) if is_inbound && to.address.ip() == entrance.pod.address => to_own_pod(Some(to.port())),
            Target::Dialled { port } => walk.plain(dialled.on_port(port.unwrap_or(dialled.port()))),
            Target::Socket(to) => walk.plain(to.clone()),
            Target::Tunnel { to, waypoint } => by_tunnel(to, waypoint.as_ref()),
            Target::DialledByTunnel => by_tunnel(dialled, None),
        };
        leg.among(exit.alternatives.clone())
    }
}
