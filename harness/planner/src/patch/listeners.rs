//! The passes over listeners and their chains (P14, P15, P24, P25, P27, P30).

use chainproof_resources::dialect::Mixing;
use chainproof_resources::names::{HCM, Layer};
use chainproof_resources::{ApplyTo, Context, Operation};
use chainproof_xds::proto;
use serde_json::Value;

use super::filters::{FilterList, appended_by};
use super::merge::{Abort, merge_into, merge_socket};
use super::{Clause, Miss, NoOp, Outcomes, Sieve, Target, matching};
use crate::config::{Chain, Filter, Listener, Origin, Reason, Source};
use crate::generate::{ListenerBatch, ListenerSite, SitedListener};
use crate::select::{Knowledge, Numbered, Selection};

pub fn patch(selection: &Selection, sieve: &Sieve, batch: ListenerBatch, outcomes: &mut Outcomes) -> Vec<Listener> {
    for sited in &batch.listeners {
        note_phased(selection, sited, outcomes);
    }
    let mut patched = Vec::new();
    let mut pending = batch.listeners.into_iter();
    while let Some(SitedListener { mut site, mut listener, .. }) = pending.next() {
        match patch_listener(selection, sieve, &mut site, &mut listener, outcomes) {
            Ok(Presence::Kept) => patched.push(listener),
            Ok(Presence::Removed) => {}
            Err(Abort(culprit)) => {
                note_abort(selection, culprit, site.context, outcomes);
                return patched.into_iter().chain([listener]).chain(pending.map(|sited| sited.listener)).collect();
            }
        }
    }
    let Some(context) = batch.adds else { return patched };
    let additions = selection.patches.to(ApplyTo::Listener).filter(|patch| patch.operation == Operation::Add);
    let on_this_side =
        additions.filter(|patch| context != Context::SidecarInbound || patch.matches.context != Context::Any);
    for patch in outcomes.passing(on_this_side, |patch| matching::context(patch, context)) {
        outcomes.hit(patch, &Target::Listener(patch.value_name().to_owned()));
        patched.push(Listener::from_json(patch.value.clone(), &added_by(patch, "P14")));
    }
    patched
}

fn added_by(patch: &Numbered, rule: &'static str) -> Origin {
    Origin::new(Source::Patch(patch.patch.clone()), &[rule, "P27"], Reason::PartOfAdded(patch.apply_to))
}

fn chain_target(site: &ListenerSite, chain: &Value) -> Target {
    match Chain::label_of(chain) {
        label if label == "default" => Target::Listener(site.name.clone()),
        chain => Target::Chain { listener: site.name.clone(), chain },
    }
}

/// A patch that took a plugin slot was placed while its chain was generated.
fn note_phased(selection: &Selection, sited: &SitedListener, outcomes: &mut Outcomes) {
    for patch in selection.patches.to(ApplyTo::HttpFilter).filter(|patch| patch.slot.is_some()) {
        let is_its = |filter: &Filter| matches!(&filter.origin.source, Source::Patch(by) if by.id() == patch.id());
        for chain in sited.listener.chains.iter().filter(|chain| chain.http_filters().iter().any(is_its)) {
            outcomes.hit(patch, &chain_target(&sited.site, &chain.body));
        }
    }
}

fn note_abort(selection: &Selection, culprit: &Numbered, context: Context, outcomes: &mut Outcomes) {
    for patch in &selection.patches.in_force {
        let is_on_listeners =
            patch.apply_to.layer().is_some() || matches!(patch.apply_to, ApplyTo::Listener | ApplyTo::FilterChain);
        if is_on_listeners && matching::context(patch, context).is_ok() {
            let miss = Miss::new(Clause::Aborted, &culprit.patch);
            outcomes.miss(patch, Miss { culprit: Some(culprit.patch.clone()), ..miss });
        }
    }
}

fn filter_list<'t>(selection: &Selection, layer: Layer, target: &'t Target) -> FilterList<'t> {
    let takes_legacy = selection.dialect().legacy_network_anchors;
    FilterList { layer, target, takes_legacy, mixing: selection.mesh.control_plane.mixing() }
}

