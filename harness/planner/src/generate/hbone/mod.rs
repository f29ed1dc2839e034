//! HBONE, the tunnel of ambient mode: HTTP/2 CONNECT under the mesh's mTLS (WP1, WP7 to WP9).
//!
//! A tunnel ends at the listener `connect_terminate`, which passes what is inside to the internal listener
//! `main_internal`. An endpoint behind a tunnel leads to the internal listener `connect_originate`, which starts one.

pub mod listeners;
mod state;
#[cfg(test)]
mod tests;

use chainproof_resources::Context;
pub use state::{client_identity_header, keep_destination, upstream_peer};

use super::{ClusterBatch, Generated, clusters};
use crate::select::{Knowledge, Selection};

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

/// Whether an annotation of the waypoint's pod asks it to name each client in `x-forwarded-client-cert` (B16).
pub fn forwards_client_identity(selection: &Selection) -> bool {
    let pod = || selection.mesh.pod_of(selection.proxy);
    let annotation = || pod()?.annotations.get("ambient.istio.io/xfcc-include-client-identity");
    selection.dialect().waypoint_client_identity && annotation().is_some_and(|value| value.eq_ignore_ascii_case("true"))
}
