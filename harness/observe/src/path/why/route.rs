//! Why a proxy's routes did not lead a request on.

use chainproof_mesh::Mesh;
use chainproof_resources::{Kind, ResourceId, host_matches};
use chainproof_text::suggestion;
use chainproof_xds::proto::{items, text};
use chainproof_xds::route_text::match_text;
use chainproof_xds::view::{Cluster, Destination, Route, VirtualHost};
use itertools::Itertools;

use super::gateway::gateways_of;
use super::{Obstacle, Why};
use crate::header_text;
use crate::path::{Hop, Journey, Passage, Security};

/// `None` if neither the routes nor the clusters are the cause.
pub(super) fn dead_end(mesh: &Mesh, journey: &Journey, hop: &Hop, passage: &Passage) -> Option<Why> {
    let Passage { seen, logged, destination, .. } = passage;
    let proxy = &hop.pod.id;
    let cluster = passage.cluster();
    let route = if seen.route.is_empty() {
        format!("a route of {proxy}")
    } else {
        format!("the route `{}` of {proxy}", seen.route)
    };
    let of_route = |kind, words| blaming_route(Why::new(kind, words), mesh, passage, &seen.route);
    let demands_tls = passage.virtual_host().is_some_and(|host| host.0["require_tls"] == "ALL");
    Some(match seen.details.as_str() {
        "route_not_found" => no_route(mesh, proxy, passage),
        _ if seen.route == "block_all" || cluster == "BlackHoleCluster" => {
            let words =
                format!("{proxy} knows no service at {destination}, and its outbound traffic policy is REGISTRY_ONLY");
            let sidecar = chainproof_mesh::attachment::sidecar(mesh, &passage.proxy);
            Why::new(Obstacle::Denial, words).because(sidecar.map(|sidecar| sidecar.meta.id()))
        }
        "direct_response" if demands_tls && hop.tls == Security::None => {
            let words = format!("{proxy} redirects all plain HTTP for {} to HTTPS", passage.host()?);
            Why::new(Obstacle::Answer, words).because(gateways_of(mesh, passage))
        }
        "direct_response" => {
            let status = seen.status?;
            let words = match header_text(&journey.reply.response_headers, "location") {
                target if target.is_empty() => format!("{route} answers {status} by itself"),
                target => format!("{route} redirects it to {target}"),
            };
            of_route(if status < 500 { Obstacle::Answer } else { Obstacle::Fault }, words)
        }
        "fault_filter_abort" if passage.users_resource(seen.answered_by()?).is_none() => {
            of_route(Obstacle::Fault, format!("{route} aborts it, to inject a fault"))
        }
        _ if logged.has_timed_out => {
            let attempts =
                if logged.attempts > 1 { format!(", after {} attempts", logged.attempts) } else { String::new() };
            of_route(Obstacle::Fault, format!("{route} times out while it waits for {cluster}{attempts}"))
        }
        _ if logged.lacks_cluster => {
            let target = missing_clusters(passage).unwrap_or_else(|| "a cluster".to_owned());
            let words = format!("{route} leads to {target}, and the proxy knows no such Service, port or subset");
            of_route(Obstacle::Fault, words)
        }
        _ if logged.lacks_endpoint => {
            let is_subset = cluster.split('|').nth(2).is_some_and(|subset| !["", "http", "tcp"].contains(&subset));
            let rule = passage.destination_rule(mesh).filter(|_| is_subset);
            Why::new(Obstacle::Fault, format!("{proxy} sends it to {cluster}, which has no endpoint"))
                .because(rule.map(|rule| ResourceId::new(Kind::DestinationRule, &rule.namespace, &rule.name)))
        }
        _ => return None,
    })
}

fn missing_clusters(passage: &Passage) -> Option<String> {
    let of_routes = passage.routes().flat_map(|route| match route.destination() {
        Destination::Cluster(name) => vec![name],
        Destination::Weighted(members) => members.into_iter().map(|member| member.name()).collect(),
        _ => Vec::new(),
    });
    let exists = |name: &str| passage.config().clusters.iter().any(|cluster| Cluster(cluster).name() == name);
    let mut missing = of_routes.chain([passage.cluster()]).filter(|name| !name.is_empty() && !exists(name)).unique();
    Some(missing.join(" or ")).filter(|names| !names.is_empty())
}

/// Blames the VirtualService that has a route of this name, or else all the resources with routes for the host.
pub(super) fn blaming_route(why: Why, mesh: &Mesh, passage: &Passage, name: &str) -> Why {
    let store = &mesh.store;
    let gateways = store.gateways_for(&passage.proxy.namespace, &passage.proxy.labels);
    let servers = gateways.iter().flat_map(|gateway| &gateway.servers);
    let bound = servers.flat_map(|server| store.routes_by_gateway.get(&server.gateway));
    let host = passage.host().unwrap_or_default();
    let of_gateway = bound.filter(|routes| routes.hosts.iter().any(|pattern| host_matches(pattern, host)));
    let all = of_gateway.chain(store.mesh_routes_by_host.get(passage.destination.place.name()));
    let resources = all.filter_map(|routes| routes.meta.as_ref()).unique_by(|meta| meta.id()).collect_vec();
    let named = resources.iter().find_map(|meta| {
        let index = items(&meta.manifest.spec()["http"]).iter().position(|route| route["name"] == name)?;
        Some((meta.id(), format!("/spec/http/{index}")))
    });
    match named {
        Some((resource, pointer)) => why.because_of_field(resource, pointer),
        None => why.because(resources.iter().map(|meta| meta.id())),
    }
}

fn no_route(mesh: &Mesh, proxy: &str, passage: &Passage) -> Why {
    let (Some(request), Some(host)) = (&passage.logged.request, passage.host()) else {
        return Why::new(Obstacle::Fault, format!("{proxy} has no route"));
    };
    let routes = passage.virtual_host().into_iter().flat_map(VirtualHost::routes);
    let Some(nearest) = routes.min_by_key(|&route| std::cmp::Reverse(shared_start(route, &request.path))) else {
        let domains = passage.virtual_hosts().flat_map(VirtualHost::domains);
        let hint = suggestion(host, domains.filter(|domain| *domain != host));
        return Why::new(Obstacle::Fault, format!("{proxy} has no route for the host {host}{hint}"));
    };
    let name = if nearest.name().is_empty() { String::new() } else { format!(", `{}`,", nearest.name()) };
    let words = format!(
        "no route of {proxy} for {host} takes {} {}. The nearest{name} needs {}",
        request.method,
        request.path,
        match_text(nearest.matches())
    );
    blaming_route(Why::new(Obstacle::Fault, words), mesh, passage, nearest.name())
}

/// How many bytes of the path the route's own has at its start.
fn shared_start(route: Route, path: &str) -> usize {
    let literals = ["path", "prefix", "path_separated_prefix"].map(|kind| text(&route.matches()[kind]));
    let shared = |own: &str| own.bytes().zip(path.bytes()).take_while(|(a, b)| a == b).count();
    literals.into_iter().map(shared).max().unwrap_or_default()
}
