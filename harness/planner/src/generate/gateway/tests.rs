use chainproof_mesh::Role;
use chainproof_xds::proto::{items, text};
use itertools::join;
use serde_json::json;

use crate::config::{Chain, Config, Connection, Dialling};
use crate::testing::{mesh, plan, proxy, resource};

const LABELS: &str = "gateway.networking.k8s.io/gateway-name=edge";
const SIMPLE: &str = "tls: {mode: SIMPLE, credentialName: cert}";

fn pod(annotations: &str) -> String {
    let labels = "{gateway.networking.k8s.io/gateway-name: edge}";
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: edge, labels: {labels}, annotations: {{{annotations}}}}}\n"
    )
}

/// With the gateway's pod in the input, so that nothing is assumed.
fn config(dialect: &str, yaml: &str) -> Config {
    plan(&mesh(dialect, &(pod("") + yaml)), &proxy(Role::Gateway, LABELS)).config
}

/// A Gateway with one server on port 80.
fn gateway(id: &str, protocol: &str, hosts: &str, rest: &str) -> String {
    let server = format!("port: {{number: 80, name: p, protocol: {protocol}}}, hosts: [{hosts}], {rest}");
    resource("Gateway", id, &format!("servers: [{{{server}}}]"))
}

fn routes(id: &str, gateway: &str, hosts: &str, rules: &str) -> String {
    let to = "route: [{destination: {host: cart, port: {number: 80}}}]";
    resource(
        "VirtualService",
        id,
        &format!("gateways: [shop/{gateway}], hosts: [{hosts}], {}", rules.replace("TO", to)),
    )
}

/// Each as its label and its route configuration, or `tcp`.
fn chains(config: &Config) -> String {
    let describe = |chain: &Chain| {
        let target = chain.manager().map_or("tcp", |manager| text(&manager.config()["rds"]["route_config_name"]));
        format!("{}>{target}", chain.label())
    };
    join(config.listeners.iter().flat_map(|listener| &listener.chains).map(describe), " ")
}

#[test]
fn r11_r12_the_older_server_wins_a_conflict() {
    let http = |id| gateway(id, "HTTP", "a.com", "");
    let https = |id, host| gateway(id, "HTTPS", host, SIMPLE);
    let passthrough = gateway("a", "TLS", "'*.com'", "tls: {mode: PASSTHROUGH}");
    let by_name = |id| routes(id, "a", "a.com", "tls: [{match: [{sniHosts: [a.com]}], TO}]");
    for (yaml, expected) in [
        (String::new(), ""),
        (http("a") + &gateway("b", "GRPC", "b.com", ""), "default>http.80"),
        (http("a") + &https("b", "b.com"), "default>http.80"),
        (https("a", "b.com") + &http("b"), "b.com>https.80.p.a.shop default>http.80"),
        (
            https("a", "a.com") + &https("b", "a.com") + &https("c", "./c.com"),
            "a.com>https.80.p.a.shop c.com>https.80.p.c.shop",
        ),
        (http("a") + &gateway("b", "HTTP", "a.com", "bind: 192.0.2.1"), "default>http.80 default>http.80.192.0.2.1"),
        (gateway("a", "TCP", "'*'", "") + &http("b"), ""),
        (gateway("a", "TCP", "'*'", "") + &routes("r", "a", "'*'", "tcp: [{TO}]"), "default>tcp"),
        (gateway("a", "TCP", "'*'", "") + &routes("r", "a", "'*'", "tcp: [{match: [{port: 81}], TO}]"), ""),
        (passthrough + &by_name("r") + &by_name("s"), "a.com>tcp"),
    ] {
        assert_eq!(chains(&config("istio-1.30", &yaml)), expected, "{yaml}");
    }
}

#[test]
fn l9_a_deployed_gateway_of_1_31_ignores_istio_gateways_of_other_namespaces() {
    let own = resource("Gateway", "edge", "gatewayClassName: istio, listeners: [{name: a, port: 81, protocol: HTTP}]");
    for (dialect, id, expected) in [("istio-1.30", "pay/a", 2), ("istio-1.31", "pay/a", 1), ("istio-1.31", "shop/a", 2)]
    {
        let config = config(dialect, &(own.clone() + &gateway(id, "HTTP", "a.com", "")));
        assert_eq!(config.listeners.len(), expected, "{dialect}, {id}");
    }
}

