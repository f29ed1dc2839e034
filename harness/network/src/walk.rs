//! Follows a connection through Services and traffic capture, to the next proxy or to its end (NW2, NW3).

use std::sync::Arc;

use chainproof_mesh::{Proxy, attachment};
use chainproof_planner::config::Peer;
use chainproof_resources::Service;

use crate::capture::{captures_inbound, captures_outbound};
use crate::leg::Picked;
use crate::{
    Dataplane, Destination, End, Entrance, Leg, Network, Place, Pod, Preference, Refusal, Server, Side, TlsUse,
    ZtunnelHop, ztunnel,
};

/// Who sends a connection, and which of several endpoints it takes.
#[derive(Clone, Copy)]
pub(crate) struct Walk<'a, 'm> {
    pub network: &'a Network<'m>,
    /// Its identity is shown only in a tunnel.
    pub source: &'a Peer,
    pub preference: &'a Preference,
}

impl Network<'_> {
    /// The first leg of a connection that an application makes.
    pub fn leave_pod(&self, client: &Arc<Pod>, host: &str, port: u16, preference: &Preference) -> Leg {
        let records = match self.resolve(client, host, port) {
            Ok(records) => records,
            Err(refusal) => return refusal.into(),
        };
        let Some(Picked { chosen, others }) = preference.pick(records, |record| record.place.name()) else {
            return Refusal::NoEndpoint { service: host.to_owned(), port }.into();
        };
        let walk = Walk { network: self, source: &client.peer(), preference };
        let leg = match &client.dataplane {
            Dataplane::Sidecar { outbound, .. } if captures_outbound(client, outbound, chosen.address) => {
                walk.to_proxy(client, outbound, chosen, false)
            }
            Dataplane::Ambient => ztunnel::send(walk, client, chosen),
            _ => walk.plain(chosen),
        };
        leg.among(others)
    }
}

impl Walk<'_, '_> {
    /// A connection that the network carries as it is.
    pub fn plain(self, to: Destination) -> Leg {
        match &to.place {
            Place::Service(service) if service.is_kubernetes() => self.balance(service, to.port(), Self::plain),
            Place::Pod(pod) => self.arrive(&pod.clone(), to),
            _ => self.to_server(to),
        }
    }

    /// Picks one of a service's endpoints, as kube-proxy or ztunnel does.
    pub fn balance(self, service: &Service, port: u16, onward: impl FnOnce(Self, Destination) -> Leg) -> Leg {
        let Some(declared) = service.port(port) else {
            return Refusal::NoSuchPort { service: service.host.clone(), port }.into();
        };
        let mut backends = self.network.backends(service, declared);
        // No packet is translated twice, so an endpoint with a Service's address leads nowhere.
        backends.retain(|backend| !service.is_kubernetes() || !matches!(backend.place, Place::Service(_)));
        match self.preference.pick(backends, |backend| backend.place.name()) {
            Some(Picked { chosen, others }) => onward(self, chosen).among(others),
            None => Refusal::NoEndpoint { service: service.host.clone(), port }.into(),
        }
    }

    fn arrive(self, pod: &Arc<Pod>, to: Destination) -> Leg {
        match &pod.dataplane {
            Dataplane::Sidecar { inbound, .. }
                if captures_inbound(pod, inbound, to.port()) || self.listens_itself(inbound, to.port()) =>
            {
                self.to_proxy(pod, inbound, to, false)
            }
            Dataplane::Gateway(proxy) | Dataplane::Waypoint(proxy) => self.to_proxy(pod, proxy, to, false),
            Dataplane::Ambient => self.through_ztunnel(pod, to, false),
            Dataplane::Sidecar { .. } | Dataplane::None => self.to_server(to),
        }
    }

    /// A sidecar that captures nothing binds the ports of its Sidecar's `ingress`.
    fn listens_itself(self, proxy: &Proxy, port: u16) -> bool {
        let ingress = attachment::sidecar(self.network.mesh, proxy).into_iter().flat_map(|sidecar| &sidecar.ingress);
        proxy.interception_mode() == "NONE" && ingress.filter_map(|one| one.port.as_ref()).any(|own| own.number == port)
    }

