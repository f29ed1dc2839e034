//! Masks the addresses that a cluster gives to Services and pods, for which a plan has made-up ones.
//!
//! An address that the files state stays, and so does any in a policy or in a filter of the user's.

use std::collections::HashSet;
use std::net::IpAddr;

use chainproof_mesh::Proxy;
use chainproof_planner::config::{Chain, Config, Listener};
use chainproof_xds::proto::{items_mut, text};
use serde_json::Value;

use super::services;

const MASK: &str = "(address)";

pub(super) fn mask(plan: &mut Config, real: &mut Config) {
    let mut stated = HashSet::new();
    for_each_place(plan, &mut |place| collect(place, &mut stated));
    stated.retain(|&address| !is_made_up(address));
    let masker = Masker { stated };
    for config in [plan, real] {
        for_each_place(config, &mut |place| masker.mask(place));
        config.listeners.iter_mut().for_each(settle);
        // A headless Service has one for each of its pods.
        let mut seen = HashSet::new();
        config.listeners.retain(|listener| !listener.name().contains(MASK) || seen.insert(listener.name().to_owned()));
    }
}

fn is_made_up(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.octets()[0] == 240 || address == Proxy::SOME_ADDRESS,
        IpAddr::V6(v6) => v6.segments()[..2] == [0x2001, 2],
    }
}

/// The parts of a config in which the control plane writes such addresses.
fn for_each_place(config: &mut Config, visit: &mut impl FnMut(&mut Value)) {
    for listener in &mut config.listeners {
        visit(&mut listener.body);
        for chain in &mut listener.chains {
            visit(&mut chain.body);
            for config in chain.filters.iter_mut().filter_map(|filter| filter.body.get_mut("typed_config")) {
                config.get_mut("stat_prefix").into_iter().for_each(&mut *visit);
                config.get_mut("route_config").into_iter().flat_map(domains).for_each(&mut *visit);
            }
        }
    }
    config.routes.iter_mut().flat_map(domains).for_each(&mut *visit);
    config.clusters.iter_mut().filter_map(|cluster| cluster.get_mut("load_assignment")).for_each(visit);
}

fn domains(routes: &mut Value) -> impl Iterator<Item = &mut Value> {
    items_mut(routes, "virtual_hosts").iter_mut().filter_map(|host| host.get_mut("domains"))
}

/// Each with its text, as in `outbound_10.0.0.1_80`, `10.0.0.1:80` and `[fd00::1]`.
fn addresses_in(written: &str) -> impl Iterator<Item = (&str, IpAddr)> {
    let words = written.split(['_', ';', '|', '[', ']']);
    let without_port = words.map(|word| if word.contains('.') { word.split(':').next().unwrap_or(word) } else { word });
    without_port.filter_map(|word| Some((word, word.parse().ok()?)))
}

fn collect(value: &Value, found: &mut HashSet<IpAddr>) {
    match value {
        Value::String(written) => found.extend(addresses_in(written).map(|(_, address)| address)),
        Value::Array(items) => items.iter().for_each(|item| collect(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| collect(field, found)),
        _ => {}
    }
}

struct Masker {
    stated: HashSet<IpAddr>,
}

impl Masker {
    fn mask(&self, value: &mut Value) {
        match value {
            Value::String(written) => {
                let given = addresses_in(written).find(|&(_, address)| self.is_given(address));
                if let Some((word, _)) = given {
                    *written = written.replace(&format!("[{word}]"), word).replace(word, MASK);
                }
            }
            Value::Array(items) => self.mask_list(items),
            Value::Object(fields) => {
                let is_range = fields.get("prefix_len").is_some_and(|length| length != 32 && length != 128);
                if !is_range {
                    fields.values_mut().for_each(|field| self.mask(field));
                }
                if fields.get("address_prefix").is_some_and(|prefix| prefix == MASK) {
                    fields.remove("prefix_len");
                }
            }
            _ => {}
        }
    }

    /// A list that holds an address is a set, and how many addresses a service has is no drift.
    fn mask_list(&self, items: &mut Vec<Value>) {
        let before = items.clone();
        items.iter_mut().for_each(|item| self.mask(item));
        if *items != before || items.iter().all(|item| item.is_string() || item.get("address_prefix").is_some()) {
            items.iter_mut().for_each(Value::sort_all_objects);
            items.sort_by_cached_key(Value::to_string);
            items.dedup();
        }
    }

    fn is_given(&self, address: IpAddr) -> bool {
        !address.is_unspecified() && !address.is_loopback() && !self.stated.contains(&address)
    }
}

/// Listeners and chains that only their addresses told apart are now told apart by what they are for.
fn settle(listener: &mut Listener) {
    let mut seen = HashSet::new();
    let is_masked = |chain: &Chain| chain.matches().to_string().contains(MASK);
    listener.chains.retain(|chain| !is_masked(chain) || seen.insert((chain.matches().to_string(), purpose(chain))));
    listener.chains.sort_by_cached_key(|chain| (chain.is_default, is_masked(chain).then(|| purpose(chain))));
    if listener.name().contains(MASK) {
        let purposes = listener.chains.iter().map(purpose).filter(|purpose| !purpose.is_empty());
        listener.body["name"] = format!("{} for {}", listener.name(), purposes.min().unwrap_or_default()).into();
        // Or it would be taken for any other listener of its port.
        let name = listener.body["name"].clone();
        if let Some(address) = listener.body.pointer_mut("/address/socket_address/address") {
            *address = name;
        }
        // A service's further addresses, as of its other pods.
        if let Some(fields) = listener.body.as_object_mut() {
            fields.remove("additional_addresses");
        }
    }
}

fn purpose(chain: &Chain) -> String {
    let by_routes = services::routes_name(chain).rsplit_once(':').map(|(host, _port)| host);
    by_routes.or_else(|| services::of_chain(chain).next()).unwrap_or(text(&chain.body["name"])).to_owned()
}
