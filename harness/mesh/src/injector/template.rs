//! The labels and variables that the chart's injection templates give a pod (IN2, IN3).

use chainproof_resources::names::{CANONICAL_NAME_LABEL, CANONICAL_REVISION_LABEL, TLS_MODE_LABEL, TUNNEL_LABEL};
use chainproof_resources::{Kind, Labels, Workload};

use crate::Mesh;

const LONGEST_LABEL_VALUE: usize = 63;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Template {
    Sidecar,
    Gateway,
}

/// What the pod sets itself stays as it is.
pub fn inject(mesh: &Mesh, pod: &mut Workload, template: Template) {
    let mut variables = common_variables(mesh, pod, mesh.proxy_config_of(pod).interception_mode());
    if template == Template::Sidecar {
        let mode = pod.annotations.get("sidecar.istio.io/interceptionMode");
        let name = pod.labels.get("service.istio.io/workload-name");
        for (variable, stated) in [("ISTIO_META_INTERCEPTION_MODE", mode), ("ISTIO_META_WORKLOAD_NAME", name)] {
            if let Some(value) = stated.filter(|value| !value.is_empty()) {
                variables.insert(variable.to_owned(), value.clone());
            }
        }
    }
    variables.extend(mesh.proxy_variables(&pod.namespace, &pod.labels, &mesh.annotated_variables(pod)));
    let takes_tunnels = variables.get("ISTIO_META_ENABLE_HBONE").is_some_and(|value| value == "true");
    variables.append(&mut pod.proxy_variables);
    pod.proxy_variables = variables;

    let name = first_label(pod, &["app.kubernetes.io/name", "app"]).unwrap_or(&pod.name);
    let name: String = name.chars().take(LONGEST_LABEL_VALUE).collect();
    let revision = first_label(pod, &["app.kubernetes.io/version", "version"]).unwrap_or("latest").to_owned();
    add_label(pod, CANONICAL_NAME_LABEL, name.strip_suffix('-').unwrap_or(&name));
    add_label(pod, CANONICAL_REVISION_LABEL, &revision);
    if template == Template::Sidecar {
        add_label(pod, TLS_MODE_LABEL, "istio");
        if takes_tunnels {
            add_label(pod, TUNNEL_LABEL, "http");
        }
    }
}

/// Those that every template sets.
pub fn common_variables(mesh: &Mesh, pod: &Workload, interception_mode: &str) -> Labels {
    let install = &mesh.install;
    let settings = [
        ("APP_CONTAINERS", pod.app_containers.join(",")),
        ("CLUSTER_ID", install.cluster_id.clone()),
        ("INTERCEPTION_MODE", interception_mode.to_owned()),
        ("MESH_ID", install.mesh_id.as_deref().unwrap_or(mesh.config.trust_domain()).to_owned()),
        ("NETWORK", install.network.clone().unwrap_or_default()),
        ("OWNER", owner(pod).unwrap_or_default()),
        ("WORKLOAD_NAME", pod.name.clone()),
    ];
    let stated = settings.into_iter().filter(|(_, value)| !value.is_empty());
    stated.map(|(key, value)| (format!("ISTIO_META_{key}"), value)).collect()
}

fn owner(pod: &Workload) -> Option<String> {
    let (version, kind) = match pod.meta.as_ref()?.kind {
        Kind::Pod => ("v1", Kind::Pod),
        Kind::Rollout => ("argoproj.io/v1alpha1", Kind::Rollout),
        kind @ (Kind::Job | Kind::CronJob) => ("batch/v1", kind),
        kind @ (Kind::StatefulSet | Kind::DaemonSet) => ("apps/v1", kind),
        _ => ("apps/v1", Kind::Deployment),
    };
    let plural = format!("{}s", kind.name().to_lowercase());
    Some(format!("kubernetes://apis/{version}/namespaces/{}/{plural}/{}", pod.namespace, pod.name))
}

fn first_label<'a>(pod: &'a Workload, keys: &[&str]) -> Option<&'a str> {
    keys.iter().filter_map(|key| pod.labels.get(*key)).map(String::as_str).find(|value| !value.is_empty())
}

fn add_label(pod: &mut Workload, key: &str, value: &str) {
    if first_label(pod, &[key]).is_none() {
        pod.labels.insert(key.to_owned(), value.to_owned());
    }
}
