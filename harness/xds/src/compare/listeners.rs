//! Pairs listeners and their filter chains.

use super::comparer::Comparer;
use super::difference::{Object, Place};
use super::fields::changed_fields;
use super::filters::{self, Layered};
use super::pairing::{Pair, Pairing, canonical};
use crate::config::{Chain, Listener};
use crate::names::Layer;

impl<'a, O: Clone> Comparer<'a, O> {
    pub(super) fn listeners(&mut self, old: &'a [Listener<O>], new: &'a [Listener<O>]) {
        let by_name = |listener: &Listener<O>| Some(listener.name().to_owned());
        let by_address = |listener: &Listener<O>| listener.body.get("address").map(canonical);
        let pairing = Pairing::by(old, new, &[&by_name, &by_address]);
        for listener in pairing.removed.iter().map(|&was| &old[was]) {
            self.place = Some(Place::of_listener(listener));
            self.note_removed(Object::Listener, listener.name(), &listener.body);
            for chain in &listener.chains {
                self.implied_filters(Place { listener, old_chain: Some(chain), new_chain: None });
            }
        }
        for listener in pairing.added.iter().map(|&now| &new[now]) {
            self.place = Some(Place::of_listener(listener));
            self.note_added(Object::Listener, listener.name(), &listener.body);
            for chain in &listener.chains {
                self.implied_filters(Place { listener, old_chain: None, new_chain: Some(chain) });
            }
        }
        for Pair { was, now } in pairing.pairs {
            self.listener(&old[was], &new[now]);
        }
        self.place = None;
    }

    fn listener(&mut self, old: &'a Listener<O>, new: &'a Listener<O>) {
        self.place = Some(Place::of_listener(new));
        self.note_fields(Object::Listener, new.name(), changed_fields(&old.body, &new.body));
        self.filters(&listener_filters(old), &listener_filters(new));

        // A matcher picks a chain by its name, and such chains have no match of their own.
        let pairing = if [old, new].iter().all(|listener| listener.body.get("filter_chain_matcher").is_some()) {
            let by_name = |chain: &Chain<O>| Some(format!("{} {}", chain.is_default, chain.body["name"]));
            Pairing::by(&old.chains, &new.chains, &[&by_name])
        } else {
            pair_chains(&old.chains, &new.chains)
        };
        for chain in pairing.removed.iter().map(|&was| &old.chains[was]) {
            let place = Place { listener: old, old_chain: Some(chain), new_chain: None };
            self.place = Some(place);
            self.note_removed(Object::FilterChain, &chain.label(), &chain.body);
            self.implied_filters(place);
        }
        for chain in pairing.added.iter().map(|&now| &new.chains[now]) {
            let place = Place { listener: new, old_chain: None, new_chain: Some(chain) };
            self.place = Some(place);
            self.note_added(Object::FilterChain, &chain.label(), &chain.body);
            self.implied_filters(place);
        }
        for Pair { was, now } in pairing.pairs {
            self.chain(new, &old.chains[was], &new.chains[now]);
        }
    }

    fn chain(&mut self, listener: &'a Listener<O>, old: &'a Chain<O>, new: &'a Chain<O>) {
        self.place = Some(Place { listener, old_chain: Some(old), new_chain: Some(new) });
        if old.body != new.body {
            self.note_fields(Object::FilterChain, &new.label(), changed_fields(&old.body, &new.body));
        }
        self.filters(&filters::of_chain(Some(old)), &filters::of_chain(Some(new)));
    }

    /// Notes the filters of a chain that only one side has.
    fn implied_filters(&mut self, place: Place<'a, O>) {
        self.place = Some(place);
        self.is_implied = true;
        self.filter_order(&filters::of_chain(place.old_chain), &filters::of_chain(place.new_chain));
        self.is_implied = false;
    }
}

fn listener_filters<O>(listener: &Listener<O>) -> Vec<Layered<'_, O>> {
    listener.listener_filters.iter().map(|filter| Layered { layer: Layer::Listener, filter }).collect()
}

/// A chain is the same one if it matches the same connections, or else the same port, transport and first name.
fn pair_chains<O: Clone>(old: &[Chain<O>], new: &[Chain<O>]) -> Pairing {
    let is_alike =
        |(was, now): (&Chain<O>, &Chain<O>)| was.is_default == now.is_default && was.matches() == now.matches();
    if old.len() == new.len() && old.iter().zip(new).all(is_alike) {
        return Pairing::unchanged(old.len());
    }
    let roughly = |chain: &Chain<O>| {
        let criteria = chain.criteria();
        let port = criteria.destination_port();
        let transport = criteria.transport_protocol();
        let first_name = criteria.server_names().next();
        let terminates_tls = chain.body.get("transport_socket").is_some();
        Some(format!("{} {port:?} {transport:?} {first_name:?} {terminates_tls}", chain.is_default))
    };
    let exactly = |chain: &Chain<O>| Some(format!("{} {}", roughly(chain)?, canonical(chain.matches())));
    let by_protocol = |chain: &Chain<O>| Some(format!("{} {}", roughly(chain)?, chain.manager().is_some()));
    let by_match = |chain: &Chain<O>| Some(format!("{} {}", chain.is_default, canonical(chain.matches())));
    Pairing::by(old, new, &[&exactly, &by_protocol, &by_match, &roughly])
}
