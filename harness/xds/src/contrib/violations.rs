//! What an Envoy with the contrib extensions refuses in their configs (H70, H71). Stock Envoy cannot be asked.

use std::fmt;

use serde_json::{Value, json};

use super::{EXTENSIONS, meant_by};
use crate::names::GOLANG_TYPE;
use crate::proto::{self, items, text};

const PER_ROUTE_TYPE: &str = "envoy.extensions.filters.http.golang.v3alpha.ConfigsPerRoute";

/// The texts that must not be empty, by the message below `envoy.extensions.`.
const REQUIRED: [(&str, [&str; 3]); 4] = [
    ("filters.http.golang.v3alpha.Config", ["library_id", "library_path", "plugin_name"]),
    ("filters.network.golang.v3alpha.Config", ["library_id", "library_path", "plugin_name"]),
    ("router.cluster_specifier.golang.v3alpha.Config", ["library_id", "library_path", "default_cluster"]),
    ("upstreams.http.tcp.golang.v3alpha.Config", ["library_id", "library_path", "plugin_name"]),
];

#[derive(Debug)]
pub struct Violation {
    /// The steps from the value that was checked to the part at fault.
    pub path: Vec<String>,
    pub breach: Breach,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Breach {
    /// A name that the control plane passes on unread: that of a TypedStruct, or one under `type_urls`.
    NoSuchType {
        written: String,
        meant: String,
    },
    /// The fields of a TypedStruct do not parse.
    Unparsable(String),
    Empty {
        field: &'static str,
    },
    /// A route's entry for a plugin has neither `disabled` nor `config`.
    NoOverride {
        plugin: String,
    },
    DisabledIsFalse {
        plugin: String,
    },
    FilterConfigOnRoute,
    RouteConfigOnFilter,
}

/// All of them in any part of a config, which is in normal form.
pub fn violations(value: &Value) -> Vec<Violation> {
    let mut search = Search::default();
    search.visit(value);
    search.found
}

#[derive(Default)]
struct Search<'a> {
    path: Vec<Step<'a>>,
    found: Vec<Violation>,
}

#[derive(PartialEq)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Search<'a> {
    fn visit(&mut self, value: &'a Value) {
        match value {
            Value::Array(list) => {
                for (index, item) in list.iter().enumerate() {
                    self.enter(Step::Index(index), item);
                }
            }
            // What a Golang config holds is its plugin's to read.
            Value::Object(_) if is_of_golang(proto::config_type(value)) => self.check_golang(value),
            Value::Object(fields) => {
                let is_optional = proto::field(value, "is_optional") == true;
                for (key, field) in fields {
                    self.check_type_names(key, field, is_optional);
                    self.enter(Step::Key(key), field);
                }
            }
            _ => {}
        }
    }

    fn enter(&mut self, step: Step<'a>, value: &'a Value) {
        self.path.push(step);
        self.visit(value);
        self.path.pop();
    }

    fn report(&mut self, further: &[&str], breach: Breach) {
        let so_far = self.path.iter().map(|step| match step {
            Step::Key(key) => (*key).to_owned(),
            Step::Index(index) => index.to_string(),
        });
        self.found
            .push(Violation { path: so_far.chain(further.iter().map(|&step| step.to_owned())).collect(), breach });
    }

    /// Envoy skips an optional config of a type that it does not know.
    fn check_type_names(&mut self, key: &str, field: &Value, is_optional: bool) {
        let mut check = |further: &[&str], written: &str| {
            if let Some(meant) = meant_by(written) {
                self.report(further, Breach::NoSuchType { written: written.to_owned(), meant });
            }
        };
        if key == "type_urls" {
            items(field).iter().for_each(|url| check(&[key], proto::message_name(text(url))));
        } else if proto::is_typed_struct(field) && !is_optional {
            check(&[key, "type_url"], proto::config_type(field));
        }
    }

    fn check_golang(&mut self, packed: &Value) {
        let message = proto::config_type(packed);
        if !proto::is_typed_struct(packed) {
            let is_on_route = self.path.contains(&Step::Key("typed_per_filter_config"));
            return match message {
                GOLANG_TYPE if is_on_route => self.report(&["@type"], Breach::FilterConfigOnRoute),
                PER_ROUTE_TYPE if !is_on_route => self.report(&["@type"], Breach::RouteConfigOnFilter),
                _ => self.check_fields(message, packed),
            };
        }
        let mut written = packed.get("value").cloned().unwrap_or_else(|| json!({}));
        // Envoy passes over a name that the enum lacks, as it does over an unknown field.
        if let Some(fields) = written.as_object_mut() {
            fields.retain(|key, value| !(["merge_policy", "mergePolicy"].contains(&key.as_str()) && value.is_string()));
        }
        self.path.push(Step::Key("value"));
        match proto::normalize(message, &written, &|_| true) {
            Ok(read) => self.check_fields(message, &read.value),
            Err(error) => {
                self.report(&Vec::from_iter(error.pointer.split('/').skip(1)), Breach::Unparsable(error.to_string()));
            }
        }
        self.path.pop();
    }

    fn check_fields(&mut self, message: &str, fields: &Value) {
        for &field in required(message).into_iter().flatten().filter(|field| text(&fields[field]).is_empty()) {
            self.report(&[field], Breach::Empty { field });
        }
        for (name, entry) in fields["plugins_config"].as_object().into_iter().flatten() {
            let plugin = name.clone();
            if entry["disabled"] == false {
                self.report(&["plugins_config", name, "disabled"], Breach::DisabledIsFalse { plugin });
            } else if entry["disabled"].is_null() && entry["config"].is_null() {
                self.report(&["plugins_config", name], Breach::NoOverride { plugin });
            }
        }
    }
}

