//! Typed views of the messages that are read most often.
//!
//! A view borrows JSON in the normal form of [`crate::proto`], so it costs nothing, and a field that is not set reads
//! as empty.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use crate::proto::{self, field, items, text};

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().map(text)
}

#[derive(Clone, Copy)]
pub struct RouteConfiguration<'a>(pub &'a Value);

impl<'a> RouteConfiguration<'a> {
    pub fn name(self) -> &'a str {
        text(field(self.0, "name"))
    }

    pub fn virtual_hosts(self) -> impl Iterator<Item = VirtualHost<'a>> {
        items(field(self.0, "virtual_hosts")).iter().map(VirtualHost)
    }
}

#[derive(Clone, Copy)]
pub struct VirtualHost<'a>(pub &'a Value);

impl<'a> VirtualHost<'a> {
    pub fn name(self) -> &'a str {
        text(field(self.0, "name"))
    }

    pub fn domains(self) -> impl Iterator<Item = &'a str> {
        texts(field(self.0, "domains"))
    }

    /// In the order in which Envoy tries them.
    pub fn routes(self) -> impl Iterator<Item = Route<'a>> {
        items(field(self.0, "routes")).iter().map(Route)
    }
}

#[derive(Clone, Copy)]
pub struct Route<'a>(pub &'a Value);

/// What a route does with a request.
pub enum Destination<'a> {
    Cluster(&'a str),
    Weighted(Vec<WeightedCluster<'a>>),
    /// The cluster that this header of the request names.
    ClusterHeader(&'a str),
    Redirect(&'a Value),
    DirectResponse(&'a Value),
}

impl<'a> Route<'a> {
    pub fn name(self) -> &'a str {
        text(field(self.0, "name"))
    }

    /// Its `match`.
    pub fn matches(self) -> &'a Value {
        field(self.0, "match")
    }

    pub fn is_catch_all(self) -> bool {
        let matches = self.matches();
        let takes_any_path = matches["prefix"] == "/" || matches["safe_regex"]["regex"] == ".*";
        let conditions = ["headers", "query_parameters", "dynamic_metadata", "runtime_fraction", "grpc", "tls_context"];
        takes_any_path && conditions.iter().all(|field| matches[field].is_null())
    }

    /// Its `route`, which is null unless it forwards requests.
    pub fn forwarding(self) -> &'a Value {
        field(self.0, "route")
    }

    pub fn destination(self) -> Destination<'a> {
        if let Some(reply) = self.0.get("direct_response") {
            return Destination::DirectResponse(reply);
        }
        if let Some(redirect) = self.0.get("redirect") {
            return Destination::Redirect(redirect);
        }
        let forwarding = self.forwarding();
        match (items(&forwarding["weighted_clusters"]["clusters"]), forwarding["cluster_header"].as_str()) {
            ([], Some(header)) => Destination::ClusterHeader(header),
            ([], None) => Destination::Cluster(text(&forwarding["cluster"])),
            (weighted, _) => Destination::Weighted(weighted.iter().map(WeightedCluster).collect()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct WeightedCluster<'a>(pub &'a Value);

impl<'a> WeightedCluster<'a> {
    pub fn name(self) -> &'a str {
        text(field(self.0, "name"))
    }

    pub fn weight(self) -> Option<u64> {
        field(self.0, "weight").as_u64()
    }
}

#[derive(Clone, Copy)]
pub struct Cluster<'a>(pub &'a Value);

impl<'a> Cluster<'a> {
    pub fn name(self) -> &'a str {
        text(field(self.0, "name"))
    }

    /// Its `type`, such as `EDS` or `STRICT_DNS`.
    pub fn discovery_type(self) -> &'a str {
        text(field(self.0, "type"))
    }

    /// The name by which it asks the control plane for its endpoints, if it does.
    pub fn eds_name(self) -> Option<&'a str> {
        let eds = field(self.0, "eds_cluster_config");
        let asks_ads = self.discovery_type() == "EDS" && field(eds, "eds_config").get("ads").is_some();
        asks_ads.then(|| field(eds, "service_name").as_str().unwrap_or(self.name()))
    }
}

/// A `ClusterLoadAssignment`.
#[derive(Clone, Copy)]
pub struct LoadAssignment<'a>(pub &'a Value);

