//! The values of the control plane's Helm chart, wherever they are kept.
//!
//! istiod's are read as the IstioOperator that installs the same, and Higress's as a kind of our own, HigressValues.

use std::path::Path;

use chainproof_source::Document;
use chainproof_source::error::Result;
use chainproof_xds::proto::text;
use serde_json::{Map, Value, json};

use super::is_manifest;
use crate::Kind;
use crate::dialect::HIGRESS_NAMESPACE;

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

/// Values of ztunnel's chart and of the gateways', which may have a `meshConfig` too.
const OF_OTHER_CHARTS: [&str; 3] = ["controller", "gateway", "terminationGracePeriodSeconds"];

/// Values that only Higress's chart `higress-core` has.
const ONLY_OF_HIGRESS: [&str; 13] = [
    "/global/onlyPushRouteCluster",
    "/global/enablePushAllMCPClusters",
    "/global/enableIstioAPI",
    "/global/enableSRDS",
    "/global/onDemandRDS",
    "/global/hostRDSMergeSubset",
    "/global/disableAlpnH2",
    "/global/defaultUpstreamConcurrencyThreshold",
    "/downstream/connectionBufferLimits",
    "/downstream/maxRequestHeadersKb",
    "/downstream/routeTimeout",
    "/upstream/connectionBufferLimits",
    "/controller/automaticHttps",
];

#[derive(Clone, Copy, PartialEq)]
enum Chart {
    Istiod,
    /// It has `higress-core` and the console as subcharts.
    Higress,
    HigressCore,
}

impl Chart {
    fn named(name: &Value) -> Option<Self> {
        match text(name).rsplit('/').next()? {
            "higress" => Some(Self::Higress),
            "higress-core" => Some(Self::HigressCore),
            _ => text(name).contains("istiod").then_some(Self::Istiod),
        }
    }

    /// The one that a file of values is for, going by the values or by the file's path.
    fn of_file(document: &Document) -> Option<Self> {
        let values = document.value();
        if !values.is_object() || is_manifest(values) {
            return None;
        }
        let has = |key: &&str| values.get(key).is_some();
        let is_named_for_higress = || {
            let path = document.locate("").file.name.clone();
            let mut nearest = path.rsplitn(3, '/').take(2);
            path.rsplit('/').next().is_some_and(|name| name.contains("values"))
                && nearest.any(|name| name.contains("higress"))
                && ["global", "gateway", "controller", "downstream", "upstream", "gzip", "tracing"].iter().any(has)
        };
        if ["higress-core", "higress-console"].iter().any(has) {
            Some(Self::Higress)
        } else if ONLY_OF_HIGRESS.iter().any(|pointer| values.pointer(pointer).is_some()) || is_named_for_higress() {
            Some(Self::HigressCore)
        } else {
            (values["meshConfig"].is_object() && !OF_OTHER_CHARTS.iter().any(has)).then_some(Self::Istiod)
        }
    }
}

/// Where a document has them.
struct Holder<'a> {
    chart: Chart,
    values: &'static str,
    version: &'a Value,
    namespace: &'a Value,
}

impl<'a> Holder<'a> {
    fn of(document: &'a Document) -> Option<Self> {
        let object = document.value();
        let spec = &object["spec"];
        let group = text(&object["apiVersion"]).split('/').next()?;
        Some(match (group, text(&object["kind"])) {
            ("", "") => {
                Self { chart: Chart::of_file(document)?, values: "", version: &Value::Null, namespace: &Value::Null }
            }
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Self {
                chart: Chart::named(&spec["chart"]["spec"]["chart"]).or(Chart::named(&spec["chartRef"]["name"]))?,
                values: "/spec/values",
                version: &spec["chart"]["spec"]["version"],
                namespace: spec.get("targetNamespace").unwrap_or(&object["metadata"]["namespace"]),
            },
            ("argoproj.io", "Application") => {
                let is_text = spec["source"]["helm"].get("valuesObject").is_none();
                Self {
                    chart: Chart::named(&spec["source"]["chart"])?,
                    values: if is_text { "/spec/source/helm/values" } else { "/spec/source/helm/valuesObject" },
                    version: &spec["source"]["targetRevision"],
                    namespace: &spec["destination"]["namespace"],
                }
            }
            ("sailoperator.io", "Istio") => Self {
                chart: Chart::Istiod,
                values: "/spec/values",
                version: &spec["version"],
                namespace: &spec["namespace"],
            },
            _ => return None,
        })
    }
}

pub fn is_values_file(document: &Document) -> bool {
    Chart::of_file(document).is_some()
}

/// For a values file, Flux's HelmRelease, Argo CD's Application and Sail's Istio. `None` for anything else.
pub fn as_install(document: &Document) -> Result<Option<Document>> {
    let object = document.value();
    let Some(holder) = Holder::of(document) else { return Ok(None) };
    let written = match object.pointer(holder.values) {
        Some(Value::String(_)) => document.embedded(holder.values)?,
        Some(_) => Some(document.part(holder.values)),
        None => None,
    };
    let written = written.unwrap_or_else(|| document.made_into(json!({})));
    let mut install = match holder.chart {
        Chart::Istiod => operator(&holder, written.value(), &object["spec"]["profile"]),
        Chart::Higress => higress_values(&holder, written.value(), "higress"),
        Chart::HigressCore => higress_values(&holder, written.value(), "higress-core"),
    };
    let file = document.locate("").file;
    let name = object["metadata"]["name"].as_str().or(Path::new(&file.name).file_stem().and_then(|stem| stem.to_str()));
    install["metadata"]["name"] = name.into();
    // Neither kind has these, so they are reported as not modelled.
    let helm = &object["spec"]["source"]["helm"];
    for (place, field) in [
        (&object["spec"], "valuesFrom"),
        (&object["spec"], "postRenderers"),
        (helm, "valueFiles"),
        (helm, "parameters"),
    ] {
        install["spec"][field] = place[field].clone();
    }
    Ok(Some(written.under("values").under("spec").made_into(install)))
}

fn operator(holder: &Holder, written: &Value, profile: &Value) -> Value {
    let (mut values, of_pilot): (Map<_, _>, Map<_, _>) =
        written.as_object().cloned().into_iter().flatten().partition(|(key, _)| SHARED.contains(&key.as_str()));
    if let Some(pilot) = values.entry("pilot").or_insert(json!({})).as_object_mut() {
        for (key, value) in of_pilot {
            pilot.entry(key).or_insert(value);
        }
    }
    let is_ambient = values.get("profile").unwrap_or(profile) == "ambient";
    if is_ambient {
        values.shift_remove("profile");
    }
    // A range names no release.
    let is_exact = |version: &&str| version.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
    json!({
        "apiVersion": "install.istio.io/v1alpha1",
        "kind": "IstioOperator",
        "metadata": {"name": null, "namespace": holder.namespace.as_str().unwrap_or("istio-system")},
        "spec": {
            // Neither profile has a gateway, as the chart has none.
            "profile": if is_ambient { "ambient" } else { "minimal" },
            "namespace": holder.namespace,
            "tag": holder.version.as_str().filter(is_exact),
            "values": values,
        },
    })
}

fn higress_values(holder: &Holder, written: &Value, chart: &str) -> Value {
    json!({
        "apiVersion": format!("{}/v1", Kind::HigressValues.group()),
        "kind": Kind::HigressValues.name(),
        "metadata": {"name": null, "namespace": holder.namespace.as_str().unwrap_or(HIGRESS_NAMESPACE)},
        "spec": {"chart": chart, "version": holder.version, "values": written},
    })
}
