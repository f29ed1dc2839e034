//! What no scenario can show of the host of Golang filters. `examples/golang-filter/build.sh` builds their library.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use chainproof_envoy::pinned;
use chainproof_mesh::Role;
use chainproof_planner::config::{Config, Connection, Listener, Origin};
use chainproof_resources::names::GOLANG_TYPE;
use chainproof_xds::proto::{self, any};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::neutrality::{clusters, listener};
use crate::error::Result;
use crate::instrument::{Setup, socket_address};
use crate::options::EnvoyOptions;
use crate::{EnvoyPool, Modules, Need, Observation, Outcome, Request, Script, Session, UserCode};

const LIBRARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/golang-filter/filter.so");
const REQUESTS: usize = 10_000;
/// By then Go's heap and Envoy's caches have their working size.
const WARM_UP: usize = 3_000;
/// Less than 300 bytes a request. One stream that is never freed takes twice that.
const MOST_GROWTH_KB: u64 = 2_000;

async fn pool(user_code: UserCode) -> EnvoyPool {
    let can_host = pinned().into_iter().filter(|pin| *pin >= Need::GolangFilter(String::new()).least());
    let versions = can_host.map(|version| version.to_string()).collect();
    let options = EnvoyOptions { versions, user_code: Some(user_code), ..EnvoyOptions::default() };
    EnvoyPool::open(options.settings(None, false).unwrap()).await.unwrap()
}

async fn deploy_puppets(session: &mut Session<'_>, count: usize) {
    let config = any(GOLANG_TYPE, json!({"library_id": "a", "library_path": "/a.so", "plugin_name": "puppet"}));
    let puppets = (0..count).map(|number| json!({"name": format!("p{number}"), "typed_config": config})).collect();
    let mut listener = listener(socket_address((Ipv4Addr::UNSPECIFIED, 8080).into()), puppets);
    // So the router keeps a copy of the body, as it does on Istio's routes.
    proto::walk_mut(&mut listener, &mut |message| {
        if message.get("domains").is_some() {
            message["retry_policy"] = json!({"retry_on": "5xx"});
        }
    });
    let listeners = vec![Listener::from_json(listener, &Origin::external("a test"))];
    let config = Arc::new(Config { listeners, clusters: clusters(session.pool), ..Config::default() });
    let modules = Modules { mapped: [("puppet".into(), LIBRARY.into())].into(), pull: false };
    let deployment = session.deploy(config, &[Connection::default()], Setup::default(), &modules).await.unwrap();
    assert_eq!(deployment.outcome, Outcome::Served);
}

fn request(steps: &str) -> Request {
    let mut request = Request::new(Connection::default());
    request.add_header("on-headers", steps).unwrap();
    request
}

/// One run with one request.
async fn play(pool: &EnvoyPool, steps: &str) -> Result<Observation> {
    let lease = pool.lease(0).await.unwrap();
    let mut session = Session::new(pool, &lease.envoy, Role::Gateway);
    deploy_puppets(&mut session, 1).await;
    let seen = session.send(&request(steps)).await;
    pool.release(lease, seen.is_ok()).await;
    seen
}

async fn found(user_code: UserCode, runs: &[&str]) -> Vec<Option<String>> {
    let pool = pool(user_code).await;
    let mut found = Vec::new();
    for steps in runs {
        found.push(play(&pool, steps).await.unwrap().upstream_header("x-found"));
    }
    pool.close().await;
    found
}

#[tokio::test]
#[ignore = "needs Go"]
async fn a_filter_is_confined_as_all_users_code_is() {
    let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let steps = format!("find:can-read:{LIBRARY} find:can-dial:{}", server.local_addr().unwrap());
    assert_eq!(found(UserCode::Unconfined, &[&steps]).await, [Some("true,true".into())]);
    assert_eq!(found(UserCode::On, &[&steps]).await, [Some("false,false".into())]);
    assert_eq!(found(UserCode::Off, &[&steps]).await, [None]);
}

#[tokio::test]
#[ignore = "needs Go"]
async fn no_run_meets_the_globals_of_another() {
    assert_eq!(found(UserCode::On, &["find:puppets"; 2]).await, [Some("1".into()), Some("1".into())]);
}

#[tokio::test]
#[ignore = "needs Go"]
async fn a_crash_is_reported_with_its_cause_and_ends_only_its_own_run() {
    let pool = pool(UserCode::On).await;
    let report = play(&pool, "crash:out-of-luck").await.unwrap_err().to_string();
    assert!(report.contains("panic: out-of-luck"), "{report}");
    assert_eq!(play(&pool, "reply:418").await.unwrap().status, Some(418));
    pool.close().await;
}

#[tokio::test]
#[ignore = "needs Go"]
async fn a_body_in_many_pieces_arrives_once_and_whole_through_two_filters_with_goroutines() {
    let pool = pool(UserCode::On).await;
    let lease = pool.lease(0).await.unwrap();
    let mut session = Session::new(&pool, &lease.envoy, Role::Gateway);
    deploy_puppets(&mut session, 2).await;
    for pieces in (1..60).step_by(3) {
        let body = String::from_iter((0..pieces * 4000).map(|number| format!("a{number} ")));
        let mut request = Request { body: body.clone().into(), ..request("") };
        request.script = Arc::new(Script { keeps_bodies: true, ..Script::default() });
        request.set_method("POST").and_then(|()| request.add_header("on-data", "later shout")).unwrap();
        let arrived = session.send(&request).await.unwrap().upstream_request.unwrap().body;
        assert!(arrived == body.to_uppercase(), "{} of {} bytes", arrived.len(), body.len());
    }
    pool.release(lease, true).await;
    pool.close().await;
}

/// Of the Envoy that the filter runs in.
async fn resident_kb(session: &Session<'_>) -> u64 {
    let id = session.send(&request("find:process")).await.unwrap().upstream_header("x-found").unwrap();
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[tokio::test]
#[ignore = "needs Go"]
async fn memory_stays_flat_while_goroutines_answer_ten_thousand_requests() {
    let pool = pool(UserCode::On).await;
    for choice in 0..pool.settings.envoys.len() {
        let lease = pool.lease(choice).await.unwrap();
        let mut session = Session::new(&pool, &lease.envoy, Role::Gateway);
        deploy_puppets(&mut session, 1).await;
        let target = session.target(&request("later find:property:request.path reply:418:tea")).unwrap();
        let send = async |count| {
            let replies = stream::iter(0..count).map(|_| session.exchange(&target));
            let all = replies.buffer_unordered(8).for_each(async |trace| assert_eq!(trace.unwrap().status, Some(418)));
            let deadline = std::time::Duration::from_secs(300);
            tokio::time::timeout(deadline, all).await.expect("every request should get its reply");
            resident_kb(&session).await
        };
        let warm = send(WARM_UP).await;
        let last = send(REQUESTS - WARM_UP).await;
        let figures =
            format!("Envoy {}: {warm} kB after {WARM_UP} requests, {last} kB after {REQUESTS}", lease.envoy.version);
        println!("{figures}");
        assert!(last < warm + MOST_GROWTH_KB, "{figures}");
        pool.release(lease, true).await;
    }
    pool.close().await;
}
