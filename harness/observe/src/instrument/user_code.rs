//! The users' Lua: keeping it from running, or tagging it so that an error in Envoy's log leads back to its line.

use std::collections::HashMap;
use std::fmt::Display;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chainproof_planner::config::{Filter, Source};
use chainproof_source::Location;
use chainproof_xds::proto::{self, text};
use serde_json::Value;

/// Whether the Lua, Wasm and Golang filters of the input run.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::EnumMessage, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub enum UserCode {
    /// They run in a confined Envoy, and get stand-ins where it cannot be confined.
    #[default]
    On,
    /// They get stand-ins.
    Off,
    /// They run with your rights.
    Unconfined,
}

impl UserCode {
    /// Why users' code may not run in an Envoy, if it may not. `gap` says what keeps that Envoy from being confined.
    pub fn ban(self, gap: Option<&dyn Display>) -> Option<String> {
        match self {
            Self::Off => Some("--user-code is off".to_owned()),
            Self::On => gap.map(|gap| {
                format!("Envoy cannot be confined, as {gap}. `--user-code unconfined` runs the code all the same")
            }),
            Self::Unconfined => None,
        }
    }
}

const TAG_START: &str = "--[[chainproof ";
const TAG_END: &str = "]]";
const TAG_DIGITS: usize = 6;

/// A Lua script of the user's, without its tag.
pub struct Script {
    pub filter: String,
    text: String,
    /// Of the patch or the plugin that gave the filter.
    near: Option<Location>,
}

pub(super) fn is_lua(message: &str) -> bool {
    message.contains(".lua.")
}

/// Calls `visit` with the text of each script in a message of a Lua type, however its fields are spelled.
pub(super) fn each_script(lua: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    proto::walk_mut(lua, &mut |message| {
        for field in ["inline_bytes", "inlineBytes"] {
            let Some(encoded) = proto::take(message, field) else { continue };
            let bytes = STANDARD.decode(text(&encoded)).unwrap_or_default();
            message["inline_string"] = String::from_utf8_lossy(&bytes).into();
        }
        for field in ["inline_string", "inlineString", "inline_code", "inlineCode"] {
            if let Some(Value::String(script)) = message.get_mut(field) {
                visit(script);
            }
        }
    });
}

/// As a Lua string. Decimal escapes stand for all but letters and digits, so that no text can end it.
pub(super) fn quoted(text: &str) -> String {
    let escape =
        |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).to_string() } else { format!("\\{byte:03}") };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// A script that fails to load as `script` would for its syntax, and runs none of it.
pub(super) fn compiled_only(script: &str) -> String {
    let script = quoted(script);
    format!("local s = {script}\nlocal _, e = load(s, s, 't')\nif e then error(e, 0) end\n")
}

/// Replaces the Lua that stands inside something else, such as a string matcher, with some that does nothing.
pub(super) fn silence_lua(config: &mut Value) {
    proto::walk_mut(config, &mut |message| {
        let written_type = message.get("typeUrl").map_or(proto::config_type(message), text);
        if is_lua(written_type) {
            each_script(message, &mut |script| "function envoy_match() return false end".clone_into(script));
        }
    });
}

/// Lua names a script in its errors by how it starts, and most start alike. So each gets a comment on its first line.
pub(super) fn tag_scripts(lua: &mut Value, filter: &Filter, by_tag: &mut HashMap<String, Script>) {
    let near = match &filter.origin.source {
        Source::Patch(patch) => Some(patch.locate("")),
        source => source.resource().map(|meta| meta.locate("")),
    };
    each_script(lua, &mut |script| {
        // Lua skips a `#` line and a byte order mark only at the very start, so nothing may go in front of them.
        if script.is_empty() || script.starts_with(['#', '\u{feff}']) {
            return;
        }
        let tag = chainproof_text::sha256([filter.name(), script].concat())[..TAG_DIGITS].to_owned();
        let text = std::mem::replace(script, format!("{TAG_START}{tag}{TAG_END}{script}"));
        by_tag.insert(tag, Script { filter: filter.name().to_owned(), text, near: near.clone() });
    });
}

/// The tag of the script that a message of Lua's names.
pub fn tag_in(message: &str) -> Option<&str> {
    message.split_once(TAG_START)?.1.get(..TAG_DIGITS)
}

pub fn without_tags(message: &str) -> String {
    let mut plain = message.to_owned();
    while let Some(start) = plain.find(TAG_START) {
        let end = plain[start..].find(TAG_END).map_or(TAG_START.len(), |end| end + TAG_END.len());
        plain.replace_range(start..start + end, "");
    }
    plain
}

impl Script {
    /// The line of the manifest that holds this line of the script. For a script that is not written as a block of
    /// lines, it is the line of its patch.
    pub fn locate(&self, line: usize) -> Option<Location> {
        let near = self.near.as_ref()?;
        let script: Vec<_> = self.text.lines().take(line).map(str::trim).collect();
        let file: Vec<_> = near.file.text.lines().map(str::trim).collect();
        let start = near.line as usize - 1;
        // A route's own script stands in another patch, which may come earlier.
        let mut candidates = (start..file.len()).chain(0..start.min(file.len()));
        let first = candidates.find(|&first| !script.is_empty() && file[first..].starts_with(&script));
        let line = first.and_then(|first| u32::try_from(first + script.len()).ok());
        Some(line.map_or_else(|| near.clone(), |line| Location::new(&near.file, line)))
    }
}

#[cfg(test)]
mod tests {
    use chainproof_source::SourceFile;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_of_a_script_is_found_in_its_own_patch() {
        let file =
            SourceFile::new("a.yaml", "- a: |\n    f()\n    g()\n- b: |\n    f()\n    g()\n- c: \"f()\\ng()\"\n");
        let line_from = |patch, text: &str| {
            let script = Script { filter: String::new(), text: text.into(), near: Some(Location::new(&file, patch)) };
            script.locate(2).unwrap().line
        };
        assert_eq!([line_from(1, "f()\ng()\n"), line_from(4, "f()\ng()\n"), line_from(7, "f()\nh()")], [3, 6, 7]);
    }

    #[test]
    fn no_spelling_of_a_nested_script_is_left_to_run() {
        let lua = "type.googleapis.com/envoy.extensions.string_matcher.lua.v3.Lua";
        let wrapper = "type.googleapis.com/udpa.type.v1.TypedStruct";
        let mut config = json!([
            {"@type": lua, "source_code": {"inline_string": "os.exit()"}},
            {"@type": lua, "source_code": {"inline_bytes": "b3MuZXhpdCgp"}},
            {"@type": wrapper, "type_url": lua, "value": {"sourceCode": {"inlineString": "os.exit()"}}},
            {"@type": wrapper, "typeUrl": lua, "value": {"sourceCode": {"inlineBytes": "b3MuZXhpdCgp"}}},
        ]);
        silence_lua(&mut config);
        assert_eq!(config.to_string().matches("return false").count(), 4);
        assert!(!config.to_string().contains("os.exit") && !config.to_string().contains("b3Mu"));
    }
}
