//! The Deployments and Services that an IstioOperator's gateways are rendered as (IN8).

use std::sync::Arc;

use chainproof_resources::closed::{is_unmodelled_variable, not_modelled, unlisted};
use chainproof_resources::finding::Finding;
use chainproof_resources::names::{CANONICAL_NAME_LABEL, CANONICAL_REVISION_LABEL, DATAPLANE_MODE_LABEL, INJECT_LABEL};
use chainproof_resources::{Created, Kind, Labels, Manifest, labels_in, variables_in};
use chainproof_source::error::Result;
use chainproof_source::{Document, pointer};
use chainproof_xds::proto::{items, text};
use serde_json::{Value, json};

use crate::Mesh;

/// The parts of a gateway's entry that are read, and those that only size or place its pods.
const KNOWN_IN_ENTRY: &str = "name namespace enabled label hub tag k8s/podAnnotations k8s/env k8s/service \
    k8s/serviceAnnotations k8s/affinity k8s/hpaSpec k8s/imagePullPolicy k8s/nodeSelector k8s/podDisruptionBudget \
    k8s/priorityClassName k8s/readinessProbe k8s/replicaCount k8s/resources k8s/strategy k8s/tolerations \
    k8s/securityContext";

/// One of the two charts that gateways are made from.
struct Chart {
    /// The list under `components`.
    component: &'static str,
    /// Its key under `values.gateways`, which is also the name of the profiles' gateway.
    name: &'static str,
    /// The profiles that turn that gateway on.
    profiles: &'static [&'static str],
    /// Each with its name, its number and its target.
    ports: &'static [(&'static str, u16, u16)],
}

const CHARTS: [Chart; 2] = [
    Chart {
        component: "ingressGateways",
        name: "istio-ingressgateway",
        profiles: &["", "default", "demo", "openshift", "preview", "stable"],
        ports: &[("status-port", 15021, 15021), ("http2", 80, 8080), ("https", 443, 8443)],
    },
    Chart {
        component: "egressGateways",
        name: "istio-egressgateway",
        profiles: &["demo"],
        ports: &[("http2", 80, 8080), ("https", 443, 8443)],
    },
];

/// What the profile `demo` adds to the ingress gateway.
const DEMO_PORTS: [(&str, u16, u16); 2] = [("tcp", 31400, 31400), ("tls", 15443, 15443)];

/// One gateway of an IstioOperator.
struct Gateway<'a> {
    chart: &'a Chart,
    spec: &'a Value,
    /// Null for the profile's gateway, if the operator does not list it.
    entry: &'a Value,
}

pub fn manifests(mesh: &mut Mesh, inputs: &[Arc<Manifest>]) -> Result<Vec<Arc<Manifest>>> {
    let mut manifests = Vec::new();
    for operator in inputs.iter().filter(|manifest| manifest.kind == Kind::IstioOperator) {
        for chart in &CHARTS {
            mesh.findings.extend(unread_parts(chart, &operator.document));
            for gateway in enabled(chart, operator.spec()) {
                for object in gateway.objects(mesh) {
                    let manifest = Manifest::read(Document::generated("<IstioOperator's gateways>", object), 0)?;
                    let installed = |read| Arc::new(Manifest { created: Created::Installed, installed: true, ..read });
                    manifests.extend(manifest.map(installed));
                }
            }
        }
    }
    Ok(manifests)
}

/// The list is merged with the profile's by name.
fn enabled<'a>(chart: &'a Chart, spec: &'a Value) -> Vec<Gateway<'a>> {
    let is_in_profile = chart.profiles.contains(&text(&spec["profile"]));
    let mut entries = Vec::from_iter(items(&spec["components"][chart.component]));
    if entries.iter().all(|entry| entry["name"] != chart.name) {
        entries.push(&Value::Null);
    }
    let gateways = entries.into_iter().map(|entry| Gateway { chart, spec, entry });
    let is_on =
        |gateway: &Gateway| gateway.entry["enabled"].as_bool().unwrap_or(is_in_profile || gateway.name() != chart.name);
    gateways.filter(is_on).collect()
}

