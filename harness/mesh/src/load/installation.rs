//! Finds the [`Installation`] in an IstioOperator, the injector's ConfigMap and istiod's Deployment. Later ones win.

use std::sync::Arc;

use chainproof_resources::closed::not_modelled;
use chainproof_resources::dialect::{Dialect, parse_flag};
use chainproof_resources::finding::Finding;
use chainproof_resources::names::{DATAPLANE_MODE_LABEL, REVISION_LABEL, USE_WAYPOINT_LABEL};
use chainproof_resources::{ClusterDomain, Kind, Manifest};
use chainproof_source::Document;
use chainproof_source::error::Result;
use chainproof_xds::proto::{items, text};
use itertools::Itertools;
use serde_json::Value;

use super::install::installs_istiod;
use crate::installation::{ByDefault, Installation};

const DEFAULT_REVISION: &str = "default";

/// The values that decide which traffic a sidecar captures, with the chart's defaults.
const CAPTURE: [(&str, &str); 6] = [
    ("includeIPRanges", "*"),
    ("excludeIPRanges", ""),
    ("includeInboundPorts", "*"),
    ("excludeInboundPorts", ""),
    ("includeOutboundPorts", ""),
    ("excludeOutboundPorts", ""),
];

pub fn find(manifests: &[Arc<Manifest>], dialect: &Dialect, findings: &mut Vec<Finding>) -> Result<Installation> {
    let mut install = Installation::default();
    if dialect.ingress_controller {
        return Ok(install);
    }
    let all = || manifests.iter().map(|manifest| &**manifest);
    install.is_ambient = all().any(needs_ambient);
    if let Some(operator) = all().rfind(|manifest| installs_istiod(manifest)) {
        read_operator(&mut install, &operator.document)?;
    }
    if let Some(map) = all().rfind(|manifest| manifest.holds_injector_settings()) {
        read_injector(&mut install, map, findings)?;
    }
    if let Some(istiod) = all().rfind(|manifest| manifest.is_istiod()) {
        read_istiod(&mut install, istiod);
    }
    install.revisions = all().filter_map(installed_revision).map(str::to_owned).collect();
    if install.revisions.is_empty() {
        install.revisions = all().filter_map(requested_revision).map(str::to_owned).collect();
        install.may_lack_revision = install.revisions.iter().all(|revision| revision == DEFAULT_REVISION);
    }
    Ok(install)
}

fn read_operator(install: &mut Installation, operator: &Document) -> Result<()> {
    let spec = &operator.value()["spec"];
    install.is_ambient |= spec["profile"] == "ambient"
        || spec["values"]["profile"] == "ambient"
        || is_true(&spec["values"]["pilot"]["env"]["PILOT_ENABLE_AMBIENT"]);
    read_values(install, &spec["values"]);
    if let Some(policy) = spec["values"]["global"]["proxy"]["autoInject"].as_str() {
        install.injection.by_default = ByDefault::named(policy);
    }
    read_selectors(install, operator, "/spec/values/sidecarInjectorWebhook")
}

fn read_injector(install: &mut Installation, map: &Manifest, findings: &mut Vec<Finding>) -> Result<()> {
    if map.has_data("values")
        && let Some(values) = map.document.embedded("/data/values")?
    {
        read_values(install, values.value());
        for (name, default) in CAPTURE {
            if values.value()["global"]["proxy"].get(name).is_some_and(|value| value != default) {
                findings.push(not_modelled(
                    &values,
                    &format!("/global/proxy/{name}"),
                    format!("the injector's `{name}`"),
                ));
            }
        }
    }
    let Some(config) = map.document.embedded("/data/config")? else { return Ok(()) };
    let settings = config.value();
    install.injection.by_default = ByDefault::named(text(&settings["policy"]));
    if items(&settings["defaultTemplates"]).iter().any(|template| template != "sidecar") {
        findings.push(not_modelled(&config, "/defaultTemplates", "a default template other than `sidecar`"));
    }
    if settings["injectedAnnotations"]
        .as_object()
        .is_some_and(|added| added.keys().any(|key| key.contains("istio.io/")))
    {
        findings.push(not_modelled(&config, "/injectedAnnotations", "an injected annotation for Istio"));
    }
    read_selectors(install, &config, "")
}

