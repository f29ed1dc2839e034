//! Which endpoints are reached through an HBONE tunnel, and how they are written (WP8, WP9).

use std::net::{IpAddr, SocketAddr};

use chainproof_mesh::Backend;
use chainproof_resources::names::{ORIGINAL_DESTINATION, TUNNEL_START};
use chainproof_xds::proto::compact;
use serde_json::{Value, json};

use super::name::Purpose;
use super::tls_mode::ISTIO_TLS;
use crate::select::Selection;

#[derive(Clone, Copy)]
pub struct Tunnel {
    /// The address that the CONNECT request asks for.
    pub destination: SocketAddr,
    /// Where the tunnel ends, if that is not the destination's own pod.
    pub waypoint: Option<SocketAddr>,
    /// Whether the cluster picks its socket for each endpoint. A waypoint's own has only the one.
    pub picks_socket: bool,
}

impl Tunnel {
    /// To a pod that takes one. All but a waypoint prefer the mTLS of a pod with a sidecar.
    pub fn to_pod(selection: &Selection, backend: Backend, purpose: Purpose) -> Option<Self> {
        let endpoint = backend.endpoint;
        let picks_socket = purpose != Purpose::Waypoint;
        let prefers_mtls = picks_socket && endpoint.tls_mode() == ISTIO_TLS;
        let ends_tunnels = endpoint.takes_tunnels() || chainproof_mesh::is_of_waypoint(&endpoint.labels);
        if !ends_tunnels || prefers_mtls || selection.proxy.is_set("DISABLE_HBONE_SEND") {
            return None;
        }
        Some(Self { destination: socket_address(backend)?, waypoint: None, picks_socket })
    }

    /// Has an `LbEndpoint` lead to the listener that starts tunnels, and tells that listener where to go.
    pub fn redirect(self, member: &mut Value) {
        let id = self.waypoint.unwrap_or(self.destination).to_string();
        member["endpoint"]["address"] =
            json!({"envoy_internal_address": {"server_listener_name": TUNNEL_START, "endpoint_id": id}});
        let metadata = &mut member["metadata"]["filter_metadata"];
        metadata[ORIGINAL_DESTINATION] = compact(json!({"local": self.destination, "waypoint": self.waypoint}));
        if self.picks_socket {
            metadata["envoy.transport_socket_match"] = json!({"tunnel": "http"});
        }
    }
}

pub fn socket_address(backend: Backend) -> Option<SocketAddr> {
    let address: IpAddr = backend.endpoint.address.parse().ok()?;
    Some((address, backend.port).into())
}
