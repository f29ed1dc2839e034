//! Patches to one list of filters (P12, P13, P22, P29, P31, M7).

use chainproof_xds::proto;

use super::{insertion_point, needs_anchor};
use crate::config::{Filter, Origin, Source};
use crate::dialect::Mixing;
use crate::manifest::{Operation, Patch};
use crate::names::{Layer, short};
use crate::plan::ledger::{Clause, Miss, Tracked};
use crate::plan::matching::names_filter;

/// A MERGE of different types, which ends the patching of its batch (P31).
pub(super) struct Abort<'a>(pub &'a Tracked);

pub(super) struct FilterList<'a> {
    pub layer: Layer,
    pub site: &'a str,
    pub takes_legacy: bool,
    pub mixing: Mixing,
}

impl FilterList<'_> {
    fn is_anchor(&self, anchor: &str, filter: &Filter) -> bool {
        names_filter(anchor, filter.name(), self.layer, self.takes_legacy)
    }

    /// Runs the patches other than MERGE.
    pub fn edit(&self, filters: &mut Vec<Filter>, patches: &[&Tracked]) {
        let mut stranded = Vec::new();
        for patch in patches.iter().filter(|patch| patch.operation != Operation::Merge) {
            match self.edit_once(filters, patch) {
                Ok(()) => patch.hit(self.site),
                Err(miss) if miss.clause == Clause::Anchor => stranded.push((patch, miss)),
                Err(miss) => patch.miss(miss),
            }
        }
        for (patch, miss) in stranded {
            let late = filters.iter().find(|filter| filter.name() == miss.wanted);
            patch.miss(match late.map(|filter| &filter.origin.source) {
                Some(Source::Patch(culprit)) => {
                    Miss { clause: Clause::AnchorAddedLater, culprit: Some(culprit.clone()), ..miss }
                }
                _ => miss,
            });
        }
    }

    pub fn edit_once(&self, filters: &mut Vec<Filter>, patch: &Tracked) -> Result<(), Miss> {
        let is_slotted = patch.slot_under(self.mixing).is_some();
        let name = patch.value_name();
        if is_slotted && !name.is_empty() && filters.iter().any(|filter| filter.name() == name) {
            return Err(Miss::new(
                Clause::NoOp,
                format!("the chain already has a filter named {name}, so a phased ADD is skipped (M7)"),
            ));
        }
        let hit = patch.anchor().map(|anchor| filters.iter().position(|filter| self.is_anchor(anchor, filter)));
        let make = || Filter::from_json(patch.value.clone(), self.origin(patch, is_slotted));
        match (patch.operation, hit) {
            (Operation::Remove | Operation::Replace, None) => return Err(needs_anchor(patch, self.rule())),
            (Operation::Remove | Operation::Replace, Some(None)) => return Err(self.anchor_miss(patch, filters)),
            (Operation::Remove, _) => {
                filters.retain(|filter| !self.is_anchor(patch.anchor().unwrap_or_default(), filter))
            }
            (Operation::Replace, Some(Some(index))) => filters[index] = make(),
            (operation, hit) => {
                let index =
                    insertion_point(operation, hit, filters.len()).ok_or_else(|| self.anchor_miss(patch, filters))?;
                filters.insert(index, make());
            }
        }
        Ok(())
    }

    fn anchor_miss(&self, patch: &Patch, filters: &[Filter]) -> Miss {
        Miss::new(Clause::Anchor, patch.anchor().unwrap_or_default()).among(filters.iter().map(Filter::name))
    }

    fn rule(&self) -> &'static str {
        if self.layer == Layer::Listener { "P13" } else { "P12" }
    }

    fn origin(&self, patch: &Tracked, is_slotted: bool) -> Origin {
        let (rule, place) = match (patch.operation, patch.anchor().map(short)) {
            _ if is_slotted => ("M7", "found no slot, so it is appended to the chain".to_owned()),
            (Operation::Add, _) => ("P23", "appends it to the chain".to_owned()),
            (Operation::InsertAfter, None) => ("P23", "has no anchor, so it is appended to the chain".to_owned()),
            (Operation::InsertFirst, _) => ("P22", "puts it first, ahead of earlier patches".to_owned()),
            (Operation::InsertBefore, None) => {
                ("P22", "has no anchor, so it goes first, ahead of earlier patches".to_owned())
            }
            (Operation::InsertBefore, Some(anchor)) => ("P22", format!("puts it just before {anchor}")),
            (Operation::InsertAfter, Some(anchor)) => ("P22", format!("puts it just after {anchor}")),
            (_, anchor) => ("P7", format!("puts it in the place of {}", anchor.unwrap_or_default())),
        };
        let mut rules = vec![self.rule(), rule, "O1"];
        let mut reason = format!("{} {place}", patch.operation);
        if patch.slot.is_some() && !is_slotted {
            rules.extend(["O2", "M5"]);
            reason.push_str("; wasmPhase only makes the patch run early");
        }
        if patch.owner.is_installed() {
            rules.push(if patch.owner.created == crate::manifest::Created::Generated { "C5" } else { "C6" });
        }
        Origin::new(Source::Patch(patch.patch.clone()), &rules, reason)
    }

    /// Runs the MERGEs that name this filter.
    pub fn merge<'p>(&self, filter: &mut Filter, patches: &[&'p Tracked]) -> Result<(), Abort<'p>> {
        for patch in patches.iter().filter(|patch| patch.operation == Operation::Merge) {
            match patch.anchor() {
                Some(anchor) if !self.is_anchor(anchor, filter) => {
                    patch.miss(self.anchor_miss(patch, std::slice::from_ref(filter)))
                }
                _ => self.merge_once(filter, patch)?,
            }
        }
        Ok(())
    }

    pub fn merge_once<'p>(&self, filter: &mut Filter, patch: &'p Tracked) -> Result<(), Abort<'p>> {
        let Some(held) = filter.body.get_mut("typed_config") else {
            patch.miss(Miss::new(Clause::NoConfig, filter.name()));
            return Ok(());
        };
        if let Some(config) = patch.value.get("typed_config") {
            patch.lose(proto::merge_any(held, config).map_err(|mismatch| {
                patch.account.borrow_mut().aborts = Some(mismatch);
                Abort(patch)
            })?);
            filter.absorb(&appended_by(patch));
        }
        if !patch.value_name().is_empty() && patch.value_name() != filter.name() && self.layer != Layer::Listener {
            filter.origin.reason =
                format!("{}; renamed from {} by {}", filter.origin.reason, filter.name(), patch.patch).into();
            filter.origin.rules.push("P29");
            filter.body["name"] = patch.value_name().into();
        }
        patch.hit(self.site);
        Ok(())
    }
}

/// The origin of a filter that comes inside a merged value.
pub(super) fn appended_by(patch: &Tracked) -> Origin {
    Origin::new(Source::Patch(patch.patch.clone()), &["P28"], "MERGE appends it to the list")
}
