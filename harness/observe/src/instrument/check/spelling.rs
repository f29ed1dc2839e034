//! Field names. A TypedStruct may have them in camel case, and the rules look for them in snake case.

use chainproof_xds::proto::take;
use heck::ToSnakeCase;
use serde_json::Value;

/// `words` are separated by spaces.
pub(super) fn is_among(words: &str, word: &str) -> bool {
    // The first test is far quicker, and nearly every field fails it.
    words.contains(word) && words.split_ascii_whitespace().any(|listed| listed == word)
}

/// Renames those of a message's fields that are among `known` once in snake case.
pub(super) fn respell(message: &mut Value, known: &[&str]) {
    let keys = message.as_object().into_iter().flat_map(|fields| fields.keys());
    let camel: Vec<_> = keys.filter(|key| key.bytes().any(|byte| byte.is_ascii_uppercase())).cloned().collect();
    for key in camel {
        let snake = key.to_snake_case();
        if known.iter().any(|words| is_among(words, &snake)) {
            message[snake] = take(message, &key).unwrap_or_default();
        }
    }
}