enum Presence {
    Kept,
    Removed,
}

/// Patches a listener from the outside in: itself, its listener filters, and then its chains.
fn patch_listener<'p>(
    selection: &'p Selection,
    sieve: &Sieve<'p>,
    site: &mut ListenerSite,
    listener: &mut Listener,
    outcomes: &mut Outcomes,
) -> Result<Presence, Abort<'p>> {
    let target = Target::Listener(site.name.clone());
    for patch in selection.patches.to(ApplyTo::Listener).filter(|patch| patch.operation != Operation::Add) {
        match patch.operation {
            _ if !outcomes.passes(patch, site.fits_listener(patch)) => {}
            Operation::Remove => {
                outcomes.hit(patch, &target);
                return Ok(Presence::Removed);
            }
            Operation::Merge => {
                if patch.replaces_lists() {
                    clear_parts(listener, &patch.value);
                }
                merge_into(&mut listener.body, patch, outcomes);
                outcomes.hit(patch, &target);
                listener.absorb(&appended_by(patch));
                // Later patches see the name and the port that this one gave it.
                site.name = listener.name().to_owned();
                site.port = listener.port();
            }
            _ => outcomes.miss(patch, NoOp::Unsupported.into()),
        }
    }
    patch_listener_filters(selection, site, &target, &mut listener.listener_filters, outcomes)?;

    let patched = listener.chains.iter_mut().try_for_each(|chain| patch_chain(selection, sieve, site, chain, outcomes));
    if patched.is_ok() {
        let additions = selection.patches.to(ApplyTo::FilterChain).filter(|patch| patch.operation == Operation::Add);
        for patch in outcomes.passing(additions, |patch| site.fits_contents(patch)) {
            outcomes.hit(patch, &target);
            listener.add_chain(Chain::from_json(patch.value.clone(), &added_by(patch, "P15")));
        }
    }
    listener.chains.retain(|chain| !chain.filters.is_empty());
    patched.map(|()| Presence::Kept)
}

fn patch_listener_filters<'p>(
    selection: &'p Selection,
    site: &ListenerSite,
    target: &Target,
    filters: &mut Vec<Filter>,
    outcomes: &mut Outcomes,
) -> Result<(), Abort<'p>> {
    let list = filter_list(selection, Layer::Listener, target);
    for patch in selection.patches.to(ApplyTo::ListenerFilter) {
        if !outcomes.passes(patch, site.fits_contents(patch)) {
            continue;
        }
        match (patch.operation, patch.anchor()) {
            (Operation::Merge, None) => outcomes.miss(patch, NoOp::NeedsAnchor.into()),
            (Operation::Merge, Some(_)) => {
                for filter in filters.iter_mut() {
                    list.merge_once(filter, patch, outcomes)?;
                }
            }
            _ => match list.edit_once(filters, patch) {
                Ok(()) => outcomes.hit(patch, target),
                // Which listener filters there are depends on the chains, which may be assumed.
                Err(miss) => outcomes.miss(patch, miss.certain_if(site.knowledge == Knowledge::Declared)),
            },
        }
    }
    Ok(())
}

fn patch_chain<'p>(
    selection: &'p Selection,
    sieve: &Sieve<'p>,
    site: &ListenerSite,
    chain: &mut Chain,
    outcomes: &mut Outcomes,
) -> Result<(), Abort<'p>> {
    let target = chain_target(site, &chain.body);
    for patch in selection.patches.to(ApplyTo::FilterChain).filter(|patch| patch.operation != Operation::Add) {
        match patch.operation {
            _ if !outcomes.passes(patch, site.fits_chain(patch, &chain.body)) => {}
            Operation::Remove => {
                outcomes.hit(patch, &target);
                chain.filters.clear();
                return Ok(());
            }
            Operation::Merge => {
                merge_chain(chain, patch, outcomes)?;
                outcomes.hit(patch, &target);
            }
            _ => outcomes.miss(patch, NoOp::Unsupported.into()),
        }
    }
    patch_filters(selection, sieve, site, &target, chain, outcomes)
}

