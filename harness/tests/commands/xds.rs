//! `serve`, and `--xds` against it.

use std::net::SocketAddr;
use std::sync::Arc;

use rstest::rstest;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::json;

use crate::background::{Envoy, Server, serve};
use crate::fixtures::*;
use crate::support::Folder;

const PROXY: &str = "--dialect istio-1.27 --role gateway -n istio-system --port 8080";

fn reversed_plugins() -> String {
    two_plugins().replace("priority: 20", "priority: 5")
}

#[rstest]
fn the_chain_comes_from_the_control_plane(#[values("", "--plain")] flag: &str) {
    let folder = check(IN_ORDER);
    folder.write("deployed.yaml", reversed_plugins());
    let (_server, ads) = serve(&folder, &format!("deployed.yaml {PROXY} {flag}"));
    let planned = folder.run(&format!("explain deployed.yaml {PROXY} --format json")).json();
    let live = folder.run(&format!("explain --xds {ads} --observe --format json")).exits(0).json();
    assert_eq!(column(&live["http"], "name"), column(&planned["http"], "name"));
    assert_eq!(live["observed"]["http"], json!(column(&planned["http"], "name")));

    folder.run(&format!("run checks --xds {ads}")).exits(1).says("out of place");
    folder.run(&format!("diff mesh.yaml {PROXY} --xds {ads}")).exits(1).says("moved");
    folder.write("checks/order.yaml", scenario(REVERSED)).run(&format!("run checks --xds {ads}")).exits(0);
}

#[test]
fn the_client_gives_the_node_id_that_it_is_told() {
    let folder = mesh(&two_plugins());
    let (server, ads) = serve(&folder, "mesh.yaml --plain");
    folder.run(&format!("explain --xds {ads} --node-id router~my-node")).exits(0);
    server.until("router~my-node accepted");
}

