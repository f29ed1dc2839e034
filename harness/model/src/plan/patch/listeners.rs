//! The passes over listeners and their chains (P14, P15, P24, P25, P27, P30).

use chainproof_xds::proto;
use serde_json::Value;

use super::filters::{Abort, FilterList, appended_by};
use super::{needs_anchor, no_op};
use crate::config::{Chain, Filter, Listener, Origin, Source};
use crate::dialect::Mixing;
use crate::manifest::{ApplyTo, Context, Operation};
use crate::names::{HCM, Layer};
use crate::plan::Planner;
use crate::plan::ledger::{Clause, Miss, Tracked};
use crate::plan::matching::{self, Knowledge, ListenerSite};

/// A generated listener, before patches.
pub struct Built {
    pub site: ListenerSite,
    pub listener: Listener,
}

fn added_by(patch: &Tracked, rule: &'static str) -> Origin {
    let reason = format!("part of an added {}, which no other patch touches", patch.apply_to);
    Origin::new(Source::Patch(patch.patch.clone()), &[rule, "P27"], reason)
}

impl<'a> Planner<'a> {
    /// Patches one batch. `adds` is the context that LISTENER ADD runs in, if it runs in this batch.
    pub(in crate::plan) fn patch_listeners(&self, batch: Vec<Built>, adds: Option<Context>) -> Vec<Listener> {
        let mut patched = Vec::new();
        let mut batch = batch.into_iter();
        while let Some(Built { mut site, mut listener }) = batch.next() {
            match self.patch_listener(&mut site, &mut listener) {
                Ok(true) => patched.push(listener),
                Ok(false) => {}
                Err(Abort(culprit)) => {
                    self.note_abort(culprit, site.context);
                    return patched.into_iter().chain([listener]).chain(batch.map(|built| built.listener)).collect();
                }
            }
        }
        for patch in self.patches_to(ApplyTo::Listener).filter(|patch| patch.operation == Operation::Add) {
            let is_its_side = |context| context != Context::SidecarInbound || patch.matches.context != Context::Any;
            if adds.is_some_and(|context| is_its_side(context) && patch.passes(matching::context(patch, context))) {
                patch.hit(format_args!("listener {}", patch.value_name()));
                patched.push(Listener::from_json(patch.value.clone(), &added_by(patch, "P14")));
            }
        }
        patched
    }

    fn note_abort(&self, culprit: &Tracked, context: Context) {
        let is_on_listeners = |patch: &Tracked| {
            patch.apply_to.layer().is_some() || matches!(patch.apply_to, ApplyTo::Listener | ApplyTo::FilterChain)
        };
        for patch in
            self.patches.iter().filter(|patch| is_on_listeners(patch) && matching::context(patch, context).is_ok())
        {
            patch.miss(Miss { culprit: Some(culprit.patch.clone()), ..Miss::new(Clause::Aborted, &culprit.patch) });
        }
    }

