//! Higress's own WasmPlugin kind (C1 to C4).

use chainproof_resources::admission::{Admission, Refusal};
use chainproof_resources::finding::{Code, Finding, Severity};
use chainproof_resources::names::Layer;
use chainproof_resources::{Attachment, Plugin, PluginCode};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::gateway_labels;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rules {
    default_config: Option<Map<String, Value>>,
    default_config_disable: bool,
    match_rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    config: Map<String, Value>,
    config_disable: bool,
    ingress: Vec<String>,
    service: Vec<String>,
    domain: Vec<String>,
    route_type: Option<String>,
}

/// Turns a Higress WasmPlugin into the Istio one that the controller makes of it (C1 to C4), if any.
pub(crate) fn convert_plugin(mut plugin: Plugin, root_namespace: &str, admission: &mut Admission) -> Option<Plugin> {
    let meta = plugin.meta.clone();
    let rules: Rules = meta.read_spec().inspect_err(|misfit| admission.refuse_mismatch("V16", misfit)).ok()?;
    if meta.namespace != root_namespace {
        let message = format!("{meta} is ignored: Higress reads its plugins in {root_namespace} only (C1)");
        admission.report(Code::ResourceIgnored, "/metadata/namespace", message, format!("move it to {root_namespace}"));
        return None;
    }
    let PluginCode::Wasm(wasm) = &mut plugin.code else { return None };
    if wasm.plugin_config.is_none() {
        wasm.plugin_config = configuration(rules, admission)?;
    }
    let selector = gateway_labels(root_namespace).into_iter().filter(|(key, _)| key == "higress").collect();
    Some(Plugin {
        attachment: Attachment { selector, targets: Vec::new() },
        layer: Layer::Http,
        traffic: Vec::new(),
        ..plugin
    })
}

/// C3. `None` when there is no filter (C4).
fn configuration(rules: Rules, admission: &mut Admission) -> Option<Option<Map<String, Value>>> {
    let mut enabled = Vec::new();
    for (index, mut rule) in rules.match_rules.into_iter().enumerate().filter(|(_, rule)| !rule.config_disable) {
        if let Some(route_type) = rule.route_type.filter(|route_type| route_type != "HTTP") {
            rule.ingress.fill(route_type);
        }
        let conditions =
            [("_match_route_", rule.ingress), ("_match_service_", rule.service), ("_match_domain_", rule.domain)];
        if conditions.iter().all(|(_, values)| values.is_empty()) {
            let message =
                format!("{} is not converted: a rule has no `ingress`, `service` or `domain` (C4)", admission.meta);
            admission.refusal = Some(Refusal { rule: None, cause: message.clone() });
            let help = "add one of them, or move the config to `defaultConfig`";
            admission.report(Code::ResourceIgnored, &format!("/spec/matchRules/{index}"), message, help);
            return None;
        }
        let conditions = conditions.into_iter().filter(|(_, values)| !values.is_empty());
        rule.config.extend(conditions.map(|(key, values)| (key.to_owned(), values.into())));
        enabled.push(Value::Object(rule.config));
    }
    let mut config = rules.default_config.filter(|_| !rules.default_config_disable);
    if !enabled.is_empty() {
        config.get_or_insert_default().insert("_rules_".to_owned(), enabled.into());
    } else if rules.default_config_disable {
        let message =
            format!("{} adds no filter: its default config is disabled, and no rule is enabled (C4)", admission.meta);
        let at = admission.meta.locate("/spec/defaultConfigDisable");
        // This is how the console switches a plugin off, so it is no fault.
        let finding = Code::ResourceIgnored.at(at, message).help("enable a rule, if the plugin should run");
        admission.findings.push(Finding { severity: Severity::Note, ..finding });
        return None;
    }
    Some(config)
}