/// Ends TLS in front of `target`, for clients that show the same certificate. Writes `cert.pem` and `key.pem`.
#[allow(deprecated, reason = "ring is the one provider that is built in")]
fn tls_relay(folder: &Folder, target: SocketAddr) -> Server {
    let made = rcgen::generate_simple_self_signed(["istiod.test".to_owned()]).unwrap();
    folder.write("cert.pem", made.cert.pem()).write("key.pem", made.signing_key.serialize_pem());
    let (provider, mut roots) = (Arc::new(rustls::crypto::ring::default_provider()), rustls::RootCertStore::empty());
    roots.add(made.cert.der().clone()).unwrap();
    let clients = rustls::server::WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let mut config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(
            vec![made.cert.der().clone()],
            PrivatePkcs8KeyDer::from(made.signing_key.serialize_der()).into(),
        )
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    Server::start(async move |listener| {
        while let Ok((client, _)) = listener.accept().await {
            let handshake = acceptor.accept(client);
            tokio::spawn(async move {
                let (mut client, mut server) = (handshake.await?, tokio::net::TcpStream::connect(target).await?);
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    })
}

#[test]
fn tls_works_and_is_verified_both_ways() {
    let folder = check(IN_ORDER);
    let (_server, ads) = serve(&folder, "checks/order.yaml --plain");
    let relay = tls_relay(&folder, ads);
    let run = |flags: &[&str]| folder.run(&format!("run checks --xds https://{} {}", relay.address, flags.join(" ")));
    let (ca, name) = ("--xds-ca cert.pem", "--xds-server-name istiod.test");
    let identity = "--xds-cert cert.pem --xds-key key.pem";
    run(&[ca, name, identity]).exits(0).says("1 passed");
    run(&[name, identity]).exits(3).says("certificate");
    run(&[ca, identity]).exits(3).says("certificate");
    run(&[ca, name]).exits(3);
}

#[test]
fn a_control_plane_that_hangs_up_is_an_error() {
    let server = Server::start(async |listener| while listener.accept().await.is_ok() {});
    let done = check(IN_ORDER).run(&format!("run checks --xds {}", server.address));
    done.exits(3).says("1 error").says(&server.address.to_string());
}

/// The file that stands for the cluster. A Namespace keeps it from being empty.
const NO_FILTERS: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: istio-system}}\n";
const APPLY: &str = "--apply 'cat > next && mv next cluster.yaml'";
const DELETE: &str = "--delete 'cat >> deleted && cp empty next && mv next cluster.yaml'";

fn cluster() -> Folder {
    let folder = check(IN_ORDER);
    folder.write("empty", NO_FILTERS).write("cluster.yaml", NO_FILTERS);
    folder
}

#[test]
fn each_scenario_is_applied_judged_and_deleted_in_turn() {
    let folder = cluster();
    folder.write("reversed.yaml", reversed_plugins());
    folder.write("checks/reversed.yaml", scenario(REVERSED).replace("mesh.yaml", "reversed.yaml"));
    folder.write("checks/wrong.yaml", scenario(REVERSED));
    let (_server, ads) = serve(&folder, &format!("cluster.yaml --plain {PROXY}"));
    let done = folder.run(&format!("run checks --dialect istio-1.27 --xds {ads} {APPLY} {DELETE} --format json"));
    assert_eq!(column(&done.exits(1).json()["results"], "outcome"), ["pass", "pass", "fail"]);
    assert_eq!(folder.read("deleted").matches("name: quota").count(), 3);
    assert_eq!(folder.read("cluster.yaml"), NO_FILTERS);
}

#[rstest]
#[case::an_invalid_value(plugin("throttle", "phase: AUTHORIZE"))]
#[case::another_dialects_kind(plugin("throttle", "phase: AUTHN").replace("istio.io", "higress.io"))]
#[case::another_dialects_field(envoy_filter("own", &[&insert("own", "INSERT_FIRST", "")]) + "  wasmPhase: AUTHN\n")]
fn manifests_that_a_cluster_would_refuse_are_not_applied(#[case] refused: String) {
    let folder = check(IN_ORDER);
    folder.write("mesh.yaml", two_plugins() + &refused).write("cluster.yaml", NO_FILTERS);
    let (_server, ads) = serve(&folder, &format!("cluster.yaml --plain {PROXY}"));
    let done = folder.run(&format!("run checks --dialect istio-1.27 --xds {ads} {APPLY} {DELETE}")).exits(0);
    done.says("SKIP").says("a cluster would not take its manifests: checks/../mesh.yaml:");
    assert!(!folder.path("deleted").exists());
}

#[rstest]
#[case::fails("'echo forbidden >&2; false'", "forbidden")]
#[case::changes_nothing("true", "new version")]
fn an_apply_command_without_effect_is_an_error(#[case] apply: &str, #[case] cause: &str) {
    let folder = cluster();
    let (_server, ads) = serve(&folder, &format!("cluster.yaml --plain {PROXY}"));
    let done = folder.run(&format!("run checks --dialect istio-1.27 --xds {ads} {DELETE} --apply {apply} --timeout 5"));
    done.exits(3).says(cause);
}

#[test]
fn an_ecds_config_that_is_not_served_leaves_the_listener_warming() {
    let waiting = "{name: audit, config_discovery: {config_source: {ads: {}}, type_urls: [LUA]}}".replace("LUA", LUA);
    let patch = format!("{{applyTo: HTTP_FILTER, patch: {{operation: INSERT_FIRST, value: {waiting}}}}}");
    let folder = cluster();
    folder.write("mesh.yaml", envoy_filter("audit", &[&patch])).write("checks/order.yaml", scenario("warming: audit"));
    let (_server, ads) = serve(&folder, &format!("cluster.yaml --plain {PROXY}"));
    let done = folder.run(&format!("run checks --dialect istio-1.27 --xds {ads} {APPLY} {DELETE} --timeout 5"));
    done.exits(0).says("1 passed").omits("as a stand-in");
}

#[rstest]
#[case::a_port("requests: [{port: 9090, expect: {status: 200}}]", APPLY, "a gateway with a server on port 9090")]
#[case::a_namespace(IN_ORDER, r#"--apply 'echo namespaces \"shop\" not found >&2; false'"#, "the namespace shop")]
fn a_scenario_is_skipped_for_what_the_cluster_lacks(#[case] body: &str, #[case] apply: &str, #[case] need: &str) {
    let folder = cluster();
    folder.write("checks/order.yaml", scenario(body));
    let (_server, ads) = serve(&folder, &format!("cluster.yaml --plain {PROXY}"));
    let done = folder.run(&format!("run checks --dialect istio-1.27 --xds {ads} {apply} {DELETE} --timeout 5"));
    done.exits(0).says("SKIP").says(&format!("it needs {need}, which the cluster lacks"));
}

#[test]
fn every_field_of_what_is_served_is_compared_with_the_files() {
    let manifests = |limit: u32| {
        format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: cart, namespace: shop}}, \
             spec: {{selector: {{app: cart}}, ports: [{{name: http, port: 80}}]}}}}\n---\n\
             {{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {{name: cart, namespace: shop}}, \
             spec: {{host: cart, trafficPolicy: {{connectionPool: {{tcp: {{maxConnections: {limit}}}}}}}}}}}\n"
        ) + &two_plugins()
    };
    let proxy = "--role sidecar-inbound -n shop --label app=cart";
    let folder = mesh(&manifests(7));
    folder.write("edited.yaml", manifests(8));
    let (_server, ads) = serve(&folder, &format!("mesh.yaml --plain {proxy}"));
    folder.run(&format!("diff mesh.yaml {proxy} --xds {ads}")).exits(0);
    folder.run(&format!("diff edited.yaml {proxy} --xds {ads}")).exits(1).says("max_connections");
}

