//! The flags and variables of the controller's two programs, from its Deployment or from the chart's values (H53, H54).

use std::fmt;
use std::sync::Arc;

use chainproof_resources::closed::not_modelled;
use chainproof_resources::dialect::Switch;
use chainproof_resources::finding::Finding;
use chainproof_resources::{ClusterDomain, Kind, Manifest, MeshConfig, parse_boolean};
use chainproof_source::Document;
use chainproof_xds::proto::{items, text};
use serde_json::Value;

use super::values::ChartValues;
use crate::Installation;

/// The release that is modelled.
const RELEASE: &str = "2.2";

/// The chart's limit on the connections and the requests of each cluster.
const CONCURRENCY_LIMIT: u32 = 10_000;

/// Where pilot's own defaults differ from the chart's.
const WITHOUT_THE_CHART: [(Switch, bool); 3] =
    [(Switch::RoutedClustersOnly, false), (Switch::MetadataExchange, true), (Switch::AlpnFilter, true)];

/// Those that change nothing in a gateway's config. Each stands for all that start with it.
const HARMLESS: &str = "--enableStatus --enableAutomaticHttps --automaticHttpsEmail --debug --httpAddress \
    --grpcAddress --certHttpAddress --kube --log_ --ctrlz_ --monitoringAddr --keepalive --plugins \
    POD_ GO TZ SERVICE_ACCOUNT REVISION KUBECONFIG CLUSTER_ID JWT_POLICY CUSTOM_CA_CERT_NAME VALIDATION_ ISTIOD_ \
    HIGRESS_SYSTEM_NS HIGRESS_CONTROLLER_ HIGRESS_ENABLE_ISTIO_API PRIORITIZED_LEADER_ELECTION ISTIO_DELTA_XDS \
    ISTIO_GPRC_ ENABLE_OPTIMIZED_CONFIG_REBUILD PILOT_ENABLE_LDS_CACHE PILOT_CERT_PROVIDER PILOT_ENABLE_ANALYSIS \
    PILOT_DEBOUNCE_ PILOT_PUSH_THROTTLE PILOT_ENABLE_PROTOCOL_SNIFFING_ PILOT_ENABLE_HEADLESS_SERVICE_POD_LISTENERS \
    PILOT_ENABLE_CROSS_CLUSTER_WORKLOAD_ENTRY PILOT_ENABLE_GATEWAY_API_STATUS";

/// Those that are modelled only with the value that the chart gives them by default.
const AS_IN_THE_CHART: [(&str, bool); 8] = [
    ("ISTIO_DUAL_STACK", false),
    ("HOST_RDS_MERGE_SUBSET", false),
    ("INJECT_ENABLED", false),
    ("PILOT_ENABLE_QUIC_LISTENERS", true),
    ("PILOT_ENABLE_K8S_SELECT_WORKLOAD_ENTRIES", false),
    ("PILOT_ENABLE_GATEWAY_API", false),
    ("PILOT_ENABLE_ALPHA_GATEWAY_API", false),
    ("PILOT_ENABLE_GATEWAY_API_DEPLOYMENT_CONTROLLER", false),
];

/// A container of the controller's pod.
#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    Controller,
    Pilot,
}

/// A flag, which keeps its dashes, or a variable.
pub struct Parameter {
    pub program: Program,
    pub name: String,
    /// `None` for one that comes from elsewhere in the cluster.
    pub value: Option<String>,
    /// Where it is written.
    pub pointer: String,
}

/// All that the parameters bear on.
pub struct Setup<'a> {
    pub install: &'a mut Installation,
    pub config: &'a mut MeshConfig,
    pub switches: &'a mut Vec<(Switch, bool)>,
    pub findings: &'a mut Vec<Finding>,
}

