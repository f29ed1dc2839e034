//! Higress's own WasmPlugin kind (C1 to C4).

use chainproof_resources::admission::Admission;
use chainproof_resources::names::Layer;
use chainproof_resources::{Attachment, Plugin, PluginCode, Refusal};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Controller, findings};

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
pub(crate) fn convert_plugin(
    mut plugin: Plugin,
    controller: &Controller,
    root_namespace: &str,
    admission: &mut Admission,
) -> Option<Plugin> {
    let meta = plugin.meta.clone();
    let rules: Rules = meta.read_spec().inspect_err(|misfit| admission.refuse_mismatch("V16", misfit)).ok()?;
    if meta.namespace != root_namespace {
        admission.findings.push(findings::plugin_outside_root(&meta, root_namespace));
        return None;
    }
    let PluginCode::Wasm(wasm) = &mut plugin.code else { return None };
    if wasm.plugin_config.is_none() {
        match configuration(rules) {
            Ok(config) => wasm.plugin_config = config,
            Err(NoFilter::SwitchedOff) => {
                admission.findings.push(findings::plugin_switched_off(&meta));
                return None;
            }
            Err(NoFilter::RuleWithoutConditions { index }) => {
                let finding = findings::rule_without_conditions(&meta, index);
                admission.refusal = Some(Refusal { rule: None, cause: finding.message.clone() });
                admission.findings.push(finding);
                return None;
            }
        }
    }
    let selector = controller.selector(root_namespace);
    Some(Plugin {
        attachment: Attachment { selector, targets: Vec::new() },
        layer: Layer::Http,
        traffic: Vec::new(),
        ..plugin
    })
}

/// Why the controller makes no filter of a plugin (C4).
enum NoFilter {
    SwitchedOff,
    RuleWithoutConditions { index: usize },
}

/// The plugin's settings: its default config, with the enabled rules under `_rules_` (C3).
fn configuration(rules: Rules) -> Result<Option<Map<String, Value>>, NoFilter> {
    let mut enabled = Vec::new();
    for (index, mut rule) in rules.match_rules.into_iter().enumerate().filter(|(_, rule)| !rule.config_disable) {
        if let Some(route_type) = rule.route_type.filter(|route_type| route_type != "HTTP") {
            rule.ingress.fill(route_type);
        }
        let conditions =
            [("_match_route_", rule.ingress), ("_match_service_", rule.service), ("_match_domain_", rule.domain)];
        if conditions.iter().all(|(_, values)| values.is_empty()) {
            return Err(NoFilter::RuleWithoutConditions { index });
        }
        let conditions = conditions.into_iter().filter(|(_, values)| !values.is_empty());
        rule.config.extend(conditions.map(|(key, values)| (key.to_owned(), values.into())));
        enabled.push(Value::Object(rule.config));
    }
    let mut config = if rules.default_config_disable { None } else { rules.default_config };
    if !enabled.is_empty() {
        config.get_or_insert_default().insert("_rules_".to_owned(), enabled.into());
    } else if rules.default_config_disable {
        return Err(NoFilter::SwitchedOff);
    }
    Ok(config)
}
