//! Pairs listeners and their filter chains.

use super::fields::changed_fields;
use super::filters::{self, Layered};
use super::pairing::{Pairing, canonical};
use super::{Comparer, Object, Place};
use crate::config::{Chain, Listener};
use crate::names::Layer;

impl<'a, O: Clone> Comparer<'a, O> {
    pub(super) fn listeners(&mut self, old: &'a [Listener<O>], new: &'a [Listener<O>]) {
        let by_name = |listener: &Listener<O>| Some(listener.name().to_owned());
        let by_address = |listener: &Listener<O>| listener.body.get("address").map(canonical);
        let pairing = Pairing::by(old, new, &[&by_name, &by_address]);
        for listener in pairing.removed.iter().map(|&was| &old[was]) {
            self.place = Some(Place { listener, old_chain: None, new_chain: None });
            self.note_removed(Object::Listener, listener.name(), &listener.body);
            listener.chains.iter().for_each(|chain| self.lone_chain(listener, Some(chain), None));
        }
        for listener in pairing.added.iter().map(|&now| &new[now]) {
            self.place = Some(Place { listener, old_chain: None, new_chain: None });
            self.note_added(Object::Listener, listener.name(), &listener.body);
            listener.chains.iter().for_each(|chain| self.lone_chain(listener, None, Some(chain)));
        }
        for (was, now) in pairing.pairs {
            self.listener(&old[was], &new[now]);
        }
        self.place = None;
    }

    fn listener(&mut self, old: &'a Listener<O>, new: &'a Listener<O>) {
        self.place = Some(Place { listener: new, old_chain: None, new_chain: None });
        self.note_fields(Object::Listener, new.name(), changed_fields(&old.body, &new.body));
        let inspectors = |listener: &'a Listener<O>| -> Vec<Layered<'a, O>> {
            listener.listener_filters.iter().map(|filter| (Layer::Listener, filter)).collect()
        };
        self.filters(&inspectors(old), &inspectors(new));

        let pairing = pair_chains(&old.chains, &new.chains);
        for chain in pairing.removed.iter().map(|&was| &old.chains[was]) {
            self.place = Some(Place { listener: old, old_chain: Some(chain), new_chain: None });
            self.note_removed(Object::FilterChain, &chain.label(), &chain.body);
            self.lone_chain(old, Some(chain), None);
        }
        for chain in pairing.added.iter().map(|&now| &new.chains[now]) {
            self.place = Some(Place { listener: new, old_chain: None, new_chain: Some(chain) });
            self.note_added(Object::FilterChain, &chain.label(), &chain.body);
            self.lone_chain(new, None, Some(chain));
        }
        for (was, now) in pairing.pairs.iter().map(|&(was, now)| (&old.chains[was], &new.chains[now])) {
            self.place = Some(Place { listener: new, old_chain: Some(was), new_chain: Some(now) });
            if was.body != now.body {
                self.note_fields(Object::FilterChain, &now.label(), changed_fields(&was.body, &now.body));
            }
            self.filters(&filters::of_chain(Some(was)), &filters::of_chain(Some(now)));
        }
    }

    /// The filters of a chain that only one side has.
    fn lone_chain(&mut self, listener: &'a Listener<O>, old: Option<&'a Chain<O>>, new: Option<&'a Chain<O>>) {
        (self.place, self.is_implied) = (Some(Place { listener, old_chain: old, new_chain: new }), true);
        self.filter_order(&filters::of_chain(old), &filters::of_chain(new));
        self.is_implied = false;
    }
}

/// A chain is the same one if it matches the same connections, or else the same port, transport and first name.
fn pair_chains<O: Clone>(old: &[Chain<O>], new: &[Chain<O>]) -> Pairing {
    let is_alike =
        |(was, now): (&Chain<O>, &Chain<O>)| was.is_default == now.is_default && was.matches() == now.matches();
    if old.len() == new.len() && old.iter().zip(new).all(is_alike) {
        let pairs = (0..old.len()).map(|index| (index, index)).collect();
        return Pairing { pairs, removed: Vec::new(), added: Vec::new() };
    }
    let roughly = |chain: &Chain<O>| {
        let matches = chain.matches();
        let (port, transport) = (&matches["destination_port"], &matches["transport_protocol"]);
        let (first_name, terminates_tls) = (&matches["server_names"][0], chain.body.get("transport_socket").is_some());
        Some(format!("{} {port} {transport} {first_name} {terminates_tls}", chain.is_default))
    };
    let exactly = |chain: &Chain<O>| Some(format!("{} {}", roughly(chain)?, canonical(chain.matches())));
    let by_protocol = |chain: &Chain<O>| Some(format!("{} {}", roughly(chain)?, chain.manager().is_some()));
    let by_match = |chain: &Chain<O>| Some(format!("{} {}", chain.is_default, canonical(chain.matches())));
    Pairing::by(old, new, &[&exactly, &by_protocol, &by_match, &roughly])
}
