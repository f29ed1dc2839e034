//! Takes the input's pods through injection, makes those of its Gateways, and puts them in the store.

use std::sync::Arc;

use chainproof_resources::names::CAPTURED_ANNOTATION;
use chainproof_resources::{Kind, Meta, ProxyContainer, Workload};

use crate::Mesh;
use crate::injector::template::{Template, inject};
use crate::injector::{deployed, proxy_config};
use crate::inventory::{Class, Namespaces, NoProxy, class_of};

pub fn create(mesh: &mut Mesh, mut pods: Vec<Workload>, in_force: &[&Arc<Meta>]) {
    for pod in &pods {
        proxy_config::read_own(mesh, pod);
    }
    let namespaces = Namespaces::of(mesh);
    for pod in &mut pods {
        if let Some(template) = template_for(mesh, pod, &namespaces) {
            inject(mesh, pod, template);
        } else if class_of(mesh, pod, &namespaces) == Err(NoProxy::Ambient) {
            pod.annotations.insert(CAPTURED_ANNOTATION.to_owned(), "enabled".to_owned());
        }
    }
    for pod in pods {
        mesh.store.add_workload(pod);
    }

    let of_kind = |kind: Kind| in_force.iter().copied().filter(move |meta| meta.kind == kind);
    let config_maps: Vec<_> = of_kind(Kind::ConfigMap).map(|meta| &**meta).collect();
    for gateway in of_kind(Kind::ApiGateway) {
        let pod = deployed::pod_for(mesh, gateway, &config_maps);
        proxy_config::read_own(mesh, &pod);
        mesh.store.deployed.add(pod.namespace.clone(), Arc::new(pod));
    }
}

/// `None` for a pod that gets no proxy, or that is written with all of it.
fn template_for(mesh: &Mesh, pod: &Workload, namespaces: &Namespaces) -> Option<Template> {
    if pod.proxy_container.is_some_and(|container| container != ProxyContainer::Placeholder) {
        return None;
    }
    match class_of(mesh, pod, namespaces).ok()? {
        Class::Sidecar => Some(Template::Sidecar),
        Class::Gateway | Class::Waypoint => Some(Template::Gateway),
    }
}
