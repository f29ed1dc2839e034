//! Compares route configurations, host by host and route by route.

use serde_json::Value;

use super::comparer::Comparer;
use super::difference::Object;
use super::fields::{FieldChange, changed_fields, changed_fields_except};
use super::pairing::{Pair, Pairing, canonical, name_of};
use crate::proto::items;
use crate::route_text::match_text;
use crate::view::{Route, RouteConfiguration, VirtualHost};

/// The route's own name or else its match, and its virtual host.
fn route_name(host: VirtualHost, route: Route) -> String {
    match route.name() {
        "" => format!("{} of {}", match_text(route.matches()), host.name()),
        name => format!("{name} of {}", host.name()),
    }
}

fn pair_routes(old: &[Route], new: &[Route]) -> Pairing {
    let by_name = |route: &Route| name_of(route.0);
    let by_match = |route: &Route| Some(canonical(route.matches()));
    let by_both = |route: &Route| Some(format!("{:?} {}", route.name(), by_match(route)?));
    let by_forwarding = |route: &Route| Some(route.forwarding()).filter(|action| !action.is_null()).map(canonical);
    Pairing::by(old, new, &[&by_both, &by_name, &by_match, &by_forwarding])
}

impl<O: Clone> Comparer<'_, O> {
    pub(super) fn route_configurations(&mut self, old: &[Value], new: &[Value]) {
        for (was, now) in self.pair_by_name(Object::RouteConfiguration, old, new) {
            self.route_configuration(RouteConfiguration(was), RouteConfiguration(now));
        }
    }

    pub(super) fn route_configuration(&mut self, old: RouteConfiguration, new: RouteConfiguration) {
        let own_fields = changed_fields_except(old.0, new.0, &["/virtual_hosts"]);
        self.note_fields(Object::RouteConfiguration, new.name(), own_fields);
        let old_hosts = items(&old.0["virtual_hosts"]);
        let new_hosts = items(&new.0["virtual_hosts"]);
        for (was, now) in self.pair_by_name(Object::VirtualHost, old_hosts, new_hosts) {
            self.virtual_host(VirtualHost(was), VirtualHost(now));
        }
    }

    fn virtual_host(&mut self, old_host: VirtualHost, host: VirtualHost) {
        self.note_fields(Object::VirtualHost, host.name(), changed_fields_except(old_host.0, host.0, &["/routes"]));

        let old: Vec<_> = old_host.routes().collect();
        let new: Vec<_> = host.routes().collect();
        let pairing = pair_routes(&old, &new);
        for &was in &pairing.removed {
            self.note_removed(Object::Route, &route_name(host, old[was]), old[was].0);
        }
        for &now in &pairing.added {
            self.note_added(Object::Route, &route_name(host, new[now]), new[now].0);
        }
        for Pair { was, now } in pairing.moved() {
            let change = FieldChange { path: "/position".to_owned(), from: (was + 1).into(), to: (now + 1).into() };
            self.note_fields(Object::Route, &route_name(host, new[now]), [change]);
        }
        for Pair { was, now } in pairing.pairs {
            if old[was].0 != new[now].0 {
                self.note_fields(Object::Route, &route_name(host, new[now]), changed_fields(old[was].0, new[now].0));
            }
        }
    }
}
