//! What Higress's chart makes of its values (H55).

use std::sync::Arc;

use chainproof_resources::closed::{not_modelled, unlisted};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Kind, Manifest};
use chainproof_source::{Document, pointer};
use chainproof_xds::proto::items;
use serde_json::{Map, Value, json};

use super::setup::Program::{self, Controller, Pilot};
use super::setup::{Parameter, scalar_text};

const TOP: &str = "/spec/values";
/// The chart `higress` passes only these and `global` on to `higress-core`.
const OF_SUBCHART: &str = "/spec/values/higress-core";

/// The values that become a flag or a variable.
const PARAMETERS: [(&str, Program, &str); 22] = [
    ("global/ingressClass", Controller, "--ingressClass"),
    ("global/gatewayClass", Controller, "--gatewayClass"),
    ("global/watchNamespace", Controller, "--watchNamespace"),
    ("global/proxy/clusterDomain", Controller, "DOMAIN_SUFFIX"),
    ("global/enableGatewayAPI", Controller, "PILOT_ENABLE_GATEWAY_API"),
    ("global/enableAlphaGatewayAPI", Controller, "PILOT_ENABLE_ALPHA_GATEWAY_API"),
    ("global/enableGatewayAPIDeploymentController", Controller, "PILOT_ENABLE_GATEWAY_API_DEPLOYMENT_CONTROLLER"),
    ("gateway/name", Controller, "GATEWAY_NAME"),
    ("gateway/httpPort", Controller, "--gatewayHttpPort"),
    ("gateway/httpsPort", Controller, "--gatewayHttpsPort"),
    ("global/watchNamespace", Pilot, "ISTIO_WATCH_NAMESPACE"),
    ("global/onlyPushRouteCluster", Pilot, "PILOT_FILTER_GATEWAY_CLUSTER_CONFIG"),
    ("global/enablePushAllMCPClusters", Pilot, "ENABLE_PUSH_ALL_MCP_CLUSTERS"),
    ("global/enableInferenceExtension", Pilot, "ENABLE_GATEWAY_API_INFERENCE_EXTENSION"),
    ("global/defaultUpstreamConcurrencyThreshold", Pilot, "DEFAULT_UPSTREAM_CONCURRENCY_THRESHOLD"),
    ("global/enableSRDS", Pilot, "ENBALE_SCOPED_RDS"),
    ("global/onDemandRDS", Pilot, "ON_DEMAND_RDS"),
    ("global/hostRDSMergeSubset", Pilot, "HOST_RDS_MERGE_SUBSET"),
    ("global/enableIPv6", Pilot, "ISTIO_DUAL_STACK"),
    ("global/enableDeltaXDS", Pilot, "ISTIO_DELTA_XDS"),
    ("global/enableLDSCache", Pilot, "PILOT_ENABLE_LDS_CACHE"),
    ("pilot/traceSampling", Pilot, "PILOT_TRACE_SAMPLING"),
];

/// The values that become the key `higress` of higress-config.
const SETTINGS: [&str; 4] = ["upstream", "downstream", "gzip", "tracing"];

/// The other values that are read.
const READ: &str = "meshConfig controller pilot global/enableIstioAPI global/enableProxyProtocol global/disableAlpnH2 \
    global/o11y";

