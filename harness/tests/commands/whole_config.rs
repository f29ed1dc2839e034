//! Envoy validates the whole config as it was planned, and reaches nothing that the config names.

use std::net::{TcpListener, UdpSocket};

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::*;

const EXPLAIN: &str = "explain mesh.yaml --role gateway -n istio-system --port 8080 --observe";

fn typed(message: &str, mut fields: Value) -> Value {
    fields["@type"] = format!("type.googleapis.com/envoy.extensions.{message}").into();
    fields
}

fn patch(apply_to: &str, operation: &str, value: Value) -> String {
    json!({"applyTo": apply_to, "match": {"context": "GATEWAY"}, "patch": {"operation": operation, "value": value}})
        .to_string()
}

fn socket(address: &str, port: u16) -> Value {
    json!({"socket_address": {"address": address, "port_value": port}})
}

fn cluster(name: &str, kind: &str, address: Value, mut more: Value) -> String {
    let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": address}}]}]);
    (more["name"], more["type"]) = (name.into(), kind.into());
    more["load_assignment"] = json!({"cluster_name": name, "endpoints": endpoints});
    patch("CLUSTER", "ADD", more)
}

/// One that no request dials.
fn listener(name: &str, address: Value, filter: Value) -> String {
    let chain = json!({"filters": [{"name": "only", "typed_config": filter}]});
    patch("LISTENER", "ADD", json!({"name": name, "address": address, "filter_chains": [chain]}))
}

fn tcp_proxy() -> Value {
    typed("filters.network.tcp_proxy.v3.TcpProxy", json!({"stat_prefix": "a", "cluster": "a"}))
}

fn http_filter(config: Value) -> String {
    patch("HTTP_FILTER", "INSERT_FIRST", json!({"name": "mine", "typed_config": config}))
}

fn file_log(path: &str) -> String {
    let log =
        json!({"name": "file", "typed_config": typed("access_loggers.file.v3.FileAccessLog", json!({"path": path}))});
    patch("LISTENER", "MERGE", json!({"access_log": [log]}))
}

fn with_tls(context: &str, fields: Value) -> String {
    let socket = json!({"name": "tls", "typed_config": typed(&format!("transport_sockets.tls.v3.{context}"), fields)});
    cluster("mine", "STATIC", self::socket("127.0.0.1", 1), json!({"transport_socket": socket}))
}

#[rstest]
#[case::socket_of_the_wrong_side(with_tls("DownstreamTlsContext", json!({})), "cluster(s) mine: ", "DownstreamTlsContext")]
#[case::unknown_cipher(
    with_tls("UpstreamTlsContext", json!({"common_tls_context": {"tls_params": {"cipher_suites": ["ROT13"]}}})),
    "cluster(s) mine: ",
    "ROT13"
)]
#[case::name_in_a_static_cluster(cluster("mine", "STATIC", socket("localhost", 1), json!({})), "cluster(s) mine: ", "localhost")]
#[case::listener_that_is_not_dialled(
    listener("mine", socket("0.0.0.0", 9000), typed("filters.http.cors.v3.Cors", json!({}))),
    "listener(s) mine: ",
    "Cors"
)]
#[case::address_that_is_taken(
    listener("mine", socket("0.0.0.0", 8080), tcp_proxy()),
    "listener(s) ",
    "duplicate address"
)]
#[case::filter_that_runs_as_a_probe(
    http_filter(typed("filters.http.oauth2.v3.OAuth2", json!({"config": {}}))),
    "listener(s) 0.0.0.0_8080: ",
    "OAuth2ValidationError"
)]
#[case::typed_struct_as_written(
    http_filter(json!({
        "@type": "type.googleapis.com/udpa.type.v1.TypedStruct",
        "type_url": "type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit",
        "value": {"stat_prefix": "a", "token_bucket": {"max_tokens": 1, "fill_interval": "1m"}},
    })),
    "listener(s) 0.0.0.0_8080: ",
    "duration"
)]
fn a_fault_anywhere_is_a_rejection(#[case] patch: String, #[case] subject: &str, #[case] cause: &str) {
    let folder = mesh(&(envoy_filter("e", &[&patch]) + GATEWAY));
    let observed = &folder.run(&format!("{EXPLAIN} --format json")).json()["observed"];
    let detail = text(&observed["detail"]);
    assert!(observed["outcome"] == "rejected" && detail.contains(subject) && detail.contains(cause), "{observed:#}");
    assert!(!detail.contains('~'), "{detail}");
}

