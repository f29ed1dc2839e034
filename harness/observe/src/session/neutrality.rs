//! A property: whatever the chain, a request gets the same answer with the instruments as without them.
//!
//! The bare listener has only the real filters. Envoy reports its route and cluster in headers that no filter adds.

use std::net::Ipv4Addr;
use std::sync::Arc;

use chainproof_envoy::{Envoy, pinned, pipe_address};
use chainproof_mesh::Role;
use chainproof_planner::config::{Config, Connection, Listener, Origin};
use chainproof_resources::names::*;
use chainproof_xds::proto::{self, any, typed_struct};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::push::Push;
use crate::instrument::protocol::REQUEST_TRACE;
use crate::instrument::{Behaviour, DialledListener, Instrumented, Setup, socket_address};
use crate::options::EnvoyOptions;
use crate::{EnvoyPool, Modules, Outcome, Request, Script, Session, header_text};

const CHAINS: u64 = 80;
const FAULT_TYPE: &str = "envoy.extensions.filters.http.fault.v3.HTTPFault";
const TIERS: [&str; 3] = ["gold", "silver", "barred"];
const TIERS_SENT: [&str; 3] = ["none", "gold", "silver"];

#[derive(Debug, PartialEq, Eq, Hash)]
struct Routed {
    status: u16,
    route: String,
    cluster: String,
}

