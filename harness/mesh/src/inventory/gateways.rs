//! The proxies that Gateways stand for.

use std::collections::HashSet;

use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{Gateway, Kind, Labels, selects};

use super::injection::{Class, is_waypoint};
use super::roster::{Pod, Roster};
use crate::Mesh;

/// The labels of the gateway in Istio's default profile.
pub fn default_ingress_labels() -> Labels {
    Labels::from([("app".into(), "istio-ingressgateway".into()), ("istio".into(), "ingressgateway".into())])
}

/// Adds the pods that the control plane deploys itself, unless the input has them.
pub fn add_deployed(mesh: &Mesh, roster: &mut Roster) {
    if mesh.control_plane.dialect.bundled_gateway {
        let labels = mesh.install.higress.gateway_labels(&mesh.root_namespace);
        let has_own = roster.picked(Some(&mesh.root_namespace), &Labels::new()).any(|pod| pod.class == Class::Gateway);
        if !has_own {
            roster.add(Pod::assumed(Class::Gateway, &mesh.root_namespace, labels));
        }
    }
    for Gateway { meta, selector, .. } in mesh.store.gateways.iter().map(|gateway| &**gateway) {
        let is_deployed = meta.kind == Kind::ApiGateway && selector.get(GATEWAY_NAME_LABEL) == Some(&meta.name);
        if is_deployed
            && roster.picked(Some(&meta.namespace), selector).next().is_none()
            && let Some(pod) = mesh.deployed_pod(&meta.namespace, &meta.name)
        {
            roster.add(Pod {
                name: meta.name.clone(),
                namespace: meta.namespace.clone(),
                labels: pod.labels.clone(),
                class: if is_waypoint(meta) { Class::Waypoint } else { Class::Gateway },
                location: Some(meta.locate("/metadata/name")),
            });
        }
    }
}

pub fn is_served(roster: &Roster, gateway: &Gateway) -> bool {
    roster.picked(None, &gateway.selector).any(|pod| pod.class != Class::Sidecar)
}

/// Assumes a pod for each Gateway that selects none.
pub fn add_unserved(mesh: &Mesh, roster: &mut Roster) {
    let stock = default_ingress_labels();
    let mut seen = HashSet::new();
    for gateway in mesh.store.gateways.iter().filter(|gateway| seen.insert(&gateway.selector)) {
        if !is_served(roster, gateway) {
            let is_stock =
                selects(&gateway.selector, &stock) || gateway.selector.values().any(|value| value == "egressgateway");
            let home = if is_stock { &mesh.root_namespace } else { &gateway.meta.namespace };
            roster.add(Pod::assumed(Class::Gateway, home, gateway.selector.clone()));
        }
    }
}
