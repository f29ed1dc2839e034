//! How the control plane is set up, going by the input: its ConfigMap, an IstioOperator, or istiod's Deployment.

use std::sync::Arc;

use chainproof_resources::closed::{not_modelled, unlisted, unread_mesh_settings};
use chainproof_resources::dialect::{Dialect, Switch, parse_flag};
use chainproof_resources::finding::Finding;
use chainproof_resources::names::HIGRESS_CONFIG_MAP;
use chainproof_resources::{Kind, Manifest, MeshConfig};
use chainproof_source::error::Result;
use chainproof_source::{Document, pointer};
use chainproof_xds::proto::{items, text};
use serde_json::{Value, json};

use super::chart_telemetry::{DEMO_SAMPLING, demo_settings, higress_log_format};
use crate::Installation;
use crate::higress::ChartValues;

/// The parts of an IstioOperator that are read, and those that only deploy, size or watch something.
const KNOWN_IN_OPERATOR: &str = "meshConfig profile namespace revision tag hub installPackagePath \
    components/base components/cni components/ztunnel components/istiodRemote components/pilot \
    components/ingressGateways components/egressGateways values/global/proxy/clusterDomain \
    values/global/proxy/autoInject values/sidecarInjectorWebhook/enableNamespacesByDefault \
    values/sidecarInjectorWebhook/neverInjectSelector values/sidecarInjectorWebhook/alwaysInjectSelector \
    values/meshConfig values/pilot values/gateways values/cni values/ztunnel values/base values/revision \
    values/revisionTags values/defaultRevision values/telemetry values/sidecarInjectorWebhook/rewriteAppHTTPProbe \
    values/global/istioNamespace values/global/hub values/global/tag values/global/variant values/global/platform \
    values/global/imagePullPolicy values/global/imagePullSecrets values/global/logging values/global/logAsJson \
    values/global/defaultResources values/global/defaultPodDisruptionBudget values/global/defaultNodeSelector \
    values/global/defaultTolerations values/global/priorityClassName values/global/meshID values/global/multiCluster \
    values/global/network values/global/tracer values/global/istiod values/global/caAddress values/global/proxy_init \
    values/global/pilotCertProvider values/global/waypoint values/global/proxy/image values/global/proxy/resources \
    values/global/proxy/logLevel values/global/proxy/componentLogLevel values/global/proxy/tracer \
    values/global/proxy/lifecycle values/global/proxy/privileged values/global/proxy/startupProbe \
    values/global/proxy/holdApplicationUntilProxyStarts";

/// Profiles whose effect on a proxy is modelled.
const KNOWN_PROFILES: [&str; 6] = ["default", "minimal", "demo", "empty", "openshift", "ambient"];

/// istiod's variables that the chart sets, or that only tune istiod itself. Each stands for all that start with it.
const HARMLESS_VARIABLES: &str = "POD_ GO REVISION KUBECONFIG SERVICE_ACCOUNT CLUSTER_ID PLATFORM JWT_POLICY CA_ \
    EXTERNAL_ ISTIOD_ VALIDATION_ INJECTION_ ENABLE_NATIVE_SIDECARS PILOT_CERT_PROVIDER \
    PILOT_ENABLE_ANALYSIS PILOT_ENABLE_STATUS PILOT_DEBOUNCE_ PILOT_PUSH_THROTTLE PILOT_ENABLE_AMBIENT \
    PILOT_ENABLE_ALPHA_GATEWAY_API";

#[derive(Default)]
pub struct Install {
    pub config: MeshConfig,
    pub switches: Vec<(Switch, bool)>,
    pub findings: Vec<Finding>,
}

