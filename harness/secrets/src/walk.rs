//! Goes through a document, and finds each secret in it.

use std::ops::Range;

use chainproof_source::{SourceFile, parse, to_yaml};
use serde_json::{Map, Value};

use crate::zones::{Field, Zone};
use crate::{harmless, lua, telling};

/// Text may hold a document whose text holds another. Past this many levels, it is taken for a secret as a whole.
const EMBEDDED_LEVELS: usize = 4;
/// How every Wasm module starts.
const WASM_IN_BASE64: &str = "AGFzbQ";

/// Is told what a document holds, and may answer with what is to stand in the place of a secret.
pub(crate) trait Visitor {
    fn secret(&mut self, text: &str, zone: Zone) -> Option<String>;
    fn name(&mut self, _text: &str) {}
    fn script(&mut self, _text: &str) {}
}

/// The value with the visitor's answers in it, if there were any.
pub(crate) fn visit(value: &Value, zone: Zone, visitor: &mut dyn Visitor) -> Option<Value> {
    Walk { visitor, embedded: 0 }.value(value, "", zone)
}

pub(crate) fn json_in(text: &str) -> Option<Value> {
    if text.trim_start().starts_with(['{', '[']) { serde_json::from_str(text).ok() } else { None }
}

struct Walk<'a> {
    visitor: &'a mut dyn Visitor,
    /// How many documents' text the walk is inside.
    embedded: usize,
}

impl Walk<'_> {
    fn value(&mut self, value: &Value, field: &str, zone: Zone) -> Option<Value> {
        match value {
            Value::Object(map) => self.map(map, field, zone),
            Value::Array(items) => self.list(items, field, zone),
            Value::String(text) => self.text(text, field, zone).map(Value::String),
            Value::Number(number) => self.number(number.as_u64()?, zone).map(Value::String),
            _ => None,
        }
    }

    fn list(&mut self, items: &[Value], field: &str, zone: Zone) -> Option<Value> {
        let mut changed: Option<Vec<Value>> = None;
        for (index, item) in items.iter().enumerate() {
            if let Some(new) = self.value(item, field, zone) {
                changed.get_or_insert_with(|| items.to_vec())[index] = new;
            }
        }
        changed.map(Value::Array)
    }

    fn number(&mut self, number: u64, zone: Zone) -> Option<String> {
        let is_secret = match zone {
            Zone::Credential => number >= 1000,
            Zone::Plugin | Zone::Set | Zone::Secret => !harmless::is_amount(number),
            _ => false,
        };
        if is_secret { self.visitor.secret(&number.to_string(), zone) } else { None }
    }

    fn map(&mut self, map: &Map<String, Value>, parent: &str, zone: Zone) -> Option<Value> {
        let is_manifest = map.contains_key("kind") || map.contains_key("apiVersion");
        let zone = if zone == Zone::Outside && is_manifest && !map.contains_key("items") { Zone::Mesh } else { zone };
        let mut changed: Option<Map<String, Value>> = None;
        for (key, value) in map.iter().filter(|(key, _)| *key != "managedFields") {
            let name = harmless::folded(key);
            let inner_zone = Field { key, name: &name, value, map, parent }.zone(zone);
            let new = self.value(value, &name, inner_zone);
            let new_key = self.key(key, parent, zone);
            if new.is_some() || new_key.is_some() {
                let changed = changed.get_or_insert_with(|| map.clone());
                if new_key.is_some() {
                    changed.shift_remove(key);
                }
                changed.insert(new_key.unwrap_or_else(|| key.clone()), new.unwrap_or_else(|| value.clone()));
            }
        }
        changed.map(Value::Object)
    }

    /// Some plugins map each credential to its owner.
    fn key(&mut self, key: &str, parent: &str, zone: Zone) -> Option<String> {
        let is_among_credentials = || {
            let is_field = key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
            !is_field
                && ["keys", "tokens", "credentials", "secrets", "passwords"]
                    .iter()
                    .any(|ending| parent.ends_with(ending))
        };
        if zone == Zone::Plugin && (is_among_credentials() || telling::looks_secret(key)) {
            return self.visitor.secret(key, zone);
        }
        if zone != Zone::Outside {
            self.visitor.name(key);
        }
        None
    }

    fn text(&mut self, text: &str, field: &str, zone: Zone) -> Option<String> {
        let is_pin = zone == Zone::Credential && text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_digit());
        if harmless::is_trivial(text) && !is_pin {
            return None;
        }
        if matches!(zone, Zone::Mesh | Zone::Envoy | Zone::Plugin) {
            if let Some(inner) = json_in(text) {
                // As the annotation does in which kubectl keeps the manifest that it applied.
                let zone = if zone == Zone::Mesh && inner.get("kind").is_some() { Zone::Outside } else { zone };
                return self.embedded(text, &inner, field, zone, Value::to_string);
            }
            if zone == Zone::Mesh && ["mesh", "higress"].contains(&field) && text.contains(':') {
                let settings = parse(&SourceFile::new("", text)).ok()?.pop()?;
                return self.embedded(text, settings.value(), "", zone, to_yaml);
            }
            let is_name = match zone {
                Zone::Plugin => harmless::names_something(field, text) && !telling::looks_secret(text),
                _ => field == "name" || harmless::names_something(field, text),
            };
            if is_name {
                self.visitor.name(text);
                return None;
            }
        }
        if zone == Zone::Script {
            self.visitor.script(text);
        }
        self.parts(text, field, zone)
    }

    fn parts(&mut self, text: &str, field: &str, zone: Zone) -> Option<String> {
        let mut new = String::new();
        let mut copied = 0;
        for part in secret_parts(text, field, zone) {
            if part.start >= copied
                && !part.is_empty()
                && let Some(answer) = self.visitor.secret(&text[part.clone()], zone)
            {
                new.extend([&text[copied..part.start], &answer]);
                copied = part.end;
            }
        }
        if copied == 0 { None } else { Some(new + &text[copied..]) }
    }

    fn embedded(
        &mut self,
        text: &str,
        document: &Value,
        field: &str,
        zone: Zone,
        write: fn(&Value) -> String,
    ) -> Option<String> {
        if self.embedded == EMBEDDED_LEVELS {
            return self.visitor.secret(text, Zone::Secret);
        }
        self.embedded += 1;
        let new = self.value(document, field, zone);
        self.embedded -= 1;
        new.as_ref().map(write)
    }
}

