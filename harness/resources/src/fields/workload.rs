//! Pods, and the templates that controllers make pods from.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use chainproof_xds::proto::{items, text};
use serde_json::Value;

use crate::labels::labels_in;
use crate::{Kind, Labels, Meta, Service, made_up_address};

#[derive(Default)]
pub struct Workload {
    /// `None` for the pod that a Service's selector implies, which may have more labels than these.
    pub meta: Option<Arc<Meta>>,
    /// That of its controller, so replicas share one.
    pub name: String,
    pub namespace: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub named_ports: BTreeMap<String, u16>,
    /// Only a running pod has one.
    pub address: Option<IpAddr>,
    pub proxy_container: Option<ProxyContainer>,
    pub uses_host_network: bool,
}

/// What a container `istio-proxy` that is already in the pod runs as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProxyContainer {
    Router,
    Waypoint,
    Sidecar,
}

impl Workload {
    /// `None` for a Rollout that borrows a Deployment's template.
    pub fn read(meta: &Arc<Meta>) -> Option<Self> {
        let pod = match meta.kind {
            Kind::Pod => meta.document().value(),
            Kind::CronJob => &meta.manifest.spec()["jobTemplate"]["spec"]["template"],
            _ => meta.manifest.spec().get("template")?,
        };

        let named_port =
            |port: &Value| Some((port["name"].as_str()?.to_owned(), port["containerPort"].as_u64()?.try_into().ok()?));
        let ports = items(&pod["spec"]["containers"]).iter().flat_map(|container| items(&container["ports"]));
        let labels = labels_in(&pod["metadata"]["labels"]);
        Some(Self {
            meta: Some(meta.clone()),
            name: controller_name(meta, &labels).to_owned(),
            namespace: meta.namespace.clone(),
            labels,
            annotations: labels_in(&pod["metadata"]["annotations"]),
            named_ports: ports.filter_map(named_port).collect(),
            address: text(&pod["status"]["podIP"]).parse().ok(),
            proxy_container: proxy_container(&pod["spec"]),
            uses_host_network: pod["spec"]["hostNetwork"] == true,
        })
    }

    pub fn implied_by(service: &Service) -> Self {
        Self {
            name: service.name.clone(),
            namespace: service.namespace.clone(),
            labels: service.selector.clone(),
            ..Self::default()
        }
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

fn proxy_container(spec: &Value) -> Option<ProxyContainer> {
    let containers = items(&spec["containers"]);
    let mut all = containers.iter().chain(items(&spec["initContainers"]));
    let proxy = all.find(|container| container["name"] == "istio-proxy" || container["name"] == "higress-gateway")?;
    let has_argument = |word: &str| items(&proxy["args"]).iter().any(|argument| argument == word);
    let is_alone = matches!(containers, [only] if only["name"] == proxy["name"]);
    if has_argument("waypoint") {
        Some(ProxyContainer::Waypoint)
    } else if has_argument("sidecar") {
        Some(ProxyContainer::Sidecar)
    } else if has_argument("router") || is_alone {
        Some(ProxyContainer::Router)
    } else {
        // Without arguments, it only overrides what injection adds.
        None
    }
}
