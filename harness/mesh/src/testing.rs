//! Meshes and proxies for table tests.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use chainproof_resources::dialect::{ControlPlane, Dialect};
use chainproof_resources::{ClusterDomain, Inputs, Labels};
use chainproof_source::SourceFile;
use serde_json::json;

use crate::{LoadOptions, Mesh, Proxy, Role};

/// The mesh that a YAML stream gives. Resources without a namespace are in `shop`.
pub fn mesh(dialect: &str, yaml: &str) -> Mesh {
    let mut options = LoadOptions::new(ControlPlane::new(Dialect::named(dialect).unwrap()));
    options.namespace = Some("shop".to_owned());
    Mesh::load(&inputs(yaml), &options).unwrap()
}

pub fn inputs(yaml: &str) -> Inputs {
    let mut inputs = Inputs::default();
    for document in chainproof_source::parse(&SourceFile::new("mesh.yaml", yaml)).unwrap() {
        inputs.add(document).unwrap();
    }
    inputs
}

/// One YAML document. `id` is `name` or `namespace/name`, and `spec` is in flow style.
pub fn resource(kind: &str, id: &str, spec: &str) -> String {
    let version = match kind {
        "EnvoyFilter" => "networking.istio.io/v1alpha3",
        "WasmPlugin" | "TrafficExtension" => "extensions.istio.io/v1alpha1",
        "AuthorizationPolicy" | "RequestAuthentication" | "PeerAuthentication" => "security.istio.io/v1",
        "ProxyConfig" => "networking.istio.io/v1beta1",
        "Telemetry" => "telemetry.istio.io/v1",
        "HTTPRoute" | "GRPCRoute" => "gateway.networking.k8s.io/v1",
        "Gateway" if spec.contains("gatewayClassName") => "gateway.networking.k8s.io/v1",
        "Service" | "Pod" => "v1",
        "Deployment" => "apps/v1",
        _ => "networking.istio.io/v1",
    };
    let (namespace, name) = id.split_once('/').unwrap_or(("shop", id));
    let metadata = json!({"name": name, "namespace": namespace});
    format!("---\napiVersion: {version}\nkind: {kind}\nmetadata: {metadata}\nspec: {{{spec}}}\n")
}

/// The ConfigMap with the mesh's settings, which are in flow style.
pub fn mesh_settings(settings: &str) -> String {
    let metadata = json!({"name": "istio", "namespace": "istio-system"});
    let data = json!({"mesh": format!("{{{settings}}}")});
    format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: {data}}}\n")
}

/// A proxy in `shop`, with labels written as `app=cart,tier=web`.
pub fn proxy(role: Role, labels: &str) -> Proxy {
    let pairs = labels.split(',').filter_map(|pair| pair.split_once('='));
    Proxy {
        role,
        namespace: "shop".to_owned(),
        labels: pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        metadata: Labels::new(),
        version: "1.30.3".to_owned(),
        cluster_domain: ClusterDomain::default(),
    }
}
