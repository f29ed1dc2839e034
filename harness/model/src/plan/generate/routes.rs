//! Routes and virtual hosts, from VirtualServices and what is translated into them.

use std::cmp::Reverse;

use chainproof_xds::proto::{compact, object};
use serde_json::{Value, json};

use super::clusters::{cluster_for, destination_cluster};
use crate::manifest::{HttpMatch, HttpRoute, Service, StringMatch, VirtualService, Weighted};
use crate::plan::select::Selection;

pub fn route_configuration(name: &str, hosts: Vec<Value>) -> Value {
    object([
        ("name", name.into()),
        ("virtual_hosts", hosts.into()),
        ("validate_clusters", false.into()),
        ("ignore_port_in_host_matching", true.into()),
    ])
}

pub(super) fn virtual_host(name: String, domains: Vec<String>, routes: Vec<Value>) -> Value {
    object([("name", name.into()), ("domains", domains.into()), ("routes", routes.into())])
}

pub(super) fn catch_all(name: &str, cluster: &str) -> Value {
    json!({"name": name, "match": {"prefix": "/"}, "route": {"cluster": cluster, "timeout": "0s"}})
}

/// The VirtualService that routes the mesh's traffic for a service.
pub(super) fn mesh_routes<'a>(selection: &Selection<'a>, service: &Service) -> Option<&'a VirtualService> {
    selection.mesh.store.mesh_routes_by_host.get(&service.host).first().map(|routes| &**routes)
}

/// Where TCP traffic for a service goes.
pub(super) fn tcp_destination(selection: &Selection, service: &Service, port: u16) -> String {
    let routes = mesh_routes(selection, service);
    let route = routes.and_then(|routes| routes.tcp.iter().chain(&routes.tls).find(|route| route.covers(port)));
    match route.and_then(|route| route.route.first()) {
        Some(to) => destination_cluster(selection, &to.destination, port),
        None => cluster_for(selection, &service.host, Some(port), "", port),
    }
}

/// The routes that several VirtualServices give one host on a port. Catch-alls go last.
pub(super) fn http_routes(selection: &Selection, sources: &[&VirtualService], port: u16) -> Vec<Value> {
    let mut ranked = Vec::new();
    for source in sources {
        let everything = [HttpMatch::default()];
        'routes: for route in &source.http {
            let matches = if route.r#match.is_empty() { &everything[..] } else { &route.r#match };
            for matches in matches.iter().filter(|matches| matches.port.is_none_or(|only| only == port)) {
                let built = http_route(selection, route, matches, port, source.is_ranked);
                let is_catch_all = built["match"] == json!({"prefix": "/"});
                ranked.push(((is_catch_all, source.is_ranked.then(|| Reverse(specificity(matches)))), built));
                if is_catch_all && !source.is_ranked {
                    break 'routes;
                }
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, route)| route).collect()
}

fn http_route(selection: &Selection, route: &HttpRoute, matches: &HttpMatch, port: u16, by_segment: bool) -> Value {
    let name = if matches.name.is_empty() { route.name.clone() } else { format!("{}.{}", route.name, matches.name) };
    let (action, fields) = match (&route.redirect, &route.direct_response) {
        (Some(to), _) => (
            "redirect",
            compact(json!({"path_redirect": to["uri"].as_str(), "host_redirect": to["authority"].as_str()})),
        ),
        (_, Some(response)) => {
            ("direct_response", json!({"status": chainproof_xds::proto::port(&response["status"]).unwrap_or(200)}))
        }
        _ if route.route.is_empty() => ("direct_response", json!({"status": 500})),
        _ => ("route", action(selection, &route.route, port)),
    };
    compact(object([("name", name.into()), ("match", route_match(matches, by_segment)), (action, fields)]))
}

fn action(selection: &Selection, destinations: &[Weighted], port: u16) -> Value {
    let weighted: Vec<_> = destinations.iter().filter(|to| to.weight > 0).collect();
    if weighted.len() < 2 {
        let only = weighted.first().copied().or(destinations.first());
        return json!({"cluster": only.map(|to| destination_cluster(selection, &to.destination, port)), "timeout": "0s"});
    }
    let clusters = weighted
        .iter()
        .map(|to| json!({"name": destination_cluster(selection, &to.destination, port), "weight": to.weight}));
    json!({"weighted_clusters": {"clusters": clusters.collect::<Vec<_>>()}, "timeout": "0s"})
}

/// The Gateway API's order of precedence.
fn specificity(matches: &HttpMatch) -> (bool, usize, bool, usize) {
    let uri = matches.uri.as_ref();
    let length = uri.and_then(|uri| uri.exact.as_ref().or(uri.prefix.as_ref())).map_or(0, |path| path.0.len());
    (uri.is_some_and(|uri| uri.exact.is_some()), length, matches.method.is_some(), matches.headers.len())
}

fn route_match(matches: &HttpMatch, by_segment: bool) -> Value {
    let mut built = match &matches.uri {
        Some(StringMatch { exact: Some(path), .. }) => json!({"path": path.0}),
        Some(StringMatch { regex: Some(regex), .. }) => json!({"safe_regex": {"regex": regex.0}}),
        Some(StringMatch { prefix: Some(prefix), .. }) => match prefix.0.trim_end_matches('/') {
            segments if by_segment && !segments.is_empty() => json!({"path_separated_prefix": segments}),
            _ => json!({"prefix": prefix.0}),
        },
        _ => json!({"prefix": "/"}),
    };
    let pseudo = [(":method", &matches.method), (":authority", &matches.authority)];
    let pseudo = pseudo.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let headers: Vec<_> =
        matches.headers.iter().map(|(name, value)| (name.as_str(), value)).chain(pseudo).map(header_match).collect();
    if !headers.is_empty() {
        built["headers"] = headers.into();
    }
    built
}

fn header_match((name, value): (&str, &StringMatch)) -> Value {
    let pattern = match value {
        StringMatch { exact: Some(text), .. } => json!({"exact": text.0}),
        StringMatch { prefix: Some(text), .. } if !text.0.is_empty() => json!({"prefix": text.0}),
        StringMatch { regex: Some(text), .. } => json!({"safe_regex": {"regex": text.0}}),
        _ => return json!({"name": name, "present_match": true}),
    };
    json!({"name": name, "string_match": pattern})
}