impl Setup<'_> {
    /// A Deployment goes before the values that it may have been rendered from.
    pub fn read(mut self, manifests: &[Arc<Manifest>]) {
        self.config.concurrency_limit = Some(CONCURRENCY_LIMIT);
        let all = || manifests.iter().map(|manifest| &**manifest);
        all().filter(|manifest| manifest.kind.is_workload()).for_each(|workload| self.check_images(workload));
        let values = all().filter(|manifest| manifest.kind == Kind::HigressValues);
        let installs: Vec<_> = values.chain(all().filter(|manifest| manifest.is_higress_controller())).collect();
        let Some(&chosen) = installs.last() else { return };
        self.findings.extend(installs.iter().filter_map(|other| second_install(chosen, other)));
        if self.config.root_namespace.is_none() {
            self.config.root_namespace.clone_from(&chosen.namespace);
        }
        self.install.higress.ingress_class = Some("higress".to_owned());

        let document = &chosen.document;
        let parameters = match ChartValues::of(chosen) {
            Some(values) => {
                self.findings.extend(values.unread());
                for (version, pointer) in values.versions() {
                    self.check_release(document, &pointer, text(version));
                }
                values.parameters()
            }
            None => self.of_containers(chosen),
        };
        for parameter in parameters {
            if self.apply(&parameter).is_none() && !is_without_effect(&parameter) {
                let finding = not_modelled(document, &parameter.pointer, &parameter);
                self.findings.push(match parameter.value {
                    Some(value) => finding.about_value(value),
                    None => finding,
                });
            }
        }
    }

    fn of_containers(&mut self, deployment: &Manifest) -> Vec<Parameter> {
        let document = &deployment.document;
        let mut parameters = Vec::new();
        for (index, container) in items(&deployment.spec()["template"]["spec"]["containers"]).iter().enumerate() {
            let at = format!("/spec/template/spec/containers/{index}");
            let program = match text(&container["name"]) {
                "higress-core" => Program::Controller,
                "discovery" => Program::Pilot,
                _ => continue,
            };
            if program == Program::Pilot {
                self.switches.extend(WITHOUT_THE_CHART);
                self.config.concurrency_limit = None;
            }
            if container.get("envFrom").is_some() {
                self.findings.push(not_modelled(
                    document,
                    &format!("{at}/envFrom"),
                    "`envFrom` of Higress's controller",
                ));
            }
            parameters.extend(flags(program, items(&container["args"]), &at));
            for (index, variable) in items(&container["env"]).iter().enumerate() {
                let value = variable.get("valueFrom").is_none().then(|| scalar_text(&variable["value"]));
                let name = text(&variable["name"]).to_owned();
                parameters.push(Parameter { program, name, value, pointer: format!("{at}/env/{index}") });
            }
        }
        parameters
    }

    fn check_images(&mut self, workload: &Manifest) {
        let is_controller = workload.is_higress_controller();
        for (index, container) in items(&workload.spec()["template"]["spec"]["containers"]).iter().enumerate() {
            let name = text(&container["name"]);
            if name == "higress-gateway" || (is_controller && ["higress-core", "discovery"].contains(&name)) {
                let tag = text(&container["image"]).rsplit_once(':').map_or("", |(_, tag)| tag);
                self.check_release(&workload.document, &format!("/spec/template/spec/containers/{index}/image"), tag);
            }
        }
    }

    fn check_release(&mut self, document: &Document, pointer: &str, version: &str) {
        let parts: Vec<_> = version.trim_start_matches('v').split('.').collect();
        let is_exact = parts.len() == 3 && parts[..2].iter().all(|part| part.parse::<u32>().is_ok());
        if is_exact && parts[..2].join(".") != RELEASE {
            let what = format!("Higress {}, for which {RELEASE} stands in,", parts[..2].join("."));
            self.findings.push(not_modelled(document, pointer, what).about_value(version));
        }
    }

    /// `None` if the model has no place for it.
    fn apply(&mut self, parameter: &Parameter) -> Option<()> {
        let value = parameter.value.as_ref()?;
        let controller = &mut self.install.higress;
        match (parameter.program, parameter.name.as_str()) {
            (Program::Controller, "--ingressClass") => controller.ingress_class = Some(value.clone()),
            (Program::Controller, "--gatewayClass") if value.is_empty() => {}
            (Program::Controller, "--gatewayClass") => controller.gateway_class.clone_from(value),
            (Program::Controller, "--watchNamespace") => controller.watched_namespace.clone_from(value),
            (Program::Controller, "--gatewaySelectorKey") => controller.selector_key.clone_from(value),
            (Program::Controller, "--gatewaySelectorValue") => controller.selector_value = Some(value.clone()),
            (Program::Controller, "--gatewayHttpPort") => controller.ports.http = port(value)?,
            (Program::Controller, "--gatewayHttpsPort") => controller.ports.https = port(value)?,
            (Program::Controller, "GATEWAY_NAME") if value.is_empty() => {}
            (Program::Controller, "GATEWAY_NAME") => controller.gateway_name.clone_from(value),
            (Program::Controller, "PILOT_ENABLE_GATEWAY_API") => controller.serves_gateway_api = parse_boolean(value)?,
            (Program::Controller, "DOMAIN_SUFFIX") | (_, "--domain") if !value.is_empty() => {
                self.install.cluster_domain = ClusterDomain::new(value);
            }
            (Program::Pilot, "PILOT_TRACE_SAMPLING") => self.config.trace_sampling = Some(value.parse().ok()?),
            (Program::Pilot, "DEFAULT_UPSTREAM_CONCURRENCY_THRESHOLD") => {
                self.config.concurrency_limit = Some(value.parse().ok()?);
            }
            // The controller translates the Gateway API, and pilot does the rest.
            (Program::Controller, "PILOT_ENABLE_ALPHA_GATEWAY_API") => {
                self.switches.push((Switch::AlphaGatewayApi, parse_boolean(value)?));
            }
            (Program::Controller, "ENABLE_GATEWAY_API_INFERENCE_EXTENSION") => {}
            (Program::Controller, _) | (Program::Pilot, "PILOT_ENABLE_ALPHA_GATEWAY_API") => return None,
            (Program::Pilot, name) => self.switches.push((name.parse().ok()?, parse_boolean(value)?)),
        }
        Some(())
    }
}

