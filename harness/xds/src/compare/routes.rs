//! Compares route configurations, host by host and route by route.

use serde_json::Value;

use super::fields::{FieldChange, changed_fields, changed_fields_except};
use super::pairing::{Pairing, canonical, name_of};
use super::{Comparer, Object};
use crate::proto::{items, text};
use crate::route_text::match_text;

/// The route's own name or else its match, and its virtual host.
fn route_name(host: &Value, route: &Value) -> String {
    let own = name_of(route).unwrap_or_else(|| match_text(&route["match"]));
    format!("{own} of {}", text(&host["name"]))
}

impl<O: Clone> Comparer<'_, O> {
    pub(super) fn route_configurations(&mut self, old: &[Value], new: &[Value]) {
        for (was, now) in self.pair_by_name(Object::RouteConfiguration, old, new) {
            self.route_configuration(was, now);
        }
    }

    pub(super) fn route_configuration(&mut self, old: &Value, new: &Value) {
        let own_fields = changed_fields_except(old, new, &["/virtual_hosts"]);
        self.note_fields(Object::RouteConfiguration, text(&new["name"]), own_fields);
        let hosts = self.pair_by_name(Object::VirtualHost, items(&old["virtual_hosts"]), items(&new["virtual_hosts"]));
        for (was, now) in hosts {
            self.note_fields(Object::VirtualHost, text(&now["name"]), changed_fields_except(was, now, &["/routes"]));
            self.routes(now, items(&was["routes"]), items(&now["routes"]));
        }
    }

    fn routes(&mut self, host: &Value, old: &[Value], new: &[Value]) {
        let by_match = |route: &Value| Some(canonical(&route["match"]));
        let by_both = |route: &Value| Some(format!("{} {}", route["name"], by_match(route)?));
        let by_action = |route: &Value| route.get("route").map(canonical);
        let pairing = Pairing::by(old, new, &[&by_both, &name_of, &by_match, &by_action]);
        for &was in &pairing.removed {
            self.note_removed(Object::Route, &route_name(host, &old[was]), &old[was]);
        }
        for &now in &pairing.added {
            self.note_added(Object::Route, &route_name(host, &new[now]), &new[now]);
        }
        for (was, now) in pairing.moved() {
            let change = FieldChange { path: "/position".to_owned(), from: (was + 1).into(), to: (now + 1).into() };
            self.note_fields(Object::Route, &route_name(host, &new[now]), [change]);
        }
        for (was, now) in pairing.pairs.into_iter().filter(|&(was, now)| old[was] != new[now]) {
            self.note_fields(Object::Route, &route_name(host, &new[now]), changed_fields(&old[was], &new[now]));
        }
    }
}