fn unread_parts(chart: &Chart, operator: &Document) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, entry) in items(&operator.value()["spec"]["components"][chart.component]).iter().enumerate() {
        let at = format!("/spec/components/{}/{index}", chart.component);
        let mut unread = unlisted(entry, &at, KNOWN_IN_ENTRY);
        if variables_in(&entry["k8s"]["env"]).keys().any(|name| is_unmodelled_variable(name)) {
            unread.push(format!("{at}/k8s/env"));
        }
        for field in unread {
            findings.push(not_modelled(
                operator,
                &field,
                format!("`{}` of the IstioOperator", pointer::dotted(&field)),
            ));
        }
    }
    findings
}

impl Gateway<'_> {
    fn name(&self) -> &str {
        self.entry["name"].as_str().unwrap_or(self.chart.name)
    }

    fn values(&self) -> &Value {
        &self.spec["values"]["gateways"][self.chart.name]
    }

    fn objects(&self, mesh: &Mesh) -> [Value; 2] {
        let name = self.name();
        let namespace = self.entry["namespace"].as_str().or(self.spec["namespace"].as_str());
        let mut selector = json!({"app": self.chart.name, "istio": self.chart.name.trim_start_matches("istio-")});
        for (key, value) in labels_in(&self.entry["label"]) {
            selector[key] = value.into();
        }
        let metadata =
            json!({"name": name, "namespace": namespace.unwrap_or(&mesh.root_namespace), "labels": selector});
        let mut labels = selector.clone();
        for (key, value) in [
            (CANONICAL_NAME_LABEL, name),
            (CANONICAL_REVISION_LABEL, self.spec["revision"].as_str().unwrap_or("latest")),
            (INJECT_LABEL, "false"),
            (DATAPLANE_MODE_LABEL, "none"),
            ("app.kubernetes.io/name", self.chart.name),
        ] {
            labels[key] = value.into();
        }
        let mut annotations = labels_in(&self.values()["podAnnotations"]);
        annotations.extend(labels_in(&self.entry["k8s"]["podAnnotations"]));
        let variables = self.variables(mesh).into_iter().map(|(name, value)| json!({"name": name, "value": value}));
        let proxy = json!({"name": "istio-proxy", "args": ["proxy", "router"], "env": Vec::from_iter(variables)});
        let template = json!({
            "metadata": {"labels": labels, "annotations": annotations},
            "spec": {"serviceAccountName": format!("{name}-service-account"), "containers": [proxy]},
        });
        let deployment = json!({"selector": {"matchLabels": selector}, "template": template});
        let service = json!({"selector": selector, "ports": self.ports()});
        [
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment}),
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}),
        ]
    }

    fn variables(&self, mesh: &Mesh) -> Labels {
        let install = &mesh.install;
        let mut settings = vec![
            ("WORKLOAD_NAME", self.name()),
            ("CLUSTER_ID", &install.cluster_id),
            ("MESH_ID", install.mesh_id.as_deref().unwrap_or(mesh.config.trust_domain())),
        ];
        settings.extend(install.network.as_deref().map(|network| ("NETWORK", network)));
        if self.values()["runAsRoot"] != true {
            settings.push(("UNPRIVILEGED_POD", "true"));
        }
        let mut variables: Labels =
            settings.into_iter().map(|(key, value)| (format!("ISTIO_META_{key}"), value.to_owned())).collect();
        variables.extend(labels_in(&self.values()["env"]));
        variables.extend(variables_in(&self.entry["k8s"]["env"]));
        variables
    }

    fn ports(&self) -> Vec<Value> {
        let stated = [&self.entry["k8s"]["service"]["ports"], &self.values()["ports"]].map(items);
        if let Some(ports) = stated.into_iter().find(|ports| !ports.is_empty()) {
            return ports.to_vec();
        }
        let has_more = self.spec["profile"] == "demo" && self.name() == CHARTS[0].name;
        let ports = self.chart.ports.iter().chain(if has_more { &DEMO_PORTS[..] } else { &[] });
        ports.map(|(name, port, target)| json!({"name": name, "port": port, "targetPort": target})).collect()
    }
}
