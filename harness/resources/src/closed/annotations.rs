//! The annotations and labels that are addressed to Istio.

use chainproof_source::pointer::{dotted, escape};
use serde_json::Value;

use super::settings::unread_proxy_settings;
use crate::Meta;
use crate::names::PROXY_CONFIG_ANNOTATION as PROXY_CONFIG;
use crate::reading::LeftOut;

/// The planner or the inventory acts on these.
const MODELLED: &[&str] = &[
    "istio.io/autoRegistrationGroup",
    "istio.io/dry-run",
    "gateway.istio.io/name-override",
    "networking.istio.io/exportTo",
    "networking.istio.io/traffic-distribution",
    "istio.io/connect-strategy",
    "istio.io/ignore-policy-attachment",
    "alpha.istio.io/canonical-serviceaccounts",
    "alpha.istio.io/kubernetes-serviceaccounts",
    "envoyfilter.istio.io/referenced-services",
    "sidecar.istio.io/inject",
    "sidecar.istio.io/interceptionMode",
    "gateway.istio.io/service-account",
    "ambient.istio.io/xfcc-include-client-identity",
    "ambient.istio.io/redirection",
];

/// Annotations that start with one of these size, log or watch a proxy, pick endpoints, or are only a record.
const HARMLESS: &[&str] = &[
    "sidecar.istio.io/proxyCPU",
    "sidecar.istio.io/proxyMemory",
    "sidecar.istio.io/proxyImageType",
    "sidecar.istio.io/nativeSidecar",
    "sidecar.istio.io/logLevel",
    "sidecar.istio.io/agentLogLevel",
    "sidecar.istio.io/componentLogLevel",
    "sidecar.istio.io/enableCoreDump",
    "sidecar.istio.io/stats",
    "sidecar.istio.io/extraStatTags",
    "sidecar.istio.io/status",
    "sidecar.istio.io/rewriteAppHTTPProbers",
    "sidecar.istio.io/userVolume",
    "sidecar.istio.io/discoveryAddress",
    "status.sidecar.istio.io/",
    "readiness.status.sidecar.istio.io/",
    "prometheus.istio.io/",
    "galley.istio.io/",
    "install.istio.io/",
    "proxy.istio.io/overrides",
    "istio.io/rev",
    "istio.io/for-service-account",
    "ambient.istio.io/dns-capture",
    "gateway.istio.io/controller-version",
    "networking.istio.io/service-type",
];

/// Annotations that are harmless with the value that the injector itself writes.
const DEFAULTS: &[(&str, &str)] = &[
    ("inject.istio.io/templates", "gateway"),
    ("inject.istio.io/templates", "sidecar"),
    ("traffic.sidecar.istio.io/includeInboundPorts", "*"),
    ("traffic.sidecar.istio.io/includeOutboundIPRanges", "*"),
    ("traffic.sidecar.istio.io/excludeInboundPorts", "15020"),
];

/// The planner or the inventory acts on these labels.
const MODELLED_LABELS: &[&str] = &[
    "sidecar.istio.io/inject",
    "istio.io/rev",
    "istio.io/dataplane-mode",
    "istio.io/draining",
    "istio.io/persistent-session",
    "istio.io/persistent-session-header",
    "istio.io/use-waypoint",
    "istio.io/use-waypoint-namespace",
    "istio.io/waypoint-for",
    "istio.io/ingress-use-waypoint",
    "gateway.istio.io/managed",
    "gateway.istio.io/defaults-for-class",
    "networking.istio.io/enable-autoallocate-ip",
    "networking.istio.io/gatewayPort",
    "experimental.istio.io/disable-gateway-port-translation",
    "security.istio.io/tlsMode",
];

/// Labels that start with one of these name, place or track something.
const HARMLESS_LABELS: &[&str] = &[
    "service.istio.io/",
    "topology.istio.io/",
    "operator.istio.io/",
    "install.operator.istio.io/",
    "istio.io/config",
    "istio.io/tag",
    "istio.io/gateway-name",
    "istio.io/global",
];

/// Where an object has annotations and labels of its own, and for its pods.
const PLACES: [&str; 4] =
    ["/metadata", "/spec/template/metadata", "/spec/jobTemplate/spec/template/metadata", "/spec/infrastructure"];

/// Those that are neither modelled nor harmless.
pub(super) fn unmodelled(meta: &Meta) -> Vec<LeftOut> {
    let mut found = Vec::new();
    for place in PLACES {
        let holder = place.split('/').skip(1).fold(meta.document().value(), |value, key| &value[key]);
        let entries =
            |name| holder[name].as_object().into_iter().flatten().filter(|(key, _)| is_addressed_to_istio(key));
        for (key, value) in entries("annotations") {
            let pointer = format!("{place}/annotations/{}", escape(key));
            if key == PROXY_CONFIG {
                found.extend(proxy_settings(meta, &pointer).into_iter().map(|what| LeftOut::new(&pointer, what)));
            } else if !is_known_annotation(key, value) {
                found.push(LeftOut::new(pointer, format!("the annotation {key}")));
            }
        }
        for (key, _) in entries("labels") {
            if !is_known_label(key) {
                found.push(LeftOut::new(format!("{place}/labels/{}", escape(key)), format!("the label {key}")));
            }
        }
    }
    found
}

/// The reader of an Ingress knows which of Higress's annotations it has used, and reports the others itself.
fn is_addressed_to_istio(key: &str) -> bool {
    key.split_once('/').is_some_and(|(prefix, _)| prefix == "istio.io" || prefix.ends_with(".istio.io"))
}

fn is_known_label(key: &str) -> bool {
    MODELLED_LABELS.contains(&key) || HARMLESS_LABELS.iter().any(|start| key.starts_with(start))
}

fn is_known_annotation(key: &str, value: &Value) -> bool {
    MODELLED.contains(&key)
        || HARMLESS.iter().any(|start| key.starts_with(start))
        || DEFAULTS.iter().any(|(name, default)| *name == key && value == default)
}

fn proxy_settings(meta: &Meta, pointer: &str) -> Vec<String> {
    match meta.document().embedded(pointer) {
        Ok(settings) => {
            let unread = settings.iter().flat_map(|settings| unread_proxy_settings(settings.value(), ""));
            unread.map(|setting| format!("`{}` in {PROXY_CONFIG}", dotted(&setting))).collect()
        }
        Err(_) => vec![format!("the unreadable annotation {PROXY_CONFIG}")],
    }
}
