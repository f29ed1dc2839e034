//! Where in a manifest secrets may stand.

use serde_json::{Map, Value};

use crate::{harmless, telling};

/// A part of a document, by what its text is taken for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Zone {
    /// Around the manifests, as in a scenario.
    Outside,
    /// Fields that the mesh itself reads. Only what has the shape of a credential is secret.
    Mesh,
    /// Envoy's own config, in a patch. Names, paths and the values of enums are harmless.
    Envoy,
    /// A plugin's config. Names and paths are harmless.
    Plugin,
    /// Headers and variables that are set, by name or as a list of names and values. Short labels are harmless.
    Set,
    /// Headers and parameters that a request has, or is tested for. Clients know them, and most only pick a route.
    Compared,
    Script,
    /// All of it is secret, but for switches and amounts.
    Secret,
    /// The same, but it never gets to Envoy, so only a quoted line or a draft could show it.
    Unused,
    /// A value whose name says that it is secret. Even a number is.
    Credential,
}

/// One field of a map. Names are as [`harmless::folded`] gives them.
pub(crate) struct Field<'a> {
    pub key: &'a str,
    pub name: &'a str,
    pub value: &'a Value,
    pub map: &'a Map<String, Value>,
    /// The field that the map is the value of.
    pub parent: &'a str,
}

impl Field<'_> {
    /// Its zone, when its map is in `outer`.
    pub fn zone(&self, outer: Zone) -> Zone {
        match outer {
            Zone::Script | Zone::Secret | Zone::Unused | Zone::Credential => outer,
            Zone::Outside if self.name == "headers" => Zone::Compared,
            Zone::Outside => outer,
            _ if self.map.contains_key("kty") => self.in_web_key(),
            Zone::Set | Zone::Compared => self.in_pairs(outer),
            Zone::Plugin => self.in_plugin(),
            Zone::Envoy => self.anywhere().unwrap_or_else(|| self.in_envoy()),
            Zone::Mesh => self.anywhere().unwrap_or_else(|| self.in_mesh()),
        }
    }

    /// The text of another field of the same map.
    fn beside(&self, key: &str) -> Option<&str> {
        self.map.get(key).and_then(Value::as_str)
    }

    /// What a list's item is called, as in `{name: authorization, value: …}`.
    fn label(&self) -> &str {
        self.beside("name").or_else(|| self.beside("key")).unwrap_or_default()
    }

    fn holds_credential(&self) -> bool {
        let first = self.value.get(0).unwrap_or(self.value);
        // `max_tokens` and its like are amounts.
        let is_amount = first.is_number() && self.name.ends_with("tokens");
        !first.is_object() && !is_amount && telling::is_credential_name(self.key)
    }

    /// In a JSON Web Key, only the private and the symmetric parts are secret.
    fn in_web_key(&self) -> Zone {
        if ["k", "d", "p", "q", "dp", "dq", "qi"].contains(&self.name) { Zone::Secret } else { Zone::Mesh }
    }

    fn in_pairs(&self, outer: Zone) -> Zone {
        let label = self.label();
        let is_of_istio =
            ["PILOT_", "ISTIO_", "ENABLE_", "HIGRESS_", "PROXY_CONFIG"].iter().any(|prefix| label.starts_with(prefix));
        let is_pair = self.map.len() > 1 && !label.is_empty();
        let is_credential = telling::is_credential_parameter;
        match self.name {
            "name" | "key" | "type" if is_pair => Zone::Mesh,
            "remove" | "appendaction" | "valuefrom" => Zone::Mesh,
            _ if is_credential(self.key) || (is_pair && is_credential(label)) => Zone::Credential,
            _ if harmless::is_open_header(self.key) || harmless::is_open_header(label) => Zone::Mesh,
            _ if self.parent == "env" && is_of_istio => Zone::Mesh,
            "request" | "response" if self.value.is_object() => Zone::Set,
            _ => outer,
        }
    }

    fn in_plugin(&self) -> Zone {
        match self.name {
            "key" if self.parent.ends_with("headers") => Zone::Mesh,
            _ if self.holds_credential() => Zone::Credential,
            _ => Zone::Plugin,
        }
    }

    /// The fields that mean the same in a manifest and in Envoy's config.
    fn anywhere(&self) -> Option<Zone> {
        Some(match self.name {
            "inlinecode" | "defaultsourcecode" | "sourcecode" | "sourcecodes" => Zone::Script,
            "configuration" | "pluginconfig" | "defaultconfig" if !["", "meshconfig"].contains(&self.parent) => {
                Zone::Plugin
            }
            "environmentvariables" => Zone::Plugin,
            "privatekey" if self.value.as_str().is_some_and(harmless::is_path) => Zone::Mesh,
            "privatekey" | "password" => Zone::Secret,
            "headers" | "withoutheaders" | "queryparams" | "queryparameters" => Zone::Compared,
            "env" | "initialmetadata" | "includeadditionalheadersincheck" => Zone::Set,
            name if name.ends_with("headerstoadd") || name.ends_with("headermodifier") => Zone::Set,
            _ => return None,
        })
    }

    fn in_envoy(&self) -> Zone {
        match self.name {
            "header" if self.value.get("key").is_some() => Zone::Set,
            "header" if self.value.is_object() => Zone::Compared,
            "key" if self.map.len() > 1 || self.parent == "path" => Zone::Mesh,
            "applyto" | "workloadselector" | "targetrefs" | "operation" | "filterclass" => Zone::Mesh,
            "match" if self.parent == "configpatches" => Zone::Mesh,
            _ if self.holds_credential() => Zone::Credential,
            _ => Zone::Envoy,
        }
    }

    fn in_mesh(&self) -> Zone {
        let kind = self.beside("kind").unwrap_or_default();
        match self.name {
            "data" | "stringdata" if kind == "Secret" => Zone::Secret,
            "spec" if kind == "EnvoyFilter" => Zone::Envoy,
            "httpfilters" | "typedperfilterconfig" | "extensionconfigs" => Zone::Envoy,
            "mesh" | "meshnetworks" | "higress" => Zone::Mesh,
            _ if ["data", "binarydata"].contains(&self.parent) => Zone::Unused,
            "args" | "command" if !["istio-proxy", "discovery"].contains(&self.label()) => Zone::Unused,
            "config" if ["matchrules", "servers"].contains(&self.parent) => Zone::Plugin,
            "redis" => Zone::Plugin,
            "nacosaccesskey" | "nacossecretkey" | "dsn" | "accesstoken" => Zone::Secret,
            "values" | "notvalues" if compares_credential(self.label()) => Zone::Credential,
            // A mistyped `pluginConfig` is quoted in the finding about it.
            name if self.parent == "spec" && self.map.contains_key("url") && !is_plugin_field(name) => Zone::Plugin,
            name if name.ends_with("-snippet") => Zone::Unused,
            _ => Zone::Mesh,
        }
    }
}

/// Whether the `key` of a policy's condition names a header that carries a credential.
fn compares_credential(condition: &str) -> bool {
    let header = condition.strip_prefix("request.headers[").map(|rest| rest.trim_end_matches(']'));
    header.is_some_and(telling::is_credential_name)
}

fn is_plugin_field(name: &str) -> bool {
    let fields = "url sha256 selector targetref targetrefs imagepullpolicy imagepullsecret pluginname phase priority \
        failstrategy vmconfig match type matchrules";
    fields.split_whitespace().any(|field| field == name)
}