/// Patches a chain's network filters, and the HTTP filters of each connection manager among them.
fn patch_filters<'p>(
    selection: &'p Selection,
    sieve: &Sieve<'p>,
    site: &ListenerSite,
    target: &Target,
    chain: &mut Chain,
    outcomes: &mut Outcomes,
) -> Result<(), Abort<'p>> {
    let names = || {
        let server_names = chain.criteria().server_names().map(str::to_owned);
        let ports = site.port.into_iter().chain(chain.destination_port()).map(|port| port.to_string());
        server_names.chain(ports).chain([site.name.clone()]).collect()
    };
    let [network, mut http] = [ApplyTo::NetworkFilter, ApplyTo::HttpFilter]
        .map(|layer| outcomes.passing(sieve.candidates(layer, names), |patch| site.fits_chain(patch, &chain.body)));
    let list = filter_list(selection, Layer::Network, target);
    list.edit(&mut chain.filters, &network, outcomes);
    if chain.manager().is_none() {
        let miss = Miss::new(Clause::NoManager, HCM).certain_if(site.knowledge == Knowledge::Declared);
        for patch in http.drain(..) {
            outcomes.miss(patch, miss.clone());
        }
    }
    http.retain(|patch| outcomes.passes(patch, matching::manager(patch, list.takes_legacy)));
    if list.mixing == Mixing::Proposed {
        // A slotted patch was placed while the chain was built, and never runs again (Q9).
        http.retain(|patch| patch.slot_under(list.mixing).is_none());
    }
    for filter in &mut chain.filters {
        list.merge(filter, &network, outcomes)?;
        if filter.name() == HCM && filter.is_manager() && !proto::is_typed_struct(&filter.body["typed_config"]) {
            patch_http_filters(&filter_list(selection, Layer::Http, target), filter, &http, outcomes)?;
        }
    }
    Ok(())
}

fn patch_http_filters<'p>(
    list: &FilterList,
    manager: &mut Filter,
    patches: &[&'p Numbered],
    outcomes: &mut Outcomes,
) -> Result<(), Abort<'p>> {
    let can_abort = patches.iter().any(|patch| patch.operation == Operation::Merge);
    let before = can_abort.then(|| manager.http.clone());
    let hits_before: Vec<_> = patches.iter().map(|patch| outcomes.of(patch).targets.len()).collect();
    list.edit(&mut manager.http, patches, outcomes);
    let merged = manager.http.iter_mut().try_for_each(|filter| list.merge(filter, patches, outcomes));
    if let (Err(_), Some(before)) = (&merged, before) {
        // The control plane edits an unpacked copy, which an abort throws away (P31).
        manager.http = before;
        for (patch, count) in patches.iter().zip(hits_before) {
            outcomes.of(patch).targets.truncate(count);
        }
    }
    merged
}

/// Clears the lists that a listener holds apart from its body, where the value's are to take their place (P32).
fn clear_parts(listener: &mut Listener, value: &Value) {
    if value.get("listener_filters").is_some() {
        listener.listener_filters.clear();
    }
    if value.get("filter_chains").is_some() {
        listener.chains.retain(|chain| chain.is_default);
    }
    if value["default_filter_chain"].get("filters").is_some() {
        for chain in listener.chains.iter_mut().filter(|chain| chain.is_default) {
            chain.filters.clear();
        }
    }
}

/// If the value's transport socket has the name of the chain's, only the sockets are merged (P30).
fn merge_chain<'p>(chain: &mut Chain, patch: &'p Numbered, outcomes: &mut Outcomes) -> Result<(), Abort<'p>> {
    if let Some(socket) = patch.value.get("transport_socket")
        && let Some(held) = chain.body.get_mut("transport_socket")
        && socket["name"] == held["name"]
    {
        return merge_socket(held, patch, outcomes);
    }
    if patch.replaces_lists() && patch.value.get("filters").is_some() {
        chain.filters.clear();
    }
    merge_into(&mut chain.body, patch, outcomes);
    chain.absorb(&appended_by(patch));
    Ok(())
}
