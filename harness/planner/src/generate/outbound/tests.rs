use chainproof_mesh::Role;
use chainproof_xds::proto::{items, text};
use itertools::join;

use crate::config::{Config, Listener};
use crate::testing::{mesh, names, plan, proxy, resource};

/// A Service with one port, written as `name:number`.
fn service(id: &str, address: &str, port: &str) -> String {
    let (name, number) = port.split_once(':').unwrap();
    let app = id.rsplit('/').next().unwrap();
    let spec = format!("clusterIP: '{address}', selector: {{app: {app}}}, ports: [{{name: {name}, port: {number}}}]");
    resource("Service", id, &spec)
}

fn entry(name: &str, host: &str, protocol: &str, more: &str) -> String {
    resource(
        "ServiceEntry",
        name,
        &format!("hosts: ['{host}'], ports: [{{name: p, number: 443, protocol: {protocol}}}], {more}"),
    )
}

fn pod(app: &str, address: &str) -> String {
    let metadata = format!("{{name: {app}{}, namespace: shop, labels: {{app: {app}}}}}", address.replace('.', ""));
    format!("---\n{{apiVersion: v1, kind: Pod, metadata: {metadata}, spec: {{}}, status: {{podIP: {address}}}}}\n")
}

fn routes(hosts: &str, rules: &str) -> String {
    resource("VirtualService", "routes", &format!("hosts: [{hosts}], {rules}"))
}

fn outbound(dialect: &str, yaml: &[String]) -> Config {
    let mesh = mesh(dialect, &(yaml.concat() + &pod("cart", "10.1.0.1")));
    assert!(mesh.findings.is_empty(), "{}", mesh.findings[0].message);
    plan(&mesh, &proxy(Role::SidecarOutbound, "app=cart")).config
}

/// Such as `0.0.0.0_443 tls_inspector: a.com, passthrough`.
fn outline(listener: &Listener) -> String {
    let inspectors =
        listener.listener_filters.iter().map(|filter| filter.name().replace("envoy.filters.listener.", " "));
    let chains = listener.chains.iter().map(|chain| {
        let names = items(&chain.matches()["server_names"]);
        let ranges = items(&chain.matches()["prefix_ranges"]);
        match chain.manager() {
            Some(manager) => format!("http {}", text(&manager.config()["rds"]["route_config_name"])),
            None if chain.body["name"] == "PassthroughFilterChain" => "passthrough".to_owned(),
            None if !names.is_empty() => join(names.iter().map(text), "+"),
            None if !ranges.is_empty() => text(&ranges[0]["address_prefix"]).to_owned(),
            None => if chain.is_default { "default tcp" } else { "tcp" }.to_owned(),
        }
    });
    format!("{}{}: {}", listener.name(), join(inspectors, ""), join(chains, ", "))
}

#[test]
fn sc6_to_sc10_services_make_listeners_and_chains() {
    let headless = service("db", "None", "tcp:5432");
    let sidecar = |egress: &str| resource("Sidecar", "default", &format!("egress: [{egress}]"));
    let to_a = "route: [{destination: {host: a}}]";
    for (yaml, expected) in [
        (vec![service("a", "10.0.0.1", "http:80")], "0.0.0.0_80 http_inspector: http 80, passthrough"),
        (vec![service("a", "10.0.0.1", "tcp:80")], "10.0.0.1_80: tcp"),
        (vec![service("a", "10.0.0.1", "https:443")], "10.0.0.1_443: tcp"),
        (
            vec![service("a", "10.0.0.1", "web:80")],
            "10.0.0.1_80 http_inspector: http a.shop.svc.cluster.local:80, default tcp",
        ),
        (vec![service("a", "10.0.0.1", "http:15001")], ""),
        (vec![headless.clone()], ""),
        (vec![headless, pod("db", "10.1.0.2"), pod("db", "10.1.0.3")], "10.1.0.2_5432: tcp; 10.1.0.3_5432: tcp"),
        (vec![service("cart", "None", "tcp:5432")], ""),
        (
            vec![entry("a", "a.com", "TLS", ""), entry("b", "b.com", "HTTP", "")],
            "0.0.0.0_443 tls_inspector http_inspector: a.com, http 443, passthrough",
        ),
        (vec![entry("a", "a.com", "TCP", ""), entry("b", "b.com", "TCP", "")], "0.0.0.0_443: tcp"),
        (vec![entry("a", "a.com", "MONGO", ""), entry("b", "b.com", "HTTP", "")], "0.0.0.0_443: tcp"),
        (vec![entry("a", "a.com", "TCP", "addresses: [10.9.0.0/16]")], "0.0.0.0_443: 10.9.0.0, passthrough"),
        (
            vec![
                service("a", "10.0.0.1", "tls:443"),
                routes("a", &format!("tls: [{{match: [{{sniHosts: [a]}}], {to_a}}}]")),
            ],
            "10.0.0.1_443 tls_inspector: a, passthrough",
        ),
        (
            vec![
                service("a", "10.0.0.1", "tcp:80"),
                routes("a", &format!("tcp: [{{match: [{{destinationSubnets: [10.0.0.0/8]}}], {to_a}}}]")),
            ],
            "10.0.0.1_80: 10.0.0.0, default tcp",
        ),
        (vec![service("pay/a", "10.0.0.1", "tcp:80"), sidecar("{hosts: ['./*']}")], ""),
        (
            vec![
                service("a", "10.0.0.1", "tcp:80"),
                sidecar(
                    "{port: {number: 80, name: h, protocol: HTTP}, bind: 127.0.0.1, captureMode: NONE, hosts: ['./*']}",
                ),
            ],
            "127.0.0.1_80: http 80",
        ),
    ] {
        let config = outbound("istio-1.30", &yaml);
        let listeners = config.listeners.iter().filter(|listener| !listener.name().starts_with("virtual"));
        assert_eq!(join(listeners.map(outline), "; "), expected, "{}", yaml.concat());
    }
}

