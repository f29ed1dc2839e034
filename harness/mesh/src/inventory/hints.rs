//! What the user said about the proxy, and the defaults for the rest.

use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{Labels, selects};

use super::injection::is_waypoint;
use crate::{Mesh, Proxy, Role};

/// What the user said about the proxy.
#[derive(Clone, Default)]
pub struct Hints {
    /// `[NAMESPACE/]NAME`, which [`super::resolve_workload`] turns into the next three.
    pub workload: Option<String>,
    pub role: Option<Role>,
    pub namespace: Option<String>,
    pub labels: Option<Labels>,
    pub metadata: Labels,
    pub version: Option<String>,
}

impl Hints {
    /// Whether they single out one proxy.
    pub fn name_a_proxy(&self) -> bool {
        self.role.is_some() || self.labels.is_some()
    }

    /// Whether a proxy has the role and the labels that they give. The namespace counts only beside labels.
    pub fn admit(&self, proxy: &Proxy) -> bool {
        let is_at_home = self.namespace.as_ref().is_none_or(|namespace| *namespace == proxy.namespace);
        self.role.is_none_or(|role| role == proxy.role)
            && self.labels.as_ref().is_none_or(|labels| is_at_home && selects(labels, &proxy.labels))
    }

    /// The name in `workload`.
    pub(super) fn workload_name(&self) -> Option<&str> {
        self.workload.as_ref()?.rsplit('/').next()
    }

    /// The parts that are left to inference.
    pub fn unstated(&self) -> Vec<&'static str> {
        let parts =
            [("role", self.role.is_none()), ("namespace", self.namespace.is_none()), ("labels", self.labels.is_none())];
        parts.into_iter().filter(|(_, is_unstated)| *is_unstated).map(|(part, _)| part).collect()
    }
}

/// The proxy with the labels, the version and the metadata that its install and the hints give it. `name` is
/// that of its workload, if it is known.
pub(super) fn complete(
    mesh: &Mesh,
    hints: &Hints,
    role: Role,
    namespace: String,
    given: Labels,
    name: Option<&str>,
) -> Proxy {
    let dialect = mesh.control_plane.dialect;
    let is_bundled = dialect.bundled_gateway && role == Role::Gateway;
    let mut labels = if is_bundled { mesh.install.higress.gateway_labels(&mesh.root_namespace) } else { Labels::new() };
    labels.extend(given);
    if role == Role::Waypoint && !labels.contains_key(GATEWAY_NAME_LABEL) {
        let own = mesh.store.gateways_by_namespace.get(&namespace).iter().find(|gateway| is_waypoint(&gateway.meta));
        labels.insert(GATEWAY_NAME_LABEL.to_owned(), own.map_or("waypoint", |gateway| &gateway.meta.name).to_owned());
    }
    let version = hints.version.clone().or_else(|| hints.metadata.get("ISTIO_VERSION").cloned());
    let version = version.unwrap_or_else(|| dialect.proxy_version.to_owned());
    let mut metadata = match mesh.find_pod(&namespace, &labels, name) {
        Some(pod) => mesh.node_metadata(pod),
        None if is_bundled => mesh.bundled_metadata(&namespace),
        None => mesh.assumed_metadata(&namespace, &labels),
    };
    metadata.insert("ISTIO_VERSION".to_owned(), version.clone());
    metadata.extend(hints.metadata.clone());
    Proxy { role, namespace, labels, metadata, version, cluster_domain: mesh.install.cluster_domain.clone() }
}
