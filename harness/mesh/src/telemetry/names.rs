//! What a proxy's spans call it (TE9).

use chainproof_resources::telemetry::ServiceNaming;

use crate::{Mesh, Proxy};

const CANONICAL_NAME: &str = "service.istio.io/canonical-name";
const CANONICAL_REVISION: &str = "service.istio.io/canonical-revision";
const APP_NAME: &str = "app.kubernetes.io/name";
/// What the agent takes for no name at all.
const NAMELESS: &str = "istio-proxy";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TraceNames {
    pub canonical_service: String,
    pub canonical_revision: String,
    /// The node's cluster, which is the service name of most tracers.
    pub service: String,
    /// The service name by OpenTelemetry's conventions.
    pub semantic_service: String,
}

impl TraceNames {
    pub fn of(mesh: &Mesh, proxy: &Proxy) -> Self {
        Self {
            canonical_service: first_label(proxy, &[CANONICAL_NAME]).unwrap_or("unknown").to_owned(),
            canonical_revision: first_label(proxy, &[CANONICAL_REVISION]).unwrap_or("latest").to_owned(),
            service: service(mesh, proxy),
            semantic_service: semantic_service(mesh, proxy).unwrap_or("unknown_service").to_owned(),
        }
    }
}

fn service(mesh: &Mesh, proxy: &Proxy) -> String {
    let config = mesh.proxy_config(proxy);
    let qualified = |name: Option<&str>| format!("{}.{}", name.unwrap_or(NAMELESS), proxy.namespace);
    let canonical = || first_label(proxy, &[CANONICAL_NAME, APP_NAME, "app"]).or(workload_name(proxy));
    let chosen = match config.tracing_service_name {
        Some(ServiceNaming::CanonicalNameAndNamespace) => return qualified(canonical()),
        Some(ServiceNaming::CanonicalNameOnly) => canonical(),
        Some(ServiceNaming::AppLabelAndNamespace) => None,
        None => config.service_cluster.as_deref(),
    };
    if let Some(name) = chosen.filter(|name| !name.is_empty() && *name != NAMELESS) {
        return name.to_owned();
    }
    let takes_others = mesh.control_plane.dialect.tracing.other_app_labels;
    let labels: &[&str] = if takes_others { &["app", APP_NAME, CANONICAL_NAME] } else { &["app"] };
    qualified(first_label(proxy, labels).or(workload_name(proxy)))
}

fn semantic_service<'a>(mesh: &'a Mesh, proxy: &'a Proxy) -> Option<&'a str> {
    let annotated = mesh.pod_of(proxy).and_then(|pod| pod.annotations.get("resource.opentelemetry.io/service.name"));
    let annotated = annotated.map(String::as_str).filter(|name| !name.is_empty());
    annotated.or(first_label(proxy, &["app.kubernetes.io/instance", APP_NAME])).or(workload_name(proxy))
}

fn first_label<'a>(proxy: &'a Proxy, keys: &[&str]) -> Option<&'a str> {
    keys.iter().filter_map(|key| proxy.labels.get(*key)).map(String::as_str).find(|value| !value.is_empty())
}

fn workload_name(proxy: &Proxy) -> Option<&str> {
    proxy.metadata.get("WORKLOAD_NAME").map(String::as_str)
}