    fn filter_list<'s>(&self, layer: Layer, site: &'s str) -> FilterList<'s> {
        FilterList {
            layer,
            site,
            takes_legacy: self.dialect().legacy_network_anchors,
            mixing: self.mesh.control_plane.mixing(),
        }
    }

    /// Whether the listener stays.
    fn patch_listener(&self, site: &mut ListenerSite, listener: &mut Listener) -> Result<bool, Abort<'a>> {
        let label = format!("listener {}", site.name);
        for patch in self.patches_to(ApplyTo::Listener).filter(|patch| patch.operation != Operation::Add) {
            match patch.operation {
                _ if !patch.passes(site.fits(patch, true)) => {}
                Operation::Remove => {
                    patch.hit(&label);
                    return Ok(false);
                }
                Operation::Merge => {
                    patch.lose(proto::merge(proto::LISTENER, &mut listener.body, &patch.value));
                    patch.hit(&label);
                    listener.absorb(&appended_by(patch));
                    (site.name, site.port) = (listener.name().to_owned(), listener.port());
                }
                _ => patch.miss(no_op(patch, "P14")),
            }
        }
        let list = self.filter_list(Layer::Listener, &label);
        for patch in self.patches_to(ApplyTo::ListenerFilter).filter(|patch| patch.passes(site.fits(patch, false))) {
            let filters = &mut listener.listener_filters;
            match (patch.operation, patch.anchor()) {
                (Operation::Merge, None) => patch.miss(needs_anchor(patch, "P13")),
                (Operation::Merge, Some(_)) => {
                    filters.iter_mut().try_for_each(|filter| list.merge_once(filter, patch))?
                }
                // Which listener filters there are depends on the chains.
                _ => match list.edit_once(filters, patch) {
                    Ok(()) => patch.hit(&label),
                    Err(miss) => patch.miss(miss.certain_if(site.knowledge == Knowledge::Declared)),
                },
            }
        }
        let outcome = listener.chains.iter_mut().try_for_each(|chain| self.patch_chain(site, chain));
        if outcome.is_ok() {
            for patch in self.patches_to(ApplyTo::FilterChain).filter(|patch| patch.operation == Operation::Add) {
                if patch.passes(site.fits(patch, false)) {
                    patch.hit(&label);
                    listener.add_chain(Chain::from_json(patch.value.clone(), &added_by(patch, "P15")));
                }
            }
        }
        listener.chains.retain(|chain| !chain.filters.is_empty());
        outcome.map(|()| true)
    }

    fn patch_chain(&self, site: &ListenerSite, chain: &mut Chain) -> Result<(), Abort<'a>> {
        let label = site.label(&chain.body);
        for patch in self.patches_to(ApplyTo::FilterChain).filter(|patch| patch.operation != Operation::Add) {
            match patch.operation {
                _ if !patch.passes(site.fits_chain(patch, &chain.body)) => {}
                Operation::Remove => {
                    patch.hit(&label);
                    chain.filters.clear();
                    return Ok(());
                }
                Operation::Merge => {
                    merge_chain(chain, patch)?;
                    patch.hit(&label);
                }
                _ => patch.miss(no_op(patch, "P15")),
            }
        }
        let fitting = |apply_to| -> Vec<_> {
            self.patches_to(apply_to).filter(|p| p.passes(site.fits_chain(p, &chain.body))).collect()
        };
        let (network, mut http) = (fitting(ApplyTo::NetworkFilter), fitting(ApplyTo::HttpFilter));
        let list = self.filter_list(Layer::Network, &label);
        list.edit(&mut chain.filters, &network);
        if chain.manager().is_none() {
            let miss = Miss::new(Clause::NoManager, HCM).certain_if(site.knowledge == Knowledge::Declared);
            http.drain(..).for_each(|patch| patch.miss(miss.clone()));
        }
        http.retain(|patch| patch.passes(matching::manager(patch, list.takes_legacy)));
        // A slotted patch was placed while the chain was built, and never runs again (Q9).
        http.retain(|patch| list.mixing != Mixing::Proposed || patch.slot_under(list.mixing).is_none());
        for filter in &mut chain.filters {
            list.merge(filter, &network)?;
            if filter.name() == HCM && filter.is_manager() && !proto::is_typed_struct(&filter.body["typed_config"]) {
                self.patch_http_filters(filter, &http, &label)?;
            }
        }
        Ok(())
    }

    fn patch_http_filters(&self, manager: &mut Filter, patches: &[&'a Tracked], label: &str) -> Result<(), Abort<'a>> {
        let list = self.filter_list(Layer::Http, label);
        let before = patches.iter().any(|patch| patch.operation == Operation::Merge).then(|| manager.http.clone());
        let sites_before: Vec<_> = patches.iter().map(|patch| patch.account.borrow().sites.len()).collect();
        list.edit(&mut manager.http, patches);
        let outcome = manager.http.iter_mut().try_for_each(|filter| list.merge(filter, patches));
        if let (Err(_), Some(before)) = (&outcome, before) {
            // The control plane edits an unpacked copy, which an abort throws away (P31).
            manager.http = before;
            patches
                .iter()
                .zip(sites_before)
                .for_each(|(patch, count)| patch.account.borrow_mut().sites.truncate(count));
        }
        outcome
    }
}

impl ListenerSite {
    pub(in crate::plan) fn label(&self, chain: &Value) -> String {
        match Chain::label_of(chain).as_str() {
            "default" => format!("listener {}", self.name),
            chain => format!("listener {}, chain {chain}", self.name),
        }
    }
}

/// P30.
fn merge_chain<'p>(chain: &mut Chain, patch: &'p Tracked) -> Result<(), Abort<'p>> {
    let socket = &patch.value["transport_socket"];
    if socket.is_null()
        || chain.body["transport_socket"]["name"] != socket["name"]
        || chain.body.get("transport_socket").is_none()
    {
        patch.lose(proto::merge(proto::FILTER_CHAIN, &mut chain.body, &patch.value));
        chain.absorb(&appended_by(patch));
        return Ok(());
    }
    super::clusters::merge_socket(&mut chain.body["transport_socket"], patch).ok_or(Abort(patch))
}
