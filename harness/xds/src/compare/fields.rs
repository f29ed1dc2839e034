//! The fields in which two JSON values differ.

use serde_json::Value;

use super::pairing::{Pair, Pairing, canonical, name_of};
use super::rules::{Rule, pair_rules, rules_in};
use crate::names::STRING_VALUE_TYPE;
use crate::proto::{self, text};

/// Stands in a path for the names of an `rbac` filter's rules, where nothing but those differs.
pub const RULE_NAMES: &str = "names";

/// Null stands for a field that is not set.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldChange {
    /// A JSON Pointer into the new value, or into the old one for what is gone.
    pub path: String,
    pub from: Value,
    pub to: Value,
}

impl FieldChange {
    pub(super) fn whole(from: &Value, to: &Value) -> Self {
        Self { path: String::new(), from: from.clone(), to: to.clone() }
    }
}

/// The order of keys is no change, and neither is the spelling inside a TypedStruct.
pub fn changed_fields(old: &Value, new: &Value) -> Vec<FieldChange> {
    changed_fields_except(old, new, &[])
}

/// Leaves out the fields at the `skipped` pointers.
pub(super) fn changed_fields_except(old: &Value, new: &Value, skipped: &[&str]) -> Vec<FieldChange> {
    let mut walk = Walk { skipped, opens_configs: true, ..Walk::default() };
    walk.values(old, new);
    walk.changes
}

/// For documents as they are written, so that each path leads to a line.
pub fn edited_fields(old: &Value, new: &Value) -> Vec<FieldChange> {
    let mut walk = Walk::default();
    walk.values(old, new);
    walk.changes
}

#[derive(Default)]
struct Walk<'a> {
    path: String,
    skipped: &'a [&'a str],
    /// Whether an `Any` is compared as [`opened`] gives it.
    opens_configs: bool,
    changes: Vec<FieldChange>,
}

impl Walk<'_> {
    fn step(&mut self, step: &str, old: &Value, new: &Value) {
        let parent = self.path.len();
        self.path.push('/');
        self.path.push_str(&step.replace('~', "~0").replace('/', "~1"));
        if !self.skipped.contains(&self.path.as_str()) {
            self.values(old, new);
        }
        self.path.truncate(parent);
    }

    fn record(&mut self, old: &Value, new: &Value) {
        self.changes.push(FieldChange { path: self.path.clone(), from: old.clone(), to: new.clone() });
    }

    fn values(&mut self, old: &Value, new: &Value) {
        match (old, new) {
            _ if old == new => {}
            (Value::Object(_), Value::Object(_)) if self.opens_configs => {
                self.maps(opened(old).as_ref().unwrap_or(old), opened(new).as_ref().unwrap_or(new));
            }
            (Value::Object(_), Value::Object(_)) => self.maps(old, new),
            (Value::Array(old_items), Value::Array(new_items)) => self.lists(old_items, new_items),
            // 1 and 1.0 are the same number.
            (Value::Number(was), Value::Number(now))
                if was.is_f64() != now.is_f64() && was.as_f64() == now.as_f64() => {}
            _ => self.record(old, new),
        }
    }

    fn maps(&mut self, old: &Value, new: &Value) {
        let (Some(old_fields), Some(new_fields)) = (old.as_object(), new.as_object()) else { return };
        if proto::packed_type(old) != proto::packed_type(new) {
            return self.record(old, new);
        }
        if self.opens_configs
            && self.path.ends_with("rules/policies")
            && let Some((old_rules, new_rules)) = rules_in(old).zip(rules_in(new))
        {
            return self.rules(&old_rules, &new_rules);
        }
        let gone = old_fields.keys().filter(|key| !new_fields.contains_key(*key));
        let mut keys: Vec<_> = gone.chain(new_fields.keys()).filter(|key| old[key] != new[key]).collect();
        keys.sort();
        for key in keys {
            self.step(key, &old[key], &new[key]);
        }
    }

    fn rules(&mut self, old: &[Rule], new: &[Rule]) {
        let pairing = pair_rules(old, new);
        let known = self.changes.len();
        for &was in &pairing.removed {
            self.step(old[was].name, old[was].body, &Value::Null);
        }
        for &Pair { was, now } in &pairing.pairs {
            self.step(new[now].name, old[was].body, new[now].body);
        }
        for &now in &pairing.added {
            self.step(new[now].name, &Value::Null, new[now].body);
        }
        // Logs show the names, so the configs still differ.
        let names = pairing.pairs.iter().map(|pair| (old[pair.was].name, new[pair.now].name));
        let (from, to): (Vec<_>, Vec<_>) = names.filter(|(was, now)| was != now).unzip();
        if self.changes.len() == known && !from.is_empty() {
            self.changes.push(FieldChange {
                path: format!("{}/{RULE_NAMES}", self.path),
                from: from.into(),
                to: to.into(),
            });
        }
    }

    fn lists(&mut self, old: &[Value], new: &[Value]) {
        let by_content = |item: &Value| Some(canonical(item));
        let as_nameless = |item: &Value| name_of(item).is_none().then(String::new);
        let known = Pairing::by(old, new, &[&by_content, &name_of]);
        let pairing = Pairing::by(old, new, &[&by_content, &name_of, &as_nameless]);
        if !known.moved().is_empty() {
            return self.record(&old.into(), &new.into());
        }
        // An item that takes the place of another keeps its order among the rest, or it is a new one.
        let pairing = if pairing.moved().is_empty() { pairing } else { known };
        for was in pairing.removed {
            self.step(&was.to_string(), &old[was], &Value::Null);
        }
        for Pair { was, now } in pairing.pairs {
            self.step(&now.to_string(), &old[was], &new[now]);
        }
        for now in pairing.added {
            self.step(&now.to_string(), &Value::Null, &new[now]);
        }
    }
}