/// Each changes the header that routes match on, or acts on the route that was picked.
fn real_filter(random: &mut StdRng) -> Value {
    let tier = TIERS.choose(random).unwrap();
    // As an allow list would, some scripts remove the trace.
    let removal = if random.random() { format!("h:headers():remove('{REQUEST_TRACE}')") } else { String::new() };
    let script = format!("function envoy_on_request(h) h:headers():replace('x-tier', '{tier}') {removal} end");
    let header = json!({"header": {"key": "x-tier", "value": tier}, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"});
    let is_barred = json!({"header": {"name": "x-tier", "string_match": {"exact": "barred"}}});
    let policy = json!({"permissions": [is_barred], "principals": [{"any": true}]});
    let mutation = "envoy.extensions.filters.http.header_mutation.v3.HeaderMutation";
    match random.random_range(0..7) {
        0 | 3 => any(LUA_TYPE, json!({"default_source_code": {"inline_string": script}})),
        1 => any(RBAC_TYPE, json!({"rules": {"action": "DENY", "policies": {"barred": policy}}})),
        2 => any(FAULT_TYPE, json!({})),
        // This one leaves the route as it was, so a stand-in that clears the cache shows.
        _ => any(mutation, json!({"mutations": {"request_mutations": [{"append": header}]}})),
    }
}

/// A filter that cannot run here, and what its stand-in is asked to do.
fn absent_filter(random: &mut StdRng) -> (Value, Option<Behaviour>) {
    let module = any(WASM_TYPE, json!({"config": {"vm_config": {"code": {"local": {"filename": "/absent.wasm"}}}}}));
    let asked = |behaviour| Some(serde_json::from_value(behaviour).unwrap());
    match random.random_range(0..6) {
        0 => (module, None),
        1 => (typed_struct(GOLANG_TYPE, json!({})), None),
        2 => (typed_struct("stats.PluginConfig", json!({})), None),
        3 => (module, asked(json!({"as": "lua"}))),
        4 => (module, asked(json!({"pause": true}))),
        _ => (module, asked(json!({"buffer_body": true}))),
    }
}

pub(super) fn listener(address: Value, mut filters: Vec<Value>) -> Value {
    let by_tier = |tier| json!({"prefix": "/", "headers": [{"name": "x-tier", "string_match": {"exact": tier}}]});
    let reported = [("x-route", "%ROUTE_NAME%"), ("x-cluster", "%UPSTREAM_CLUSTER_RAW%")].map(
        |(key, value)| json!({"header": {"key": key, "value": value}, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"}),
    );
    let always = json!({"header_filter": {"header": {"name": ":path", "present_match": true}}});
    let replies = json!({"mappers": [{"filter": always, "headers_to_add": reported}]});
    let routes = json!([
        {"name": "gold", "match": by_tier("gold"), "route": {"cluster": "gold"}},
        {"name": "silver", "match": by_tier("silver"), "direct_response": {"status": 202}},
        {"name": "rest", "match": {"prefix": "/"}, "route": {"cluster": "rest"}},
    ]);
    let host = json!({"name": "all", "domains": ["*"], "routes": routes, "response_headers_to_add": reported});
    filters.push(json!({"name": ROUTER, "typed_config": any(ROUTER_TYPE, json!({}))}));
    let manager = json!({
        "stat_prefix": "test",
        "route_config": {"virtual_hosts": [host]},
        "http_filters": filters,
        "local_reply_config": replies,
    });
    let chain = json!({"filters": [{"name": HCM, "typed_config": any(HCM_TYPE, manager)}]});
    json!({"name": "test", "address": address, "filter_chains": [chain]})
}

pub(super) fn clusters(pool: &EnvoyPool) -> Vec<Value> {
    let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": pool.loopback.upstream.to_json()}}]}]);
    let cluster = |name| json!({"name": name, "load_assignment": {"cluster_name": name, "endpoints": endpoints}});
    ["gold", "rest"].map(cluster).into()
}

async fn bare(pool: &EnvoyPool, envoy: &Envoy, filters: Vec<Value>, seed: u64) -> Vec<Routed> {
    let mut listener = listener(pipe_address(&format!("bare-{seed}.sock")), filters);
    listener["name"] = format!("bare-{seed}").into();
    let dialled = vec![DialledListener { index: 0, stamp: String::new() }];
    let served = Instrumented { listeners: vec![listener], clusters: clusters(pool), dialled, ..Default::default() };
    let snapshot = Arc::new(pool.encoder.snapshot(served.lists()).unwrap());
    envoy.node.serve(snapshot.clone());
    let push = Push { envoy, snapshot: &snapshot, served: &served, suffix: "~none", allowance: Default::default() };
    assert_eq!(push.outcome().await.unwrap(), Outcome::Served);
    let socket = &push.sockets().await.unwrap()[0];
    let mut results = Vec::new();
    for tier in TIERS_SENT {
        let request = hyper::Request::post("/").header("host", "test").header("x-tier", tier);
        let stream = envoy.connector().connect(socket).await.unwrap();
        let (mut client, connection) = http1::handshake(TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection);
        let reply = client.send_request(request.body("body".to_owned()).unwrap()).await.unwrap();
        let header = |name| header_text(reply.headers(), name);
        results.push(Routed {
            status: reply.status().as_u16(),
            route: header("x-route"),
            cluster: header("x-cluster"),
        });
    }
    results
}

async fn instrumented(pool: &EnvoyPool, envoy: &Envoy, filters: Vec<Value>, setup: Setup) -> Vec<Routed> {
    let names = filters.iter().map(|filter| proto::text(&filter["name"])).chain([ROUTER]);
    let names: Vec<_> = names.map(str::to_owned).collect();
    let listener = listener(socket_address((Ipv4Addr::UNSPECIFIED, 8080).into()), filters);
    let listeners = vec![Listener::from_json(listener, &Origin::external("a test"))];
    let config = Arc::new(Config { listeners, clusters: clusters(pool), ..Config::default() });
    let mut session = Session::new(pool, envoy, Role::Gateway);
    let watches_body_order = setup.extras.body_marks;
    let deployment = session.deploy(config, &[Connection::default()], setup, &Modules::default()).await.unwrap();
    assert_eq!(deployment.outcome, Outcome::Served);
    let mut results = Vec::new();
    for tier in TIERS_SENT {
        let mut request = Request { body: "body".into(), ..Request::new(Connection::default()) };
        request.set_method("POST").and_then(|()| request.add_header("x-tier", tier)).unwrap();
        request.script = Arc::new(Script { keeps_bodies: true, watches_body_order, ..Script::default() });
        let seen = session.send(&request).await.unwrap();
        if let Some(forwarded) = seen.upstream_request.as_ref().filter(|_| watches_body_order) {
            assert_eq!(forwarded.body, "body");
            assert_eq!(seen.body_order, names);
        }
        assert!(
            !seen.http.is_empty() && names.starts_with(&seen.http),
            "{:?} is not the start of {names:?}",
            seen.http
        );
        results.push(Routed { status: seen.status.unwrap(), route: seen.route, cluster: seen.cluster });
    }
    results
}

/// By default on the oldest and the newest Envoy, whose native tracers differ most.
#[tokio::test]
async fn instruments_change_no_status_route_or_cluster() {
    let mut options = EnvoyOptions::from_environment().unwrap();
    if options.versions.is_empty() {
        options.versions = [pinned()[0], pinned().pop().unwrap()].map(|version| version.to_string()).into();
    }
    let pool = EnvoyPool::open(options.settings(None, false).unwrap()).await.unwrap();
    for choice in 0..pool.settings.envoys.len() {
        let lease = pool.lease(choice).await.unwrap();
        let mut distinct = std::collections::HashSet::new();
        for seed in 0..CHAINS {
            let random = &mut StdRng::seed_from_u64(seed);
            let mut real = Vec::new();
            let mut all = Vec::new();
            let mut setup = Setup::default();
            setup.extras.body_marks = seed % 2 == 1;
            for name in (0..random.random_range(2..7)).map(|index| format!("f{index}")) {
                let is_real = random.random();
                let (config, asked) = if is_real { (real_filter(random), None) } else { absent_filter(random) };
                let is_lua = asked.as_ref().is_some_and(|asked: &Behaviour| asked.r#as.is_some());
                // A real Golang or Lua filter asks for the route, even an idle one. So does `fault`.
                if is_lua || proto::config_type(&config) == GOLANG_TYPE {
                    real.push(json!({"name": name, "typed_config": any(FAULT_TYPE, json!({}))}));
                }
                let filter = json!({"name": name, "typed_config": config});
                setup.stand_ins.extend(asked.map(|behaviour| (name, behaviour)));
                real.extend(is_real.then(|| filter.clone()));
                all.push(filter);
            }
            let context =
                format!("seed {seed} on Envoy {}: {:?} in {}", lease.envoy.version, setup.stand_ins, json!(all));
            let expected = bare(&pool, &lease.envoy, real, seed).await;
            assert_eq!(instrumented(&pool, &lease.envoy, all, setup).await, expected, "{context}");
            distinct.extend(expected);
        }
        assert!(distinct.len() > 3, "the chains should reach each route, and be denied: {distinct:?}");
        pool.release(lease, false).await;
    }
    pool.close().await;
}
