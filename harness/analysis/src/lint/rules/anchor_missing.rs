//! The filter that a patch names as its anchor is not in the chain, so the patch does nothing (P22).

use chainproof_planner::{Clause, Miss};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::{EXT_AUTHZ, JWT_AUTHN, RBAC, plugin_id, short};
use chainproof_text::nearest;
use itertools::Itertools;

use crate::lint::rule::{Rule, Unapplied};

pub(super) struct AnchorMissing;

impl Rule for AnchorMissing {
    fn check_unapplied(&self, unapplied: &Unapplied) -> Option<Finding> {
        let Unapplied { patch, miss, .. } = unapplied;
        if miss.clause != Clause::Anchor || !unapplied.is_certain() {
            return None;
        }
        // `legacy-name` reports this.
        if patch.apply_to.layer().is_some_and(|layer| layer.current_name(&miss.wanted).is_some()) {
            return None;
        }
        let finding = unapplied.finding(Code::AnchorMissing, patch.anchor_pointer());
        Some(match likely_meant(miss) {
            Some(name) => {
                let help = format!("the filter is called {name} here");
                finding.advise(help, &patch.owner, patch.pointer(patch.anchor_pointer()), name)
            }
            None => finding.help(how_to_get_anchor(miss)),
        })
    }
}

/// A filter of the chain that is the same plugin, or else has the same short name, or else nearly that.
fn likely_meant(miss: &Miss) -> Option<&str> {
    let wanted = miss.wanted.as_str();
    let found = || miss.found.iter().map(String::as_str);
    let with_short_name = |short_name: &str| found().find(|name| short(name) == short_name);
    let wanted_plugin = plugin_id(wanted).unwrap_or(wanted);
    found()
        .find(|name| plugin_id(name) == Some(wanted_plugin))
        .or_else(|| with_short_name(short(wanted)))
        .or_else(|| with_short_name(nearest(short(wanted), found().map(short))?))
}

fn how_to_get_anchor(miss: &Miss) -> String {
    let condition = match miss.wanted.as_str() {
        JWT_AUTHN => "a RequestAuthentication with a JWT rule attaches (B7)",
        RBAC => "an AuthorizationPolicy attaches (B8)",
        EXT_AUTHZ => "a CUSTOM AuthorizationPolicy attaches (B6)",
        _ => {
            let present = miss.found.iter().take(12).join(", ");
            return format!("pass the file that adds it too, or anchor on one of {present}");
        }
    };
    format!("that filter exists only where {condition}")
}
