//! Where a waypoint sends a service's traffic, by its VirtualServices (WP4, WP5).

use std::collections::HashMap;

use chainproof_resources::{Destination, Labels, Service, StreamMatch, StreamRoute, VirtualService, Weighted};
use serde_json::Value;

use crate::generate::chain::to_cluster;
use crate::generate::routes::{RouteScope, http_routes, tcp_target};
use crate::generate::stream;
use crate::select::{Selection, WaypointTraffic};

pub struct Routing<'a> {
    pub selection: &'a Selection<'a>,
    traffic: &'a WaypointTraffic,
    served: HashMap<&'a str, &'a Service>,
}

impl<'a> Routing<'a> {
    pub fn new(selection: &'a Selection, traffic: &'a WaypointTraffic) -> Self {
        Self {
            selection,
            traffic,
            served: traffic.services.iter().map(|service| (&*service.host, &**service)).collect(),
        }
    }

    /// Those of the waypoint's namespace and of the service's.
    fn sources(&self, service: &'a Service) -> impl Iterator<Item = &'a VirtualService> + Clone {
        let egress = &self.traffic.scope.egress[0];
        let homes = [&self.selection.proxy.namespace, &service.namespace];
        let near = egress.routes_near(&service.host).into_iter().map(|place| &*egress.routes[place]);
        near.filter(move |routes| homes.contains(&&routes.namespace))
    }

    pub fn http_routes(&self, service: &'a Service, port: u16) -> Vec<Value> {
        let most = if self.selection.dialect().waypoint_joins_routes { usize::MAX } else { 1 };
        let cluster = |to: &Destination| self.cluster(to, port);
        // A waypoint cannot know its client's labels, so no match on them holds.
        let no_labels = Labels::new();
        let scope = RouteScope { labels: &no_labels, ..RouteScope::for_mesh(self.selection, port, &cluster) };
        let sources = self.sources(service).filter(|routes| !routes.http.is_empty()).take(most);
        sources.flat_map(|routes| http_routes(routes, &scope)).collect()
    }

    /// The fields of a TCP proxy, whose own cluster is `unrouted`. The first destination's rule counts for all.
    pub fn tcp_target(&self, service: &'a Service, port: u16, unrouted: &str) -> Value {
        let destinations = self.tcp_destinations(service, port);
        let (mut target, first) = match destinations.first() {
            None => (to_cluster(unrouted), Some(service)),
            Some(first) => (
                tcp_target(destinations, &|to: &Destination| self.cluster(to, port)),
                self.traffic.scope.service(&first.destination.host).map(|service| &**service),
            ),
        };
        if let Some(rule) = first.and_then(|service| self.selection.destination_rule(service)) {
            let subset = if let [only] = destinations { only.destination.subset.as_str() } else { "" };
            stream::add_policy(&mut target, rule, subset);
        }
        target
    }

    /// Those of the first TLS rule for exactly the service's name, or else of the first TCP rule.
    pub fn tcp_destinations(&self, service: &'a Service, port: u16) -> &'a [Weighted] {
        let is_met = |entry: &StreamMatch| {
            entry.is_for_mesh_port(port) && entry.source_labels.is_empty() && entry.source_namespace.is_empty()
        };
        let is_met_by_name = |entry: &StreamMatch| is_met(entry) && entry.sni_hosts == [service.host.as_str()];
        let takes = |rule: &StreamRoute, test: &dyn Fn(&StreamMatch) -> bool| {
            rule.r#match.is_empty() || rule.r#match.iter().any(test)
        };
        let tls = self.sources(service).flat_map(|routes| &routes.tls).filter(|rule| takes(rule, &is_met_by_name));
        let tcp = self.sources(service).flat_map(|routes| &routes.tcp).filter(|rule| takes(rule, &is_met));
        tls.chain(tcp).find(|rule| !rule.route.is_empty()).map_or(&[], |rule| &rule.route)
    }

    fn cluster(&self, to: &Destination, listener_port: u16) -> String {
        if to.host.is_empty() {
            return "UnknownService".to_owned();
        }
        let served = self.served.get(to.host.as_str()).copied();
        let service = self.traffic.scope.service(&to.host).map(|service| &**service).or(served);
        let port = to.port_number().or_else(|| service?.only_port()).unwrap_or(listener_port);
        if service.is_some() && served.is_none() {
            return format!("outbound|{port}|{}|{}", to.subset, to.host);
        }
        let is_tcp = service.and_then(|service| service.port(port)).is_some_and(|port| !port.protocol.may_be_http());
        let kind = if is_tcp { "tcp" } else { "http" };
        let separator = if to.subset.is_empty() { "" } else { "/" };
        format!("inbound-vip|{port}|{kind}{separator}{}|{}", to.subset, to.host)
    }
}