#[test]
fn serve_feeds_two_envoys_and_pushes_a_saved_change_to_both() {
    let folder = check(IN_ORDER);
    let (server, ads) = serve(&folder, "checks/order.yaml");
    let envoys = ["first", "second"].map(|node| Envoy::fed_by(ads, node));
    let expect = |order: [&str; 2]| {
        let is_in_order = |head: &str| {
            let trace = head.lines().find(|line| line.starts_with("x-chainproof-request")).unwrap_or_default();
            trace.find(order[0]).zip(trace.find(order[1])).is_some_and(|(first, second)| first < second)
        };
        for envoy in &envoys {
            assert!(envoy.replies(is_in_order).starts_with("HTTP/1.1 200"));
        }
    };
    expect(["auth", "quota"]);

    folder.write("mesh.yaml", reversed_plugins());
    expect(["quota", "auth"]);

    folder.write("mesh.yaml", "kind: [");
    server.until("mesh.yaml:1");
    expect(["quota", "auth"]);

    folder.write("mesh.yaml", two_plugins() + &envoy_filter("late", &[&insert("late", "ADD", "")]));
    assert!(server.until(" rejected ").contains("must be the last filter"));
    expect(["quota", "auth"]);
}

#[test]
fn nothing_is_applied_or_deleted_under_a_name_that_the_cluster_could_hold() {
    let folder = cluster();
    let (_server, ads) = serve(&folder, &format!("cluster.yaml --plain {PROXY}"));
    let apply = "--apply 'tee applied > next && mv next cluster.yaml'";
    folder.run(&format!("run checks --dialect istio-1.27 --xds {ads} {apply} {DELETE}")).exits(0).says("1 passed");
    assert_eq!(folder.read("applied"), folder.read("deleted"));
    let suffixed = regex::Regex::new(r"name: (auth|quota)--cp[0-9a-f]{8}\b").unwrap();
    assert_eq!(suffixed.find_iter(&folder.read("applied")).count(), 2);
}

#[test]
fn a_scenario_is_skipped_if_the_proxy_has_a_plugin_of_the_same_name() {
    let folder = cluster();
    folder.write("cluster.yaml", plugin("auth", "phase: STATS"));
    let (_server, ads) = serve(&folder, &format!("cluster.yaml --plain {PROXY}"));
    let done = folder.run(&format!("run checks --dialect istio-1.27 --xds {ads} {APPLY} {DELETE}"));
    done.exits(0).says("serves the plugin istio-system.auth already");
    assert_eq!(folder.read("cluster.yaml"), plugin("auth", "phase: STATS"));
}
