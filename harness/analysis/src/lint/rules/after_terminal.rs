//! A filter lands behind the router, `tcp_proxy` or the connection manager.
//!
//! Nothing may follow a terminal filter, so Envoy rejects the whole listener (P23). A phased filter lands there when
//! its chain has no slot for it (M7).

use chainproof_mesh::Mesh;
use chainproof_planner::config::{Filter, Reason};
use chainproof_resources::dialect::Mixing;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::{ROUTER, short};

use crate::chains::{chains, filter_lists, split_at_terminal};
use crate::lint::places::locate_filter;
use crate::lint::rule::{Planned, Rule};

pub(super) struct AfterTerminal;

impl Rule for AfterTerminal {
    fn check_plan(&self, Planned { mesh, plan, .. }: &Planned) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (terminal, behind) in chains(&plan.config).flat_map(filter_lists).filter_map(split_at_terminal) {
            findings.extend(behind.iter().filter_map(|filter| finding(mesh, filter, terminal)));
        }
        findings
    }
}

fn finding(mesh: &Mesh, filter: &Filter, terminal: &Filter) -> Option<Finding> {
    let lacks_slot = matches!(filter.origin.reason, Reason::NoSlot(_));
    let rule_id = if lacks_slot { "M7" } else { "P23" };
    let anchor = terminal.name();
    let message =
        format!("{} lands behind {}, so Envoy rejects the whole listener ({rule_id})", filter.name(), short(anchor));
    let Some(at) = locate_filter(filter) else {
        return Some(Code::AfterTerminal.at(locate_filter(terminal)?, message).help("put the terminal filter last"));
    };
    let help = if lacks_slot {
        format!("it finds no slot on this chain: drop `wasmPhase`, and use INSERT_BEFORE {anchor}")
    } else if mesh.control_plane.mixing() != Mixing::None && anchor == ROUTER {
        format!("give the resource a `wasmPhase` of AUTHN, AUTHZ or STATS, or use INSERT_BEFORE {anchor}")
    } else {
        format!("use INSERT_BEFORE with the anchor {anchor}")
    };
    Some(Code::AfterTerminal.at(at, message).help(help))
}