#[test]
fn sc11_and_sc13_virtual_services_take_over_hosts_and_add_some() {
    let rule = "http: [{name: mine, route: [{destination: {host: a}}]}]";
    for (port, hosts, expected) in [
        (80, "a", "a.shop.svc.cluster.local:80 mine"),
        (80, "'*.shop.svc.cluster.local'", "a.shop.svc.cluster.local:80 mine"),
        (80, "b.com", "a.shop.svc.cluster.local:80 default, b.com:80 mine"),
        (81, "b.com", "a.shop.svc.cluster.local:81 default"),
        (81, "a, b.com", "a.shop.svc.cluster.local:81 mine, b.com:81 mine"),
    ] {
        let config = outbound("istio-1.30", &[service("a", "10.0.0.1", &format!("http:{port}")), routes(hosts, rule)]);
        let outlines = items(&config.routes[0]["virtual_hosts"]).iter();
        let outlines = outlines.map(|host| format!("{} {}", text(&host["name"]), names(items(&host["routes"]))));
        assert_eq!(join(outlines, ", "), format!("{expected}, allow_any allow_any"), "{hosts} on {port}");
    }
}

#[test]
fn sc12_a_service_has_each_name_that_dns_would_complete() {
    let alias = resource("Service", "pay/b", "type: ExternalName, externalName: a.pay.svc.cluster.local");
    let full = |stem: &str| format!("{stem}.svc.cluster.local {stem}.svc.cluster.local.");
    for (yaml, expected) in [
        (vec![service("a", "10.0.0.1", "http:80")], format!("{} a a.shop.svc a.shop 10.0.0.1", full("a.shop"))),
        (vec![service("pay/a", "10.0.0.1", "http:80")], format!("{} a.pay a.pay.svc 10.0.0.1", full("a.pay"))),
        (
            vec![service("pay/a", "10.0.0.1", "http:80"), alias],
            format!("{} a.pay a.pay.svc {} b.pay b.pay.svc 10.0.0.1", full("a.pay"), full("b.pay")),
        ),
        (
            vec![service("pay/a", "None", "http:80")],
            format!(
                "{} a.pay a.pay.svc *.a.pay.svc.cluster.local *.a.pay.svc.cluster.local. *.a.pay *.a.pay.svc",
                full("a.pay")
            ),
        ),
        (vec![entry("a", "a.com", "HTTP", "")], "a.com a.com.".to_owned()),
    ] {
        let config = outbound("istio-1.30", &yaml);
        assert_eq!(join(items(&config.routes[0]["virtual_hosts"][0]["domains"]).iter().map(text), " "), expected);
    }
}