/// In the order of their starts. An empty part stands for nothing.
fn secret_parts(text: &str, field: &str, zone: Zone) -> Vec<Range<usize>> {
    let is_url = text.contains("://") && !text.contains(' ');
    let is_envoys_own =
        || harmless::is_constant(text) || text.starts_with("envoy.") || text.starts_with(WASM_IN_BASE64);
    let whole = match zone {
        Zone::Script => return lua::secret_parts(text),
        Zone::Mesh if field.contains("-header-control-") => return values_of_lines(text),
        Zone::Compared if telling::looks_secret(text) => 0..text.len(),
        Zone::Outside | Zone::Mesh | Zone::Compared => return telling::shaped_parts(text, field),
        Zone::Envoy if is_url => return telling::shaped_parts(text, field),
        Zone::Envoy if is_envoys_own() => 0..0,
        Zone::Envoy | Zone::Set | Zone::Credential if harmless::is_operator(text) => 0..0,
        Zone::Set if harmless::is_label(text) => 0..0,
        // A policy's wildcard is no part of the secret.
        Zone::Credential => text.len() - text.trim_start_matches('*').len()..text.trim_end_matches('*').len(),
        _ => 0..text.len(),
    };
    Vec::from([whole])
}

/// The secret values in lines that each hold a header's name and its value.
fn values_of_lines(text: &str) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut line_end = 0;
    for line in text.split_inclusive('\n') {
        line_end += line.len();
        let Some((name, rest)) = line.trim_start().split_once(' ') else { continue };
        let start = line_end - rest.len();
        let value = rest.trim_end();
        let is_harmless = harmless::is_open_header(name) || harmless::is_label(value);
        if telling::is_credential_name(name) || !is_harmless {
            parts.push(start..start + value.len());
        }
    }
    parts
}
