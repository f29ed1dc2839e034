//! What the API server and Istio's webhook demand of each kind, and which of its fields are harmless (VK1 to VK5).
//!
//! An EnvoyFilter's spec is checked as it is read, since that takes Envoy's descriptors.

mod api_routes;
mod common;
mod destination_rule;
mod envelope;
mod gateway_api;
mod higress;
mod ingress;
mod listeners;
mod plugins;
mod security;
mod services;
mod shape;
mod syntax;
mod telemetry;
#[cfg(test)]
mod tests;
mod virtual_service;
mod walk;

use chainproof_source::pointer::{self, Path};
use chainproof_xds::proto::{items, text};
use serde_json::Value;
use shape::Shape;
pub use syntax::is_lower_case_label;
use walk::Walk;
pub use walk::{Hint, Judge, Objection, ObjectionKind};

use crate::dialect::Dialect;
use crate::kinds::authorization::{Attribute, DRY_RUN, parse_boolean};

#[derive(Clone, Copy)]
pub struct Definition {
    group: &'static str,
    kind: &'static str,
    versions: &'static [&'static str],
    name: &'static Shape,
    envelope: &'static Shape,
    spec: Option<&'static Shape>,
    /// The rule of ordering.md for its spec, where that is not the general one.
    rule: Option<&'static str>,
}

const fn kind(group: &'static str, kind: &'static str, versions: &'static [&'static str]) -> Definition {
    Definition { group, kind, versions, name: &envelope::NAME, envelope: &envelope::OBJECT, spec: None, rule: None }
}

const fn controller(group: &'static str, name: &'static str) -> Definition {
    Definition { envelope: &envelope::CONTROLLER, ..kind(group, name, &["v1"]) }
}

const fn networking(name: &'static str, spec: &'static Shape) -> Definition {
    kind("networking.istio.io", name, &["v1", "v1beta1", "v1alpha3"]).with(spec)
}

const fn security(name: &'static str, spec: &'static Shape) -> Definition {
    kind("security.istio.io", name, &["v1", "v1beta1"]).with(spec)
}

const fn plugin(group: &'static str, name: &'static str, spec: &'static Shape, rule: &'static str) -> Definition {
    Definition { rule: Some(rule), ..kind(group, name, &["v1alpha1"]).with(spec) }
}

const GATEWAY_API: &str = "gateway.networking.k8s.io";

static DEFINITIONS: &[Definition] = &[
    Definition { name: &envelope::LABEL_NAME, ..kind("", "Service", &["v1"]).with(&services::SERVICE) },
    Definition { name: &envelope::LABEL_NAME, ..kind("", "Namespace", &["v1"]) },
    Definition { envelope: &envelope::CONFIG_MAP, ..kind("", "ConfigMap", &["v1"]) },
    Definition { envelope: &envelope::POD, ..kind("", "Pod", &["v1"]) },
    controller("apps", "Deployment"),
    controller("apps", "StatefulSet"),
    controller("apps", "DaemonSet"),
    controller("apps", "ReplicaSet"),
    controller("batch", "Job"),
    Definition { envelope: &envelope::CRON_JOB, ..kind("batch", "CronJob", &["v1"]) },
    kind("networking.k8s.io", "Ingress", &["v1"]).with(&ingress::INGRESS),
    kind("networking.istio.io", "EnvoyFilter", &["v1alpha3"]).with(&common::ENVOY_FILTER),
    kind("networking.istio.io", "ProxyConfig", &["v1beta1"]).with(&telemetry::PROXY_CONFIG),
    Definition { name: &envelope::GATEWAY_NAME, ..networking("Gateway", &listeners::GATEWAY) },
    networking("Sidecar", &listeners::SIDECAR),
    networking("VirtualService", &virtual_service::VIRTUAL_SERVICE),
    networking("DestinationRule", &destination_rule::DESTINATION_RULE),
    networking("ServiceEntry", &services::SERVICE_ENTRY),
    networking("WorkloadEntry", &services::WORKLOAD_ENTRY),
    networking("WorkloadGroup", &services::WORKLOAD_GROUP),
    security("AuthorizationPolicy", &security::AUTHORIZATION_POLICY),
    security("RequestAuthentication", &security::REQUEST_AUTHENTICATION),
    security("PeerAuthentication", &security::PEER_AUTHENTICATION),
    kind("telemetry.istio.io", "Telemetry", &["v1", "v1alpha1"]).with(&telemetry::TELEMETRY),
    plugin("extensions.istio.io", "WasmPlugin", &plugins::WASM_PLUGIN, "V12"),
    plugin("extensions.istio.io", "TrafficExtension", &plugins::TRAFFIC_EXTENSION, "V15"),
    plugin("extensions.higress.io", "WasmPlugin", &plugins::HIGRESS_PLUGIN, "V16"),
    kind("networking.higress.io", "McpBridge", &["v1"]).with(&higress::MCP_BRIDGE),
    kind("networking.higress.io", "Http2Rpc", &["v1"]).with(&higress::HTTP_TO_RPC),
    kind(GATEWAY_API, "GatewayClass", &["v1", "v1beta1"]).with(&gateway_api::GATEWAY_CLASS),
    kind(GATEWAY_API, "Gateway", &["v1", "v1beta1"]).with(&gateway_api::GATEWAY),
    kind(GATEWAY_API, "ListenerSet", &["v1"]).with(&gateway_api::LISTENER_SET),
    kind(GATEWAY_API, "ReferenceGrant", &["v1beta1", "v1"]).with(&gateway_api::REFERENCE_GRANT),
    kind(GATEWAY_API, "HTTPRoute", &["v1", "v1beta1"]).with(&api_routes::HTTP_ROUTE),
    kind(GATEWAY_API, "GRPCRoute", &["v1"]).with(&api_routes::GRPC_ROUTE),
    kind(GATEWAY_API, "TLSRoute", &["v1", "v1alpha2", "v1alpha3"]).with(&api_routes::TLS_ROUTE),
    kind(GATEWAY_API, "TCPRoute", &["v1alpha2", "v1"]).with(&api_routes::TCP_ROUTE),
];

