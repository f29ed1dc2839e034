//! Reads, in Envoy's log, how the users' Lua, Wasm and Go failed.

use chainproof_envoy::{CodeLine, Language};
use itertools::Itertools;

use super::{CodeError, Observation};
use crate::instrument::{Legend, RealCode, tag_in, without_tags};

/// The errors that name no line. Any other such line of a script's is taken for one that it logged itself.
const UNPLACED_LUA_ERRORS: [&str; 3] =
    ["script performed an unexpected yield", "unspecified lua error", "attempt to yield across"];

/// In a line of the log, between the plugin and what the stub of one of its imports says.
const STUB_SAYS: &str = ": chainproof: ";

/// A line from the host of Golang filters, whose `report.rs` writes them.
#[derive(strum::Display)]
pub(crate) enum GoLine {
    #[strum(to_string = "{0}")]
    Failure(CodeError),
    #[strum(to_string = "{0}")]
    Log(String),
}

impl GoLine {
    /// `None` for what Envoy itself says about dynamic modules.
    pub fn read(text: &str, legend: &Legend) -> Option<Self> {
        let Some(failure) = text.strip_prefix("golang failure ") else {
            return text.starts_with("golang log: ").then(|| Self::Log(text.to_owned()));
        };
        let (mark, message) = failure.split_once(": ")?;
        let filter = legend.read(mark, "").pop().map(|marked| marked.name.clone());
        Some(Self::Failure(CodeError { filter, message: message.to_owned(), at: None }))
    }
}

/// Adds to `seen` what the lines say.
pub(crate) fn read(lines: Vec<CodeLine>, legend: &Legend, code: &RealCode, seen: &mut Observation) {
    let reached: Vec<_> = seen.network.iter().chain(&seen.http).collect();
    let sole_reached =
        |candidates: &[String]| candidates.iter().filter(|name| reached.contains(name)).exactly_one().ok().cloned();
    // Envoy does not say whose trap it logs.
    let is_trap_asked_for = code.trapping_tracers.iter().any(|name| reached.contains(&name));
    for CodeLine { language, text } in lines {
        let unplaced = |candidates, message: &str| CodeError {
            filter: sole_reached(candidates),
            message: message.to_owned(),
            at: None,
        };
        match (language, text.strip_prefix("script log: ")) {
            (Language::Lua, Some(said)) if said.starts_with("[string \"") => {
                seen.code_errors.push(placed_lua_error(said, legend).unwrap_or(unplaced(&code.scripts, said)));
            }
            (Language::Lua, Some(said)) if UNPLACED_LUA_ERRORS.iter().any(|error| said.starts_with(error)) => {
                seen.code_errors.push(unplaced(&code.scripts, said));
            }
            (Language::Lua, said) => seen.code_logs.push(without_tags(said.unwrap_or(&text))),
            (Language::Go, _) => match GoLine::read(&text, legend) {
                Some(GoLine::Failure(error)) => seen.code_errors.push(error),
                Some(GoLine::Log(line)) => seen.code_logs.push(line),
                None => {}
            },
            (Language::Wasm, _) if code.modules.is_empty() || is_trap_asked_for => {}
            (Language::Wasm, _) if let Some((plugin, failure)) = text.split_once(STUB_SAYS) => {
                let named =
                    code.modules.iter().find(|name| plugin.split(' ').any(|word| name.ends_with(&format!("/{word}"))));
                let error = unplaced(&code.modules, failure);
                seen.code_errors.push(CodeError { filter: named.cloned().or(error.filter.clone()), ..error });
            }
            (Language::Wasm, _) if text.starts_with("wasm log") => seen.code_logs.push(text),
            (Language::Wasm, _) => seen.code_errors.push(unplaced(&code.modules, &text)),
        }
    }
}

/// From `[string "the script's start"]:LINE: MESSAGE`.
fn placed_lua_error(said: &str, legend: &Legend) -> Option<CodeError> {
    let script = legend.scripts.get(tag_in(said)?)?;
    let (line, message) = said.split_once("\"]:")?.1.split_once(": ")?;
    let at = script.locate(line.parse().ok()?);
    Some(CodeError { filter: Some(script.filter.clone()), message: without_tags(message), at })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_told_from_what_code_logs_on_purpose() {
        let cases = [
            (Language::Lua, "script log: [string \"x()\"]:1: attempt to call global 'x'", Some("script")),
            (Language::Lua, "script log: script performed an unexpected yield", Some("script")),
            (Language::Lua, "script log: no tenant header", None),
            (Language::Wasm, "Function: proxy_on_request_headers failed: unreachable", Some("module")),
            (Language::Wasm, "wasm log shop.module: no tenant header", None),
        ];
        let code = RealCode { scripts: vec!["script".into()], modules: vec!["module".into()], ..RealCode::default() };
        for (language, text, failed) in cases {
            let mut seen = Observation { http: vec!["script".into(), "module".into()], ..Observation::default() };
            read(vec![CodeLine { language, text: text.into() }], &Legend::default(), &code, &mut seen);
            assert_eq!(seen.code_errors.first().and_then(|error| error.filter.as_deref()), failed, "{text}");
            assert_eq!(seen.code_errors.len() + seen.code_logs.len(), 1, "{text}");
        }
    }
}
