//! What a sidecar of an ambient mesh does with the connections that come to it through a tunnel (WP7).

use chainproof_resources::names::WAYPOINT_MAIN;
use chainproof_resources::{Mode, MtlsMode};

use super::{TargetPort, Transport, Variant, chain, inspectors, variants};
use crate::generate::listener::{bare_listener, original_destination};
use crate::generate::telemetry::{self, Logged};
use crate::generate::{ClusterBatch, SitedListener, clusters, hbone};
use crate::select::{InboundTraffic, Listening, Selection};

pub fn listeners(selection: &Selection, traffic: &InboundTraffic) -> [SitedListener; 2] {
    [hbone::listeners::terminate(selection, traffic.knowledge), main_internal(selection, traffic)]
}

/// No patch reaches it.
pub fn cluster(selection: &Selection, traffic: &InboundTraffic) -> ClusterBatch {
    let cluster = clusters::tunnels::internal(selection, WAYPOINT_MAIN, WAYPOINT_MAIN, traffic.knowledge);
    ClusterBatch { clusters: vec![cluster], context: None }
}

/// The tunnel has done the mTLS, so each port has the chains that it would have without any.
fn main_internal(selection: &Selection, traffic: &InboundTraffic) -> SitedListener {
    let site = hbone::listeners::main_site(traffic.knowledge);
    let mut sited = bare_listener(&site, "", Vec::new());
    let open = traffic.ports.iter().filter(|(_, port)| port.listening != Listening::Reserved);
    let declared = open.map(|(&number, port)| TargetPort::declared(number, port));
    for target in declared.chain([TargetPort::catch_all(None)]) {
        for plain in variants(MtlsMode::Disable, target.protocol()) {
            let variant = Variant { transport: Transport::Tunnel, ..plain };
            let (chain, routes) = chain(selection, &site, variant, target, None);
            sited.push_chain(chain, routes);
        }
    }
    let listener = &mut sited.listener;
    listener.listener_filters = [original_destination()].into_iter().chain(inspectors(&listener.chains)).collect();
    listener.body["continue_on_listener_filters_timeout"] = true.into();
    telemetry::add_logs(&mut listener.body, selection, Mode::Server, Logged::Listener);
    sited
}
