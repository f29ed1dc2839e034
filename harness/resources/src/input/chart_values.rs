//! The values of istiod's Helm chart, read as the IstioOperator that installs the same.

use std::path::Path;

use chainproof_source::Document;
use chainproof_source::error::Result;
use chainproof_xds::proto::text;
use serde_json::{Map, Value, json};

/// The values that an IstioOperator has in the same place. The chart takes all others as those under `pilot`.
const SHARED: [&str; 12] = [
    "global",
    "meshConfig",
    "pilot",
    "sidecarInjectorWebhook",
    "telemetry",
    "revision",
    "revisionTags",
    "base",
    "gateways",
    "profile",
    "compatibilityVersion",
    "experimental",
];

/// Values of Higress's chart and of ztunnel's, which have a `meshConfig` too.
const OF_OTHER_CHARTS: [&str; 4] = ["higress-core", "controller", "gateway", "terminationGracePeriodSeconds"];

/// Where a document has them.
struct Holder<'a> {
    values: &'static str,
    version: &'a Value,
    namespace: &'a Value,
}

impl<'a> Holder<'a> {
    fn of(object: &'a Value) -> Option<Self> {
        let spec = &object["spec"];
        let is_istiod = |chart: &Value| text(chart).contains("istiod");
        let group = text(&object["apiVersion"]).split('/').next()?;
        match (group, text(&object["kind"])) {
            ("", "") if is_values_file(object) => {
                Some(Self { values: "", version: &Value::Null, namespace: &Value::Null })
            }
            ("helm.toolkit.fluxcd.io", "HelmRelease") => {
                let chart = &spec["chart"]["spec"];
                let namespace = spec.get("targetNamespace").unwrap_or(&object["metadata"]["namespace"]);
                let is_it = is_istiod(&chart["chart"]) || is_istiod(&spec["chartRef"]["name"]);
                is_it.then_some(Self { values: "/spec/values", version: &chart["version"], namespace })
            }
            ("argoproj.io", "Application") if is_istiod(&spec["source"]["chart"]) => {
                let is_text = spec["source"]["helm"].get("valuesObject").is_none();
                Some(Self {
                    values: if is_text { "/spec/source/helm/values" } else { "/spec/source/helm/valuesObject" },
                    version: &spec["source"]["targetRevision"],
                    namespace: &spec["destination"]["namespace"],
                })
            }
            ("sailoperator.io", "Istio") => {
                Some(Self { values: "/spec/values", version: &spec["version"], namespace: &spec["namespace"] })
            }
            _ => None,
        }
    }
}

pub fn is_values_file(object: &Value) -> bool {
    object["meshConfig"].is_object() && OF_OTHER_CHARTS.iter().all(|key| object.get(key).is_none())
}

/// For a values file, Flux's HelmRelease, Argo CD's Application and Sail's Istio. `None` for anything else.
pub fn as_operator(document: &Document) -> Result<Option<Document>> {
    let object = document.value();
    let Some(holder) = Holder::of(object) else { return Ok(None) };
    let written = match object.pointer(holder.values) {
        Some(Value::String(_)) => document.embedded(holder.values)?,
        Some(_) => Some(document.part(holder.values)),
        None => None,
    };
    let written = written.unwrap_or_else(|| document.made_into(json!({})));
    let (mut values, of_pilot): (Map<_, _>, Map<_, _>) =
        written.value().as_object().cloned().into_iter().flatten().partition(|(key, _)| SHARED.contains(&key.as_str()));
    if let Some(pilot) = values.entry("pilot").or_insert(json!({})).as_object_mut() {
        for (key, value) in of_pilot {
            pilot.entry(key).or_insert(value);
        }
    }
    let is_ambient = values.get("profile").unwrap_or(&object["spec"]["profile"]) == "ambient";
    if is_ambient {
        values.shift_remove("profile");
    }
    let file = document.locate("").file;
    let name = object["metadata"]["name"].as_str().or(Path::new(&file.name).file_stem().and_then(|stem| stem.to_str()));
    // A range names no release.
    let is_exact = |version: &&str| version.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
    let helm = &object["spec"]["source"]["helm"];
    let operator = json!({
        "apiVersion": "install.istio.io/v1alpha1",
        "kind": "IstioOperator",
        "metadata": {"name": name, "namespace": holder.namespace.as_str().unwrap_or("istio-system")},
        "spec": {
            // Neither profile has a gateway, as the chart has none.
            "profile": if is_ambient { "ambient" } else { "minimal" },
            "namespace": holder.namespace,
            "tag": holder.version.as_str().filter(is_exact),
            "values": values,
            // No IstioOperator has these, so they are reported as not modelled.
            "valuesFrom": object["spec"]["valuesFrom"],
            "postRenderers": object["spec"]["postRenderers"],
            "valueFiles": helm["valueFiles"],
            "parameters": helm["parameters"],
        },
    });
    Ok(Some(written.under("values").under("spec").made_into(operator)))
}
