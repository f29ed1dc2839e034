//! The proxies whose config a resource can have a part in. When in doubt, that is all of them.

use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_resources::{Kind, Labels, Meta, selects};
use chainproof_xds::proto::{items, text};
use itertools::Itertools;
use serde_json::Value;

/// For each role, the proxies within the scope, if any are.
pub(super) struct Scope {
    inbound: Option<Pods>,
    outbound: Option<Pods>,
    gateways: Option<Pods>,
}

#[derive(Clone, Default)]
struct Pods {
    /// `None` for all.
    namespace: Option<String>,
    selector: Labels,
}

impl Scope {
    pub fn of(meta: &Meta, mesh: &Mesh) -> Self {
        let spec = meta.manifest.spec();
        let everywhere = Pods::default();
        let at_home = Pods { namespace: Some(meta.namespace.clone()), selector: Labels::new() };
        let is_mesh_wide = meta.namespace == mesh.root_namespace;
        let selected = Pods { namespace: (!is_mesh_wide).then(|| meta.namespace.clone()), selector: selector_of(spec) };
        let for_gateways = Self { inbound: None, outbound: None, gateways: Some(everywhere.clone()) };
        let for_clients = Self { inbound: None, ..Self::all(everywhere.clone()) };
        match meta.kind {
            Kind::EnvoyFilter => {
                let in_context = |context| can_patch(spec, context).then(|| selected.clone());
                let [inbound, outbound, gateways] = ["SIDECAR_INBOUND", "SIDECAR_OUTBOUND", "GATEWAY"].map(in_context);
                Self { inbound, outbound, gateways }
            }
            Kind::WasmPlugin | Kind::TrafficExtension | Kind::Telemetry | Kind::Sidecar | Kind::ProxyConfig => {
                Self::all(selected)
            }
            Kind::AuthorizationPolicy | Kind::RequestAuthentication => Self { outbound: None, ..Self::all(selected) },
            // It also decides whether the clients of its workloads use mTLS.
            Kind::PeerAuthentication if !selected.selector.is_empty() => Self::all(selected).with_all_clients(),
            Kind::Gateway | Kind::Ingress => for_gateways,
            Kind::VirtualService if is_for_gateways_alone(spec) => for_gateways,
            Kind::HttpRoute if items(&spec["parentRefs"]).iter().all(is_gateway_reference) => for_gateways,
            Kind::VirtualService | Kind::HttpRoute => for_clients,
            Kind::Service | Kind::ServiceEntry if serves_a_provider(meta, mesh) => Self::all(everywhere),
            Kind::Service | Kind::ServiceEntry => Self { inbound: Some(at_home), ..for_clients },
            Kind::DestinationRule => {
                let host = meta.qualified_host(text(&spec["host"]));
                let namespace = mesh.install.cluster_domain.stem(&host).and_then(|stem| stem.split_once('.'));
                let servers = Pods { namespace: namespace.map(|(_, home)| home.to_owned()), selector: Labels::new() };
                Self { inbound: Some(servers), ..for_clients }
            }
            Kind::ConfigMap if !holds_mesh_settings(meta, mesh) => Self::all(at_home),
            _ if is_workload_template(spec) && !meta.manifest.is_control_plane() => Self::all(at_home),
            _ => Self::all(everywhere),
        }
    }

    fn all(pods: Pods) -> Self {
        Self { inbound: Some(pods.clone()), outbound: Some(pods.clone()), gateways: Some(pods) }
    }

    /// Any proxy that sends traffic may be told of an endpoint.
    pub fn with_all_clients(self) -> Self {
        Self { inbound: self.inbound, ..Self::all(Pods::default()) }
    }

    pub fn includes(&self, proxy: &Proxy) -> bool {
        let pods = match proxy.role {
            Role::SidecarInbound => &self.inbound,
            Role::SidecarOutbound => &self.outbound,
            Role::Gateway => &self.gateways,
            // It takes resources from the namespaces of all the services that it serves.
            Role::Waypoint => return true,
        };
        pods.as_ref().is_some_and(|pods| {
            pods.namespace.as_ref().is_none_or(|only| *only == proxy.namespace)
                && selects(&pods.selector, &proxy.labels)
        })
    }

    pub fn has_sidecars(&self) -> bool {
        self.inbound.is_some() || self.outbound.is_some()
    }

    /// The namespace of all its sidecars, if they share one.
    pub fn only_namespace(&self) -> Option<&str> {
        let mut namespaces = self.inbound.iter().chain(&self.outbound).map(|pods| pods.namespace.as_deref());
        namespaces.all_equal_value().ok()?
    }
}

/// With target references a selector may be ignored, and one that is no map of text is too odd to rely on.
fn selector_of(spec: &Value) -> Labels {
    if spec.get("targetRef").is_some() || spec.get("targetRefs").is_some() {
        return Labels::new();
    }
    let written = spec["selector"].get("matchLabels").xor(spec["workloadSelector"].get("labels"));
    let labels = written.and_then(Value::as_object).into_iter().flatten();
    labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

/// Whether some patch can apply in the context. What a patch adds beside the proxy's own listeners and clusters
/// belongs to no one direction.
fn can_patch(spec: &Value, context: &str) -> bool {
    items(&spec["configPatches"]).iter().any(|patch| {
        let named = text(&patch["match"]["context"]);
        let adds_resource =
            patch["patch"]["operation"] == "ADD" && ["LISTENER", "CLUSTER"].contains(&text(&patch["applyTo"]));
        let names_another = ["SIDECAR_INBOUND", "SIDECAR_OUTBOUND", "GATEWAY"].contains(&named) && named != context;
        !names_another || adds_resource || patch["applyTo"] == "EXTENSION_CONFIG"
    })
}

fn is_for_gateways_alone(spec: &Value) -> bool {
    let routes = ["http", "tcp", "tls"].into_iter().flat_map(|protocol| items(&spec[protocol]));
    let of_matches = routes.flat_map(|route| items(&route["match"])).flat_map(|matches| items(&matches["gateways"]));
    let named = items(&spec["gateways"]);
    !named.is_empty() && named.iter().chain(of_matches).all(|gateway| gateway != "mesh")
}

/// Any proxy may call such a service, for a CUSTOM policy or with its logs and traces.
fn serves_a_provider(meta: &Meta, mesh: &Mesh) -> bool {
    let neighbours = mesh.store.services_by_namespace.get(&meta.namespace).iter();
    neighbours.filter(|service| service.name == meta.name).any(|service| mesh.has_provider_at(&service.host))
}

fn is_gateway_reference(parent: &Value) -> bool {
    parent.get("kind").is_none_or(|kind| kind == "Gateway")
}

pub(super) fn holds_mesh_settings(meta: &Meta, mesh: &Mesh) -> bool {
    let data = &meta.document().value()["data"];
    meta.namespace == mesh.root_namespace || ["mesh", "higress", "values"].iter().any(|key| data.get(key).is_some())
}

pub(super) fn is_workload_template(spec: &Value) -> bool {
    spec["template"].get("spec").is_some() || spec.get("jobTemplate").is_some()
}