impl Install {
    pub fn find(manifests: &[Arc<Manifest>], dialect: &Dialect, installation: &Installation) -> Result<Self> {
        let all = || manifests.iter().map(|manifest| &**manifest);
        let maps: Vec<_> = all().filter(|manifest| holds_mesh_config(manifest)).collect();
        let operators: Vec<_> = all().filter(|manifest| installs_istiod(manifest)).collect();
        // The last of the dialect's own, or else the last of all.
        let map = maps.iter().copied().max_by_key(|map| (map.name == HIGRESS_CONFIG_MAP) == dialect.ingress_controller);
        let operator = operators.last().copied();

        let mut install = Self::default();
        let values = ChartValues::last_among(manifests).filter(|_| dialect.ingress_controller);
        match (map, operator) {
            _ if values.is_some() && map.is_none_or(|map| map.name != HIGRESS_CONFIG_MAP) => {
                install.read_higress_chart_config(values)?;
            }
            (Some(map), _) => install.read_config_map(map)?,
            (None, None) if dialect.ingress_controller => install.read_higress_chart_config(None)?,
            (None, _) => install.read_chart_config(operator.map(|operator| &operator.document), installation)?,
        }
        if let Some(switches) = &install.config.mse_ingress_global_config {
            install.switches.push((Switch::ProxyProtocol, switches.enable_proxy_protocol));
        }
        if let Some(operator) = operator {
            install.read_operator(&operator.document);
        }
        if let Some(istiod) = all().rfind(|manifest| manifest.is_istiod()) {
            install.read_variables(&istiod.document, "/spec/template/spec/containers/0/env");
        }
        if let Some(chosen) = map.or(operator) {
            install.config.is_given = true;
            install
                .findings
                .extend(maps.iter().chain(&operators).filter_map(|other| second_control_plane(chosen, other)));
        }
        Ok(install)
    }

    fn read_config_map(&mut self, manifest: &Manifest) -> Result<()> {
        if let Some(settings) = manifest.document.embedded("/data/mesh")? {
            self.config = self.read_settings(&settings)?;
            self.config.default_config_as_written = settings.value()["defaultConfig"].clone();
        }
        let networks = manifest.has_data("meshNetworks").then(|| manifest.document.embedded("/data/meshNetworks"));
        if let Some(Ok(Some(networks))) = networks
            && !unlisted(networks.value(), "", "").is_empty()
        {
            self.findings.push(not_modelled(&networks, "/networks", "a mesh of several networks"));
        }
        Ok(())
    }

    fn read_settings(&mut self, settings: &Document) -> Result<MeshConfig> {
        let mut unread = Vec::new();
        let config: MeshConfig = settings.read_noting_unknown("", |pointer| unread.push(pointer))?;
        if config.mse_ingress_global_config.as_ref().is_some_and(|switches| switches.enable_h3) {
            unread.push("/mseIngressGlobalConfig/enableH3".to_owned());
        }
        for setting in unread_mesh_settings(settings.value(), unread) {
            let what = format!("the mesh setting `{}`", pointer::dotted(&setting));
            self.findings.push(not_modelled(settings, &setting, what));
        }
        Ok(config)
    }

    fn read_higress_chart_config(&mut self, values: Option<ChartValues>) -> Result<()> {
        let mut merged = json!({
            "enableAutoMtls": false,
            "dnsRefreshRate": "200s",
            "protocolDetectionTimeout": "100ms",
            "accessLogFile": "/dev/stdout",
            "accessLogFormat": higress_log_format(),
        });
        if let Some(values) = &values {
            overlay(&mut merged, &values.mesh_switches());
        }
        if let Some(written) = values.as_ref().and_then(ChartValues::mesh_config) {
            self.read_settings(&written)?;
            overlay(&mut merged, written.value());
        }
        self.take_generated(merged)?;
        self.config.is_given = values.is_some();
        Ok(())
    }

    /// The chart's settings, with those of an IstioOperator's `values` and then its `meshConfig` laid over them.
    fn read_chart_config(&mut self, operator: Option<&Document>, installation: &Installation) -> Result<()> {
        let spec = operator.map_or(&Value::Null, |operator| &operator.value()["spec"]);
        let namespace = spec["values"]["global"].get("istioNamespace").or(spec.get("namespace"));
        let mut merged = json!({"rootNamespace": namespace});
        if is_demo(spec) {
            overlay(&mut merged, &demo_settings());
        }
        if installation.is_ambient {
            merged["defaultConfig"] = json!({"proxyMetadata": {"ISTIO_META_ENABLE_HBONE": "true"}});
        }
        for layer in ["/spec/values/meshConfig", "/spec/meshConfig"] {
            if let Some(operator) = operator
                && let Some(settings) = operator.value().pointer(layer)
            {
                self.read_settings(&operator.part(layer))?;
                overlay(&mut merged, settings);
            }
        }
        let telemetry = &spec["values"]["telemetry"];
        let is_off =
            [telemetry, &telemetry["v2"], &telemetry["v2"]["prometheus"]].iter().any(|part| part["enabled"] == false);
        if !is_off && merged.get("defaultProviders").is_none() {
            merged["defaultProviders"] = json!({"metrics": ["prometheus"]});
        }
        self.take_generated(merged)
    }