fn read_selectors(install: &mut Installation, document: &Document, at: &str) -> Result<()> {
    let policy = &mut install.injection;
    for (name, selectors) in [("neverInjectSelector", &mut policy.never), ("alwaysInjectSelector", &mut policy.always)]
    {
        let pointer = format!("{at}/{name}");
        if document.value().pointer(&pointer).is_some() {
            *selectors = document.read(&pointer)?;
        }
    }
    Ok(())
}

/// The chart's values, which an IstioOperator and the injector's ConfigMap both hold.
fn read_values(install: &mut Installation, values: &Value) {
    let global = &values["global"];
    if let Some(domain) = stated(&global["proxy"]["clusterDomain"]) {
        install.cluster_domain = ClusterDomain::new(domain);
    }
    if let Some(name) = stated(&global["multiCluster"]["clusterName"]) {
        name.clone_into(&mut install.cluster_id);
    }
    install.mesh_id = stated(&global["meshID"]).map(str::to_owned);
    install.network = stated(&global["network"]).map(str::to_owned);
    install.injection.covers_all_namespaces = values["sidecarInjectorWebhook"]["enableNamespacesByDefault"] == true;
}

fn read_istiod(install: &mut Installation, istiod: &Manifest) {
    let arguments = items(&istiod.spec()["template"]["spec"]["containers"][0]["args"]);
    let words = arguments.iter().flat_map(|argument| text(argument).splitn(2, '='));
    if let Some((_, domain)) = words.tuple_windows().find(|(flag, _)| *flag == "--domain") {
        install.cluster_domain = ClusterDomain::new(domain);
    }
    if let Some(name) = stated(variable(istiod, "CLUSTER_ID")) {
        name.clone_into(&mut install.cluster_id);
    }
    install.is_ambient |= is_true(variable(istiod, "PILOT_ENABLE_AMBIENT"));
}

fn variable<'a>(istiod: &'a Manifest, name: &str) -> &'a Value {
    let variables = items(&istiod.spec()["template"]["spec"]["containers"][0]["env"]);
    variables.iter().rfind(|variable| variable["name"] == name).map_or(&Value::Null, |variable| &variable["value"])
}

fn installed_revision(manifest: &Manifest) -> Option<&str> {
    let named = if manifest.is_istiod() {
        stated(variable(manifest, "REVISION")).or(manifest.labels.get(REVISION_LABEL).map(String::as_str))
    } else if installs_istiod(manifest) {
        stated(&manifest.spec()["revision"]).or(stated(&manifest.spec()["values"]["revision"]))
    } else {
        return None;
    };
    Some(named.unwrap_or(DEFAULT_REVISION))
}

/// The revision that a Namespace, a pod or a Gateway asks to be served by.
fn requested_revision(manifest: &Manifest) -> Option<&str> {
    let label = |key: &str| manifest.labels.get(key).map(String::as_str);
    match manifest.kind {
        Kind::Namespace if label("istio-injection") == Some("enabled") => Some(DEFAULT_REVISION),
        Kind::Namespace | Kind::ApiGateway | Kind::Pod => label(REVISION_LABEL),
        _ => manifest.spec()["template"]["metadata"]["labels"][REVISION_LABEL].as_str(),
    }
}

fn needs_ambient(manifest: &Manifest) -> bool {
    let spec = manifest.spec();
    manifest.labels.get(DATAPLANE_MODE_LABEL).is_some_and(|mode| mode == "ambient")
        || spec["template"]["metadata"]["labels"][DATAPLANE_MODE_LABEL] == "ambient"
        || manifest.labels.contains_key(USE_WAYPOINT_LABEL)
        || (manifest.kind == Kind::ApiGateway && text(&spec["gatewayClassName"]).contains("waypoint"))
}

fn stated(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn is_true(value: &Value) -> bool {
    value.as_bool().or_else(|| parse_flag(text(value)).ok()).unwrap_or(false)
}
