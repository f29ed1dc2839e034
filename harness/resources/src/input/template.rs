//! Helm templates whose actions all stand inside strings, so that they parse as YAML.

use chainproof_source::Document;
use chainproof_source::error::{Cause, Error, Result};
use chainproof_source::pointer::Path;
use serde_json::Value;

/// Under these keys stands a program or its config, where braces are ordinary.
const FREE_TEXT: [&str; 8] =
    ["value", "pluginConfig", "defaultConfig", "config", "inlineCode", "annotations", "containers", "initContainers"];

const HELM_WORDS: [&str; 6] = [".Values", ".Release.", ".Chart.", "include \"", "template \"", "tpl "];

pub fn refuse_unrendered(document: &Document) -> Result<()> {
    let object = document.value();
    let in_metadata = find_action(&object["metadata"], &Path::At("/metadata"), |_| true);
    let in_spec = || {
        find_action(&object["spec"], &Path::At("/spec"), |action| HELM_WORDS.iter().any(|word| action.contains(word)))
    };
    in_metadata.or_else(in_spec).map_or(Ok(()), |pointer| Err(Error::input(document.locate(&pointer), Cause::Template)))
}

fn find_action(value: &Value, path: &Path, is_helms: fn(&str) -> bool) -> Option<String> {
    match value {
        Value::String(text) => text.split_once("{{").filter(|(_, action)| is_helms(action)).map(|_| path.pointer()),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(index, item)| find_action(item, &path.item(index), is_helms))
        }
        Value::Object(map) => {
            let mut entries = map.iter().filter(|(key, _)| !FREE_TEXT.contains(&key.as_str()));
            entries.find_map(|(key, entry)| find_action(entry, &path.key(key), is_helms))
        }
        _ => None,
    }
}
