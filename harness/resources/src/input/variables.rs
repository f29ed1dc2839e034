//! Flux's `${NAME}`, which it fills in just before it applies a manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use chainproof_xds::proto::{items, text};
use regex::{Captures, Regex};
use serde_json::Value;

/// With a default, as in `${NAME:=default}`. `$${NAME}` is none.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<escape>\$)?\$\{(?<name>[_a-zA-Z][_a-zA-Z0-9]*)(?::?[=-](?<default>[^}]*))?\}")
        .expect("it is a regular expression")
});

/// The fields that hold names, in which a placeholder is as good as any value.
const NAMES: [&str; 14] = [
    "host",
    "hosts",
    "hostname",
    "hostnames",
    "sni",
    "sniHosts",
    "name",
    "namespace",
    "namespaces",
    "gateways",
    "subset",
    "credentialName",
    "secretName",
    "serviceAccountName",
];

const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// What the Flux Kustomizations of an input say.
#[derive(Clone, Default)]
pub struct Substitutions {
    /// All the values that each variable is given.
    stated: BTreeMap<String, BTreeSet<String>>,
    /// The names of the ConfigMaps that have more.
    config_maps: BTreeSet<String>,
}

impl Substitutions {
    pub fn note(&mut self, object: &Value) {
        if text(&object["apiVersion"]).starts_with("kustomize.toolkit.fluxcd.io/") {
            let post_build = &object["spec"]["postBuild"];
            self.add(&post_build["substitute"]);
            let maps = items(&post_build["substituteFrom"]).iter().filter(|source| source["kind"] == "ConfigMap");
            self.config_maps.extend(maps.map(|source| text(&source["name"]).to_owned()));
        }
    }

    pub fn note_config_map(&mut self, name: &str, object: &Value) {
        if self.config_maps.contains(name) && object.get("sops").is_none() {
            self.add(&object["data"]);
        }
    }

    fn add(&mut self, variables: &Value) {
        for (name, value) in variables.as_object().into_iter().flatten() {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            self.stated.entry(name.clone()).or_default().insert(value);
        }
    }

    /// Those on which all agree.
    pub fn values(&self) -> BTreeMap<String, String> {
        let agreed = self.stated.iter().filter(|(_, values)| values.len() == 1);
        agreed.filter_map(|(name, values)| Some((name.clone(), values.first()?.clone()))).collect()
    }
}

pub struct Filler {
    pub values: BTreeMap<String, String>,
    /// The variables that got a placeholder.
    pub unknown: BTreeSet<String>,
}

impl Filler {
    /// `None` if there is nothing to fill in.
    pub fn filled(&mut self, object: &Value) -> Option<Value> {
        let opts_out =
            || ["labels", "annotations"].iter().any(|field| object["metadata"][field][OPT_OUT] == "disabled");
        if !has_variable(object) || opts_out() {
            return None;
        }
        let mut filled = object.clone();
        self.fill(&mut filled, "");
        (filled != *object).then_some(filled)
    }

    fn fill(&mut self, value: &mut Value, field: &str) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill(item, field)),
            Value::Object(fields) => fields.iter_mut().for_each(|(field, value)| self.fill(value, field)),
            Value::String(written) if written.contains("${") => {
                let filled = VARIABLE.replace_all(written, |found: &Captures| self.value_of(found, field)).into_owned();
                // Flux fills in the YAML's text, so a variable that stands alone may become a number or a boolean.
                let stands_alone = VARIABLE.find(written).is_some_and(|found| found.len() == written.len());
                let scalar =
                    serde_json::from_str(&filled).ok().filter(|read: &Value| read.is_number() || read.is_boolean());
                *value = scalar.filter(|_| stands_alone).unwrap_or(Value::String(filled));
            }
            _ => {}
        }
    }

    /// Elsewhere than in a name, an unknown one may well be a script's own, and stays as it is.
    fn value_of(&mut self, found: &Captures, field: &str) -> String {
        let name = &found["name"];
        let is_in_name = NAMES.contains(&field);
        let default = found.name("default").filter(|_| is_in_name || !self.values.is_empty());
        match self.values.get(name).map(String::as_str).or(default.map(|default| default.as_str())) {
            _ if found.name("escape").is_some() => found[0].to_owned(),
            Some(value) => value.to_owned(),
            None if is_in_name => {
                self.unknown.insert(name.to_owned());
                placeholder(name)
            }
            None => found[0].to_owned(),
        }
    }
}

/// It may be a domain, so it has no character that a host's label could not have.
pub fn placeholder(name: &str) -> String {
    format!("var-{}", name.to_lowercase().replace('_', "-").trim_end_matches('-'))
}

fn has_variable(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("${"),
        Value::Array(items) => items.iter().any(has_variable),
        Value::Object(fields) => fields.values().any(has_variable),
        _ => false,
    }
}

/// Whether a text has a variable that nothing filled in.
pub fn is_unfilled(text: &str) -> bool {
    VARIABLE.is_match(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_variable_takes_its_value_its_default_or_in_a_name_a_placeholder() {
        for (field, written, expected) in [
            ("host", "a.${DOMAIN}", json!("a.example.com")),
            ("host", "a.${OTHER_DOMAIN}", json!("a.var-other-domain")),
            ("host", "${OTHER:=b}.${DOMAIN:=c}", json!("b.example.com")),
            ("number", "${PORT}", json!(80)),
            ("exact", "${PORT}${PORT}", json!("8080")),
            ("script", "${OTHER} $${PORT} ${secret.a/b.c}", json!("${OTHER} $${PORT} ${secret.a/b.c}")),
        ] {
            let values = [("DOMAIN", "example.com"), ("PORT", "80")].map(|(name, value)| (name.into(), value.into()));
            let object = json!({field: written});
            let filled = Filler { values: values.into(), unknown: BTreeSet::new() }.filled(&object);
            assert_eq!(filled.unwrap_or(object)[field], expected, "{written}");
        }
    }
}
