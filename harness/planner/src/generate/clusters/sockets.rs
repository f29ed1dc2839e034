//! Which transport socket a cluster uses for which endpoint (CL5).

use chainproof_mesh::Role;
use chainproof_resources::{ClientTls, ClientTlsMode, ProxyHeader, ProxyHeaderVersion};
use chainproof_xds::proto::{any, items_mut, object};
use serde_json::{Value, json};

use super::discovery::Discovery;
use super::fields::choice;
use super::upstream::Upstream;
use super::{client_tls, peers, tunnels};
use crate::generate::tls::raw_socket;
use crate::select::Selection;

/// Applies a DestinationRule's `tls`, or else automatic mTLS, which picks a socket for each endpoint.
pub fn secure(selection: &Selection, cluster: &mut Value, upstream: &Upstream) {
    let tls = settings(selection, cluster, upstream);
    let is_automatic = upstream.policy.tls.is_none() && tls.as_ref().is_some_and(|tls| !tls.is_originated());
    match tls.as_ref().and_then(|tls| client_tls::socket(selection, cluster, upstream, tls)) {
        None => {}
        // Such a cluster has no endpoints whose labels could be matched.
        Some(socket) if !is_automatic || cluster["type"] == Discovery::OriginalDestination.name() => {
            cluster["transport_socket"] = socket;
        }
        Some(socket) => {
            let choices = vec![
                choice("tlsMode-istio", json!({"tlsMode": "istio"}), socket),
                choice("tlsMode-disabled", json!({}), raw_socket()),
            ];
            cluster["transport_socket_matches"] = choices.into();
        }
    }
    if selection.mesh.install.is_ambient || selection.proxy.role == Role::Waypoint {
        tunnels::offer_tunnel(cluster, tls.as_ref());
    }
    if let Some(header) = upstream.policy.proxy_protocol {
        send_proxy_header(cluster, header);
    }
}

/// The rule's, completed for the mesh's own mTLS. `None` if there are none, and mTLS is not automatic here.
fn settings(selection: &Selection, cluster: &Value, upstream: &Upstream) -> Option<ClientTls> {
    let Some(stated) = upstream.policy.tls else {
        if !peers::accept_mtls(selection, upstream) {
            return None;
        }
        let automatic = for_mesh(selection, cluster, upstream, &ClientTls::default());
        return Some(with_mounted_certificate(selection, &automatic).unwrap_or(automatic));
    };
    Some(match (stated.mode, with_mounted_certificate(selection, stated)) {
        (ClientTlsMode::Mutual | ClientTlsMode::IstioMutual, Some(mounted)) => mounted,
        (ClientTlsMode::IstioMutual, None) => for_mesh(selection, cluster, upstream, stated),
        _ => stated.clone(),
    })
}

/// The mesh's mTLS asks for the cluster by name, and expects the service's identities, unless a rule says otherwise.
fn for_mesh(selection: &Selection, cluster: &Value, upstream: &Upstream, stated: &ClientTls) -> ClientTls {
    let mut tls = ClientTls { mode: ClientTlsMode::IstioMutual, ..stated.clone() };
    if tls.sni.is_empty() && !client_tls::is_forward_proxy(cluster) {
        tls.sni = upstream.sni_name();
    }
    if tls.subject_alt_names.is_empty() {
        tls.subject_alt_names = peers::identities(selection, upstream);
    }
    tls
}

/// A proxy whose node metadata names a client certificate uses that for all mutual TLS.
fn with_mounted_certificate(selection: &Selection, tls: &ClientTls) -> Option<ClientTls> {
    let path = |key: &str| selection.proxy.metadata.get(key).cloned().unwrap_or_default();
    let chain = Some(path("TLS_CLIENT_CERT_CHAIN")).filter(|chain| !chain.is_empty())?;
    Some(ClientTls {
        mode: ClientTlsMode::Mutual,
        client_certificate: chain,
        private_key: path("TLS_CLIENT_KEY"),
        ca_certificates: path("TLS_CLIENT_ROOT_CERT"),
        credential_name: String::new(),
        ca_crl: String::new(),
        ..tls.clone()
    })
}

/// Wraps each of the cluster's sockets.
pub fn send_proxy_header(cluster: &mut Value, header: ProxyHeader) {
    let wrap = |socket: &mut Value| {
        let config = if header.version == ProxyHeaderVersion::V2 { json!({"version": "V2"}) } else { json!({}) };
        let message = "envoy.extensions.transport_sockets.proxy_protocol.v3.ProxyProtocolUpstreamTransport";
        let config = any(message, object([("config", config), ("transport_socket", socket.take())]));
        *socket =
            object([("name", "envoy.transport_sockets.upstream_proxy_protocol".into()), ("typed_config", config)]);
    };
    if cluster.get("transport_socket").is_none() && cluster.get("transport_socket_matches").is_none() {
        cluster["transport_socket"] = tunnels::short_raw_socket();
    }
    if let Some(socket) = cluster.get_mut("transport_socket") {
        wrap(socket);
    }
    for choice in items_mut(cluster, "transport_socket_matches") {
        wrap(&mut choice["transport_socket"]);
    }
}
