//! Why a proxy had nowhere to send a request.

use chainproof_mesh::Mesh;
use chainproof_resources::{Kind, ResourceId, host_matches};
use chainproof_text::suggestion;
use chainproof_xds::proto::text;
use chainproof_xds::route_text::match_text;
use chainproof_xds::view::{Route, VirtualHost};
use itertools::Itertools;

use super::{Obstacle, Why};
use crate::path::{Hop, Passage};

/// `None` if neither the routes nor the clusters are the cause.
pub(super) fn dead_end(mesh: &Mesh, hop: &Hop, passage: &Passage) -> Option<Why> {
    let Passage { seen, logged, destination, .. } = passage;
    let proxy = &hop.pod.id;
    let fault = |words: String| Why::new(Obstacle::Fault, words);
    let rule =
        passage.destination_rule(mesh).map(|rule| ResourceId::new(Kind::DestinationRule, &rule.namespace, &rule.name));
    Some(match seen.details.as_str() {
        "route_not_found" => no_route(mesh, proxy, passage),
        _ if seen.route == "block_all" || seen.cluster == "BlackHoleCluster" => {
            let words =
                format!("{proxy} is not told of {destination}, and its outbound traffic policy is REGISTRY_ONLY");
            let sidecar = chainproof_mesh::attachment::sidecar(mesh, &passage.proxy);
            Why::new(Obstacle::Denial, words).because(sidecar.map(|sidecar| sidecar.meta.id()))
        }
        "direct_response" => {
            let words = format!("a route of {proxy} answers {} by itself", seen.status?);
            Why::new(if seen.status? < 500 { Obstacle::Answer } else { Obstacle::Fault }, words)
                .because(routes_for(mesh, passage))
        }
        _ if logged.lacks_cluster => {
            fault(format!("the route on {proxy} leads to a Service, a port or a subset that it has no cluster for"))
                .because(routes_for(mesh, passage))
        }
        _ if logged.lacks_endpoint => {
            let is_subset = seen.cluster.split('|').nth(2).is_some_and(|subset| !["", "http", "tcp"].contains(&subset));
            fault(format!("on {proxy}, the cluster {} has no endpoint", seen.cluster))
                .because(rule.filter(|_| is_subset))
        }
        _ => return None,
    })
}

/// The VirtualServices and routes for the request's host.
fn routes_for(mesh: &Mesh, passage: &Passage) -> Vec<ResourceId> {
    let store = &mesh.store;
    let gateways = store.gateways_for(&passage.proxy.namespace, &passage.proxy.labels);
    let bound = gateways
        .iter()
        .flat_map(|gateway| &gateway.servers)
        .flat_map(|server| store.routes_by_gateway.get(&server.gateway));
    let host = passage.logged.request.as_ref().map_or("", |request| hostname(&request.authority));
    let of_gateway = bound.filter(|routes| routes.hosts.iter().any(|pattern| host_matches(pattern, host)));
    let all = of_gateway.chain(store.mesh_routes_by_host.get(passage.destination.place.name()));
    all.filter_map(|routes| Some(routes.meta.as_ref()?.id())).unique().collect()
}

fn hostname(authority: &str) -> &str {
    authority.split(':').next().unwrap_or(authority)
}

fn no_route(mesh: &Mesh, proxy: &str, passage: &Passage) -> Why {
    let Some(request) = &passage.logged.request else {
        return Why::new(Obstacle::Fault, format!("{proxy} has no route"));
    };
    let host = hostname(&request.authority);
    let words = match passage.virtual_host() {
        Some(serving) if serving.routes().next().is_some() => {
            let shared = |route: &Route| {
                let literal =
                    ["path", "prefix", "path_separated_prefix"].iter().map(|kind| text(&route.matches()[kind]));
                literal.map(|path| path.bytes().zip(request.path.bytes()).take_while(|(a, b)| a == b).count()).max()
            };
            let nearest = serving.routes().min_by_key(|route| std::cmp::Reverse(shared(route)));
            let needs = nearest.map(|route| match_text(route.matches())).unwrap_or_default();
            format!(
                "no route of {proxy} for {host} takes {} {}. The nearest needs {needs}",
                request.method, request.path
            )
        }
        _ => {
            let domains = passage.virtual_hosts().flat_map(VirtualHost::domains);
            let hint = suggestion(host, domains.filter(|domain| *domain != host));
            format!("{proxy} has no route for the host {host}{}", hint.trim_end_matches('.'))
        }
    };
    Why::new(Obstacle::Fault, words).because(routes_for(mesh, passage))
}
