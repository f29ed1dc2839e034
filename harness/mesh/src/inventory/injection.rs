//! Which proxy a pod runs, going by its containers and the injection and ambient labels.

use std::collections::HashMap;

use chainproof_resources::names::{
    DATAPLANE_MODE_LABEL, GATEWAY_NAME_LABEL, INJECT_LABEL, REVISION_LABEL, TLS_MODE_LABEL,
};
use chainproof_resources::{Context, Kind, Labels, Meta, ProxyContainer, Workload};

use crate::Mesh;
use crate::installation::InjectionPolicy;
use crate::waypoints::{MANAGED_LABEL, WAYPOINT_CONTROLLER};

const NEVER_INJECTED: [&str; 4] = ["kube-system", "kube-public", "kube-node-lease", "local-path-storage"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Gateway,
    Sidecar,
    Waypoint,
}

/// Why a pod has no Envoy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoProxy {
    Ambient,
    /// The pod or its namespace turns injection off.
    OptedOut,
    HostNetwork,
    /// Nothing turns injection on.
    NotInjected,
    /// It is ztunnel or a control plane.
    NoEnvoy,
    /// Its gRPC library takes the config itself.
    ProxylessGrpc,
}

pub struct Namespaces<'a> {
    labels: HashMap<&'a str, &'a Labels>,
    /// What holds for a namespace that the input lacks.
    are_injected: bool,
    policy: &'a InjectionPolicy,
}

impl<'a> Namespaces<'a> {
    pub fn of(mesh: &'a Mesh) -> Self {
        let written = mesh.resources_of(Kind::Namespace);
        let mut patches = mesh.store.user_envoy_filters.iter().flat_map(|filter| &filter.patches);
        let patches_sidecars =
            patches.any(|patch| matches!(patch.matches.context, Context::SidecarInbound | Context::SidecarOutbound));
        Self {
            labels: written.map(|meta| (meta.name.as_str(), &meta.manifest.labels)).collect(),
            are_injected: !mesh.control_plane.dialect.bundled_gateway || patches_sidecars,
            policy: &mesh.install.injection,
        }
    }

    pub fn labels(&self, namespace: &str) -> Option<&'a Labels> {
        self.labels.get(namespace).copied()
    }
}

pub fn is_waypoint(gateway: &Meta) -> bool {
    let class = gateway.manifest.spec()["gatewayClassName"].as_str();
    gateway.kind == Kind::ApiGateway && class.is_some_and(|class| class.contains("waypoint"))
}

/// Whether these are the labels of a gateway of Istio's or Higress's charts.
pub fn has_gateway_labels(labels: &Labels) -> bool {
    labels.iter().any(|(key, value)| match key.as_str() {
        GATEWAY_NAME_LABEL => true,
        "higress" => !value.ends_with("controller"),
        "istio" => value.contains("gateway") || value.contains("ingress") || value.contains("egress"),
        "app" => ["istio-ingressgateway", "istio-egressgateway", "higress-gateway"].contains(&value.as_str()),
        _ => false,
    })
}

pub fn class_of(mesh: &Mesh, pod: &Workload, namespaces: &Namespaces) -> Result<Class, NoProxy> {
    let label = |key: &str| pod.labels.get(key).map(String::as_str);
    let serves_waypoint = label(GATEWAY_NAME_LABEL).is_some_and(|name| {
        let mut neighbours = mesh.store.gateways_by_namespace.get(&pod.namespace).iter();
        neighbours.any(|gateway| gateway.meta.name == name && is_waypoint(&gateway.meta))
    });
    match pod.proxy_container {
        _ if serves_waypoint || label(MANAGED_LABEL) == Some(WAYPOINT_CONTROLLER) => return Ok(Class::Waypoint),
        Some(ProxyContainer::Waypoint) => return Ok(Class::Waypoint),
        Some(ProxyContainer::NoEnvoy) => return Err(NoProxy::NoEnvoy),
        Some(ProxyContainer::Router | ProxyContainer::Placeholder) => return Ok(Class::Gateway),
        Some(ProxyContainer::Sidecar) => return Ok(Class::Sidecar),
        None => {}
    }
    let templates = pod.annotations.get("inject.istio.io/templates");
    if templates.is_some_and(|templates| ["grpc-agent", "grpc-simple"].contains(&templates.as_str())) {
        return Err(NoProxy::ProxylessGrpc);
    }
    if templates.is_some_and(|templates| templates.contains("gateway")) || has_gateway_labels(&pod.labels) {
        return Ok(Class::Gateway);
    }
    if mesh.store.has_gateway_selecting(&pod.namespace, &pod.labels) {
        return Ok(Class::Gateway);
    }
    // Injection sets this label.
    if label(TLS_MODE_LABEL) == Some("istio") {
        return Ok(Class::Sidecar);
    }
    injection(pod, namespaces).map(|()| Class::Sidecar)
}

/// The injection webhook's selectors and policy (IN1). A sidecar goes before ambient mode.
pub fn injection(pod: &Workload, namespaces: &Namespaces) -> Result<(), NoProxy> {
    let of_namespace = |key: &str| namespaces.labels(&pod.namespace)?.get(key).map(String::as_str);
    let of_pod = |key: &str| pod.labels.get(key).map(String::as_str);
    let pods_choice = of_pod(INJECT_LABEL).or_else(|| pod.annotations.get(INJECT_LABEL).map(String::as_str));
    let pod_refuses = !namespaces.policy.injects(pods_choice, &pod.labels);
    let namespace_refuses = of_namespace("istio-injection").is_some_and(|value| value != "enabled");
    let is_asked_for = of_namespace("istio-injection").or(of_namespace(REVISION_LABEL)).is_some()
        || of_pod(INJECT_LABEL) == Some("true")
        || of_pod(REVISION_LABEL).is_some()
        || (namespaces.policy.covers_all_namespaces && of_pod(INJECT_LABEL).is_none());
    let is_ambient = of_pod(DATAPLANE_MODE_LABEL).or(of_namespace(DATAPLANE_MODE_LABEL)) == Some("ambient");
    let is_refused = pod_refuses || namespace_refuses || NEVER_INJECTED.contains(&pod.namespace.as_str());
    let is_taken_as_injected = namespaces.labels(&pod.namespace).is_none() && namespaces.are_injected;
    if pod.uses_host_network {
        Err(NoProxy::HostNetwork)
    } else if is_asked_for && !is_refused {
        Ok(())
    } else if is_ambient {
        Err(NoProxy::Ambient)
    } else if is_refused {
        Err(NoProxy::OptedOut)
    } else if is_taken_as_injected {
        Ok(())
    } else {
        Err(NoProxy::NotInjected)
    }
}