#[test]
fn r10_virtual_hosts_and_their_domains() {
    let http = |id, hosts| routes(id, "a", hosts, "http: [{TO}]");
    let server = |hosts| gateway("a", "HTTP", hosts, "");
    for (yaml, expected) in [
        (server("a.com"), "blackhole:80=*"),
        (server("'*.com'") + &http("r", "'*'"), "*.com:80=*.com"),
        (server("'*'") + &http("r", "'*.long.com', a.com, bb.com"), "bb.com:80=bb.com,a.com,*.long.com"),
        (server("'*'") + &http("r", "a.com, b.com") + &http("s", "b.com"), "a.com:80=a.com b.com:80=b.com"),
        (server("'pay/*'") + &http("r", "a.com") + &http("pay/s", "B.com"), "b.com:80=b.com"),
        (gateway("a", "HTTP", "a.com, b.com", "tls: {httpsRedirect: true}"), "a.com:80=a.com,b.com!"),
    ] {
        let config = config("istio-1.30", &yaml);
        let hosts = items(&config.routes[0]["virtual_hosts"]).iter().map(|host| {
            let mark = if host["require_tls"] == "ALL" { "!" } else { "" };
            format!("{}={}{mark}", text(&host["name"]), join(items(&host["domains"]).iter().map(text), ","))
        });
        assert_eq!(join(hosts, " "), expected, "{yaml}");
    }
}

#[test]
fn r13_a_pod_s_topology_replaces_the_mesh_s() {
    let settings = "defaultConfig: {gatewayTopology: {numTrustedProxies: 2}}";
    let mesh_config = format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: istio, namespace: istio-system}}\ndata: {{mesh: '{settings}'}}\n"
    );
    for (own, hops, details, listener_filters) in [
        ("concurrency: 2", json!(2), "SANITIZE_SET", 0),
        ("gatewayTopology: {proxyProtocol: {}}", json!(null), "SANITIZE_SET", 1),
        (
            "gatewayTopology: {numTrustedProxies: 1, forwardClientCertDetails: FORWARD_ONLY}",
            json!(1),
            "FORWARD_ONLY",
            0,
        ),
    ] {
        let yaml = pod(&format!("proxy.istio.io/config: '{own}'")) + &mesh_config + &gateway("a", "HTTP", "a.com", "");
        let listener = plan(&mesh("istio-1.30", &yaml), &proxy(Role::Gateway, LABELS)).config.listeners.remove(0);
        let manager = listener.chains[0].manager().unwrap().config();
        assert_eq!((&manager["xff_num_trusted_hops"], text(&manager["forward_client_cert_details"])), (&hops, details));
        assert_eq!(listener.listener_filters.len(), listener_filters, "{own}");
    }
}

#[test]
fn naming_a_host_that_two_ports_serve_does_not_change_the_port() {
    let secure = gateway("b", "HTTPS", "a.com", SIMPLE).replace("number: 80", "number: 443");
    let plugin = resource("WasmPlugin", "p", "url: 'oci://example.com/p', match: [{ports: [{number: 443}]}]");
    let mesh = mesh("istio-1.30", &(gateway("a", "HTTP", "a.com", "") + &secure + &plugin));
    let config = plan(&mesh, &proxy(Role::Gateway, "")).config;
    for host in [None, Some("a.com".to_owned())] {
        let dial = config.dial(Role::Gateway, &Connection { host, ..Connection::default() }).unwrap();
        assert_eq!(dial.destination.port(), 443);
    }
}

#[test]
fn ls4_a_pod_without_privileges_has_no_listener_on_a_low_port() {
    for (target, expected) in [(80, 0), (8080, 1)] {
        let selector = "{gateway.networking.k8s.io/gateway-name: edge}";
        let service = format!("selector: {selector}, ports: [{{port: 80, targetPort: {target}}}]");
        let yaml = pod("") + &resource("Service", "edge", &service) + &gateway("a", "HTTP", "a.com", "");
        let mut proxy = proxy(Role::Gateway, LABELS);
        proxy.metadata.insert("UNPRIVILEGED_POD".to_owned(), "true".to_owned());
        assert_eq!(plan(&mesh("istio-1.30", &yaml), &proxy).config.listeners.len(), expected, "{target}");
    }
}
