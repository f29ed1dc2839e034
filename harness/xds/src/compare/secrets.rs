//! Takes what looks like a secret out of a value that is about to be printed.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex::{Captures, Regex};
use serde_json::Value;

pub const REDACTED: &str = "[redacted]";

/// The last word of a field or a header whose value is secret.
const SECRET_WORDS: &str = "password passwords passwd pwd pass passphrase secret secrets token tokens credential \
    credentials apikey apikeys authorization cookie dsn signature";
/// Before `key`, these say that it is an ordinary one, to look something up by.
const PLAIN_KEYS: &str = "descriptor generic metadata object state hash cache public payload context table";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Secrets that can be told by their shape. The first group, if there is one, is kept.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$))",
        r"|eyJ[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_.-]+|(?-u:\b)(?:sk|pk|rk|gh[pousr]|glpat|xox[abps])[-_][0-9A-Za-z_-]{12,}",
        r"|AKIA[0-9A-Z]{16}",
        r"|((?i-u:bearer|basic) +)[0-9A-Za-z._~+/=-]{6,}",
    ))
});
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(://[^/:@ ]*:)[^/@ ]+@"));
static URL_PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[?&]([0-9A-Za-z_-]+)=[^&#"' \n]+"#));
static LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z_][0-9A-Za-z_-]*"));

fn is_secret_name(name: &str) -> bool {
    let is_among = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
    let snake = name.to_snake_case();
    let words: Vec<_> = snake.split('_').collect();
    match words[..] {
        // Policies are named by their users, and a bare `key` is the name of a header or of metadata.
        _ if name.contains(['[', '/']) => false,
        ["envoy", "filters", ..] | ["key" | "keys"] => false,
        [.., qualifier, "key" | "keys"] => !is_among(PLAIN_KEYS, qualifier),
        [.., last] => is_among(SECRET_WORDS, last),
        [] => false,
    }
}

/// A long run of letters and digits that no person would make up.
fn looks_random(text: &str) -> bool {
    let is_random = |run: &str| {
        let switches = run.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        run.len() >= 20 && switches.count() >= 4
    };
    !text.contains([':', '.', ' ']) && text.split(['-', '_', '/']).any(is_random)
}

/// `names` are the fields that lead to the value, and the names that stand beside them, such as a header's.
pub fn redacted<'a>(names: impl IntoIterator<Item = &'a str>, value: &Value) -> Value {
    let names: Vec<_> = names.into_iter().collect();
    scrub(value, names.last().copied().unwrap_or_default(), names.iter().copied().any(is_secret_name))
}

/// The name that a map gives to one of its fields: `{key: authorization, value: …}`, or a header's matcher.
pub(super) fn label_of<'a>(map: &'a Value, field: &str) -> Option<&'a str> {
    let holds_value = field.to_ascii_lowercase().contains("value") || field.ends_with("_match");
    ["key", "name", "header_name", "header"]
        .into_iter()
        .filter(|_| holds_value)
        .find_map(|label| map.get(label)?.as_str())
}

fn scrub(value: &Value, field: &str, is_secret: bool) -> Value {
    match value {
        Value::Object(fields) => {
            let is_private_key = fields.contains_key("kty");
            let scrubbed = fields.iter().map(|(name, inner)| {
                let is_labelled = label_of(value, name).is_some_and(is_secret_name);
                let is_key_part = is_private_key && ["k", "d", "p", "q", "dp", "dq", "qi"].contains(&name.as_str());
                let hides = name != "@type" && (is_secret || is_labelled || is_key_part || is_secret_name(name));
                (name.clone(), scrub(inner, name, hides))
            });
            Value::Object(scrubbed.collect())
        }
        Value::Array(items) => items.iter().map(|item| scrub(item, field, is_secret)).collect(),
        // `max_tokens` and its like are amounts.
        Value::Number(_) if is_secret && !field.to_ascii_lowercase().ends_with("tokens") => REDACTED.into(),
        Value::String(_) if is_secret => REDACTED.into(),
        Value::String(text) if field != "sha256" && looks_random(text) => REDACTED.into(),
        Value::String(text) => match serde_json::from_str(text) {
            Ok(inner @ (Value::Object(_) | Value::Array(_))) => scrub(&inner, field, false).to_string().into(),
            _ => scrub_text(text).into(),
        },
        _ => value.clone(),
    }
}

