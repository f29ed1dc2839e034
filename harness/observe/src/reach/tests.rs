//! Two properties, on random meshes: `reach` agrees with a request from each client, though it tries few of them and
//! serves only parts of their configs. And a path of one hop agrees with that proxy observed alone.

use std::sync::Arc;

use chainproof_mesh::Role;
use chainproof_mesh::inventory::Hints;
use chainproof_mesh::testing::{mesh, resource};
use chainproof_network::Network;
use chainproof_network::testing::{NAMESPACES, labelled, waypoint, workload};
use chainproof_planner::config::{Connection, Peer, Tls};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{Reach, State, service_ports, url_of};
use crate::error::Result;
use crate::instrument::Setup;
use crate::options::EnvoyOptions;
use crate::path::{Client, Extent, HopRole, Journey, PathOptions, Scheme, Traveller, Trip};
use crate::{EnvoyPool, Modules, OwnEnvoy, Request};

const MESHES: u64 = 4;
const WORKLOADS: [&str; 7] = ["far/api", "old/cron", "pay/ledger", "pay/till", "shop/cart", "shop/stock", "shop/web"];
/// Each path that a policy or a route of these meshes names, and one that none does.
const PATHS: [&str; 2] = ["/", "/admin"];

fn random_resource(random: &mut StdRng, number: usize) -> String {
    let mut some = || WORKLOADS.choose(random).unwrap().split_once('/').unwrap();
    let ((namespace, name), (other_namespace, other)) = (some(), some());
    let selector = format!("selector: {{matchLabels: {{app: {name}}}}}");
    let host = format!("{other}.{other_namespace}.svc.cluster.local");
    let source = [
        format!("namespaces: [{other_namespace}]"),
        format!("notPrincipals: [cluster.local/ns/{other_namespace}/sa/{other}]"),
        format!("serviceAccounts: [{other_namespace}/{other}]"),
    ];
    let from = format!("from: [{{source: {{{}}}}}]", source.choose(random).unwrap());
    let action = ["ALLOW", "DENY"].choose(random).unwrap();
    let admin = "to: [{operation: {paths: [/admin], ports: ['8080']}}]";
    let redirect = format!("match: [{{sourceLabels: {{app: {name}}}, uri: {{exact: /admin}}}}], redirect: {{uri: /}}");
    let (kind, spec) = match random.random_range(0..8) {
        0..=2 => ("AuthorizationPolicy", format!("{selector}, action: {action}, rules: [{{{from}}}]")),
        3 => ("AuthorizationPolicy", format!("{selector}, action: DENY, rules: [{{{from}, {admin}}}]")),
        4 => ("PeerAuthentication", format!("{selector}, mtls: {{mode: STRICT}}")),
        5 => ("DestinationRule", format!("host: {host}, exportTo: [.], trafficPolicy: {{tls: {{mode: DISABLE}}}}")),
        6 => (
            "VirtualService",
            format!("hosts: [{host}], http: [{{{redirect}}}, {{route: [{{destination: {{host: {host}}}}}]}}]"),
        ),
        _ => {
            let only =
                format!("egress: [{{hosts: ['{other_namespace}/*']}}], outboundTrafficPolicy: {{mode: REGISTRY_ONLY}}");
            ("Sidecar", format!("workloadSelector: {{labels: {{app: {name}}}}}, {only}"))
        }
    };
    resource(kind, &format!("{namespace}/r{number}"), &spec)
}

fn random_mesh(seed: u64) -> String {
    let mut random = StdRng::seed_from_u64(seed);
    let mut yaml = NAMESPACES.to_owned() + &waypoint("pay/gate", "service");
    for id in WORKLOADS {
        let uses_waypoint = id.starts_with("pay/") && random.random();
        yaml += &if uses_waypoint { labelled(&workload(id), "istio.io/use-waypoint", "gate") } else { workload(id) };
    }
    yaml.extend((0..8).map(|number| random_resource(&mut random, number)));
    yaml
}

/// What that proxy does with the request when it is served alone, as `explain --observe` does.
async fn agrees_with_lone_proxy(pool: &EnvoyPool, choice: usize, trip: &Trip, journey: &Journey) -> Result<bool> {
    let [hop] = &journey.hops[..] else { return Ok(false) };
    let Some(passage) = hop.envoy.as_ref().filter(|_| hop.role == HopRole::Envoy(Role::SidecarInbound)) else {
        return Ok(false);
    };
    let connection = Connection {
        port: Some(passage.dial.destination.port()),
        tls: Some(Tls::None),
        host: Some(trip.url.authority()),
        from: Peer { ip: passage.dial.from.ip, ..Peer::default() },
        ..Connection::default()
    };
    let requests = [Request { connection, ..trip.request.clone() }];
    let config = Arc::clone(&passage.plan.config);
    let alone =
        pool.observe(choice, config, passage.proxy.role, &requests, Setup::default(), &Modules::default()).await?;
    let [alone, on_path] =
        [&alone.observations[0], &passage.seen].map(|seen| (seen.outcome(), seen.labels(), seen.response.clone()));
    assert_eq!(on_path, alone, "{}", trip.url);
    Ok(true)
}

/// Gives the state of each cell, and how many paths had one hop.
async fn check(pool: &EnvoyPool, seed: u64) -> Result<(Vec<State>, usize)> {
    let yaml = random_mesh(seed);
    let mesh = mesh("istio-1.30", &yaml);
    let network = Network::of(&mesh, &Hints::default());
    let choice = pool.settings.pick(0, OwnEnvoy::of(mesh.control_plane.dialect));
    let reach =
        Reach::of(pool, choice, &network, &PathOptions { extent: Extent::Met, ..PathOptions::default() }).await?;
    let send_all = async |traveller: &Traveller<'_>| {
        let mut states = Vec::new();
        let mut lone_hops = 0;
        for (place, client) in reach.clients.iter().enumerate() {
            for ((service, port), column) in service_ports(&network).into_iter().zip(&reach.columns) {
                let mut trip = Trip::new(Client::Pod(client.clone()), url_of(service, port));
                let mut reached = Vec::new();
                for path in if trip.url.scheme == Scheme::Tcp { &PATHS[..1] } else { &PATHS } {
                    trip.request.set_path(path).unwrap();
                    let journey = traveller.send(&trip).await?;
                    reached.push(journey.is_reached());
                    lone_hops += usize::from(agrees_with_lone_proxy(pool, choice, &trip, &journey).await?);
                }
                let state = match (reached.contains(&true), reached.contains(&false)) {
                    (true, true) => State::Partly,
                    (true, false) => State::Open,
                    (false, _) => State::Closed,
                };
                assert_eq!(column.access(place).state, state, "seed {seed}: {} to {}\n{yaml}", client.id, trip.url);
                states.push(state);
            }
        }
        Ok((states, lone_hops))
    };
    pool.travel(choice, &network, PathOptions::default(), send_all).await
}

#[tokio::test]
async fn reach_agrees_with_send_and_one_hop_with_a_lone_proxy() {
    let options = EnvoyOptions::from_environment().unwrap();
    let pool = EnvoyPool::open(options.settings(2.try_into().ok(), false).unwrap()).await.unwrap();
    let mut states = Vec::new();
    let mut lone_hops = 0;
    for seed in 0..MESHES {
        let (of_mesh, lone) = check(&pool, seed).await.unwrap();
        states.extend(of_mesh);
        lone_hops += lone;
    }
    pool.close().await;
    assert!([State::Open, State::Partly, State::Closed].iter().all(|state| states.contains(state)), "{states:?}");
    assert!(lone_hops >= 20, "only {lone_hops} paths had one hop");
}
