//! Why a chain is not as a scenario expects it, at the line at fault.
//!
//! ```text
//! sources   the resources that give, or were to give, a filter
//! absence   why one of them has no part in this chain
//! slips     a phase or a priority under the wrong name, proven by planning again
//! ```

mod absence;
mod slips;
mod sources;
#[cfg(test)]
mod tests;

use chainproof_mesh::Mesh;
use chainproof_planner::config::{Chain, Dialling, Filter};
use chainproof_planner::{self as planner, Options, Plan};
use chainproof_resources::Inputs;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::short;
use chainproof_source::Location;
use itertools::{Itertools, join};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use sources::Source;

use crate::chains::{filter_lists, split_at_terminal};
use crate::replan::Replanner;
use crate::why::{Reversal, Why, why};

/// The findings that can keep a filter out of a chain.
const ABOUT_ABSENCE: [Code; 11] = [
    Code::AnchorAddedLater,
    Code::AnchorMissing,
    Code::DuplicateResource,
    Code::InvalidResource,
    Code::LegacyName,
    Code::MergeAborts,
    Code::NoMatch,
    Code::NoOp,
    Code::ResourceIgnored,
    Code::UnknownField,
    Code::UnknownType,
];

/// Those that can put it in another place than its author meant.
const ABOUT_PLACE: [Code; 6] = [
    Code::AnchorIgnored,
    Code::DuplicateResource,
    Code::FilterClassIgnored,
    Code::OrderDependsOnCreation,
    Code::PhaseIgnored,
    Code::UnknownField,
];

/// Those that foretell a config which Envoy does not serve.
const ABOUT_REJECTION: [Code; 5] =
    [Code::AfterTerminal, Code::EcdsMissing, Code::EnvoyRejects, Code::MissingName, Code::MissingTerminal];

/// A likely cause of a failure, and the way out.
#[derive(Clone, Debug)]
pub struct Hint {
    pub at: Location,
    pub message: String,
    pub help: Option<String>,
    /// Set if it is one of `lint`'s findings.
    pub code: Option<Code>,
}

/// The plan of a chain on which something failed.
pub struct Diagnosis<'a> {
    inputs: &'a Inputs,
    mesh: &'a Mesh,
    replanner: Replanner<'a>,
    plan: Plan,
    findings: Vec<Finding>,
    chain: Chain,
}

impl<'a> Diagnosis<'a> {
    /// `None` if the connection comes to no chain. `mesh` is that of `inputs`.
    pub fn new(inputs: &'a Inputs, mesh: &'a Mesh, replanner: Replanner<'a>) -> Option<Self> {
        let Replanner { proxy, connection, .. } = replanner;
        let options = Options { connections: std::slice::from_ref(connection), ..Options::default() };
        let plan = planner::plan(mesh, proxy, options).ok()?;
        let findings = crate::findings(mesh, proxy, options, &plan).ok()?;
        let chain = plan.config.chain_of(&plan.config.dial(proxy.role, connection)?)?.clone();
        Some(Self { inputs, mesh, replanner, plan, findings, chain })
    }

