//! A real proxy's state and identity, as a dump or a control plane has them.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use chainproof_xds::names::{HCM_TYPE, ROUTER_TYPE};
use chainproof_xds::proto::{self, any};
use futures_util::{StreamExt, stream};
use rstest::rstest;
use serde_json::{Value, json};

use crate::background::Server;
use crate::fixtures::*;
use crate::support::Folder;

fn routes(name: &str, domain: &str, status: u16) -> Value {
    let route = json!({"match": {"prefix": "/"}, "direct_response": {"status": status}});
    json!({"name": name, "virtual_hosts": [{"name": domain, "domains": [domain], "routes": [route]}]})
}

/// On port 8080, with the filters before the router. `routing` is the connection manager's field for its routes.
fn listener_with(filters: &[Value], routing: (&str, Value)) -> Value {
    let router = json!({"name": ROUTER, "typed_config": any(ROUTER_TYPE, json!({}))});
    let manager = json!({"stat_prefix": "web", "http_filters": ([filters, &[router]].concat()), routing.0: routing.1});
    json!({
        "name": "web", "address": {"socket_address": {"address": "0.0.0.0", "port_value": 8080}},
        "filter_chains": [{"filters": [{"name": HCM, "typed_config": any(HCM_TYPE, manager)}]}],
    })
}

fn listener(filters: &[Value]) -> Value {
    listener_with(filters, ("route_config", routes("all", "*", 200)))
}

fn script(name: &str) -> Value {
    json!({"name": name, "typed_config": {"@type": LUA}})
}

fn active(listener: Value) -> Value {
    json!({"dynamic_listeners": [{"name": "web", "active_state": {"listener": listener}}]})
}

fn dump(sections: &[Value]) -> Folder {
    let folder = check("requests: [{expect: {status: 200}}]");
    folder.write("dump.json", json!({"configs": sections}).to_string());
    folder
}

#[rstest]
#[case::rejected("error_state", json!({"details": "no such cluster"}), "runs the one before: no such cluster")]
#[case::warming("warming_state", json!({"listener": listener(&[script("new")])}), "It adds new. It removes old")]
fn an_update_that_did_not_take_is_said_by_every_command(#[case] state: &str, #[case] body: Value, #[case] note: &str) {
    let mut listeners = active(listener(&[script("old")]));
    listeners["dynamic_listeners"][0][state] = body;
    let folder = dump(&[listeners]);
    for command in ["explain", "run checks", "diff mesh.yaml"] {
        folder.run(&format!("{command} --config-dump dump.json")).says(note);
    }
    let report = folder.run("explain --config-dump dump.json --format json").json();
    assert_eq!(column(&report["http"], "name"), ["old", ROUTER]);
}

#[test]
fn the_dumps_node_describes_the_proxy_unless_flags_do() {
    let metadata = json!({"NAMESPACE": "edge", "ISTIO_VERSION": "1.28.2", "LABELS": {"app": "public"}});
    let node = json!({"id": "router~192.0.2.5~web.edge~edge.svc.cluster.local", "metadata": metadata});
    let folder = dump(&[json!({"bootstrap": {"node": node}}), active(listener(&[]))]);
    let described = |flags: &str| {
        let report = folder.run(&format!("explain --config-dump dump.json --format json {flags}")).exits(0).json();
        let proxy = &report["proxy"];
        json!([report["dialect"], proxy["version"], proxy["namespace"], proxy["labels"]])
    };
    assert_eq!(described(""), json!(["istio-1.28", "1.28.2", "edge", {"app": "public"}]));
    assert_eq!(
        described("--dialect istio-1.30 -n shop --label a=b"),
        json!(["istio-1.30", "1.28.2", "shop", {"a": "b"}])
    );
}

#[test]
fn scoped_routes_answer_by_port_and_host() {
    let key = json!({"fragments": [{"local_port_value_extractor": {}}, {"host_value_extractor": {}}]});
    let scoped =
        listener_with(&[], ("scoped_routes", json!({"name": "scopes", "scope_key_builder": key, "scoped_rds": {}})));
    let table = [("443", "a.test", 401), ("8080", "a.test", 410), ("8080", "*", 403)];
    let scopes = table.map(|(port, host, status)| {
        let key = json!({"fragments": [{"string_key": port}, {"string_key": host}]});
        json!({"name": status.to_string(), "route_configuration_name": status.to_string(), "key": key})
    });
    let configs = table.map(|(_, host, status)| json!({"route_config": routes(&status.to_string(), host, status)}));
    let scopes = json!({"dynamic_scoped_route_configs": [{"scoped_route_configs": scopes}]});
    let folder = dump(&[active(scoped), scopes, json!({"dynamic_route_configs": configs})]);
    let requests = "requests: [{host: a.test, expect: {status: 410}}, {host: b.test, expect: {status: 403}}]";
    folder.write("checks/order.yaml", scenario(requests));
    folder.run("run checks --config-dump dump.json").exits(0).omits("lacks").omits("left out");
}