    /// An HBONE tunnel for `to`, which ends at `end`: that pod itself, or its waypoint.
    pub fn tunnel(self, end: &Arc<Pod>, to: Destination) -> Leg {
        match &end.dataplane {
            Dataplane::Ambient => self.through_ztunnel(end, to, true),
            Dataplane::Waypoint(proxy) => self.to_proxy(end, proxy, to, true),
            Dataplane::Sidecar { inbound, .. } if end.takes_tunnels() => self.to_proxy(end, inbound, to, true),
            _ => Refusal::NoTunnel { pod: end.id.clone() }.into(),
        }
    }

    /// Who the other end sees.
    fn shown(self, is_tunnelled: bool) -> Peer {
        if is_tunnelled { self.source.clone() } else { Peer { ip: self.source.ip, ..Peer::default() } }
    }

    fn through_ztunnel(self, pod: &Arc<Pod>, to: Destination, is_tunnelled: bool) -> Leg {
        let leg = match ztunnel::admit(self.network.mesh, pod, &self.shown(is_tunnelled), to.port()) {
            Ok(()) => self.to_server(to),
            Err(refusal) => refusal.into(),
        };
        leg.behind(ZtunnelHop { pod: pod.clone(), side: Side::Server, is_tunnelled })
    }

    fn to_proxy(self, pod: &Arc<Pod>, proxy: &Proxy, destination: Destination, is_tunnelled: bool) -> Leg {
        let source = self.shown(is_tunnelled);
        End::Proxy(Entrance { pod: pod.clone(), proxy: proxy.clone(), destination, source, is_tunnelled }).into()
    }

    pub fn to_server(self, at: Destination) -> Leg {
        let declares_tls = |pod, port| {
            self.network.served_ports(pod).any(|served| served.target == port && served.declared.protocol.is_tls())
        };
        let tls = match (&at.place, at.port()) {
            (Place::Pod(pod), port) if declares_tls(pod, port) => TlsUse::Always,
            (Place::Unseen(_), _) => TlsUse::AnyKind,
            (Place::Outside(_) | Place::Service(_), 80) => TlsUse::Never,
            (Place::Outside(_) | Place::Service(_), 443) => TlsUse::Always,
            _ => TlsUse::AsAsked,
        };
        End::Server(Server { at, tls }).into()
    }
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::testing::resource;

    use crate::testing::{deployment, first_leg};

    #[test]
    fn a_connection_comes_to_whatever_stands_in_front_of_the_pod() {
        for (client, target, leg) in [
            ("shop/web", "cart:80", "-> sidecar-outbound shop/web for cart.shop.svc.cluster.local:80"),
            ("old/cron", "cart.shop:80", "-> sidecar-inbound shop/cart for shop/cart:8080"),
            ("old/cron", "ledger.pay:9090", "-> ztunnel pay/ledger -> pay/ledger:9090"),
            ("old/cron", "files:80", "-> old/files:8080"),
        ] {
            assert_eq!(first_leg("", client, target), leg);
        }
    }

    #[test]
    fn a_service_leads_to_its_pods_or_to_an_assumed_one() {
        let service = |id| resource("Service", id, "selector: {tier: back}, ports: [{port: 80}]");
        let pods = ["old/b", "old/a"].map(|id| deployment(id, "labels: {tier: back}")).concat();
        for (more, target, leg) in [
            (service("old/back") + &pods, "back:80", "-> old/a:80 or old/b"),
            (service("old/back"), "back:80", "x back.old.svc.cluster.local has no endpoint on port 80"),
            (service("far/back"), "back.far:80", "-> sidecar-inbound far/back for far/back:80"),
        ] {
            assert_eq!(first_leg(&more, "old/cron", target), leg);
        }
    }
}
