//! HBONE, the tunnel of ambient mode: HTTP/2 CONNECT under the mesh's mTLS (WP1, WP7 to WP9).
//!
//! A tunnel ends at the listener `connect_terminate`, which passes what is inside to the internal listener
//! `main_internal`. An endpoint behind a tunnel leads to the internal listener `connect_originate`, which starts one.

pub mod listeners;
mod state;
#[cfg(test)]
mod tests;

use chainproof_resources::Context;
use chainproof_xds::proto::{compact, object};
use serde_json::{Value, json};
pub use state::{client_identity_header, keep_destination, upstream_peer};

use super::{ClusterBatch, Generated, clusters, tls};
use crate::select::{Knowledge, Selection};

/// The two tunnels of a connection to another network. Each names a listener and its cluster.
pub const INNER: &str = "inner_connect_originate";
pub const OUTER: &str = "outer_connect_originate";

/// Lets a sidecar or a gateway of an ambient mesh start tunnels. No patch reaches what this adds (P27).
pub fn add_origination(selection: &Selection, context: Context, generated: &mut Generated) {
    if !selection.mesh.install.is_ambient {
        return;
    }
    generated.unpatched_listeners.push(listeners::originate(selection, context, Knowledge::Open).listener);
    if !selection.proxy.is_set("DISABLE_HBONE_SEND") {
        let cluster = clusters::tunnels::originate(selection, Knowledge::Open);
        generated.clusters.push(ClusterBatch { clusters: vec![cluster], context: None });
    }
}

/// The `CommonTlsContext` of both ends. It takes a peer of a trusted domain, or one whose identity starts with `also`.
pub fn tls_context(selection: &Selection, also: Option<String>) -> Value {
    let domains = selection.mesh.config.accepted_trust_domains().map(|domain| format!("spiffe://{domain}/"));
    let names = domains.chain(also).map(|prefix| json!({"san_type": "URI", "matcher": {"prefix": prefix}}));
    let checks = compact(object([("match_typed_subject_alt_names", names.collect())]));
    object([
        ("tls_params", json!({"tls_minimum_protocol_version": "TLSv1_3", "tls_maximum_protocol_version": "TLSv1_3"})),
        ("tls_certificate_sds_secret_configs", vec![tls::workload_certificate()].into()),
        ("combined_validation_context", tls::combined_validation(checks, tls::mesh_root())),
        ("alpn_protocols", json!(["h2"])),
    ])
}

/// Whether an annotation of the waypoint's pod asks it to name each client in `x-forwarded-client-cert` (B16).
pub fn forwards_client_identity(selection: &Selection) -> bool {
    let pod = || selection.mesh.pod_of(selection.proxy);
    let annotation = || pod()?.annotations.get("ambient.istio.io/xfcc-include-client-identity");
    selection.dialect().waypoint_client_identity && annotation().is_some_and(|value| value.eq_ignore_ascii_case("true"))
}
