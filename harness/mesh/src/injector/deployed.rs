//! The pod that the control plane deploys for a Gateway API Gateway (IN5).

use std::sync::Arc;

use chainproof_resources::names::{
    CANONICAL_NAME_LABEL, CANONICAL_REVISION_LABEL, DATAPLANE_MODE_LABEL, GATEWAY_CLASS_LABEL, GATEWAY_NAME_LABEL,
    INJECT_LABEL,
};
use chainproof_resources::{Kind, Labels, Meta, ProxyContainer, Workload, labels_in, proxy_variables_in};
use chainproof_xds::proto::{items, text};
use serde_json::Value;

use super::template::common_variables;
use crate::Mesh;
use crate::waypoints::{MANAGED_LABEL, WAYPOINT_CONTROLLER};

impl Mesh {
    /// It is there whether or not the Gateway's class and addresses have it deployed.
    pub fn deployed_pod(&self, namespace: &str, gateway: &str) -> Option<&Workload> {
        let is_its = |pod: &&Workload| pod.meta.as_ref().is_some_and(|meta| meta.name == gateway);
        self.store.deployed.get(namespace).iter().map(|pod| &**pod).find(is_its)
    }
}

/// `config_maps` are all of the input's, from oldest to newest.
pub fn pod_for(mesh: &Mesh, gateway: &Arc<Meta>, config_maps: &[&Meta]) -> Workload {
    let class = text(&gateway.manifest.spec()["gatewayClassName"]);
    let is_waypoint = class.contains("waypoint");
    let is_suffixed = !is_waypoint && class != "istio-east-west";
    let usual_name = if is_suffixed { format!("{}-{class}", gateway.name) } else { gateway.name.clone() };
    let annotated = |key: &str| gateway.manifest.annotations.get(key).unwrap_or(&usual_name).clone();
    let mut pod = Workload {
        meta: Some(gateway.clone()),
        name: annotated("gateway.istio.io/name-override"),
        namespace: gateway.namespace.clone(),
        service_account: annotated("gateway.istio.io/service-account"),
        annotations: for_pods(gateway, "annotations", &gateway.manifest.annotations),
        proxy_container: Some(if is_waypoint { ProxyContainer::Waypoint } else { ProxyContainer::Router }),
        ..Workload::default()
    };
    pod.labels = labels(mesh, gateway, &pod, class);

    let mode = if is_waypoint { "REDIRECT" } else { mesh.config.default_config.interception_mode() };
    pod.proxy_variables = common_variables(mesh, &pod, mode);
    // A ProxyConfig can pick such a pod by no other label.
    let name_alone = Labels::from([(GATEWAY_NAME_LABEL.to_owned(), gateway.name.clone())]);
    pod.proxy_variables.extend(mesh.proxy_variables(&pod.namespace, &name_alone, &Labels::new()));

    for parameters in overlays(mesh, gateway, class, config_maps) {
        apply_overlay(parameters, &mut pod);
    }
    pod
}

/// The labels or annotations under `infrastructure` take the place of the Gateway's own.
fn for_pods(gateway: &Meta, field: &str, own: &Labels) -> Labels {
    let Some(stated) = gateway.manifest.spec()["infrastructure"].get(field) else { return own.clone() };
    labels_in(stated).into_iter().filter(|(key, _)| !key.starts_with("gateway.networking.k8s.io/")).collect()
}

fn labels(mesh: &Mesh, gateway: &Meta, pod: &Workload, class: &str) -> Labels {
    let is_waypoint = pod.proxy_container == Some(ProxyContainer::Waypoint);
    let mut defaults =
        vec![(INJECT_LABEL, "false"), (CANONICAL_NAME_LABEL, &pod.name), (CANONICAL_REVISION_LABEL, "latest")];
    if is_waypoint || (mesh.install.is_ambient && !gateway.manifest.labels.contains_key(DATAPLANE_MODE_LABEL)) {
        defaults.push((DATAPLANE_MODE_LABEL, "none"));
    }
    let controller = if is_waypoint { WAYPOINT_CONTROLLER } else { "istio.io-gateway-controller" };
    let mut fixed = vec![(MANAGED_LABEL, controller), (GATEWAY_NAME_LABEL, &gateway.name)];
    if mesh.control_plane.dialect.gateway_class_label {
        fixed.push((GATEWAY_CLASS_LABEL, class));
    }
    let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
    let mut labels: Labels = defaults.into_iter().map(owned).collect();
    labels.extend(for_pods(gateway, "labels", &gateway.manifest.labels));
    labels.extend(fixed.into_iter().map(owned));
    labels
}

/// The ConfigMap with the defaults of its class, and then the one that it names.
fn overlays<'a>(mesh: &Mesh, gateway: &Meta, class: &str, config_maps: &[&'a Meta]) -> Vec<&'a Meta> {
    let of_class = config_maps.iter().find(|map| {
        let meant = map.manifest.labels.get("gateway.istio.io/defaults-for-class");
        map.namespace == mesh.root_namespace && meant.is_some_and(|meant| meant == class)
    });
    let mut found = Vec::from_iter(of_class.copied());
    let reference = &gateway.manifest.spec()["infrastructure"]["parametersRef"];
    if reference["kind"] == Kind::ConfigMap.name() {
        match config_maps.iter().find(|map| map.namespace == gateway.namespace && reference["name"] == map.name) {
            Some(own) => found.push(own),
            None => {
                gateway.left_out("/spec/infrastructure/parametersRef", "the ConfigMap (not in the input) of overlays")
            }
        }
    }
    found
}

fn apply_overlay(parameters: &Meta, pod: &mut Workload) {
    let overlay_for = |key: &str| match parameters.document().value()["data"].get(key) {
        Some(_) => parameters.document().embedded(&format!("/data/{key}")).map(|overlay| match overlay {
            Some(overlay) => overlay.value().clone(),
            None => Value::Null,
        }),
        None => Ok(Value::Null),
    };
    let Ok(deployment) = overlay_for("deployment") else {
        return parameters.left_out("/data/deployment", "the unreadable overlay");
    };
    let template = &deployment["spec"]["template"];
    pod.labels.extend(labels_in(&template["metadata"]["labels"]));
    pod.annotations.extend(labels_in(&template["metadata"]["annotations"]));
    pod.proxy_variables.extend(proxy_variables_in(&template["spec"]));
    if let Some(account) = template["spec"]["serviceAccountName"].as_str() {
        account.clone_into(&mut pod.service_account);
    }
    let moves_a_port =
        |service: Value| items(&service["spec"]["ports"]).iter().any(|port| !port["targetPort"].is_null());
    if overlay_for("service").is_ok_and(moves_a_port) {
        parameters.left_out("/data/service", "a target port in the Service's overlay");
    }
}
