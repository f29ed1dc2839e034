//! Why a module did not load. Envoy's NACK is the same whatever the cause, and a plugin that fails open gets none.

use std::collections::BTreeMap;
use std::sync::Arc;

use chainproof_envoy::{CodeLine, Language};
use chainproof_resources::names::short;
use itertools::{Itertools, join};

use crate::CodeError;
use crate::instrument::{Legend, Module};
use crate::observed::code_log::GoLine;

/// Envoy says these of every failure, after the cause.
const ECHOES: [&str; 3] = ["Plugin configured to fail", "Failed to load Wasm code", "Failed to initialize Wasm code"];

pub struct LoadLog<'a> {
    lines: Vec<String>,
    /// What Golang filters said, or their host about them.
    pub of_go: Vec<String>,
    modules: &'a BTreeMap<String, Arc<Module>>,
}

/// From `Plugin NAME failed to load`.
fn failed_plugin(line: &str) -> Option<&str> {
    line.strip_prefix("Plugin ")?.strip_suffix(" failed to load").filter(|name| !name.starts_with("configured to"))
}

impl<'a> LoadLog<'a> {
    pub fn new(logged: Vec<CodeLine>, modules: &'a BTreeMap<String, Arc<Module>>, legend: &Legend) -> Self {
        let in_go = logged.iter().filter(|line| line.language == Language::Go);
        let of_go = in_go.filter_map(|line| GoLine::read(&line.text, legend)).map(|line| line.to_string());
        let of_go = of_go.unique().collect();
        let lines = logged.into_iter().filter(|line| line.language == Language::Wasm).map(|line| line.text);
        let is_telling =
            |line: &String| !line.contains("chainproof.module.") && !ECHOES.iter().any(|echo| line.contains(echo));
        Self { lines: lines.filter(is_telling).unique().collect(), of_go, modules }
    }

    /// Lines to go behind a NACK.
    pub fn causes(&self) -> String {
        let logged = self.lines.iter().filter(|line| failed_plugin(line).is_none()).chain(&self.of_go);
        let unadapted =
            self.modules.iter().filter(|(_, module)| module.has_higress_marker && module.changes.is_empty());
        let hints =
            unadapted.map(|(name, _)| format!("\nThe module of {} is built for Higress's Envoy alone", short(name)));
        logged.map(|line| format!("\nEnvoy's log: {line}")).chain(hints).collect()
    }

    /// One for each plugin that did not load, in a config that Envoy took all the same.
    pub fn failures(&self) -> Vec<CodeError> {
        let failure = |plugin: &str| CodeError {
            filter: self.modules.keys().find(|name| name.ends_with(&format!("/{plugin}"))).cloned(),
            message: format!(
                "its module did not load, and it fails open. {}",
                join(self.causes().lines().skip(1), ". ")
            ),
            at: None,
        };
        self.lines.iter().filter_map(|line| failed_plugin(line)).map(failure).collect()
    }
}
