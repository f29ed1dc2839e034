//! A REMOVE or REPLACE leaves a chain with no terminal filter, so Envoy rejects the whole listener (P23).

use chainproof_planner::config::{Config, Filter};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Operation, Patch};
use chainproof_xds::proto::descriptor;

use crate::chains::{chains, filter_lists};
use crate::lint::rule::{Planned, Rule};

pub(super) struct MissingTerminal;

impl Rule for MissingTerminal {
    fn check_plan(&self, Planned { plan, .. }: &Planned) -> Vec<Finding> {
        if !lacks_a_terminal(&plan.config) {
            return Vec::new();
        }
        let mut applied = plan.outcomes.iter().filter(|outcome| outcome.is_applied()).map(|outcome| &outcome.patch);
        let Some(patch) = applied.rfind(|patch| takes_terminal_away(patch)) else { return Vec::new() };
        let message =
            format!("{patch} leaves a chain with no terminal filter, so Envoy rejects the whole listener (P23)");
        let help = "ADD the terminal filter back in a later patch";
        vec![Code::MissingTerminal.at(patch.locate("/patch/operation"), message).help(help)]
    }
}

fn lacks_a_terminal(config: &Config) -> bool {
    config.listeners.iter().any(|listener| listener.chains.is_empty())
        || chains(config).flat_map(filter_lists).any(is_open_ended)
}

fn is_open_ended(filters: &[Filter]) -> bool {
    // A user's filter of a type that is not known here may be a terminal one.
    let may_be_terminal = |last: &Filter| last.origin.source.is_users() && descriptor(last.config_type()).is_none();
    !filters.iter().any(Filter::is_terminal) && !filters.last().is_some_and(may_be_terminal)
}

fn takes_terminal_away(patch: &Patch) -> bool {
    let is_terminal =
        |anchor: &str| ["router", "tcp_proxy", "http_connection_manager"].iter().any(|name| anchor.ends_with(name));
    matches!(patch.operation, Operation::Remove | Operation::Replace) && patch.anchor().is_some_and(is_terminal)
}
