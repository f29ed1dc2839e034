use crate::testing::{mesh, resource};

use super::*;

fn deployment(id: &str, labels: &str, pod: &str) -> String {
    let template = format!("template: {{metadata: {{labels: {{{labels}}}}}, spec: {{{pod}}}}}");
    resource("Deployment", id, &template).replace("networking.istio.io/v1", "apps/v1")
}

fn namespace(labels: &str) -> String {
    format!("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: shop, labels: {{{labels}}}}}\n")
}

fn plugin(id: &str, spec: &str) -> String {
    resource("WasmPlugin", id, &format!("url: 'oci://example.com/p', {spec}"))
}

/// Each proxy as `namespace/name:role`, with `?` behind one that is assumed. A sidecar shows once.
fn listed(yaml: &str) -> String {
    let members = proxies(&mesh("istio-1.30", yaml), &Hints::default());
    let once = members.iter().filter(|member| member.proxy.role != crate::Role::SidecarOutbound);
    let words = once.map(|m| format!("{}:{}{}", m.id(), m.proxy.role, if m.is_assumed { "?" } else { "" }));
    itertools::join(words, " ").replace("-inbound", "")
}

#[test]
fn labels_and_containers_decide_which_proxy_a_pod_runs() {
    let router = "containers: [{name: istio-proxy, args: [proxy, router]}]";
    for (namespace_labels, pod_labels, pod, expected) in [
        (None, "", "", "sidecar"),
        (Some(""), "", "", ""),
        (Some("istio-injection: enabled"), "", "", "sidecar"),
        (Some("istio.io/rev: canary"), "", "", "sidecar"),
        (Some("istio-injection: enabled"), "sidecar.istio.io/inject: 'false'", "", ""),
        (Some("istio-injection: enabled"), "", "hostNetwork: true", ""),
        (Some("istio-injection: disabled"), "sidecar.istio.io/inject: 'true'", "", ""),
        (Some(""), "sidecar.istio.io/inject: 'true'", "", "sidecar"),
        (Some("istio.io/dataplane-mode: ambient"), "", "", ""),
        (Some("istio.io/dataplane-mode: ambient"), "sidecar.istio.io/inject: 'true'", "", "sidecar"),
        (None, "istio.io/dataplane-mode: ambient", "", ""),
        (Some(""), "sidecar.istio.io/inject: 'false'", router, "gateway"),
        (None, "app: api-gateway", "", "sidecar"),
    ] {
        let yaml = namespace_labels.map(namespace).unwrap_or_default() + &deployment("cart", pod_labels, pod);
        assert_eq!(listed(&yaml).trim_start_matches("shop/cart:"), expected, "{yaml}");
    }
}

#[test]
fn a_pod_with_a_grpc_template_runs_no_proxy() {
    for (template, expected) in [("sidecar", "shop/cart:sidecar"), ("grpc-agent", ""), ("grpc-simple", "")] {
        let metadata = format!("name: cart, annotations: {{inject.istio.io/templates: {template}}}");
        assert_eq!(listed(&format!("{{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}}}")), expected);
    }
}

#[test]
fn a_proxy_is_assumed_only_where_the_input_has_none_that_could_be_meant() {
    let cart = deployment("cart", "app: cart", "");
    let selecting = |id, labels: &str| plugin(id, &format!("selector: {{matchLabels: {{{labels}}}}}"));
    let targeting = |name: &str| {
        plugin("p", &format!("targetRefs: [{{group: gateway.networking.k8s.io, kind: Gateway, name: {name}}}]"))
    };
    let edge =
        resource("Gateway", "edge", "gatewayClassName: istio, listeners: [{name: web, port: 80, protocol: HTTP}]");
    let service = resource("Service", "stock", "selector: {app: stock}, ports: [{port: 80}]");
    for (yaml, expected, unreached) in [
        (selecting("p", "app: crat"), "shop/crat:sidecar?", 0),
        (cart.clone() + &selecting("p", "app: crat"), "shop/cart:sidecar", 1),
        (cart.clone() + &selecting("istio-system/p", "app: cart"), "shop/cart:sidecar", 0),
        (cart.clone() + &selecting("other/p", "app: cart"), "other/cart:sidecar? shop/cart:sidecar", 0),
        (
            cart.clone() + &selecting("istio-system/p", "istio: ingressgateway"),
            "istio-system/ingressgateway:gateway? shop/cart:sidecar",
            0,
        ),
        (service, "shop/stock:sidecar?", 0),
        (targeting("egde"), "shop/egde:gateway?", 0),
        (edge + &targeting("egde"), "shop/edge:gateway", 1),
    ] {
        assert_eq!(listed(&yaml), expected, "{yaml}");
        assert_eq!(Inventory::take(&mesh("istio-1.30", &yaml), &Hints::default()).unreached.len(), unreached, "{yaml}");
    }
}

#[test]
fn higress_gets_no_second_gateway_once_the_input_shows_where_the_first_is() {
    let gateway = deployment("higress-system/higress-gateway", "higress: higress-system-higress-gateway", "");
    let at_home = plugin("higress-system/other", "");
    let server = "servers: [{port: {number: 80, name: web, protocol: HTTP}, hosts: ['*']}]";
    let selecting = |labels: &str| resource("Gateway", "edge", &format!("selector: {{{labels}}}, {server}"));
    for (others, spec, is_unreached) in [
        (String::new(), "", false),
        (gateway.clone(), "", true),
        (at_home.clone(), "", true),
        (at_home, "selector: {matchLabels: {app: higress-gateway}}", true),
        (gateway.clone() + &selecting("higress: higress-system-higress-gateway"), "", true),
        (gateway + &selecting("app: second"), "", false),
    ] {
        let yaml = others + &plugin("shop/p", spec);
        let inventory = Inventory::take(&mesh("higress-2.2", &yaml), &Hints::default());
        let is_elsewhere = matches!(inventory.unreached[..], [(_, Unreached::GatewayElsewhere(_))]);
        assert_eq!(is_elsewhere, is_unreached, "{yaml}");
    }
}

#[test]
fn hints_get_the_rest_of_a_workload_s_labels() {
    let yaml = deployment("cart", "app: cart, tier: web", "")
        + &deployment("stock", "app: stock", "")
        + &resource("AuthorizationPolicy", "deny", "selector: {matchLabels: {app: stock}}");
    let mesh = mesh("istio-1.30", &yaml);
    let labels = |hints: &Hints| {
        itertools::join(chainproof_resources::written_labels(&infer(&mesh, hints).labels).values(), " ")
    };
    assert_eq!(labels(&Hints::default()), "stock", "the policy picks the proxy");
    let partial = Hints { labels: Some([("app".to_owned(), "cart".to_owned())].into()), ..Hints::default() };
    assert_eq!(labels(&partial), "cart web");
    let mut named = Hints { workload: Some("shop/cart".to_owned()), ..Hints::default() };
    resolve_workload(&mesh, &mut named).unwrap();
    assert_eq!(labels(&named), "cart web");
    let mut misspelt = Hints { workload: Some("crat".to_owned()), ..Hints::default() };
    assert!(resolve_workload(&mesh, &mut misspelt).unwrap_err().to_string().contains("Did you mean `cart`?"));
}