/// An `Any` as its reader sees it: a TypedStruct as its message, and a plugin's settings as the JSON that they are.
fn opened(any: &Value) -> Option<Value> {
    if proto::packed_type(any) != STRING_VALUE_TYPE {
        return proto::unwrap_typed_struct(any);
    }
    let settings: Value = serde_json::from_str(text(&any["value"])).ok().filter(Value::is_object)?;
    Some(proto::any(STRING_VALUE_TYPE, proto::object([("value", settings)])))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::proto::{any, typed_struct};

    #[test]
    fn a_rule_is_the_same_one_under_any_name() {
        let name = |policy: &str, index: usize| format!("ns[a]-policy[{policy}]-rule[{index}]");
        let filter = |policy: &str, rules: &[&str]| {
            let named = rules.iter().enumerate().map(|(index, path)| (name(policy, index), json!({"path": path})));
            json!({"rules": {"policies": named.collect::<Value>()}})
        };
        let old = filter("p", &["/a", "/b"]);
        for (new, expected) in [
            (filter("p", &["/new", "/a", "/b"]), name("p", 0)),
            (filter("p", &["/b"]), name("p", 0)),
            (filter("p", &["/b", "/c"]), name("p", 1) + "/path"),
            (filter("p", &["/b", "/a"]), RULE_NAMES.to_owned()),
            (filter("q", &["/a", "/b"]), RULE_NAMES.to_owned()),
        ] {
            let paths: Vec<_> = changed_fields(&old, &new).into_iter().map(|change| change.path).collect();
            assert_eq!(paths, [format!("/rules/policies/{expected}")], "{new}");
        }
    }

    #[test]
    fn each_change_is_reported_at_its_deepest_field() {
        let authz = "envoy.extensions.filters.http.ext_authz.v3.ExtAuthz";
        let settings = |text: &str| any(STRING_VALUE_TYPE, json!({"value": text}));
        let cases = [
            (json!({"a": 1, "b": 2}), json!({"b": 2, "a": 1.0}), json!([])),
            (json!({"a/b": {"c": 1}}), json!({"a/b": {"d": 1}}), json!([["/a~1b/c", 1, null], ["/a~1b/d", null, 1]])),
            (json!(["a", "b", "c"]), json!(["b", "c"]), json!([["/0", "a", null]])),
            (json!(["a", "b"]), json!(["a", "x"]), json!([["/1", "b", "x"]])),
            (json!(["a", "b"]), json!(["b", "x"]), json!([["/0", "a", null], ["/1", null, "x"]])),
            (json!(["a", "b"]), json!(["b", "a"]), json!([["", ["a", "b"], ["b", "a"]]])),
            (
                json!([{"name": "x", "weight": 1}]),
                json!([{"name": "y"}, {"name": "x", "weight": 2}]),
                json!([["/1/weight", 1, 2], ["/0", null, {"name": "y"}]]),
            ),
            (settings(r#"{"a":1,"b":2}"#), settings(r#"{"b": 3, "a": 1}"#), json!([["/value/b", 2, 3]])),
            (
                typed_struct(authz, json!({"failureModeAllow": true})),
                any(authz, json!({"failure_mode_allow": true})),
                json!([]),
            ),
        ];
        for (old, new, expected) in cases {
            let changes = changed_fields(&old, &new).into_iter();
            let found: Value = changes.map(|change| json!([change.path, change.from, change.to])).collect();
            assert_eq!(found, expected, "{old} to {new}");
        }
    }
}
