//! Values of a config, cut down to what a reader needs to see a change.

mod rbac;

use chainproof_text::plural;
use itertools::Itertools;
use rbac::Condition;
use serde_json::Value;

const VALUE_CHARS: usize = 120;
const SCRIPT_LINES: usize = 12;

/// The same thing on the two sides of a diff.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Edited<T> {
    pub before: T,
    pub after: T,
}

/// Two long values are shown from a little before where they part.
pub fn values(from: &Value, to: &Value) -> Edited<String> {
    let old = brief(from);
    let new = brief(to);
    let shared = old.chars().zip(new.chars()).take_while(|(was, now)| was == now).count();
    let is_long = old.chars().count().max(new.chars().count()) > VALUE_CHARS;
    let skipped = if is_long { shared.saturating_sub(VALUE_CHARS / 3) } else { 0 };
    let shown = |text: &str| format!("{}{}", if skipped > 0 { "…" } else { "" }, clipped(text.chars().skip(skipped)));
    Edited { before: shown(&old), after: shown(&new) }
}

fn clipped(mut chars: impl Iterator<Item = char>) -> String {
    let shown: String = chars.by_ref().take(VALUE_CHARS).collect();
    if chars.next().is_some() { shown + "…" } else { shown }
}

/// JSON, or for a deep value only its innermost fields.
pub fn brief(value: &Value) -> String {
    let json = value.to_string();
    match value {
        Value::Null => "unset".to_owned(),
        Value::Object(_) | Value::Array(_) if json.len() > VALUE_CHARS || value.get("permissions").is_some() => {
            format!("{{{}}}", innermost(value).join(", "))
        }
        _ => json,
    }
}

fn innermost(value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    leaves(value, "", &mut found);
    found.into_iter().unique().collect()
}

fn leaves(value: &Value, field: &str, found: &mut Vec<String>) {
    // Its innermost fields say nothing without the way in which they are joined and negated.
    if let Some(condition) = Condition::of(value, &innermost) {
        return found.push(condition.to_string());
    }
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, inner) in fields.iter().filter(|(name, _)| *name != "@type") {
                leaves(inner, name, found);
            }
        }
        Value::Array(items) => {
            for item in items {
                leaves(item, field, found);
            }
        }
        _ => found.push(format!("{field}: {value}")),
    }
}

/// The lines between the shared start and the shared end of two texts of several lines.
pub fn script(from: &Value, to: &Value) -> Option<Edited<Vec<String>>> {
    let [old, new] = [from.as_str()?, to.as_str()?].map(|text| text.lines().collect::<Vec<_>>());
    if old == new || old.len().max(new.len()) < 2 {
        return None;
    }
    let start = old.iter().zip(&new).take_while(|(was, now)| was == now).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(was, now)| was == now).count();
    let shown = |lines: &[&str]| {
        let differing = &lines[start..lines.len() - end];
        let mut shown: Vec<_> = differing.iter().take(SCRIPT_LINES).map(|line| clipped(line.trim().chars())).collect();
        if differing.len() > SCRIPT_LINES {
            shown.push(format!("… {}", plural(differing.len() - SCRIPT_LINES, "more line")));
        }
        shown
    };
    Some(Edited { before: shown(&old), after: shown(&new) })
}
