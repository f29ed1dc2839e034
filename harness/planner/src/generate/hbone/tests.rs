use chainproof_mesh::{Proxy, Role};
use chainproof_resources::names::{ORIGINAL_DESTINATION, WAYPOINT_MAIN};
use chainproof_xds::proto::items;
use serde_json::Value;

use crate::config::Config;
use crate::testing::{http_filters, mesh, names, plan, proxy, resource};

const CART: &str = "outbound|80||cart.shop.svc.cluster.local";
const WAYPOINT: &str = "gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]";

/// The service `cart`, its pod and a waypoint, in an ambient namespace. The labels are in flow style.
fn shop(service_labels: &str, pod_labels: &str) -> String {
    let mut yaml = format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, labels: {{istio.io/dataplane-mode: ambient}}}}}}\n\
         ---\n{{apiVersion: v1, kind: Pod, metadata: {{name: cart, labels: {{app: cart, {pod_labels}}}}}, \
           spec: {{containers: [{{name: app}}]}}, status: {{podIP: 192.0.2.7}}}}\n\
         ---\n{{apiVersion: v1, kind: Service, metadata: {{name: cart, labels: {{{service_labels}}}}}, \
           spec: {{clusterIP: 198.51.100.7, selector: {{app: cart}}, ports: [{{name: http, port: 80}}]}}}}\n"
    );
    yaml += &resource("Gateway", "way", WAYPOINT);
    yaml
}

fn config(yaml: &str, proxy: &Proxy) -> Config {
    plan(&mesh("istio-1.30", yaml), proxy).config
}

fn cluster<'a>(config: &'a Config, name: &str) -> &'a Value {
    config.clusters.iter().find(|cluster| cluster["name"] == name).unwrap()
}

/// The metadata of a cluster's first endpoint.
fn endpoint<'a>(config: &'a Config, name: &str) -> &'a Value {
    let assignment = config.endpoints.iter().find(|assignment| assignment["cluster_name"] == name).unwrap();
    &assignment["endpoints"][0]["lb_endpoints"][0]["metadata"]["filter_metadata"]
}

#[test]
fn wp7_a_sidecar_ends_tunnels_if_it_is_told_to_and_finds_the_client_in_filter_state() {
    let policy = resource("AuthorizationPolicy", "web", "rules: [{from: [{source: {namespaces: [web]}}]}]");
    let yaml = shop("", "sidecar.istio.io/inject: 'true'") + &policy;
    let mut sidecar = proxy(Role::SidecarInbound, "app=cart");
    assert!(config(&yaml, &sidecar).listeners.iter().all(|listener| listener.name() != WAYPOINT_MAIN));

    sidecar.metadata.insert("ENABLE_HBONE".to_owned(), "true".to_owned());
    let config = config(&yaml, &sidecar);
    let chain = &config.listeners.iter().find(|listener| listener.name() == WAYPOINT_MAIN).unwrap().chains[0];
    assert_eq!(chain.matches()["prefix_ranges"][0]["address_prefix"], "192.0.2.7");
    assert!(http_filters(chain).starts_with("rbac grpc_stats"));
    assert!(chain.http_filters()[0].config().to_string().contains("io.istio.peer_principal"));
}

#[test]
fn wp8_the_tunnel_comes_before_a_cluster_s_other_sockets() {
    for (tls, expected) in [
        ("", "hbone tlsMode-istio tlsMode-disabled"),
        ("tls: {mode: ISTIO_MUTUAL}", "hbone tlsMode-istio"),
        ("tls: {mode: SIMPLE}", "hbone user"),
        ("tls: {mode: DISABLE}", "hbone tlsMode-disabled"),
    ] {
        let rule = resource("DestinationRule", "cart", &format!("host: cart, trafficPolicy: {{{tls}}}"));
        let config = config(&(shop("", "") + &rule), &proxy(Role::Gateway, "istio=ingress"));
        assert_eq!(names(items(&cluster(&config, CART)["transport_socket_matches"])), expected);
    }
}

#[test]
fn wp8_and_wp9_a_gateway_tunnels_to_ambient_pods_or_to_the_waypoint_that_it_is_asked_to_use() {
    let uses = "istio.io/use-waypoint: way";
    let for_gateways_too = format!("{uses}, istio.io/ingress-use-waypoint: 'true'");
    for (service_labels, pod_labels, destination, is_through_waypoint) in [
        ("", "", Some("192.0.2.7:80"), false),
        ("", "istio.io/dataplane-mode: none", None, false),
        ("", "sidecar.istio.io/inject: 'true'", None, false),
        (uses, "", Some("192.0.2.7:80"), false),
        (&for_gateways_too, "", Some("198.51.100.7:80"), true),
    ] {
        let config = config(&shop(service_labels, pod_labels), &proxy(Role::Gateway, "istio=ingress"));
        let tunnel = &endpoint(&config, CART)[ORIGINAL_DESTINATION];
        assert_eq!(tunnel["local"].as_str(), destination, "{service_labels}; {pod_labels}");
        assert_eq!(tunnel["waypoint"].is_string(), is_through_waypoint, "{service_labels}; {pod_labels}");
    }
}

#[test]
fn wp8_a_waypoint_tunnels_even_to_a_sidecar() {
    let yaml = shop("istio.io/use-waypoint: way", "sidecar.istio.io/inject: 'true'");
    let config = config(&yaml, &proxy(Role::Waypoint, "gateway.networking.k8s.io/gateway-name=way"));
    let metadata = endpoint(&config, "inbound-vip|80|http|cart.shop.svc.cluster.local");
    assert_eq!(metadata[ORIGINAL_DESTINATION]["local"], "192.0.2.7:80");
}

#[test]
fn gs1_a_gateway_s_service_has_a_port_for_each_listener_and_one_for_its_status() {
    let config = config(&shop("", ""), &proxy(Role::Gateway, "istio=ingress"));
    for port in [15008, 15021] {
        let metadata = endpoint(&config, &format!("outbound|{port}||way.shop.svc.cluster.local"));
        assert!(metadata["istio"]["workload"].as_str().unwrap().starts_with("way;shop;"));
    }
}