/// Those that only deploy, size or watch something.
const HARMLESS: &str = "revision hub clusterName redis pluginServer \
    global/liteMetrics global/xdsMaxRecvMsgSize global/enableRedis global/enablePluginServer global/createIngressClass \
    global/enableStatus global/autoscalingv2API global/local global/kind global/istioNamespace global/hub \
    global/defaultPodDisruptionBudget global/defaultResources global/pluginNamespace global/imagePullPolicy \
    global/imagePullSecrets global/istiod global/logAsJson global/logging global/omitSidecarInjectorConfigMap \
    global/operatorManageWebhooks global/priorityClassName global/proxy global/proxy_init global/remotePilotAddress \
    global/caAddress global/caName global/externalIstiod global/configCluster global/jwtPolicy global/meshID \
    global/mountMtlsCerts global/multiCluster global/network global/pilotCertProvider global/sds global/sts \
    global/tracer global/useMCP global/volumeWasmPlugins \
    gateway/replicas gateway/image gateway/imagePullPolicy gateway/imagePullSecrets gateway/kind gateway/hub \
    gateway/tag gateway/revision gateway/rbac gateway/serviceAccount gateway/annotations gateway/hostNetwork \
    gateway/readinessFailureThreshold gateway/readinessSuccessThreshold gateway/readinessInitialDelaySeconds \
    gateway/readinessPeriodSeconds gateway/readinessTimeoutSeconds gateway/securityContext \
    gateway/containerSecurityContext gateway/unprivilegedPortSupported gateway/rollingMaxSurge \
    gateway/rollingMaxUnavailable gateway/resources gateway/autoscaling gateway/nodeSelector gateway/tolerations \
    gateway/affinity gateway/topologySpreadConstraints gateway/metrics gateway/service/type \
    gateway/service/annotations gateway/service/loadBalancerIP gateway/service/loadBalancerClass \
    gateway/service/loadBalancerSourceRanges gateway/service/externalTrafficPolicy";

pub struct ChartValues<'a> {
    manifest: &'a Manifest,
    /// The pointer of those for the chart `higress-core`.
    core: &'static str,
}

impl<'a> ChartValues<'a> {
    pub fn of(manifest: &'a Manifest) -> Option<Self> {
        let core = if manifest.spec()["chart"] == "higress" { OF_SUBCHART } else { TOP };
        (manifest.kind == Kind::HigressValues).then_some(Self { manifest, core })
    }

    pub fn last_among(manifests: &'a [Arc<Manifest>]) -> Option<Self> {
        manifests.iter().rev().find_map(|manifest| Self::of(manifest))
    }