/// An object's API group and version.
pub fn api_of(object: &Value) -> (&str, &str) {
    let written = text(&object["apiVersion"]);
    written.rsplit_once('/').unwrap_or(("", written))
}

impl Definition {
    const fn with(self, spec: &'static Shape) -> Self {
        Self { spec: Some(spec), ..self }
    }

    pub fn of(object: &Value) -> Option<&'static Self> {
        let (group, kind) = (api_of(object).0, text(&object["kind"]));
        DEFINITIONS.iter().find(|definition| definition.kind == kind && definition.group == group)
    }

    /// The kind of that name, if the object's group is a slip for its group, or is one that it has left.
    pub fn meant_by(object: &Value) -> Option<&'static Self> {
        let (group, kind) = (api_of(object).0, text(&object["kind"]));
        let is_slip = |own: &str| match group {
            "" => own.ends_with("istio.io") || own == GATEWAY_API,
            "extensions" => true,
            _ => group.ends_with("istio.io") || (!own.is_empty() && chainproof_text::nearest(group, [own]).is_some()),
        };
        DEFINITIONS
            .iter()
            .find(|definition| definition.kind == kind && definition.group != group && is_slip(definition.group))
    }

    /// What is wrong with the object apart from its spec.
    pub fn check_envelope(&self, object: &Value, dialect: &Dialect) -> Vec<Objection> {
        let mut walk = Walk { dialect, objections: Vec::new() };
        let (group, version) = api_of(object);
        if group != self.group || !self.versions.contains(&version) {
            let slash = if self.group.is_empty() { "" } else { "/" };
            let served = self.versions.iter().map(|version| format!("{}{slash}{version}", self.group));
            walk.object(&Path::At("/apiVersion"), Judge::ApiServer, format!("be {}", itertools::join(served, " or ")));
        }
        walk.check(self.envelope, object, &Path::ROOT);
        if let Some(name) = object["metadata"].get("name") {
            walk.check(self.name, name, &Path::At("/metadata/name"));
        }
        for objection in &mut walk.objections {
            objection.rule = Some(if objection.pointer == "/apiVersion" { "VK1" } else { "VK2" });
            if let ObjectionKind::UnknownField(hint @ Hint::None) = &mut objection.kind
                && objection.pointer.rfind('/') == Some(0)
            {
                *hint = Hint::BelongsUnder("spec");
            }
        }
        walk.objections
    }

    pub fn check_spec(&self, object: &Value, dialect: &Dialect) -> Vec<Objection> {
        let mut walk = Walk { dialect, objections: Vec::new() };
        let no_spec = Value::Object(Default::default());
        if let Some(shape) = self.spec {
            walk.check(shape, object.get("spec").unwrap_or(&no_spec), &Path::At("/spec"));
        }
        if dialect.admission_webhook && self.group.ends_with("istio.io") {
            self.check_dry_run(object, &mut walk);
            check_condition_keys(&object["spec"], &mut walk);
        }
        walk.objections.iter_mut().for_each(|objection| objection.rule = objection.rule.or(self.rule));
        walk.objections
    }

    fn check_dry_run(&self, object: &Value, walk: &mut Walk) {
        let Some(value) = object["metadata"]["annotations"].get(DRY_RUN) else { return };
        let can_be_tried =
            self.kind == "AuthorizationPolicy" && ["", "ALLOW", "DENY"].contains(&text(&object["spec"]["action"]));
        let path = Path::Key(&Path::At("/metadata/annotations"), DRY_RUN);
        if !can_be_tried {
            walk.object(&path, Judge::Webhook, "be only on an AuthorizationPolicy with the action ALLOW or DENY");
        } else if value.as_str().is_some_and(|flag| parse_boolean(flag).is_none()) {
            walk.object(&path, Judge::Webhook, "be \"true\" or \"false\"");
        }
    }

    /// Whether the field at `pointer`, in the spec, cannot change an answer.
    pub fn is_harmless(&self, object: &Value, pointer: &str) -> bool {
        let steps: Vec<_> = pointer::steps(pointer).skip(1).collect();
        self.spec.is_some_and(|shape| shape.is_harmless(&object["spec"], &steps))
    }
}

/// Which keys an AuthorizationPolicy's `when` may have depends on the release.
fn check_condition_keys(spec: &Value, walk: &mut Walk) {
    for (rule_index, rule) in items(&spec["rules"]).iter().enumerate() {
        for (index, when) in items(&rule["when"]).iter().enumerate() {
            if let Some(key) = when["key"].as_str().filter(|key| Attribute::named(key, walk.dialect).is_none()) {
                let demand = format!("be a condition that {} has, and is `{key}`", walk.dialect.name);
                walk.object(&Path::At(&format!("/spec/rules/{rule_index}/when/{index}/key")), Judge::Webhook, demand);
            }
        }
    }
}