#[test]
fn sc2_to_sc5_decide_which_services_a_sidecar_is_told_of() {
    let sidecar = |hosts: &str| resource("Sidecar", "default", &format!("egress: [{{hosts: [{hosts}]}}]"));
    let services = service("a", "10.0.0.1", "http:80") + &service("pay/b", "10.0.0.2", "http:80");
    let to_b = routes("a", "http: [{route: [{destination: {host: b.pay.svc.cluster.local}}]}]");
    for (dialect, more, expected) in [
        ("istio-1.30", entry("pay/c", "c.com", "TLS", "exportTo: ['.']"), "a b"),
        ("istio-1.30", entry("pay/c", "c.com", "TLS", "exportTo: [shop]"), "c a b"),
        ("istio-1.30", sidecar("'./*'"), "a"),
        ("istio-1.30", sidecar("'*/*.pay.svc.cluster.local'"), "b"),
        ("istio-1.30", sidecar("'./*'") + &to_b, "a b"),
        ("istio-1.31", sidecar("'*/*', '~pay/*'"), "a"),
    ] {
        let config = outbound(dialect, &[services.clone(), more.clone()]);
        let hosts = config
            .clusters
            .iter()
            .filter_map(|cluster| text(&cluster["name"]).strip_prefix("outbound|")?.split_once("||"));
        assert_eq!(join(hosts.map(|(_, host)| &host[..1]), " "), expected, "{more}");
    }
}

#[test]
fn sc14_the_outbound_policy_decides_about_unknown_hosts() {
    let mesh_mode = |mode: &str| {
        let data = format!("{{mesh: 'outboundTrafficPolicy: {{mode: {mode}}}'}}");
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: istio, namespace: istio-system}}, data: {data}}}\n"
        )
    };
    let own = resource("Sidecar", "default", "outboundTrafficPolicy: {mode: ALLOW_ANY}");
    for (dialect, yaml, host, cluster) in [
        ("istio-1.30", mesh_mode("REGISTRY_ONLY"), "block_all", "BlackHoleCluster"),
        ("istio-1.30", mesh_mode("REGISTRY_ONLY") + &own, "allow_any", "PassthroughCluster"),
        ("istio-1.31", mesh_mode("ALLOW_ANY_DYNAMIC_DNS"), "allow_any_dynamic_dns", "PassthroughCluster"),
    ] {
        let config = outbound(dialect, &[service("a", "10.0.0.1", "http:80"), yaml]);
        assert_eq!(config.routes[0]["virtual_hosts"][1]["name"], host);
        let capture = config.listeners.iter().find(|listener| listener.name() == "virtualOutbound").unwrap();
        assert_eq!(capture.chains.last().unwrap().filters.last().unwrap().config()["cluster"], cluster);
    }
}

#[test]
fn sc15_to_sc18_inbound_ports_come_from_services_or_from_a_sidecar() {
    let ingress = |more: &str| {
        let listener =
            format!("{{port: {{number: 90, name: in, protocol: HTTP}}, defaultEndpoint: '127.0.0.1:91'{more}}}");
        resource("Sidecar", "default", &format!("ingress: [{listener}]"))
    };
    let named = resource("Service", "cart", "selector: {app: cart}, ports: [{name: http, port: 80, targetPort: web}]");
    let http = service("cart", "10.0.0.1", "http:80");
    let no_mtls = resource("PeerAuthentication", "default", "mtls: {mode: DISABLE}");
    for (yaml, chains, inspectors) in [
        (vec![http.clone()], "0.0.0.0_80 0.0.0.0_80", "tls_inspector http_inspector"),
        (vec![http.clone(), no_mtls.clone()], "0.0.0.0_80", "http_inspector"),
        (vec![named], "", "tls_inspector http_inspector"),
        (vec![http.clone(), ingress(""), no_mtls.clone()], "10.1.0.1_90", "http_inspector"),
        (vec![http, ingress(", bind: 127.0.0.2, captureMode: NONE"), no_mtls], "127.0.0.2_90", ""),
    ] {
        let config = outbound("istio-1.30", &yaml);
        let listener =
            config.listeners.iter().rfind(|listener| listener.body["traffic_direction"] == "INBOUND").unwrap();
        let own = listener.chains.iter().map(|chain| chain.label()).filter(|name| !name.starts_with("virtual"));
        assert_eq!(join(own, " "), chains);
        let filters = listener.listener_filters.iter().filter_map(|filter| filter.name().rsplit('.').next());
        assert_eq!(join(filters.filter(|name| name.ends_with("inspector")), " "), inspectors, "{chains}");
    }
}
