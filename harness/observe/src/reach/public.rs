//! The routes that a client outside can use, and whether each asks it for credentials.

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_network::{Dataplane, Network, Pod};
use chainproof_planner::config::{Tls, Wire};
use chainproof_planner::{Coverage, gateway_servers};
use chainproof_resources::ResourceId;
use chainproof_resources::names::short;
use itertools::Itertools;
use serde::Serialize;

use crate::derive::{ANY_HOST, RouteRequest, route_requests};
use crate::error::Result;
use crate::instrument::calls::ANY_SERVICE;
use crate::path::{Client, Journey, Obstacle, Scheme, Tally, Traveller, Trip, Url, plan_for_paths};
use crate::{Answer, Script};

#[derive(Serialize)]
pub struct PublicRoute {
    pub gateway: String,
    pub host: String,
    pub port: u16,
    /// Its name, with what it matches if the name is missing or shared.
    pub route: String,
    /// Whether a request with none is turned away, by every way that it can go.
    pub needs_credentials: bool,
    /// The workloads that such a request comes to.
    pub served_by: Vec<String>,
    /// Why it comes to none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(skip)]
    pub because: Vec<ResourceId>,
    /// The user's filters on its way that did not run as themselves, and that may ask for credentials.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stand_ins: Vec<String>,
}

/// A request from outside for one route of a gateway.
pub struct PublicRequest {
    pub gateway: Arc<Pod>,
    /// As the route has it, which may be a wildcard.
    pub host: String,
    pub route: String,
    /// The hosts of the services that the route leads to.
    pub backends: Vec<String>,
    pub trip: Trip,
}

/// One for each route on each port that faces outside. None has credentials.
pub fn public_requests(network: &Network) -> Result<Vec<PublicRequest>> {
    let mut requests = Vec::new();
    for pod in network.pods() {
        let Dataplane::Gateway(proxy) = &pod.dataplane else { continue };
        let servers = gateway_servers(network.mesh, proxy);
        let public: HashMap<_, _> =
            servers.iter().filter(|on| pod.faces_outside(on.server)).map(|on| (on.port, on.server.port)).collect();
        if public.is_empty() {
            continue;
        }
        let config = plan_for_paths(network.mesh, proxy, Coverage::Whole)?.config;
        for RouteRequest { domain, route, backends, mut request } in route_requests(&config) {
            let connection = std::mem::take(&mut request.connection);
            let Some(&port) = connection.port.and_then(|own| public.get(&own)) else { continue };
            let scheme = match (connection.tls, connection.protocol) {
                (Some(Tls::Tls | Tls::Mtls), _) => Scheme::Https,
                (_, Some(Wire::Tcp)) => Scheme::Tcp,
                _ => Scheme::Http,
            };
            let url = Url::new(scheme, connection.hostname().unwrap_or(ANY_HOST), port);
            let mut trip = Trip { request, ..Trip::new(Client::Outside, url) };
            trip.request.token = None;
            trip.preference = trip.preference.and_first(&pod.id);
            requests.push(PublicRequest { gateway: pod.clone(), host: domain, route, backends, trip });
        }
    }
    Ok(requests)
}

pub(super) async fn survey(traveller: &Traveller<'_>, tally: &mut Tally) -> Result<Vec<PublicRoute>> {
    let mesh = traveller.network.mesh;
    // An authorizer turns away a client that shows nothing.
    let refusal = Answer { status: Some(401), ..Answer::default() };
    let script = Arc::new(Script { calls: [(ANY_SERVICE.to_owned(), refusal.into())].into(), ..Script::default() });
    let mut routes = Vec::new();
    for PublicRequest { gateway, host, route, mut trip, .. } in public_requests(traveller.network)? {
        trip.request.script = script.clone();
        let mut probes = traveller.send_every_way(&trip).await?;
        // Another gateway with the same host has its own entries.
        probes.sent.retain(|probe| probe.journey.hops.first().is_some_and(|hop| hop.pod.id == gateway.id));
        tally.add(&probes);
        let journeys = || probes.sent.iter().map(|probe| &probe.journey);
        let stops: Vec<_> = journeys().filter_map(|journey| journey.why(mesh)).collect();
        let is_refused = stops.len() == probes.sent.len() && stops.iter().any(|why| why.kind == Obstacle::Denial);
        let Some(first) = journeys().next() else { continue };
        let (why, because) = first.why(mesh).map(|why| (why.words, why.because)).unzip();
        routes.push(PublicRoute {
            gateway: gateway.id.clone(),
            host,
            port: trip.url.port(),
            route,
            needs_credentials: is_refused,
            served_by: journeys().filter_map(Journey::served_by).unique().map(str::to_owned).collect(),
            why,
            because: because.unwrap_or_default(),
            stand_ins: first.users_stand_ins().map(|stand_in| short(&stand_in.name).to_owned()).collect(),
        });
    }
    Ok(routes)
}
