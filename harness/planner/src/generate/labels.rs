//! What routes and chains say of themselves, for traces and logs (LS7).

use chainproof_resources::{Semantics, VirtualService};
use chainproof_xds::proto::{object, text};
use serde_json::Value;

/// The metadata that names the resource behind a route or a chain. `kind` is in kebab case.
pub fn config_metadata(kind: &str, namespace: &str, name: &str) -> Value {
    let path = format!("/apis/networking.istio.io/v1/namespaces/{namespace}/{kind}/{name}");
    object([("filter_metadata", object([("istio", object([("config", path.into())]))]))])
}

/// `None` for routes whose name in the control plane is not known: assumed ones, and those of an Ingress.
pub fn source_metadata(source: &VirtualService) -> Option<Value> {
    let is_named = source.meta.is_some() && source.semantics != Semantics::Ingress;
    is_named.then(|| config_metadata("virtual-service", &source.namespace, &source.name))
}

/// Names the spans of a route that takes every path of a host.
pub fn host_decorator(host: &str, port: u16) -> Value {
    decorator(format!("{host}:{port}/*"))
}

/// Names the spans of a route for its one cluster, or else for its VirtualService.
pub fn route_decorator(route: &Value, source_name: &str, port: u16) -> Value {
    let matches = &route["match"];
    let path = match matches["prefix"].as_str() {
        Some(prefix) => format!("{prefix}*"),
        None => matches["path"].as_str().or(matches["safe_regex"]["regex"].as_str()).unwrap_or("/*").to_owned(),
    };
    decorator(match text(&route["route"]["cluster"]).split('|').collect::<Vec<_>>()[..] {
        [_, cluster_port, _, host] => format!("{host}:{cluster_port}{path}"),
        _ => format!("{source_name}:{port}{path}"),
    })
}

fn decorator(operation: String) -> Value {
    object([("operation", operation.into())])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ls7_a_route_s_spans_are_named_for_its_cluster_or_else_its_source() {
        for (route, expected) in [
            (json!({"match": {"prefix": "/a"}, "route": {"cluster": "outbound|80|v1|cart"}}), "cart:80/a*"),
            (json!({"match": {"path": "/a"}, "route": {"weighted_clusters": {}}}), "web:443/a"),
            (json!({"match": {"safe_regex": {"regex": "/a.*"}}, "redirect": {}}), "web:443/a.*"),
            (json!({"match": {"path_separated_prefix": "/a"}, "route": {"cluster": "UnknownService"}}), "web:443/*"),
        ] {
            assert_eq!(route_decorator(&route, "web", 443)["operation"], expected);
        }
    }
}
