//! Patches to one list of filters (P12, P13, P22, P29, P31, M7).

use chainproof_resources::dialect::Mixing;
use chainproof_resources::names::Layer;
use chainproof_resources::{Created, Operation, Patch};

use super::anchor::Anchor;
use super::matching::names_filter;
use super::merge::{Abort, merge_packed};
use super::{Clause, Miss, NoOp, Outcomes, Target};
use crate::config::{Filter, Origin, Reason, Source};
use crate::select::Numbered;

pub(super) struct FilterList<'a> {
    pub layer: Layer,
    pub target: &'a Target,
    /// Whether an anchor may use a filter's legacy name (P9).
    pub takes_legacy: bool,
    pub mixing: Mixing,
}

impl FilterList<'_> {
    fn is_anchor(&self, anchor: &str, filter: &Filter) -> bool {
        names_filter(anchor, filter.name(), self.layer, self.takes_legacy)
    }

    /// Runs the patches other than MERGE.
    pub fn edit(&self, filters: &mut Vec<Filter>, patches: &[&Numbered], outcomes: &mut Outcomes) {
        let mut stranded = Vec::new();
        for patch in patches.iter().filter(|patch| patch.operation != Operation::Merge) {
            match self.edit_once(filters, patch) {
                Ok(()) => outcomes.hit(patch, self.target),
                Err(miss) if miss.clause == Clause::Anchor => stranded.push((patch, miss)),
                Err(miss) => outcomes.miss(patch, miss),
            }
        }
        // An anchor that was missing and is there now came from a later patch.
        for (patch, mut miss) in stranded {
            let late = filters.iter().find(|filter| filter.name() == miss.wanted);
            if let Some(Source::Patch(culprit)) = late.map(|filter| &filter.origin.source) {
                miss.clause = Clause::AnchorAddedLater;
                miss.culprit = Some(culprit.clone());
            }
            outcomes.miss(patch, miss);
        }
    }

    pub fn edit_once(&self, filters: &mut Vec<Filter>, patch: &Numbered) -> Result<(), Miss> {
        let is_slotted = patch.slot_under(self.mixing).is_some();
        let name = patch.value_name();
        if is_slotted && !name.is_empty() && filters.iter().any(|filter| filter.name() == name) {
            return Err(NoOp::NameTaken.into());
        }
        let anchor = match patch.anchor() {
            Some(name) => {
                filters.iter().position(|filter| self.is_anchor(name, filter)).map_or(Anchor::Missing, Anchor::At)
            }
            None => Anchor::Unnamed,
        };
        let make = || Filter::from_json(patch.value.clone(), self.origin(patch, is_slotted));
        match (patch.operation, anchor) {
            (Operation::MergeAndReplaceList, _) => return Err(NoOp::Unsupported.into()),
            (Operation::Remove | Operation::Replace, Anchor::Unnamed) => return Err(NoOp::NeedsAnchor.into()),
            (Operation::Remove | Operation::Replace, Anchor::Missing) => return Err(self.anchor_miss(patch, filters)),
            (Operation::Remove, _) => {
                filters.retain(|filter| !self.is_anchor(patch.anchor().unwrap_or_default(), filter))
            }
            (Operation::Replace, Anchor::At(index)) => filters[index] = make(),
            (operation, _) => match anchor.insertion_point(operation, filters.len()) {
                Some(index) => filters.insert(index, make()),
                None => return Err(self.anchor_miss(patch, filters)),
            },
        }
        Ok(())
    }

    fn anchor_miss(&self, patch: &Patch, filters: &[Filter]) -> Miss {
        Miss::new(Clause::Anchor, patch.anchor().unwrap_or_default()).among(filters.iter().map(Filter::name))
    }

    fn origin(&self, patch: &Numbered, is_slotted: bool) -> Origin {
        let operation = patch.operation;
        let anchor = patch.anchor();
        let placing_rule = match (operation, anchor) {
            _ if is_slotted => "M7",
            (Operation::Add, _) | (Operation::InsertAfter, None) => "P23",
            _ if operation.inserts() => "P22",
            _ => "P7",
        };
        let mut rules = vec![if self.layer == Layer::Listener { "P13" } else { "P12" }, placing_rule, "O1"];
        let runs_early = patch.slot.is_some() && !is_slotted;
        if runs_early {
            rules.extend(["O2", "M5"]);
        }
        if patch.owner.is_installed() {
            rules.push(if patch.owner.created == Created::Generated { "C5" } else { "C6" });
        }
        let reason = if is_slotted {
            Reason::NoSlot(operation)
        } else {
            Reason::Patched { operation, anchor: anchor.map(str::to_owned), runs_early }
        };
        Origin::new(Source::Patch(patch.patch.clone()), &rules, reason)
    }

    /// Runs the MERGEs that name this filter.
    pub fn merge<'p>(
        &self,
        filter: &mut Filter,
        patches: &[&'p Numbered],
        outcomes: &mut Outcomes,
    ) -> Result<(), Abort<'p>> {
        for patch in patches.iter().filter(|patch| patch.operation == Operation::Merge) {
            match patch.anchor() {
                Some(anchor) if !self.is_anchor(anchor, filter) => {
                    outcomes.miss(patch, self.anchor_miss(patch, std::slice::from_ref(filter)))
                }
                _ => self.merge_once(filter, patch, outcomes)?,
            }
        }
        Ok(())
    }

    pub fn merge_once<'p>(
        &self,
        filter: &mut Filter,
        patch: &'p Numbered,
        outcomes: &mut Outcomes,
    ) -> Result<(), Abort<'p>> {
        let Some(held) = filter.body.get_mut("typed_config") else {
            outcomes.miss(patch, Miss::new(Clause::NoConfig, filter.name()));
            return Ok(());
        };
        if let Some(config) = patch.value.get("typed_config") {
            let lost = merge_packed(held, config, patch, outcomes)?;
            outcomes.lose(patch, lost);
            filter.absorb(&appended_by(patch));
        }
        if !patch.value_name().is_empty() && patch.value_name() != filter.name() && self.layer != Layer::Listener {
            let placed = Box::new(filter.origin.reason.clone());
            filter.origin.reason = Reason::Renamed { placed, from: filter.name().to_owned(), by: patch.patch.clone() };
            filter.origin.rules.push("P29");
            filter.body["name"] = patch.value_name().into();
        }
        outcomes.hit(patch, self.target);
        Ok(())
    }
}

/// The origin of a filter that comes inside a merged value.
pub(super) fn appended_by(patch: &Numbered) -> Origin {
    Origin::new(Source::Patch(patch.patch.clone()), &["P28"], Reason::Merged)
}