fn port(value: &str) -> Option<u16> {
    value.parse().ok().filter(|&number| number > 0)
}

fn is_without_effect(Parameter { name, value, .. }: &Parameter) -> bool {
    let flag = value.as_deref().and_then(parse_boolean);
    HARMLESS.split_whitespace().any(|start| name.starts_with(start))
        || AS_IN_THE_CHART.iter().any(|&(known, default)| known == name && flag == Some(default))
}

/// From `--name=value`, `--name value` and `--name`.
fn flags(program: Program, arguments: &[Value], container_pointer: &str) -> Vec<Parameter> {
    let words: Vec<_> = arguments.iter().map(scalar_text).collect();
    let mut flags = Vec::new();
    for (index, word) in words.iter().enumerate().filter(|(_, word)| word.starts_with('-')) {
        let next = words.get(index + 1).filter(|next| !next.starts_with('-'));
        let (name, value) = word.split_once('=').unwrap_or((word, next.map_or("true", String::as_str)));
        // Kubernetes fills in `$(NAME)`.
        let value = (!value.contains("$(")).then(|| value.to_owned());
        flags.push(Parameter {
            program,
            name: name.to_owned(),
            value,
            pointer: format!("{container_pointer}/args/{index}"),
        });
    }
    flags
}

/// As a template writes it.
pub fn scalar_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn second_install(chosen: &Manifest, other: &Manifest) -> Option<Finding> {
    if (other.kind, &other.name, &other.namespace) == (chosen.kind, &chosen.name, &chosen.namespace) {
        return None;
    }
    let what = format!("a second install of Higress, beside the {} {},", chosen.kind.name(), chosen.name);
    Some(not_modelled(&other.document, "/metadata/name", what).about_value(other.spec().clone()))
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sort = if self.name.starts_with('-') { "flag" } else { "variable" };
        let program = if self.program == Program::Controller { "controller" } else { "pilot" };
        write!(f, "the {sort} {} of Higress's {program}", self.name)
    }
}
