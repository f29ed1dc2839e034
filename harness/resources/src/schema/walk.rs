//! Holds a value against a shape.

use std::collections::HashSet;

use chainproof_source::describe;
use chainproof_source::pointer::Path;
use chainproof_text::nearest;
use chainproof_xds::proto::{items, text};
use heck::ToLowerCamelCase;
use itertools::join;
use serde_json::Value;

use super::shape::{Field, Form, Rule, Shape, has, has_any};
use crate::dialect::{Crds, Dialect};

/// Something that the cluster objects to.
pub struct Objection {
    pub pointer: String,
    /// The rule of ordering.md, if a field has its own.
    pub rule: Option<&'static str>,
    pub kind: ObjectionKind,
}

pub enum ObjectionKind {
    /// The API server prunes the field.
    UnknownField(Hint),
    /// The resource is refused. `demand` completes "`field` must …".
    Invalid { by: Judge, demand: String },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Judge {
    ApiServer,
    Webhook,
}

pub enum Hint {
    None,
    Meant(&'static str),
    LaterRelease,
    /// It is a field of the map under this key.
    BelongsUnder(&'static str),
    /// It may be a setting of the plugin itself, which goes under this key.
    PluginSetting(&'static str),
}

pub struct Walk<'a> {
    pub dialect: &'a Dialect,
    pub objections: Vec<Objection>,
}

impl Walk<'_> {
    /// Raises an objection. `demand` completes "`field` must …".
    pub fn object(&mut self, path: &Path, by: Judge, demand: impl Into<String>) {
        let kind = ObjectionKind::Invalid { by, demand: demand.into() };
        self.objections.push(Objection { pointer: path.pointer(), rule: None, kind });
    }

    /// Whether the value passes. A map or list is held to its own rules only if its parts pass, so that one slip is
    /// said once.
    pub fn check(&mut self, shape: &Shape, value: &Value, path: &Path) -> bool {
        if !self.check_form(shape.form, value, path) {
            return false;
        }
        let webhook_rules = if self.dialect.admission_webhook { shape.webhook_rules } else { &[] };
        for (by, rules) in [(Judge::ApiServer, shape.schema_rules), (Judge::Webhook, webhook_rules)] {
            if let Some(demand) = rules.iter().find_map(|rule| rule.demand(value, self.dialect.crds)) {
                self.object(path, by, demand);
                return false;
            }
        }
        true
    }

    fn check_form(&mut self, form: Form, value: &Value, path: &Path) -> bool {
        let expected = match (form, value) {
            (Form::Any, _) | (Form::Text, Value::String(_)) | (Form::Boolean, Value::Bool(_)) => return true,
            (Form::Number, Value::Number(_)) => return true,
            (Form::Integer, Value::Number(number)) if number.as_f64().is_some_and(|n| n.fract() == 0.0) => return true,
            (Form::Choice(members), Value::String(word)) if members.contains(&word.as_str()) => return true,
            (Form::List(shape), Value::Array(items)) => {
                let mut passes = true;
                for (index, item) in items.iter().enumerate() {
                    passes &= self.check(shape, item, &path.item(index));
                }
                return passes;
            }
            (Form::Map(shape), Value::Object(map)) => {
                let mut passes = true;
                for (key, entry) in map {
                    passes &= self.check(shape, entry, &path.key(key));
                }
                return passes;
            }
            (Form::Object(fields), Value::Object(map)) => return self.check_fields(fields, false, map, path),
            (Form::Partial(fields), Value::Object(map)) => return self.check_fields(fields, true, map, path),
            (Form::Choice(members), _) => {
                self.object(path, Judge::ApiServer, format!("be one of {}", join(members, ", ")));
                return false;
            }
            (Form::Text, Value::Bool(_) | Value::Number(_)) => "a string, in quotes",
            (Form::Text, _) => "a string",
            (Form::Boolean, _) => "true or false",
            (Form::Integer, _) => "a whole number",
            (Form::Number, _) => "a number",
            (Form::List(_), _) => "a list",
            (Form::Map(_) | Form::Object(_) | Form::Partial(_), _) => "a map",
        };
        self.object(path, Judge::ApiServer, format!("be {expected}, and is {}", describe(value)));
        false
    }

    fn check_fields(
        &mut self,
        fields: &[Field],
        is_partial: bool,
        map: &serde_json::Map<String, Value>,
        path: &Path,
    ) -> bool {
        let mut passes = true;
        for (key, value) in map {
            let hint = match fields.iter().find(|field| field.name == key) {
                Some(field) if field.since.is_none_or(|release| self.dialect.crds.has_fields_of(release)) => {
                    let earlier = self.objections.len();
                    passes &= self.check(&field.shape, value, &path.key(key));
                    for found in &mut self.objections[earlier..] {
                        found.rule = found.rule.or(field.rule);
                    }
                    continue;
                }
                Some(_) => Hint::LaterRelease,
                None if is_partial => continue,
                None => hint(key, fields),
            };
            self.objections.push(Objection {
                pointer: path.key(key).pointer(),
                rule: None,
                kind: ObjectionKind::UnknownField(hint),
            });
        }
        for missing in fields.iter().filter(|field| field.is_required && !map.contains_key(field.name)) {
            self.object(path, Judge::ApiServer, format!("have `{}`", missing.name));
            passes = false;
        }
        passes
    }
}

fn hint(key: &str, fields: &[Field]) -> Hint {
    let holds_key = |field: &&Field| match field.shape.form {
        Form::Object(inner) | Form::List(&Shape { form: Form::Object(inner), .. }) => {
            inner.iter().any(|child| child.name == key)
        }
        _ => false,
    };
    let meant = nearest(&key.to_lower_camel_case(), fields.iter().map(|field| field.name));
    let parent = || fields.iter().find(holds_key).map(|field| Hint::BelongsUnder(field.name));
    let mut configs = ["defaultConfig", "pluginConfig", "config"].into_iter();
    let config = configs.find(|name| fields.iter().any(|field| field.name == *name));
    meant.map(Hint::Meant).or_else(parent).or(config.map(Hint::PluginSetting)).unwrap_or(Hint::None)
}

impl Rule {
    /// What the value fails to do.
    fn demand(&self, value: &Value, crds: Crds) -> Option<String> {
        let quoted = |names: &[&str]| join(names.iter().map(|name| format!("`{name}`")), ", ");
        match *self {
            Self::Holds(test, demand) => (!test(value)).then(|| demand.to_owned()),
            Self::Text(test, demand) => {
                (!test(text(value))).then(|| format!("{demand}, and is {}", shown(text(value))))
            }
            Self::Keys(test, demand) => {
                let wrong = value.as_object()?.keys().find(|key| !test(key))?;
                Some(format!("{demand}, and has {}", shown(wrong)))
            }
            Self::Size(least, most) => {
                let (size, unit) = match value {
                    Value::String(text) => (text.chars().count(), "characters"),
                    Value::Object(map) => (map.len(), "entries"),
                    _ => (items(value).len(), "items"),
                };
                match size {
                    0 if least > 0 => Some("not be empty".to_owned()),
                    _ => (!(least..=most).contains(&size)).then(|| format!("have {least} to {most} {unit}")),
                }
            }
            Self::Range(least, most) => {
                let is_within = (least as f64..=most as f64).contains(&value.as_f64()?);
                (!is_within).then(|| format!("be from {least} to {most}"))
            }
            Self::AtMostOne(names) => {
                let count = names.iter().filter(|name| has(value, name)).count();
                (count > 1).then(|| format!("have at most one of {}", quoted(names)))
            }
            Self::AtLeastOne(names) => (!has_any(value, names)).then(|| format!("have one of {}", quoted(names))),
            Self::Unique(pointer) => {
                let mut seen = HashSet::new();
                let keys = items(value).iter().filter_map(|item| item.pointer(pointer));
                let repeated = keys.into_iter().find(|key| !seen.insert(*key))?;
                let field = pointer.rsplit('/').next().filter(|field| !field.is_empty()).unwrap_or("value");
                Some(format!("not have the {field} {repeated} twice"))
            }
            Self::MemberSince(member, release) => {
                (*value == member && !crds.has_fields_of(release)).then(|| format!("not be {member} in this release"))
            }
        }
    }
}

/// A user's text, short enough for a message.
fn shown(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None if text.is_empty() => "empty".to_owned(),
        None => format!("`{text}`"),
    }
}
