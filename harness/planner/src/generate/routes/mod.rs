//! A VirtualService's rules as Envoy's routes (R3 to R9).

mod actions;
pub mod affinity;
mod matches;
mod policies;
#[cfg(test)]
mod tests;

use chainproof_mesh::Mesh;
use chainproof_resources::{ApplyTo, Destination, HttpMatch, HttpRoute, Labels, VirtualService, Weighted, selects};
use chainproof_xds::proto::{self, compact, object};
use chainproof_xds::view::Route;
use policies::Stickiness;
use serde_json::{Value, json};

use super::labels;
use crate::select::Selection;

/// The size that a direct response may have.
pub const MOST_DIRECT_BYTES: u32 = 1 << 20;

/// Where routes are built for.
pub struct RouteScope<'a> {
    pub selection: &'a Selection<'a>,
    /// Those that a match's `sourceLabels` are compared with.
    pub labels: &'a Labels,
    /// `mesh`, or the `<namespace>/<name>` of a server's Gateway.
    pub gateway: &'a str,
    /// The port that clients dial.
    pub port: u16,
    pub is_tls: bool,
    pub cluster: &'a dyn Fn(&Destination) -> String,
}

impl<'a> RouteScope<'a> {
    /// For a sidecar or a waypoint.
    pub fn for_mesh(selection: &'a Selection, port: u16, cluster: &'a dyn Fn(&Destination) -> String) -> Self {
        let labels = &selection.proxy.labels;
        Self { selection, labels, gateway: VirtualService::MESH, port, is_tls: false, cluster }
    }

    /// Whether a match is for this port, and for this gateway or, if it names none, this source (R3).
    fn takes(&self, entry: &HttpMatch) -> bool {
        let is_from_here = if entry.gateways.is_empty() {
            selects(&entry.source_labels, self.labels)
                && ["", self.selection.proxy.namespace.as_str()].contains(&entry.source_namespace.as_str())
        } else {
            entry.gateways.iter().any(|gateway| gateway == self.gateway)
        };
        is_from_here && entry.port.is_none_or(|only| only == 0 || only == self.port)
    }
}

/// No cluster has the name that a destination with no host gets.
fn cluster_of(to: &Destination, name: &dyn Fn(&Destination) -> String) -> String {
    if to.host.is_empty() { "UnknownService".to_owned() } else { name(to) }
}

pub fn route_configuration(name: &str, hosts: Vec<Value>) -> Value {
    object([
        ("name", name.into()),
        ("virtual_hosts", hosts.into()),
        ("validate_clusters", false.into()),
        ("max_direct_response_body_size_bytes", MOST_DIRECT_BYTES.into()),
        ("ignore_port_in_host_matching", true.into()),
    ])
}

pub fn virtual_host(name: String, domains: Vec<String>, routes: Vec<Value>) -> Value {
    object([("name", name.into()), ("domains", domains.into()), ("routes", routes.into())])
}

pub fn catch_all(name: &str, cluster: &str) -> Value {
    json!({"name": name, "match": {"prefix": "/"}, "route": {"cluster": cluster, "timeout": "0s"}})
}

/// The route to a service that no VirtualService is for.
pub fn default_route(mesh: &Mesh, cluster: &str) -> Value {
    let mut route = catch_all("default", cluster);
    route["route"]["max_grpc_timeout"] = "0s".into();
    if let Some(policy) = policies::retry(mesh.config.default_http_retry_policy.as_ref(), Stickiness::None) {
        route["route"]["retry_policy"] = policy;
    }
    route
}

/// One route for each match that applies, up to the first that takes every request.
pub fn http_routes(source: &VirtualService, scope: &RouteScope) -> Vec<Value> {
    let mut routes = Vec::new();
    for rule in &source.http {
        let entries = if rule.r#match.is_empty() {
            vec![None]
        } else {
            rule.r#match.iter().filter(|entry| scope.takes(entry)).map(Some).collect()
        };
        for entry in entries {
            routes.push(route(source, rule, entry, scope));
            if routes.last().is_some_and(|last| Route(last).is_catch_all()) {
                return routes;
            }
        }
    }
    routes
}

fn route(source: &VirtualService, rule: &HttpRoute, entry: Option<&HttpMatch>, scope: &RouteScope) -> Value {
    let name = match entry.filter(|entry| !entry.name.is_empty()) {
        Some(entry) => format!("{}.{}", rule.name, entry.name),
        None => rule.name.clone(),
    };
    let matches = entry.map_or_else(|| json!({"prefix": "/"}), |entry| matches::route_match(entry, source.semantics));
    let stat_prefix = entry.map_or("", |entry| &entry.stat_prefix);
    let mut route = compact(object([("name", name.into()), ("match", matches), ("stat_prefix", stat_prefix.into())]));
    actions::add(&mut route, rule, source.semantics, scope);
    if let Some(metadata) = labels::source_metadata(source) {
        route["metadata"] = metadata;
        route["decorator"] = labels::route_decorator(&route, &source.name, scope.port);
    }
    if let Some(fault) = rule.fault.as_ref().and_then(policies::fault) {
        route["typed_per_filter_config"]["envoy.filters.http.fault"] = fault;
    }
    if let Some(cors) = &rule.cors_policy {
        route["typed_per_filter_config"]["envoy.filters.http.cors"] = policies::cors(cors);
    }
    if route.get("route").is_some() {
        affinity::add_session(&mut route, affinity::session_of_rule(scope.selection, rule));
    }
    if !rule.envoy.is_null() {
        proto::merge(ApplyTo::HttpRoute.message(), &mut route, &rule.envoy);
    }
    route
}

/// Where several VirtualServices share a host, the routes that take every request go behind the others (R4).
pub fn catch_alls_last(routes: &mut [Value]) {
    routes.sort_by_cached_key(|route| Route(route).is_catch_all());
}

/// The field of a TCP proxy that says where connections go: `cluster` or `weighted_clusters`.
pub fn tcp_target(destinations: &[Weighted], cluster: &dyn Fn(&Destination) -> String) -> Value {
    if let [only] = destinations {
        return json!({"cluster": cluster_of(&only.destination, cluster)});
    }
    let weighted = destinations.iter().filter(|to| to.weight > 0);
    let clusters = weighted.map(|to| json!({"name": cluster_of(&to.destination, cluster), "weight": to.weight}));
    json!({"weighted_clusters": {"clusters": Vec::from_iter(clusters)}})
}