impl<'a> LoadAssignment<'a> {
    pub fn name(self) -> &'a str {
        text(field(self.0, "cluster_name"))
    }

    /// Its `LocalityLbEndpoints`.
    pub fn groups(self) -> &'a [Value] {
        items(field(self.0, "endpoints"))
    }

    pub fn is_empty(self) -> bool {
        self.groups().iter().all(|group| items(field(group, "lb_endpoints")).is_empty())
    }
}

/// A chain's `filter_chain_match`. A criterion that is not set admits every connection.
#[derive(Clone, Copy)]
pub struct ChainMatch<'a>(pub &'a Value);

impl<'a> ChainMatch<'a> {
    pub fn of_chain(chain: &'a Value) -> Self {
        Self(field(chain, "filter_chain_match"))
    }

    pub fn destination_port(self) -> Option<u16> {
        proto::port(field(self.0, "destination_port"))
    }

    /// Its `prefix_ranges`.
    pub fn destination_ranges(self) -> impl Iterator<Item = CidrRange<'a>> {
        items(field(self.0, "prefix_ranges")).iter().map(CidrRange)
    }

    pub fn server_names(self) -> impl Iterator<Item = &'a str> {
        texts(field(self.0, "server_names"))
    }

    /// `tls` or `raw_buffer`.
    pub fn transport_protocol(self) -> Option<&'a str> {
        field(self.0, "transport_protocol").as_str()
    }

    pub fn application_protocols(self) -> impl Iterator<Item = &'a str> {
        texts(field(self.0, "application_protocols"))
    }

    /// Its `source_prefix_ranges`.
    pub fn source_ranges(self) -> impl Iterator<Item = CidrRange<'a>> {
        items(field(self.0, "source_prefix_ranges")).iter().map(CidrRange)
    }

    pub fn has_source_ports(self) -> bool {
        !items(field(self.0, "source_ports")).is_empty()
    }
}

#[derive(Clone, Copy)]
pub struct CidrRange<'a>(pub &'a Value);

impl CidrRange<'_> {
    pub fn address(self) -> Option<IpAddr> {
        text(field(self.0, "address_prefix")).parse().ok()
    }

    /// `None` if it is not valid.
    pub fn network(self) -> Option<IpNet> {
        let length = field(self.0, "prefix_len").as_u64().unwrap_or(0).try_into().ok()?;
        IpNet::new(self.address()?, length).ok()
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use serde_json::json;

    use super::*;
    use crate::proto::{CLUSTER, FILTER_CHAIN, ROUTE_CONFIGURATION, normalize};

    /// The descriptors drop a field that Envoy does not have, so a misspelt accessor finds nothing.
    fn normal(message: &str, value: Value) -> Value {
        normalize(message, &value, &|_| true).unwrap().value
    }

    #[test]
    fn a_route_configuration_leads_to_its_clusters() {
        let split = json!({"weightedClusters": {"clusters": [{"name": "v1", "weight": 9}, {"name": "v2"}]}});
        let host = json!({"name": "shop", "domains": ["a", "b"], "routes": [{"name": "all", "route": split}]});
        let table = normal(ROUTE_CONFIGURATION, json!({"virtualHosts": [host]}));

        let host = RouteConfiguration(&table).virtual_hosts().next().unwrap();
        assert_eq!((host.name(), host.domains().collect_vec()), ("shop", vec!["a", "b"]));
        let Destination::Weighted(clusters) = host.routes().next().unwrap().destination() else { panic!("no split") };
        let weights = clusters.iter().map(|cluster| (cluster.name(), cluster.weight())).collect_vec();
        assert_eq!(weights, [("v1", Some(9)), ("v2", None)]);
    }

    #[test]
    fn a_cluster_has_a_name_and_a_type() {
        let cluster = normal(CLUSTER, json!({"name": "pay", "type": "EDS"}));
        assert_eq!((Cluster(&cluster).name(), Cluster(&cluster).discovery_type()), ("pay", "EDS"));
    }

    #[test]
    fn a_criterion_that_is_not_set_is_empty() {
        let written = json!({"destinationPort": 443, "prefixRanges": [{"addressPrefix": "10.0.0.0", "prefixLen": 8}]});
        let chain = normal(FILTER_CHAIN, json!({"filterChainMatch": written}));

        let criteria = ChainMatch::of_chain(&chain);
        assert_eq!(criteria.destination_port(), Some(443));
        assert_eq!(criteria.destination_ranges().next().unwrap().network(), "10.0.0.0/8".parse().ok());
        assert_eq!((criteria.transport_protocol(), criteria.server_names().count()), (None, 0));
    }
}
