//! The gateway at which a connection from outside enters (NW4).

use std::net::IpAddr;

use chainproof_planner::config::Peer;
use chainproof_planner::{OnPort, gateway_servers};
use chainproof_resources::{Server, TlsMode, host_matches};

use crate::walk::Walk;
use crate::{Dataplane, Destination, Leg, Network, Pod, Preference, Refusal};

/// How well a server suits a connection, the weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    is_public: bool,
    /// The length of its longest pattern that covers the host. An exact name outranks them all.
    host: Option<usize>,
    routes_host: bool,
}

impl Network<'_> {
    /// The first leg of a connection from outside the cluster. Public DNS is taken to lead each host to the gateway
    /// that serves it.
    pub fn enter(&self, host: &str, port: u16, from: Option<IpAddr>, preference: &Preference) -> Leg {
        let mut offers = Vec::new();
        for pod in self.pods() {
            let Dataplane::Gateway(proxy) = &pod.dataplane else { continue };
            // A server may name the pod's port in place of the Service's.
            let targets = self.target_ports(pod, port);
            let is_on_port = |served: &OnPort| served.server.port == port || targets.contains(&served.port);
            for served in gateway_servers(self.mesh, proxy).into_iter().filter(is_on_port) {
                offers.push((self.fit(pod, served.server, host), Destination::of_pod(pod, served.port)));
            }
        }
        let best = offers.iter().map(|(fit, _)| *fit).max();
        let gateways = offers.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, gateway)| gateway).collect();
        let Some(picked) = preference.pick(gateways, |gateway| gateway.place.name()) else {
            return Refusal::NoGateway { port }.into();
        };
        let source = Peer { ip: from, ..Peer::default() };
        Walk { network: self, source: &source, preference }.plain(picked.chosen).among(picked.others)
    }

    /// The ports of the pod that this port of its Services leads to.
    fn target_ports(&self, pod: &Pod, port: u16) -> Vec<u16> {
        self.served_ports(pod).filter(|served| served.declared.number == port).map(|served| served.target).collect()
    }

    fn fit(&self, pod: &Pod, server: &Server, host: &str) -> Fit {
        let covering = server.scoped_hosts().filter(|(_, pattern)| host_matches(&pattern.to_ascii_lowercase(), host));
        let mut routed = self.mesh.store.routes_by_gateway.get(&server.gateway).iter().flat_map(|routes| &routes.hosts);
        Fit {
            is_public: pod.faces_outside(server),
            host: covering.map(|(_, pattern)| if pattern.starts_with('*') { pattern.len() } else { usize::MAX }).max(),
            routes_host: routed.any(|pattern| host_matches(pattern, host)),
        }
    }
}

impl Pod {
    /// Whether a server of this gateway is for clients outside the mesh. An egress gateway's is not, nor is one that
    /// takes only the mesh's own mTLS.
    pub fn faces_outside(&self, server: &Server) -> bool {
        let is_egress = self.labels.values().chain([&self.id]).any(|name| name.contains("egress"));
        !is_egress && !matches!(server.tls_mode(), Some(TlsMode::IstioMutual | TlsMode::AutoPassthrough))
    }
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::testing::resource;

    use crate::testing::{deployment, first_leg};

    fn gateway(name: &str, hosts: &str) -> String {
        let id = format!("istio-system/{name}");
        let server = format!("{{port: {{number: 80, name: http, protocol: HTTP}}, hosts: {hosts}}}");
        deployment(&id, &format!("labels: {{istio: {name}}}"))
            + &resource(
                "Service",
                &id,
                &format!("selector: {{istio: {name}}}, ports: [{{port: 80, targetPort: 8080}}]"),
            )
            + &resource("Gateway", &id, &format!("selector: {{istio: {name}}}, servers: [{server}]"))
    }

    #[test]
    fn a_request_enters_at_the_public_gateway_that_names_its_host_most_exactly() {
        let gateways = [
            gateway("any-ingress", "['*.example.com']"),
            gateway("shop-ingress", "[shop.example.com]"),
            gateway("egress", "[shop.example.com, api.example.com]"),
        ];
        for (target, leg) in [
            ("shop.example.com:80", "-> gateway istio-system/shop-ingress for istio-system/shop-ingress:8080"),
            ("api.example.com:80", "-> gateway istio-system/any-ingress for istio-system/any-ingress:8080"),
            ("shop.example.com:443", "x no gateway of the input serves port 443"),
        ] {
            assert_eq!(first_leg(&gateways.concat(), "outside", target), leg);
        }
    }
}
