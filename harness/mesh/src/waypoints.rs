//! Which waypoint a service uses, and whether that waypoint takes it (WP2).

use chainproof_resources::names::USE_WAYPOINT_LABEL;
use chainproof_resources::{Kind, Labels, Meta, Service};
use chainproof_xds::proto::items;
use serde_json::Value;

use crate::Mesh;

pub const MANAGED_LABEL: &str = "gateway.istio.io/managed";
pub const WAYPOINT_CONTROLLER: &str = "istio.io-mesh-controller";

impl Mesh {
    /// The Gateway API's Gateway of this name.
    pub fn api_gateway(&self, namespace: &str, name: &str) -> Option<&Meta> {
        self.store.api_gateways.get(namespace).iter().map(|meta| &**meta).find(|meta| meta.name == name)
    }

    /// Whether a waypoint takes the services of another namespace (WP2).
    pub fn lets_in(&self, waypoint: &Meta, namespace: &str) -> bool {
        let listeners = items(&waypoint.manifest.spec()["listeners"]);
        let Some(tunnel) = listeners.iter().find(|listener| listener["protocol"] == "HBONE") else { return false };
        let allowed = &tunnel["allowedRoutes"]["namespaces"];
        allowed["from"] == "All"
            || (allowed["from"] == "Selector" && self.may_have_labels(namespace, &allowed["selector"]["matchLabels"]))
    }

    /// A Namespace that the input lacks may have any.
    fn may_have_labels(&self, namespace: &str, wanted: &Value) -> bool {
        let written = self.resources_of(Kind::Namespace).find(|meta| meta.name == namespace);
        wanted.as_object().into_iter().flatten().all(|(key, value)| match key.as_str() {
            "kubernetes.io/metadata.name" => value == namespace,
            _ => written.is_none_or(|meta| meta.manifest.labels.get(key).is_some_and(|held| value == held)),
        })
    }
}

/// The waypoint that a service or else its namespace names, as `<namespace>/<name>`. A waypoint's own Service uses none.
pub fn waypoint_of(service: &Service, namespace_labels: Option<&Labels>) -> Option<String> {
    if service.labels.get(MANAGED_LABEL).is_some_and(|controller| controller == WAYPOINT_CONTROLLER) {
        return None;
    }
    let mut nearest_first = [Some(&service.labels), namespace_labels].into_iter().flatten();
    let labels = nearest_first.find(|labels| labels.contains_key(USE_WAYPOINT_LABEL))?;
    let namespace = labels.get("istio.io/use-waypoint-namespace").unwrap_or(&service.namespace);
    Some(format!("{namespace}/{}", labels[USE_WAYPOINT_LABEL]))
}