#[test]
fn a_filter_with_redacted_secrets_gets_a_stand_in() {
    let users = json!({"users": {"inline_string": "[redacted]"}});
    let auth =
        json!({"name": "auth", "typed_config": any("envoy.extensions.filters.http.basic_auth.v3.BasicAuth", users)});
    let folder = dump(&[active(listener(&[auth]))]);
    folder.run("run checks --config-dump dump.json").exits(0).says("redacted secrets in the config of auth");
}

#[test]
fn a_disabled_filter_is_marked() {
    let mut idle = script("idle");
    idle["disabled"] = true.into();
    let report = dump(&[active(listener(&[idle]))]).run("explain --config-dump dump.json --format json").json();
    let marked =
        Vec::from_iter(column(&report["http"], "reason").into_iter().map(|reason| reason.contains("disabled")));
    assert_eq!(marked, [true, false]);
}

#[test]
fn the_bootstraps_listeners_in_istioctls_list_are_left_out() {
    let host = json!({"domains": ["*"], "routes": [{"match": {"prefix": "/healthz"}, "route": {"cluster": "agent"}}]});
    let mut health = listener_with(&[], ("route_config", json!({"virtual_hosts": [host]})));
    (health["name"], health["address"]["socket_address"]["port_value"]) = ("health".into(), 15021.into());
    let folder = mesh(&two_plugins());
    folder.write("dump.json", json!([listener(&[]), health]).to_string());
    folder.run("diff mesh.yaml --config-dump dump.json").exits(1).says("8080").omits("15021");
}

/// One gRPC message.
fn response(message: &str, resources: &[Value]) -> Vec<u8> {
    let resources = Vec::from_iter(resources.iter().map(|resource| any(message, resource.clone())));
    let response = json!({"type_url": proto::type_url(message), "version_info": "1", "resources": resources});
    let bytes = proto::encode("envoy.service.discovery.v3.DiscoveryResponse", &response).unwrap();
    [&[0][..], &u32::try_from(bytes.len()).unwrap().to_be_bytes(), &bytes].concat()
}

/// Sends a listener at once, and its routes after `delay`. Reports each client's headers and node.
fn control_plane(delay: Duration) -> (Server, mpsc::Receiver<(axum::http::HeaderMap, Value)>) {
    control_plane_after(0, delay)
}

/// The same, once it has answered so many calls with `Unavailable`, as an istiod that is starting does.
fn control_plane_after(refusals: usize, delay: Duration) -> (Server, mpsc::Receiver<(axum::http::HeaderMap, Value)>) {
    let (report, clients) = mpsc::channel();
    let converse = async move |request: Request| {
        let (head, body) = request.into_parts();
        let mut requests = body.into_data_stream();
        let first = requests.next().await.unwrap().unwrap();
        let length = u32::from_be_bytes(first[1..5].try_into().unwrap()) as usize;
        let first = proto::decode("envoy.service.discovery.v3.DiscoveryRequest", &first[5..][..length]).unwrap();
        report.send((head.headers, first["node"].clone())).unwrap();
        tokio::spawn(async move { while let Some(Ok(_)) = requests.next().await {} });
        let web = listener_with(&[], ("rds", json!({"route_config_name": "slow", "config_source": {"ads": {}}})));
        let late = async move {
            tokio::time::sleep(delay).await;
            response(proto::ROUTE_CONFIGURATION, &[routes("slow", "*", 410)])
        };
        let prompt = stream::iter([response(proto::CLUSTER, &[]), response(proto::LISTENER, &[web])]);
        let responses = prompt.chain(stream::once(late)).chain(stream::pending());
        ([("content-type", "application/grpc")], Body::from_stream(responses.map(Ok::<_, Infallible>)))
    };
    let calls = Arc::new(AtomicUsize::new(0));
    let refuse = move |request: Request, next: Next| {
        let is_ready = calls.fetch_add(1, Ordering::Relaxed) >= refusals;
        let unavailable = [("content-type", "application/grpc"), ("grpc-status", "14"), ("grpc-message", "starting")];
        async move { if is_ready { next.run(request).await } else { unavailable.into_response() } }
    };
    let router = axum::Router::new().fallback(converse).layer(middleware::from_fn(refuse));
    (Server::start(|listener| axum::serve(listener, router).into_future()), clients)
}

