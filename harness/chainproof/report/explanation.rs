//! The answer of `explain`.

use std::fmt::Write;

use chainproof_analysis::Why;
use chainproof_planner::config::{Chain, Filter};
use chainproof_resources::dialect::Dialect;
use chainproof_resources::finding::Finding;
use chainproof_resources::names::short;
use chainproof_text::{printable, printable_lines};
use itertools::join;
use serde::Serialize;
use serde::ser::SerializeSeq;

use super::terminal::{BOLD, DIM, paint};
use super::{Observed, diagnostics};

#[derive(Serialize)]
pub struct Explanation<'a> {
    pub dialect: &'static str,
    #[serde(skip)]
    pub control_plane: String,
    pub proxy: &'a chainproof_mesh::Proxy,
    pub connection: String,
    /// The input's other proxies, where no flag picked this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<String>,
    /// Those that attach to the proxy and are in none of its chains.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plugins_left_out: Vec<String>,
    pub inferred: Vec<&'static str>,
    pub filled: Vec<String>,
    /// About a real proxy's state.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub listener: &'a str,
    pub filter_chain: String,
    pub network: Filters<'a>,
    pub http: Filters<'a>,
    #[serde(skip)]
    pub chain: &'a Chain,
    pub patches: Vec<PatchReport>,
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<Why>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
}

pub struct Filters<'a>(pub &'a [Filter], pub &'static Dialect);

#[derive(Serialize)]
pub struct PatchReport {
    pub patch: String,
    pub operation: String,
    pub file: String,
    pub line: u32,
    pub applied: bool,
    pub detail: String,
}

impl Filters<'_> {
    /// The reason, and which of its rules no source has confirmed.
    fn reason(&self, filter: &Filter) -> String {
        let unverified: Vec<_> = filter.origin.rules.iter().filter(|rule| self.1.is_unverified(rule)).collect();
        let caveat = if unverified.is_empty() {
            String::new()
        } else {
            format!("; {} is unverified in this dialect", join(unverified, ", "))
        };
        let switch = if filter.body["disabled"] == true { "; disabled, so off unless a route turns it on" } else { "" };
        format!("{}{caveat}{switch}", filter.origin.reason)
    }

    fn text(&self, title: &str) -> String {
        let mut out = if self.0.is_empty() { String::new() } else { format!("\n{}\n", paint(BOLD, title)) };
        for (index, filter) in self.0.iter().enumerate() {
            let origin = &filter.origin;
            let name = if origin.source.is_users() { paint(BOLD, filter.name()) } else { printable(filter.name()) };
            let rules = if origin.rules.is_empty() { String::new() } else { format!(" ({})", origin.rules.join(", ")) };
            let _ = writeln!(
                out,
                "{:3}  {name}\n     {}",
                index + 1,
                paint(DIM, format!("{}: {}{rules}", origin.source, self.reason(filter)))
            );
        }
        out
    }
}

impl Serialize for Filters<'_> {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut list = output.serialize_seq(Some(self.0.len()))?;
        for filter in self.0 {
            let (source, rules) = (filter.origin.source.to_string(), &filter.origin.rules);
            list.serialize_element(&serde_json::json!({"name": filter.name(), "source": source, "rules": rules, "reason": self.reason(filter)}))?;
        }
        list.end()
    }
}

impl Explanation<'_> {
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let inferred =
            if self.inferred.is_empty() { String::new() } else { format!(" (inferred: {})", self.inferred.join(", ")) };
        let mut facts = vec![
            ("dialect", self.control_plane.clone()),
            ("proxy", format!("{}, version {}{inferred}", self.proxy, self.proxy.version)),
            ("connection", self.connection.clone()),
            ("chain", format!("{} of the listener {}", self.filter_chain, self.listener)),
        ];
        if !self.others.is_empty() {
            facts.push((
                "others",
                format!("{}. Pick one with --workload", super::proxies::some_of(self.others.clone())),
            ));
        }
        let in_no_chain = |plugin| format!("{plugin}, whose `match` or `type` fits no chain of this proxy (S9 to S11)");
        facts.extend(self.plugins_left_out.iter().map(|plugin| ("left out", in_no_chain(plugin))));
        facts.extend(self.filled.iter().map(|what| ("filled in", what.clone())));
        facts.extend(self.notes.iter().map(|note| ("note", note.clone())));
        facts
    }

    pub fn text(&self) -> String {
        let mut out: String = self
            .facts()
            .into_iter()
            .map(|(label, fact)| format!("{} {}\n", paint(DIM, format!("{label:10}")), printable(&fact)))
            .collect();
        out += &self.network.text("Network filters");
        out += &self.http.text("HTTP filters");
        if !self.patches.is_empty() {
            out += &format!("\n{}\n", paint(BOLD, "Patches"));
        }
        for patch in &self.patches {
            let place = paint(DIM, format!("{}:{}", patch.file, patch.line));
            let _ = writeln!(
                out,
                "  {}: {}  {place}\n     {}",
                printable(&patch.patch),
                patch.operation,
                printable(&patch.detail)
            );
        }
        out.extend(self.why.iter().map(why));
        out.extend(self.observed.iter().map(Observed::text));
        if !self.findings.is_empty() {
            out += &format!("\n{}", diagnostics::findings(&self.findings));
        }
        out
    }
}

fn why(why: &Why) -> String {
    let title = paint(BOLD, format!("Why {} runs before {}", short(&why.first), short(&why.second)));
    let change = match &why.change {
        None => {
            "This dialect cannot express the reverse: no edit to the resource of either filter gives it.".to_owned()
        }
        Some(change) => {
            let edit = |edit: &chainproof_resources::edit::Edit| match (
                edit.path.trim_start_matches('/').replace('/', "."),
                &edit.value,
            ) {
                (path, serde_json::Value::Null) => format!("    remove {path}"),
                (path, value) => format!("    set {path} to {value}"),
            };
            let passed = join(change.also_passes.iter().map(|name| short(name)), ", ");
            let passes =
                if passed.is_empty() { passed } else { format!("\n  That also moves one of them past {passed}.") };
            format!(
                "To reverse them, change {} ({}:{}), as checked by planning again:\n{}{passes}",
                change.resource,
                change.file,
                change.line,
                join(change.edits.iter().map(edit), "\n")
            )
        }
    };
    format!("\n{title}\n  {}\n  {}\n", printable(&why.reason), printable_lines(&change))
}
