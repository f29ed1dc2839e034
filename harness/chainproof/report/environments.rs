//! The reports of `diff` for several environments, as one.

use itertools::{Itertools, join};
use serde_json::{Value, json};

use super::markdown;

/// One environment's report.
pub struct Part<T> {
    /// `None` for plain manifests.
    pub environment: Option<String>,
    pub passes: bool,
    /// Whether nothing changes in it.
    pub is_quiet: bool,
    pub report: T,
}

impl<T> Part<T> {
    pub fn name(&self) -> &str {
        self.environment.as_deref().unwrap_or_default()
    }
}

pub fn terminal(parts: &[Part<String>]) -> String {
    let headed = |part: &Part<String>| match &part.environment {
        Some(name) => format!("Environment {}\n\n{}", chainproof_text::printable(name), part.report),
        None => part.report.clone(),
    };
    join(parts.iter().map(headed), "\n")
}

pub fn markdown(parts: &[Part<String>]) -> String {
    match parts {
        [only] => only.report.clone(),
        _ => markdown::environments(parts),
    }
}

/// The first page, with the bodies of the others after its own.
pub fn html(pages: &[String]) -> String {
    let mut whole = String::new();
    for page in pages {
        match (whole.rfind("</body>"), page.split_once("<body>")) {
            (Some(end), Some((_, body))) => whole.replace_range(end.., body),
            _ => whole.clone_from(page),
        }
    }
    whole
}

/// Lists are joined and counts are added. Each entry of a list says which environment it is of.
pub fn json(parts: Vec<Part<Value>>) -> Value {
    let verdict = |passes| if passes { "pass" } else { "fail" };
    let passes = parts.iter().all(|part| part.passes);
    let named = parts.iter().filter(|part| part.environment.is_some());
    let entry = |part: &Part<Value>| json!({"name": part.name(), "verdict": verdict(part.passes), "dialect": part.report["dialect"], "to": part.report["to"]});
    let environments = named.map(entry).collect_vec();
    let mut whole = Value::Null;
    for Part { environment, mut report, .. } in parts {
        if let Some(name) = environment {
            mark(&mut report, &name);
        }
        add(&mut whole, report);
    }
    whole["verdict"] = verdict(passes).into();
    if !environments.is_empty() {
        whole["environments"] = environments.into();
    }
    whole
}

fn mark(report: &mut Value, environment: &str) {
    for (field, value) in report.as_object_mut().into_iter().flatten() {
        match value {
            Value::Array(entries) => {
                for entry in entries.iter_mut().filter(|entry| entry.is_object()) {
                    if field == "differences" {
                        mark(entry, environment);
                    }
                    entry["environment"] = environment.into();
                }
            }
            _ => mark(value, environment),
        }
    }
}

fn add(whole: &mut Value, part: Value) {
    match (whole, part) {
        (whole @ Value::Null, part) => *whole = part,
        (Value::Array(all), Value::Array(more)) => all.extend(more),
        (Value::Number(sum), Value::Number(more)) => {
            *sum = (sum.as_u64().unwrap_or_default() + more.as_u64().unwrap_or_default()).into();
        }
        (Value::Object(all), Value::Object(more)) => {
            for (field, value) in more {
                add(all.entry(field).or_insert(Value::Null), value);
            }
        }
        _ => {}
    }
}