    /// Where the chain has this filter.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.chain.all_filters().position(|(_, filter)| filter.name() == name)
    }

    /// Whether the chain has these filters in this order.
    pub fn has_order(&self, order: &[&str]) -> bool {
        is_in_order(order, self.chain.all_filters().map(|(_, filter)| filter.name()))
    }

    /// Why the chain lacks this filter.
    pub fn missing(&self, name: &str) -> Vec<Hint> {
        let removals: Vec<_> = absence::removals(&self.plan, name).collect();
        if !removals.is_empty() {
            return removals;
        }
        sources::of_filter(self.mesh, name).iter().flat_map(|source| self.why_idle(source)).collect()
    }

    /// Why `second` runs ahead of `first`, when the chain should have the filters of `order` in that order.
    pub fn reversed(&self, [first, second]: [&str; 2], order: &[&str]) -> Vec<Hint> {
        let hints = self.misplaced(&[first, second], &[order, &[first, second]]);
        if !hints.is_empty() {
            return hints;
        }
        Vec::from_iter(
            why(self.inputs, self.mesh, self.replanner, &self.chain, [first, second]).and_then(|why| self.of_why(why)),
        )
    }

    /// Why Envoy does not serve the chain, which should have the filters of `order` in that order.
    pub fn unserved(&self, order: &[&str]) -> Vec<Hint> {
        let behind = filter_lists(&self.chain).filter_map(split_at_terminal).flat_map(|(_, behind)| behind);
        let names: Vec<_> = behind.map(Filter::name).collect();
        let hints = self.misplaced(&names, &[order, &[]]);
        if !hints.is_empty() {
            return hints;
        }
        self.findings.iter().filter(|finding| ABOUT_REJECTION.contains(&finding.code)).map(Hint::from).collect()
    }

    /// For a failure that names no filter: the resources that do nothing on this proxy, and are for no other.
    pub fn idle_resources(&self) -> Vec<Hint> {
        let idle = sources::idle(self.mesh, self.replanner.proxy, &self.plan);
        idle.iter().flat_map(|source| self.why_idle(source)).collect()
    }

    /// The slips that stand in the way of the first of `orders` that they can give, or else what `lint` finds.
    fn misplaced(&self, names: &[&str], orders: &[&[&str]]) -> Vec<Hint> {
        let sources = names.iter().flat_map(|name| sources::of_filter(self.mesh, name));
        let resources: Vec<_> = sources.map(|source| source.resource()).unique_by(|meta| meta.id()).collect();
        let found = slips::in_resources(&resources, self.mesh.control_plane.dialect);
        let proven = orders.iter().find_map(|order| slips::that_give(order, &found, self.inputs, self.replanner));
        proven.unwrap_or_else(|| self.findings_about(names, &ABOUT_PLACE))
    }

    fn findings_about(&self, names: &[&str], codes: &[Code]) -> Vec<Hint> {
        let sources = names.iter().flat_map(|name| sources::of_filter(self.mesh, name));
        sources.flat_map(|source| findings_in(&source, &self.findings, codes)).collect()
    }

    fn why_idle(&self, source: &Source) -> Vec<Hint> {
        let mut hints = findings_in(source, &self.findings, &ABOUT_ABSENCE);
        // An unknown field may be beside the point. Any other finding is the plan's own reason, in more words.
        if hints.iter().all(|hint| hint.code == Some(Code::UnknownField)) {
            hints.extend(absence::cause(source, self.mesh, self.replanner.proxy, &self.plan));
        }
        hints
    }

    fn of_why(&self, Why { first, second, reason, change }: Why) -> Option<Hint> {
        let message = format!("{} runs before {}. {reason}", short(&first), short(&second));
        if let Some(Reversal { resource, at: Some(at), edits, .. }) = &change {
            let help = format!("to reverse them, in {resource} {}, as checked by planning again", join(edits, " and "));
            return Some(Hint::new(at.clone(), message).help(help));
        }
        let users = [&second, &first].into_iter().flat_map(|name| sources::of_filter(self.mesh, name));
        let hint = Hint::new(users.map(|source| source.resource().locate("/metadata/name")).next()?, message);
        let command = format!("chainproof explain --why {} {}", short(&first), short(&second));
        Some(match change {
            Some(_) => hint.help(format!("`{command}` on the scenario gives an EnvoyFilter that reverses them")),
            None => hint,
        })
    }
}

/// Of the findings about a whole mesh, those that could keep this filter from its place.
pub fn hints_among(findings: &[Finding], mesh: &Mesh, filter: &str) -> Vec<Hint> {
    let codes = [&ABOUT_ABSENCE[..], &ABOUT_PLACE].concat();
    sources::of_filter(mesh, filter).iter().flat_map(|source| findings_in(source, findings, &codes)).collect()
}

fn is_in_order<'a>(order: &[&str], mut chain: impl Iterator<Item = &'a str>) -> bool {
    order.iter().all(|name| chain.any(|held| held == *name))
}

fn findings_in(source: &Source, findings: &[Finding], codes: &[Code]) -> Vec<Hint> {
    let bearing = findings.iter().filter(|finding| codes.contains(&finding.code) && source.is_subject_of(finding));
    bearing.map(Hint::from).collect()
}

impl Hint {
    pub fn new(at: Location, message: impl Into<String>) -> Self {
        Self { at, message: message.into(), help: None, code: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Whether it says this at this line.
    pub fn says(&self, at: &Location, message: &str) -> bool {
        self.at.line == at.line && self.at.file.name == at.file.name && self.message == message
    }
}

impl From<&Finding> for Hint {
    fn from(Finding { code, at, message, help, .. }: &Finding) -> Self {
        Self { at: at.clone(), message: message.clone(), help: help.clone(), code: Some(*code) }
    }
}

impl Serialize for Hint {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut map = output.serialize_map(None)?;
        map.serialize_entry("file", &self.at.file.name)?;
        map.serialize_entry("line", &self.at.line)?;
        map.serialize_entry("message", &self.message)?;
        if let Some(help) = &self.help {
            map.serialize_entry("help", help)?;
        }
        if let Some(code) = self.code {
            map.serialize_entry("code", code.name())?;
        }
        map.end()
    }
}