    fn take_generated(&mut self, merged: Value) -> Result<()> {
        let default_config_as_written = merged["defaultConfig"].clone();
        self.config = Document::generated("the chart's mesh config", merged).read("")?;
        self.config.default_config_as_written = default_config_as_written;
        Ok(())
    }

    fn read_operator(&mut self, operator: &Document) {
        let spec = &operator.value()["spec"];
        let mut unread = unlisted(spec, "/spec", KNOWN_IN_OPERATOR);
        if spec["profile"].as_str().is_some_and(|profile| !KNOWN_PROFILES.contains(&profile)) {
            unread.push("/spec/profile".to_owned());
        }
        if spec["components"]["pilot"]["k8s"].get("overlays").is_some() {
            unread.push("/spec/components/pilot/k8s/overlays".to_owned());
        }
        for field in unread {
            let what = format!("`{}` of the IstioOperator", pointer::dotted(&field));
            self.findings.push(not_modelled(operator, &field, what));
        }
        // The chart passes no sampling of zero on.
        let sampling = number(&spec["values"]["pilot"]["traceSampling"]).or(is_demo(spec).then_some(DEMO_SAMPLING));
        self.config.trace_sampling = sampling.filter(|share| *share != 0.0);
        self.read_variables(operator, "/spec/values/pilot/env");
        self.read_variables(operator, "/spec/components/pilot/k8s/env");
    }

    /// istiod's environment, as a map or as a list of names and values.
    fn read_variables(&mut self, document: &Document, at: &str) {
        let Some(variables) = document.value().pointer(at) else { return };
        for (index, item) in items(variables).iter().enumerate() {
            self.read_variable(document, &format!("{at}/{index}"), text(&item["name"]), &item["value"]);
        }
        for (name, value) in variables.as_object().into_iter().flatten() {
            self.read_variable(document, &format!("{at}/{}", pointer::escape(name)), name, value);
        }
    }

    fn read_variable(&mut self, document: &Document, at: &str, name: &str, value: &Value) {
        let flag = value.as_bool().or_else(|| parse_flag(text(value)).ok());
        if let (Ok(switch), Some(is_on)) = (name.parse::<Switch>(), flag) {
            self.switches.push((switch, is_on));
        } else if let ("PILOT_TRACE_SAMPLING", Some(share)) = (name, number(value)) {
            self.config.trace_sampling = Some(share);
        } else if !HARMLESS_VARIABLES.split_whitespace().any(|start| name.starts_with(start)) {
            self.findings.push(not_modelled(document, at, format!("istiod's variable {name}")));
        }
    }
}

/// Reports `other` if it is of the kind of the one that was read, under another name. Higress may stand beside Istio.
fn second_control_plane(chosen: &Manifest, other: &Manifest) -> Option<Finding> {
    let involves_higress = chosen.name == HIGRESS_CONFIG_MAP || other.name == HIGRESS_CONFIG_MAP;
    if involves_higress || other.name == chosen.name || other.kind != chosen.kind {
        return None;
    }
    let content = other.document.value().get("data").unwrap_or(other.spec());
    let what = format!("a second control plane, {} beside {},", other.name, chosen.name);
    Some(not_modelled(&other.document, "/metadata/name", what).about_value(content.clone()))
}

fn is_demo(operator_spec: &Value) -> bool {
    operator_spec["profile"] == "demo"
}

/// It may be in quotes.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

fn holds_mesh_config(manifest: &Manifest) -> bool {
    let name = &manifest.name;
    (name == "istio" || name.starts_with("istio-") || name == HIGRESS_CONFIG_MAP) && manifest.has_data("mesh")
}

/// An IstioOperator with the profile `empty` only adds gateways.
pub fn installs_istiod(manifest: &Manifest) -> bool {
    let spec = manifest.spec();
    manifest.kind == Kind::IstioOperator
        && spec["components"]["pilot"]["enabled"].as_bool().unwrap_or(spec["profile"] != "empty")
}

/// Maps are joined, and anything else is replaced, as in Helm's values.
pub fn overlay(base: &mut Value, layer: &Value) {
    match (base, layer) {
        (Value::Object(base), Value::Object(layer)) => {
            for (key, value) in layer {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, layer) => *base = layer.clone(),
    }
}
