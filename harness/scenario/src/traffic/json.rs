//! Where two JSON values differ. The order of keys and the spelling of numbers do not count.

use chainproof_text::printable;
use serde_json::Value;

/// How much of a value or a body a failure quotes.
const QUOTED_CHARACTERS: usize = 300;

pub(super) fn excerpt(text: &str) -> String {
    printable(&String::from_iter(text.chars().take(QUOTED_CHARACTERS)))
}

/// Whether a pattern such as `choices[*].id` stands for this path.
fn stands_for(pattern: &str, path: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("[*]") else { return pattern == path };
    let after_index = path.strip_prefix(start).and_then(|path| path.strip_prefix('[')?.split_once(']'));
    after_index.is_some_and(|(_, path)| stands_for(rest, path))
}

/// The first difference outside the `ignored` paths, in words.
pub(super) fn difference(expected: &Value, seen: &Value, ignored: &[&str]) -> Option<String> {
    difference_at("", Some(expected), Some(seen), ignored)
}

fn difference_at(path: &str, expected: Option<&Value>, seen: Option<&Value>, ignored: &[&str]) -> Option<String> {
    if ignored.iter().any(|pattern| stands_for(pattern, path)) {
        return None;
    }
    match (expected, seen) {
        (Some(Value::Object(expected)), Some(Value::Object(seen))) => {
            let unexpected = seen.keys().filter(|key| !expected.contains_key(*key));
            expected.keys().chain(unexpected).find_map(|key| {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                difference_at(&path, expected.get(key), seen.get(key), ignored)
            })
        }
        (Some(Value::Array(expected)), Some(Value::Array(seen))) => {
            (0..expected.len().max(seen.len())).find_map(|index| {
                difference_at(&format!("{path}[{index}]"), expected.get(index), seen.get(index), ignored)
            })
        }
        (Some(Value::Number(a)), Some(Value::Number(b))) if (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64() => {
            None
        }
        _ if expected == seen => None,
        _ => {
            let show = |value: Option<&Value>| value.map_or("absent".to_owned(), |value| excerpt(&value.to_string()));
            let place = if path.is_empty() { "as a whole".to_owned() } else { format!("at `{}`", excerpt(path)) };
            Some(format!("differs {place}, which should be {}, but is {}", show(expected), show(seen)))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_difference_is_named_by_its_path() {
        let cases = [
            (json!({"a": 1, "b": 2.0}), json!({"b": 2, "a": 1}), "", None),
            (
                json!({"a": [{"b": "x"}]}),
                json!({"a": [{"b": "y"}]}),
                "",
                Some(r#"`a[0].b`, which should be "x", but is "y""#),
            ),
            (json!({"a": null}), json!({}), "", Some("`a`, which should be null, but is absent")),
            (json!({}), json!({"a": 1}), "", Some("`a`, which should be absent, but is 1")),
            (json!([1]), json!([1, 2]), "", Some("`[1]`, which should be absent")),
            (json!({"a": 1}), json!({"a": "1"}), "", Some(r#"should be 1, but is "1""#)),
            (json!([u64::MAX]), json!([u64::MAX - 1]), "", Some("`[0]`")),
            (json!([]), json!({}), "", Some("as a whole")),
            (json!({"a": 1}), json!({"a": 1, "id": 7}), "id", None),
            (json!({"a": [{"id": 1}, {}]}), json!({"a": [{"id": 2}, {"id": 3}]}), "a[*].id", None),
            (json!({"a": {"id": 1}}), json!({"a": {"id": 2}}), "id", Some("`a.id`")),
        ];
        for (expected, seen, ignored, words) in cases {
            let found = difference(&expected, &seen, &Vec::from_iter(ignored.split_terminator(',')));
            assert_eq!(found.is_some(), words.is_some(), "{expected} and {seen}");
            assert!(found.as_deref().unwrap_or_default().contains(words.unwrap_or_default()), "{found:?}");
        }
    }
}
