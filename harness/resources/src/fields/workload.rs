//! Pods, and the templates that controllers make pods from.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use chainproof_xds::proto::{items, text};
use serde_json::Value;

use crate::labels::labels_in;
use crate::{Kind, Labels, Meta, closed, made_up_address};

#[derive(Default)]
pub struct Workload {
    /// `None` for the pod that a Service's selector implies, which may have more labels than these.
    pub meta: Option<Arc<Meta>>,
    /// That of its controller, so replicas share one.
    pub name: String,
    pub namespace: String,
    /// In a mesh, with those that injection adds.
    pub labels: Labels,
    pub annotations: Labels,
    pub named_ports: BTreeMap<String, u16>,
    /// Only a running pod has one.
    pub address: Option<IpAddr>,
    pub proxy_container: Option<ProxyContainer>,
    /// The environment of the proxy's container. In a mesh, with what injection adds.
    pub proxy_variables: Labels,
    pub app_containers: Vec<String>,
    pub service_account: String,
    pub uses_host_network: bool,
}

/// What a container `istio-proxy` that is already in the pod runs as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProxyContainer {
    Router,
    Waypoint,
    Sidecar,
    /// It is alone in its pod and has no arguments, so the gateway template is to fill it in.
    Placeholder,
    /// The pod is a part of the mesh that is no Envoy: ztunnel, or a control plane.
    NoEnvoy,
}

impl Workload {
    /// `None` for a Rollout that borrows a Deployment's template.
    pub fn read(meta: &Arc<Meta>) -> Option<Self> {
        let place = match meta.kind {
            Kind::Pod => "",
            Kind::CronJob => "/spec/jobTemplate/spec/template",
            _ => "/spec/template",
        };
        let pod = meta.document().value().pointer(place)?;
        report_unmodelled_variables(meta, place, &pod["spec"]);

        let named_port =
            |port: &Value| Some((port["name"].as_str()?.to_owned(), port["containerPort"].as_u64()?.try_into().ok()?));
        let ports = items(&pod["spec"]["containers"]).iter().flat_map(|container| items(&container["ports"]));
        let labels = labels_in(&pod["metadata"]["labels"]);
        let apps = items(&pod["spec"]["containers"]).iter().filter(|container| !is_proxy(container));
        let accounts = ["serviceAccountName", "serviceAccount"].map(|field| text(&pod["spec"][field]));
        Some(Self {
            meta: Some(meta.clone()),
            name: controller_name(meta, &labels).to_owned(),
            namespace: meta.namespace.clone(),
            labels,
            annotations: labels_in(&pod["metadata"]["annotations"]),
            named_ports: ports.filter_map(named_port).collect(),
            address: text(&pod["status"]["podIP"]).parse().ok(),
            proxy_container: proxy_container(&pod["spec"]),
            proxy_variables: proxy_variables_in(&pod["spec"]),
            app_containers: apps.map(|container| text(&container["name"]).to_owned()).collect(),
            service_account: accounts.into_iter().find(|name| !name.is_empty()).unwrap_or("default").to_owned(),
            uses_host_network: pod["spec"]["hostNetwork"] == true,
        })
    }

    /// The address of a running pod, or else one that is made up for it.
    pub fn pod_address(&self) -> IpAddr {
        let name = self.meta.as_ref().map_or(&self.name, |meta| &meta.name);
        self.address.unwrap_or_else(|| made_up_address(&format!("{}/{name}", self.namespace)))
    }

    pub fn is_implied(&self) -> bool {
        self.meta.is_none()
    }
}

/// A ReplicaSet is named for its Deployment, with the template's hash behind it.
fn controller_name<'a>(meta: &'a Meta, labels: &Labels) -> &'a str {
    let owners = items(&meta.document().value()["metadata"]["ownerReferences"]);
    let controller = owners.iter().find(|owner| owner["controller"] == true);
    let is_replica = meta.kind == Kind::Pod || controller.is_some_and(|owner| owner["kind"] == "CronJob");
    let owner = match controller.and_then(|owner| owner["name"].as_str()) {
        Some(owner) if is_replica => owner,
        _ => return &meta.name,
    };
    let hash = labels.get("pod-template-hash").or_else(|| labels.get("rollouts-pod-template-hash"));
    hash.and_then(|hash| owner.strip_suffix(hash.as_str())?.strip_suffix('-')).unwrap_or(owner)
}

/// The variables of a container's `env` that have a value written out.
pub fn variables_in(env: &Value) -> Labels {
    let read = |variable: &Value| Some((variable["name"].as_str()?.to_owned(), variable["value"].as_str()?.to_owned()));
    items(env).iter().filter_map(read).collect()
}

/// Those of the proxy's container in a pod's `spec`.
pub fn proxy_variables_in(spec: &Value) -> Labels {
    proxy_in(spec).map(|proxy| variables_in(&proxy["env"])).unwrap_or_default()
}

/// `place` is the pointer of the pod that has this `spec`.
fn report_unmodelled_variables(meta: &Meta, place: &str, spec: &Value) {
    for list in ["containers", "initContainers"] {
        let Some(position) = items(&spec[list]).iter().position(is_proxy) else { continue };
        for (index, variable) in items(&spec[list][position]["env"]).iter().enumerate() {
            let name = text(&variable["name"]);
            if closed::is_unmodelled_variable(name) {
                meta.left_out(format!("{place}/spec/{list}/{position}/env/{index}"), format!("the variable {name}"));
            }
        }
    }
}

fn is_proxy(container: &Value) -> bool {
    container["name"] == "istio-proxy" || container["name"] == "higress-gateway"
}

fn proxy_in(spec: &Value) -> Option<&Value> {
    items(&spec["containers"]).iter().chain(items(&spec["initContainers"])).find(|container| is_proxy(container))
}

/// istiod, or the copy of it that runs in Higress's controller.
fn is_control_plane(container: &Value) -> bool {
    container["name"] == "higress-core" || (container["name"] == "discovery" && container["args"][0] == "discovery")
}

fn proxy_container(spec: &Value) -> Option<ProxyContainer> {
    let containers = items(&spec["containers"]);
    if containers.iter().any(is_control_plane) {
        return Some(ProxyContainer::NoEnvoy);
    }
    let proxy = proxy_in(spec)?;
    let has_argument = |word: &str| items(&proxy["args"]).iter().any(|argument| argument == word);
    let is_alone = matches!(containers, [only] if only["name"] == proxy["name"]);
    if has_argument("ztunnel") {
        Some(ProxyContainer::NoEnvoy)
    } else if has_argument("waypoint") {
        Some(ProxyContainer::Waypoint)
    } else if has_argument("sidecar") {
        Some(ProxyContainer::Sidecar)
    } else if has_argument("router") {
        Some(ProxyContainer::Router)
    } else if is_alone {
        Some(ProxyContainer::Placeholder)
    } else {
        // Without arguments, it only overrides what injection adds.
        None
    }
}
