//! ztunnel's decisions, modelled from its source and from the control plane's (ZT1 to ZT4).

mod enforced;
mod policy;

use std::sync::Arc;

use chainproof_resources::Resolution;
pub use enforced::Enforced;
pub use policy::{admit, can_deny, needs_waypoint, policies, unseen};

use crate::walk::Walk;
use crate::{Destination, Leg, Place, Pod, Side, ZtunnelHop};

/// What is addressed to a service meets that service's waypoint and no other, and what is addressed to a pod meets
/// the pod's (ZT1).
pub(crate) fn send(walk: Walk, client: &Arc<Pod>, to: Destination) -> Leg {
    let leg = match (walk.network.waypoint_of(&to.place), &to.place) {
        (Some(waypoint), _) => walk.tunnel(&waypoint, to),
        (None, Place::Service(service)) if service.resolution != Resolution::None => {
            walk.balance(service, to.port(), to_workload)
        }
        (None, _) => to_workload(walk, to),
    };
    leg.behind(ZtunnelHop { pod: client.clone(), side: Side::Client, is_tunnelled: false })
}

/// ztunnel does not speak a sidecar's mTLS, so a pod that takes no tunnel gets plain text.
fn to_workload(walk: Walk, to: Destination) -> Leg {
    match &to.place {
        Place::Pod(pod) if pod.takes_tunnels() => walk.tunnel(&pod.clone(), to),
        _ => walk.plain(to),
    }
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::testing::resource;

    use crate::testing::{deployment, first_leg, labelled, waypoint};

    #[test]
    fn ztunnel_tunnels_only_to_a_pod_that_takes_tunnels() {
        for (target, leg) in [
            ("ledger:80", "-> ztunnel pay/till => ztunnel pay/ledger -> pay/ledger:8080"),
            ("cart.shop:80", "-> ztunnel pay/till => sidecar-inbound shop/cart for shop/cart:8080"),
            ("files.old:80", "-> ztunnel pay/till -> old/files:8080"),
            ("example.org:443", "-> ztunnel pay/till -> example.org:443"),
        ] {
            assert_eq!(first_leg("", "pay/till", target), leg);
        }
    }

    #[test]
    fn a_waypoint_is_met_only_by_what_is_addressed_to_its_user() {
        let service =
            |id, more| resource("Service", id, &format!("selector: {{app: bank}}, ports: [{{port: 80}}], {more}"));
        let by_gate = |document: String| labelled(&document, "istio.io/use-waypoint", "gate");
        let plain_pod = deployment("pay/bank", "");
        let using_pod = deployment("pay/bank", "labels: {app: bank, istio.io/use-waypoint: gate}");
        let straight = "=> ztunnel pay/bank -> pay/bank:80";
        for (service, pod, gate, leg) in [
            (
                by_gate(service("pay/bank", "")),
                &plain_pod,
                "service",
                "=> waypoint pay/gate for bank.pay.svc.cluster.local:80",
            ),
            (by_gate(service("pay/bank", "")), &plain_pod, "workload", straight),
            (service("pay/bank", ""), &using_pod, "all", straight),
            (service("pay/bank", "clusterIP: None"), &using_pod, "all", "=> waypoint pay/gate for pay/bank:80"),
        ] {
            let more = service + pod + &waypoint("pay/gate", gate);
            assert_eq!(first_leg(&more, "pay/till", "bank:80"), format!("-> ztunnel pay/till {leg}"));
            assert_eq!(first_leg(&more, "old/cron", "bank.pay:80"), "-> ztunnel pay/bank -> pay/bank:80");
        }
    }
}