fn scrub_text(text: &str) -> String {
    let text = SHAPES.replace_all(text, format!("${{1}}{REDACTED}"));
    let text = URL_PASSWORD.replace_all(&text, format!("${{1}}{REDACTED}@"));
    let text = URL_PARAMETER.replace_all(&text, |found: &Captures| match &found[1] {
        name if is_secret_name(name) || ["key", "sig"].contains(&name) => {
            format!("{}{name}={REDACTED}", &found[0][..1])
        }
        _ => found[0].to_owned(),
    });
    text.split_inclusive('\n').map(scrub_code).collect()
}

/// In a line of a script, the quoted text that follows the name of a secret.
fn scrub_code(line: &str) -> String {
    let first_secret = NAME.find_iter(line).find(|name| is_secret_name(name.as_str()) || name.as_str() == "key");
    let hide = |found: &Captures| {
        let (start, quoted) = found.get(0).map_or((0, ""), |whole| (whole.start(), whole.as_str()));
        let inner = &quoted[1..quoted.len() - 1];
        let is_status = inner == ":status" || (inner.len() == 3 && inner.parse::<u16>().is_ok());
        let follows_secret = first_secret.is_some_and(|name| name.end() <= start) && !inner.is_empty() && !is_status;
        if follows_secret || looks_random(inner) { format!("\"{REDACTED}\"") } else { quoted.to_owned() }
    };
    LITERAL.replace_all(line, hide).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_taken_out() {
        let cases = [
            json!({"password": "hunter2"}),
            json!({"provider": {"apiTokens": ["hunter2"]}}),
            json!({"consumers": [{"name": "ann", "credential": "hunter2"}]}),
            json!({"key_values": {"AWS_SECRET_ACCESS_KEY": "hunter2"}}),
            json!({"header": {"key": "X-Api-Key", "value": "hunter2"}}),
            json!({"name": "authorization", "string_match": {"exact": "hunter2"}}),
            json!({"private_key": {"inline_string": "hunter2"}}),
            json!({"value": r#"{"redis":{"password":"hunter2"}}"#}),
            json!(r#"{"keys":[{"kty":"oct","k":"hunter2"}]}"#),
            json!("redis://ann:hunter2@cache:6379"),
            json!("https://example.com/a.wasm?v=1&token=hunter2"),
            json!("h:add('x-upstream', 'Bearer hunter2')"),
            json!("local ok = true\nif h:get(\"x-api-key\") ~= \"hunter2\" then\n"),
            json!("-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----"),
            json!({"id": "a8f3k2hunter2l9x7c1v5b6n"}),
        ];
        for value in cases {
            let shown = redacted([], &value).to_string();
            assert!(!shown.contains("hunter2") && shown.contains(REDACTED), "{shown}");
        }
    }

    #[test]
    fn ordinary_settings_stay() {
        let cases = [
            json!({"token_bucket": {"max_tokens": 10, "tokens_per_fill": 5}}),
            json!({"generic_key": {"descriptor_key": "plan", "descriptor_value": "free"}}),
            json!({"header": {"key": "x-team", "value": "shop"}}),
            json!({"sha256": "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"}),
            json!({"ns[a]-policy[need-token]-rule[0]": {"path": {"prefix": "/admin"}}}),
            json!("if h:get(\"x-api-key\") == nil then h:respond({[\":status\"] = \"401\"}, \"\") end"),
            json!("outbound|80||cart.shop.svc.cluster.local"),
        ];
        for value in cases {
            assert_eq!(redacted([], &value), value);
        }
    }
}
