//! The Service that the control plane deploys for a Gateway (GS1).

use std::collections::HashSet;
use std::sync::Arc;

use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{Manifest, Meta, Service, Workload};
use chainproof_source::Document;
use chainproof_source::error::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::listeners::is_deployed;
use super::spec::{GATEWAY, GatewaySpec, Listener};
use super::written::Written;
use crate::{Index, Mesh, is_of_waypoint};

const TRAFFIC_DISTRIBUTION: &str = "networking.istio.io/traffic-distribution";

/// Those that the input does not have already.
pub fn deployed_services(mesh: &Mesh, written: &Written) -> Result<Vec<Service>> {
    if written.gateways.is_empty() || mesh.control_plane.dialect.bundled_gateway {
        return Ok(Vec::new());
    }
    let cluster = Cluster::new(mesh, written);
    let mut sets = Index::default();
    for (meta, set) in &written.listener_sets {
        if cluster.routing().listener_sets && set.parent_ref.group_kind(GATEWAY) == GATEWAY {
            sets.add((set.parent_ref.namespace_or(&meta.namespace), set.parent_ref.name.as_str()), (meta, set));
        }
    }
    let in_input = mesh.store.services.iter().filter(|service| service.is_kubernetes());
    let mut taken: HashSet<_> = in_input.map(|service| (&service.namespace, &service.name)).collect();
    let mut services = Vec::new();
    for (gateway, spec) in written.gateways.iter().filter(|(_, spec)| is_deployed(&cluster, spec)) {
        let Some(pod) = mesh.deployed_pod(&gateway.namespace, &gateway.name) else { continue };
        if taken.insert((&pod.namespace, &pod.name)) {
            let attached = sets.get(&(gateway.namespace.as_str(), gateway.name.as_str())).iter();
            let admitted = attached.filter(|(meta, _)| admits_sets(&cluster, gateway, spec, &meta.namespace));
            let listeners = spec.listeners.iter().chain(admitted.flat_map(|(_, set)| &set.listeners));
            services.extend(read(mesh, gateway, manifest(gateway, pod, listeners))?);
        }
    }
    Ok(services)
}

fn admits_sets(cluster: &Cluster, gateway: &Meta, spec: &GatewaySpec, namespace: &str) -> bool {
    cluster.admits(&spec.allowed_listeners.namespaces, "None", &gateway.namespace, namespace)
}

/// It has the name, the labels and the annotations of the Gateway's pod. A waypoint's keeps traffic in its zone.
fn manifest<'a>(gateway: &Meta, pod: &Workload, listeners: impl Iterator<Item = &'a Listener>) -> Value {
    let mut annotations = pod.annotations.clone();
    if is_of_waypoint(&pod.labels) {
        annotations.entry(TRAFFIC_DISTRIBUTION.to_owned()).or_insert_with(|| "PreferClose".to_owned());
    }
    let mut ports = vec![json!({"name": "status-port", "port": 15021, "appProtocol": "tcp"})];
    ports.extend(listeners.unique_by(|listener| listener.port).map(|listener| {
        json!({"name": listener.name.replace('.', "-"), "port": listener.port, "appProtocol": listener.protocol})
    }));
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": pod.name, "namespace": pod.namespace, "labels": pod.labels, "annotations": annotations},
        "spec": {"selector": {GATEWAY_NAME_LABEL: gateway.name}, "ports": ports},
    })
}

fn read(mesh: &Mesh, gateway: &Meta, written: Value) -> Result<Vec<Service>> {
    let Some(manifest) = Manifest::read(Document::generated("<Gateway deployment>", written), 0)? else {
        return Ok(Vec::new());
    };
    let manifest = Arc::new(Manifest { created: gateway.created, installed: true, ..manifest });
    Service::read(&Meta::new(manifest, &gateway.namespace, &mesh.install.cluster_domain))
}