#[test]
fn routes_that_come_late_are_waited_for_and_those_that_never_do_are_named() {
    let (slow, _clients) = control_plane(Duration::from_secs(1));
    let folder = Folder::new();
    let report = folder.run(&format!("explain --xds {} --observe --format json", slow.address)).exits(0).json();
    assert_eq!(report["observed"]["status"], 410);

    let (stuck, _clients) = control_plane(Duration::from_secs(3600));
    folder.run(&format!("explain --xds {} --timeout 2", stuck.address)).exits(3).says("did not come in 2s: slow");
}

#[test]
fn a_control_plane_that_is_unavailable_is_tried_until_the_deadline() {
    let (starting, _clients) = control_plane_after(2, Duration::ZERO);
    Folder::new().run(&format!("explain --xds {}", starting.address)).exits(0);
    let (never, _clients) = control_plane_after(usize::MAX, Duration::ZERO);
    Folder::new().run(&format!("explain --xds {} --timeout 2", never.address)).exits(3).says("starting");
}

#[test]
fn the_client_sends_what_the_pods_agent_would() {
    let (server, clients) = control_plane(Duration::ZERO);
    let folder = mesh(
        "{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, ports: [{name: web, containerPort: 81}]}]}, \
         metadata: {name: cart, namespace: shop, labels: {app: cart, sidecar.istio.io/inject: 'true'}, \
         annotations: {proxy.istio.io/config: 'proxyHeaders: {server: {value: shop}}'}}}",
    );
    let id = "sidecar~192.0.2.7~cart.shop~shop.svc.cluster.local";
    folder.run(&format!("routes mesh.yaml --workload shop/cart --xds {} --node-id {id}", server.address));
    let (_, node) = clients.recv().unwrap();
    for (pointer, expected) in [
        ("/SERVICE_ACCOUNT", json!("default")),
        ("/INSTANCE_IPS", json!("192.0.2.7")),
        ("/LABELS/security.istio.io~1tlsMode", json!("istio")),
        ("/POD_PORTS", json!(r#"[{"name":"web","containerPort":81,"protocol":"TCP"}]"#)),
        ("/PROXY_CONFIG/proxyHeaders/server/value", json!("shop")),
    ] {
        assert_eq!(node["metadata"].pointer(pointer), Some(&expected), "{pointer}");
    }
}

#[rstest]
#[case::listed("/listed", 200)]
#[case::without_endpoints("/empty", 503)]
#[case::not_listed("/absent", 503)]
fn a_dump_that_lists_its_clusters_gets_no_others(#[case] path: &str, #[case] status: u16) {
    let route = |name: &str| json!({"match": {"prefix": format!("/{name}")}, "route": {"cluster": name}});
    let host = json!({"name": "all", "domains": ["*"], "routes": (["listed", "empty", "absent"].map(route))});
    let cluster = |name: &str| json!({"cluster": {"name": name, "type": "EDS", "eds_cluster_config": {"eds_config": {"ads": {}}}}});
    let folder = dump(&[
        active(listener_with(&[], ("route_config", json!({"virtual_hosts": [host]})))),
        json!({"dynamic_active_clusters": (["listed", "empty"].map(cluster))}),
        json!({"dynamic_endpoint_configs": [{"endpoint_config": {"cluster_name": "empty"}}]}),
    ]);
    let report = folder.run(&format!("explain --config-dump dump.json --path {path} --observe --format json")).json();
    assert_eq!(report["observed"]["status"], status);
}

#[rstest]
fn the_client_says_its_namespace_cluster_and_token(#[values("explain", "run checks")] command: &str) {
    let (server, clients) = control_plane(Duration::ZERO);
    let folder = check("requests: [{expect: {status: 410}}]");
    folder.write("token", "s3cret\n");
    let identity =
        "--node-id router~192.0.2.7~edge-1.shop~shop.svc.cluster.local --xds-cluster-id east --xds-token-file token";
    let mut command = folder.command(&format!("{command} --xds {} {identity}", server.address));
    let done = crate::support::Done::from(command.env("CHAINPROOF_LOG", "debug").output().unwrap());
    assert!(done.stderr.contains("xDS response") && !done.stdout.contains("xDS response"), "{done:?}");
    done.exits(0).omits("s3cret");
    let (headers, node) = clients.recv().unwrap();
    assert_eq!([&headers["authorization"], &headers["clusterid"]], ["Bearer s3cret", "east"]);
    assert_eq!([&node["metadata"]["NAMESPACE"], &node["metadata"]["CLUSTER_ID"]], ["shop", "east"]);
}

#[rstest]
fn a_server_that_says_nothing_meets_the_deadline(#[values("http", "https")] scheme: &str) {
    let silent = Server::start(async |listener| (std::future::pending::<()>().await, listener));
    let done = Folder::new().run(&format!("explain --xds {scheme}://{} --timeout 1", silent.address));
    done.exits(3).says(&silent.address.to_string()).says("no answer in 1s");
}