#[rstest]
#[case::sound("%RESPONSE_CODE%", "*/*", 0, "0 errors")]
#[case::unknown_operator("%RESPONSE_STATUS%", "*/*", 1, "RESPONSE_STATUS")]
#[case::collector_out_of_sight("%RESPONSE_CODE%", "./*", 1, "envoy.tracers.zipkin: unknown cluster")]
fn the_mesh_s_logs_and_tracer_are_validated(
    #[case] format: &str,
    #[case] egress: &str,
    #[case] status: i32,
    #[case] said: &str,
) {
    let settings = json!({
        "accessLogFile": "/dev/stdout",
        "accessLogFormat": format,
        "defaultProviders": {"tracing": ["traces"]},
        "extensionProviders": [{"name": "traces", "zipkin": {"service": "zipkin.ops.svc.cluster.local", "port": 9411}}],
    });
    let objects = [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "istio", "namespace": "istio-system"},
            "data": {"mesh": settings.to_string()}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "zipkin", "namespace": "ops"},
            "spec": {"ports": [{"name": "http", "port": 9411}]}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "cart", "namespace": "shop"},
            "spec": {"selector": {"app": "cart"}, "ports": [{"name": "http", "port": 80}]}}),
        json!({"apiVersion": "networking.istio.io/v1", "kind": "Sidecar", "metadata": {"name": "all", "namespace": "shop"},
            "spec": {"egress": [{"hosts": [egress]}]}}),
    ];
    let folder = mesh(&objects.map(|object| format!("---\n{object}\n")).concat());
    folder.run("lint mesh.yaml --observe").exits(status).says(said);
}

#[test]
fn a_part_that_one_run_got_through_does_not_excuse_anothers() {
    let folder = mesh(GATEWAY);
    for (name, address, expected) in
        [("a", "127.0.0.1", IS_SERVED), ("b", "localhost", "rejected: localhost"), ("c", "127.0.0.2", IS_SERVED)]
    {
        let filter = envoy_filter("e", &[&cluster("mine", "STATIC", socket(address, 1), json!({}))]);
        let own = scenario(expected).replace("mesh.yaml]", &format!("mesh.yaml, ../{name}.yaml]"));
        folder.write(&format!("{name}.yaml"), filter).write(&format!("checks/{name}.yaml"), own);
    }
    folder.run("run checks --jobs 1").exits(0).says("3 passed");
}

const IS_SERVED: &str = "requests: [{expect: {order: [router]}}]";

#[test]
fn nothing_that_the_config_names_is_dialled_bound_or_written() {
    let (server, name_server) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (port, dns_port) = (server.local_addr().unwrap().port(), name_server.local_addr().unwrap().port());
    let folder = mesh("");
    let check = json!({"timeout": "1s", "interval": "0.01s", "unhealthy_threshold": 1, "healthy_threshold": 1, "tcp_health_check": {}});
    let resolver = typed(
        "network.dns_resolver.cares.v3.CaresDnsResolverConfig",
        json!({"resolvers": [socket("127.0.0.1", dns_port)]}),
    );
    let resolver =
        json!({"typed_dns_resolver_config": {"name": "envoy.network.dns_resolver.cares", "typed_config": resolver}});
    let keys =
        json!({"http_uri": {"uri": "http://keys.test/", "cluster": "checked", "timeout": "1s"}, "async_fetch": {}});
    let patches = [
        cluster("checked", "STATIC", socket("127.0.0.1", port), json!({"health_checks": [check]})),
        cluster("named", "STRICT_DNS", socket("backend.test", 80), resolver),
        http_filter(typed(
            "filters.http.jwt_authn.v3.JwtAuthentication",
            json!({"providers": {"a": {"remote_jwks": keys}}}),
        )),
        listener("port-in-use", socket("127.0.0.1", port), tcp_proxy()),
        listener("unix", json!({"pipe": {"path": folder.path("socket")}}), tcp_proxy()),
        file_log(folder.path("log").to_str().unwrap()),
    ];
    folder.write("mesh.yaml", envoy_filter("e", &patches.each_ref().map(String::as_str)) + GATEWAY);
    folder
        .run(EXPLAIN)
        .exits(0)
        .says(": served")
        .says(&format!("must be able to write {}", folder.path("log").display()));
    server.set_nonblocking(true).and(name_server.set_nonblocking(true)).unwrap();
    assert!(server.accept().is_err() && name_server.recv(&mut [0; 512]).is_err());
    assert!(!folder.path("log").exists() && !folder.path("socket").exists());
}

#[test]
fn a_file_that_only_the_real_proxy_has_is_named() {
    let context =
        json!({"common_tls_context": {"validation_context": {"trusted_ca": {"filename": "/etc/partner/ca.pem"}}}});
    let folder = mesh(&(envoy_filter("e", &[&with_tls("UpstreamTlsContext", context)]) + GATEWAY));
    let observed = &folder.run(&format!("{EXPLAIN} --format json")).exits(0).json()["observed"];
    assert_eq!(observed["outcome"], "served");
    assert_eq!(observed["caveats"], json!(["a real proxy needs the file /etc/partner/ca.pem, for the cluster mine"]));
}
