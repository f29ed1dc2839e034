//! Clusters for destinations on whose service the input is silent (CL6).

use std::collections::{BTreeSet, HashSet};

use chainproof_mesh::{Role, Topic};
use chainproof_resources::{Protocol, Service, ServicePort, Subset};
use chainproof_xds::config::without_repeats;
use chainproof_xds::proto::items;
use chainproof_xds::view::{self, Route, RouteConfiguration, VirtualHost};

use super::body::service_cluster;
use super::sockets::secure;
use super::upstream::Upstream;
use crate::Assumption;
use crate::assume::{ServiceCluster, UPSTREAM};
use crate::generate::{Cluster, Generated, Routes};
use crate::select::{Knowledge, Selection};

/// Adds the clusters that something leads to and nothing gives, to the last batch.
pub fn assume(selection: &Selection, generated: &mut Generated) {
    if selection.is_literal {
        return;
    }
    let held = generated.clusters.iter().flat_map(|batch| &batch.clusters);
    let held: HashSet<_> = held.map(|cluster| view::Cluster(&cluster.body).name()).collect();
    // A patch adds its tracer later.
    let collector = selection.mesh.install.trace_collector.as_ref().filter(|collector| collector.is_required);
    let collector = collector.filter(|_| selection.proxy.role == Role::Gateway).map(|collector| collector.cluster());
    let mut wanted = destinations(generated);
    wanted.extend(collector.as_deref());
    let wanted = wanted.into_iter().filter(|name| !held.contains(name));
    let assumed: Vec<_> = wanted.filter_map(|name| assumed_cluster(selection, name)).collect();
    // The cluster of a route that is itself assumed goes without saying.
    let names = assumed.iter().map(|cluster| view::Cluster(&cluster.body).name());
    let names: Vec<_> = names.filter(|name| !name.ends_with(UPSTREAM)).map(str::to_owned).collect();
    generated.assumption = (!names.is_empty()).then_some(Assumption::Clusters { names });
    if let Some(batch) = generated.clusters.last_mut() {
        batch.clusters.extend(assumed);
    }
}

/// `None` if the input shows that there is no such cluster.
fn assumed_cluster(selection: &Selection, name: &str) -> Option<Cluster> {
    let mesh = selection.mesh;
    let ServiceCluster { port, subset, host } =
        ServiceCluster::parse(name).filter(|wanted| wanted.has_unknown_service(mesh))?;
    let port = ServicePort::plain(port, Protocol::Http);
    let service = Service { host: host.to_owned(), ..Service::assumed(home_of(selection, host), host, Vec::new()) };
    let rule = selection.destination_rule(&service);
    let unstated = Subset::named(subset);
    let subset = match rule.and_then(|rule| rule.subsets.iter().find(|stated| stated.name == subset)) {
        _ if subset.is_empty() => None,
        None if mesh.speaks_of(Topic::SubsetsOf(host)) => return None,
        stated => stated.or(Some(&unstated)),
    };
    let upstream = Upstream::new(selection, &service, &port, rule, subset);
    let mut cluster = service_cluster(selection, name, &upstream);
    if selection.proxy.role != Role::Waypoint {
        secure(selection, &mut cluster.body, &upstream);
    }
    Some(Cluster { knowledge: Knowledge::Assumed, ..cluster })
}

/// The namespace of an assumed service, where its DestinationRule is looked for.
fn home_of<'a>(selection: &Selection<'a>, host: &'a str) -> &'a str {
    selection.mesh.install.cluster_domain.namespace_in(host).unwrap_or(&selection.proxy.namespace)
}

/// The clusters that some route or filter leads to.
fn destinations(generated: &Generated) -> BTreeSet<&str> {
    let listeners = generated.listeners.iter().flat_map(|batch| &batch.listeners);
    let chains = listeners.flat_map(|sited| &sited.listener.chains);
    let filters = chains.flat_map(|chain| chain.all_filters()).map(|(_, filter)| filter);
    let configs: Vec<_> = without_repeats(filters).map(|filter| filter.config()).collect();
    let mut configurations: Vec<_> = configs.iter().map(|config| &config["route_config"]).collect();
    for routes in &generated.routes {
        match routes {
            Routes::Plain(routes) => configurations.push(&routes.body),
            Routes::Scoped { scopes, .. } => configurations.extend(scopes.iter().map(|(_, scope)| &scope.body)),
        }
    }
    let hosts = configurations.into_iter().map(RouteConfiguration).flat_map(RouteConfiguration::virtual_hosts);
    let actions = hosts.flat_map(VirtualHost::routes).map(Route::forwarding);
    let mut names = Vec::new();
    for sender in actions.chain(configs) {
        let grpc = &sender["grpc_service"]["envoy_grpc"]["cluster_name"];
        names.extend([&sender["cluster"], grpc, &sender["http_service"]["server_uri"]["cluster"]]);
        names.extend(items(&sender["weighted_clusters"]["clusters"]).iter().map(|weighted| &weighted["name"]));
        names.extend(items(&sender["request_mirror_policies"]).iter().map(|mirror| &mirror["cluster"]));
    }
    names.into_iter().filter_map(|name| name.as_str()).collect()
}