fn required(message: &str) -> Option<&'static [&'static str; 3]> {
    let name = message.strip_prefix(EXTENSIONS)?;
    REQUIRED.iter().find(|(known, _)| *known == name).map(|(_, fields)| fields)
}

fn is_of_golang(message: &str) -> bool {
    message == PER_ROUTE_TYPE || required(message).is_some()
}

impl Breach {
    /// The edit that mends it.
    pub fn remedy(&self) -> String {
        match self {
            Self::NoSuchType { meant, .. } => format!("write {meant}"),
            Self::Unparsable(_) => "correct the value".to_owned(),
            Self::Empty { field } => format!("set `{field}`"),
            Self::NoOverride { .. } => "give it a `config`, or `disabled: true`".to_owned(),
            Self::DisabledIsFalse { .. } => "remove the entry, or give it a `config` instead".to_owned(),
            Self::FilterConfigOnRoute => format!("write {PER_ROUTE_TYPE}, with the plugin under `plugins_config`"),
            Self::RouteConfigOnFilter => format!("write {GOLANG_TYPE}"),
        }
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoSuchType { written, .. } => write!(f, "no Envoy has the type {written} (H70)"),
            Self::Unparsable(cause) => write!(f, "in a Golang config, {cause} (H71)"),
            Self::Empty { field } => write!(f, "a Golang config needs a `{field}` of at least one character (H71)"),
            Self::NoOverride { plugin } => write!(f, "a route's entry for the Golang plugin {plugin} is empty (H71)"),
            Self::DisabledIsFalse { plugin } => {
                write!(f, "`disabled` can only be true in a route's entry for the Golang plugin {plugin} (H71)")
            }
            Self::FilterConfigOnRoute => f.write_str("a route cannot take a Golang filter's own config (H71)"),
            Self::RouteConfigOnFilter => f.write_str("a Golang filter cannot take the config of a route (H71)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{any, typed_struct};

    #[test]
    fn h70_h71_each_violation_is_found_at_its_field() {
        let whole = json!({"library_id": "a", "library_path": "a.so", "plugin_name": "a"});
        let camel = json!({"libraryId": "a", "libraryPath": "a.so", "pluginName": "a", "mergePolicy": "NEW"});
        let misnamed = "envoy.extensions.filters.http.golang.v3.Config";
        let network = "envoy.extensions.filters.network.golang.v3alpha.Config";
        let filter = |config: Value| json!({"typed_config": config});
        let route = |config: Value| json!({"typed_per_filter_config": {"f": config}});
        let entry = |entry: Value| route(any(PER_ROUTE_TYPE, json!({"plugins_config": {"p": entry}})));
        for (value, expected) in [
            (filter(any(GOLANG_TYPE, whole.clone())), ""),
            (filter(typed_struct(GOLANG_TYPE, camel)), ""),
            (filter(any(GOLANG_TYPE, json!({"library_id": "a"}))), "library_path plugin_name"),
            (filter(any(network, json!({"library_path": "a", "plugin_name": "a"}))), "library_id"),
            (filter(typed_struct(GOLANG_TYPE, json!({"library_id": "a", "plugin_name": "a"}))), "library_path"),
            (filter(typed_struct(GOLANG_TYPE, json!({"library_id": 5}))), "library_id"),
            (filter(typed_struct(misnamed, whole.clone())), "type_url"),
            (json!({"is_optional": true, "typed_config": typed_struct(misnamed, json!({}))}), ""),
            (json!({"config_discovery": {"type_urls": [proto::type_url(misnamed)]}}), "type_urls"),
            (filter(any(PER_ROUTE_TYPE, json!({}))), "@type"),
            (route(any(GOLANG_TYPE, whole)), "@type"),
            (route(typed_struct(&format!("{misnamed}sPerRoute"), json!({}))), "type_url"),
            (entry(json!({"disabled": true})), ""),
            (entry(json!({"config": typed_struct(misnamed, json!({}))})), ""),
            (entry(json!({"disabled": false})), "disabled"),
            (entry(json!({})), "p"),
        ] {
            let fields: Vec<_> = violations(&value).into_iter().filter_map(|mut found| found.path.pop()).collect();
            assert_eq!(fields.join(" "), expected, "{value}");
        }
    }
}