    fn document(&self) -> &'a Document {
        &self.manifest.document
    }

    /// A value and its pointer. A parent's `global` goes before its subchart's.
    fn find(&self, path: &str) -> Option<(&'a Value, String)> {
        let places = path.starts_with("global/").then_some(TOP).into_iter().chain([self.core]);
        let mut pointers = places.map(|place| format!("{place}/{path}"));
        pointers.find_map(|pointer| Some((self.document().value().pointer(&pointer)?, pointer)))
    }

    fn flag(&self, path: &str) -> Option<bool> {
        self.find(path)?.0.as_bool()
    }

    /// That of the chart and those of its images, each with its pointer.
    pub(super) fn versions(&self) -> impl Iterator<Item = (&'a Value, String)> {
        let tags = ["controller/tag", "pilot/tag", "gateway/tag"].into_iter().filter_map(|path| self.find(path));
        tags.chain([(&self.manifest.spec()["version"], "/spec/version".to_owned())])
    }

    /// The flags and variables that these values set. The model's defaults stand for the others.
    pub(super) fn parameters(&self) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        let mut add = |program, name: &str, value: String, pointer| {
            parameters.push(Parameter { program, name: name.to_owned(), value: Some(value), pointer });
        };
        for (path, program, name) in PARAMETERS {
            // The chart leaves out a variable that would be empty or zero.
            let is_passed = |(value, _): &(&Value, _)| program == Controller || (*value != "" && *value != 0);
            if let Some((value, pointer)) = self.find(path).filter(is_passed) {
                add(program, name, scalar_text(value), pointer);
            }
        }
        if let Some((Value::Bool(true), pointer)) = self.find("global/enableInferenceExtension") {
            add(Pilot, "PILOT_FILTER_GATEWAY_CLUSTER_CONFIG", "false".to_owned(), pointer);
        }
        for (program, path) in [(Controller, "controller/env"), (Pilot, "pilot/env")] {
            let Some((Value::Object(variables), at)) = self.find(path) else { continue };
            for (name, value) in variables {
                add(program, name, scalar_text(value), format!("{at}/{}", pointer::escape(name)));
            }
        }
        parameters
    }

    /// What it writes under the key `higress` of higress-config.
    pub(super) fn settings(&self) -> Document {
        let is_written = |key: &&str| *key != "tracing" || self.flag("tracing/enable") == Some(true);
        let entry = |key: &str| Some((key.to_owned(), self.find(key)?.0.clone()));
        let written: Map<_, _> = SETTINGS.into_iter().filter(is_written).filter_map(entry).collect();
        self.document().part(self.core).made_into(written.into())
    }

    /// The mesh settings that follow from its switches.
    pub fn mesh_switches(&self) -> Value {
        let mut settings = json!({
            "rootNamespace": self.manifest.namespace,
            "mseIngressGlobalConfig": {"enableProxyProtocol": self.flag("global/enableProxyProtocol") == Some(true)},
            "defaultConfig": {"disableAlpnH2": self.flag("global/disableAlpnH2") == Some(true)},
        });
        if self.flag("global/o11y/enabled") == Some(true) {
            settings["accessLogFile"] = "/var/log/proxy/access.log".into();
        }
        if ["global/enableIstioAPI", "global/enableGatewayAPI"].iter().all(|path| self.flag(path) == Some(false)) {
            settings["configSources"] = json!([{"address": "xds://127.0.0.1:15051"}]);
        }
        settings
    }

    /// `meshConfig`, which is laid over all other mesh settings.
    pub fn mesh_config(&self) -> Option<Document> {
        self.find("meshConfig").map(|(_, pointer)| self.document().part(&pointer))
    }

    /// The values that are neither read nor harmless, and those that the chart does not get.
    pub(super) fn unread(&self) -> Vec<Finding> {
        let document = self.document();
        let part = |pointer: &str| document.value().pointer(pointer).unwrap_or(&Value::Null);
        // The first entry that fits decides, so `global/proxy` must come before its parts.
        let known = [HARMLESS, READ, &SETTINGS.join(" "), &PARAMETERS.map(|(path, ..)| path).join(" ")].join(" ");
        let mut unread = unlisted(part("/spec"), "/spec", "chart version values");
        unread.extend(unlisted(part(self.core), self.core, &known));
        let mut findings = Vec::new();
        if self.core == OF_SUBCHART {
            unread.extend(unlisted(&json!({"global": part(TOP)["global"]}), TOP, &known));
            for stray in unlisted(part(TOP), TOP, "global higress-core higress-console") {
                let message = format!("the chart higress ignores the value `{}` (H55)", name_of(&stray));
                findings.push(
                    Code::ResourceIgnored.at(document.locate(&stray), message).help("put it under `higress-core`"),
                );
            }
        }
        for value in unread.iter().filter(|pointer| !changes_nothing(&name_of(pointer), part(pointer))) {
            findings.push(not_modelled(document, value, format!("`{}` of Higress's chart", name_of(value))));
        }
        findings
    }
}

fn name_of(at: &str) -> String {
    let places = [OF_SUBCHART, TOP, "/spec"];
    pointer::dotted(places.iter().find_map(|place| at.strip_prefix(place)).unwrap_or(at))
}

/// Whether a value that is not read is as good as the chart's default.
fn changes_nothing(name: &str, value: &Value) -> bool {
    let keys = || value.as_object().into_iter().flat_map(Map::keys);
    match (name, value) {
        ("gateway.env", _) => keys().all(|key| !key.starts_with("ISTIO_META") && key != "PROXY_CONFIG"),
        ("gateway.podAnnotations", _) => keys().all(|key| !key.contains("istio.io/") || key.ends_with("/inject")),
        ("gateway.service.ports", _) => {
            let is_straight = |port: &Value| port.get("targetPort").is_none_or(|target| *target == port["port"]);
            let has = |number: u16| items(value).iter().any(|port| port["port"] == number);
            items(value).iter().all(is_straight) && has(80) && has(443)
        }
        (_, Value::Array(items)) => items.is_empty(),
        _ => *value == false || *value == "",
    }
}
