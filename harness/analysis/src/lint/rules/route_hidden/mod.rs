//! An earlier match takes all that a later one is for, so the later one's traffic goes elsewhere (R3, R4).
//!
//! On a gateway that also holds between the VirtualServices that share a host.

mod earlier;
mod entries;

use std::collections::BTreeMap;

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Meta, Pattern, VirtualService};
use earlier::{Earlier, hides, is_catch_all, path};
use entries::Entry;
use itertools::Itertools;

use super::first_at_each_line;
use crate::lint::references::ServedHosts;
use crate::lint::rule::Rule;
use crate::lint::written;

pub(super) struct RouteHidden;

impl Rule for RouteHidden {
    fn check_inventory(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = Vec::new();
        for list in lists(mesh) {
            let pairs = list.iter().zip(hiders(&list));
            findings.extend(pairs.filter_map(|(later, earlier)| Some(within_one(earlier?, later))));
        }
        findings.extend(on_shared_hosts(mesh));
        first_at_each_line(findings)
    }

    /// istioctl also reports the rule, if each of its matches is a repeat.
    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = Vec::new();
        for list in lists(mesh) {
            let pairs = list.iter().zip(hiders(&list)).collect_vec();
            for rule in pairs.chunk_by(|(one, _), (other, _)| one.rule == other.rule) {
                let (first, _) = rule[0];
                let all_repeat = rule.iter().all(|(later, earlier)| earlier.is_some_and(|it| is_repeat(it, later)));
                if all_repeat && first.place.is_some() {
                    let message =
                        format!("{} takes no traffic: earlier rules have each of its matches", first.rule_title());
                    let finding = Code::RouteHidden.at(first.locate_rule(), message).noted().help("remove it");
                    findings.push(finding.istioctl(Istioctl::VirtualServiceUnreachableRule));
                }
            }
        }
        findings
    }
}

/// The `http`, `tcp` and `tls` lists of each VirtualService.
fn lists(mesh: &Mesh) -> impl Iterator<Item = Vec<Entry<'_>>> {
    let of_each = written::routes_in_force(mesh).flat_map(|(meta, routes)| {
        let streams = |list, rules| Entry::of_streams(meta, list, rules);
        [Entry::of_http(meta, routes), streams("tcp", &routes.tcp[..]), streams("tls", &routes.tls[..])]
    });
    of_each.filter(|list| list.len() > 1)
}

/// For each entry, the earlier one that hides it.
fn hiders<'l, 'a>(list: &'l [Entry<'a>]) -> Vec<Option<&'l Entry<'a>>> {
    let mut earlier = Earlier::default();
    let mut found = Vec::new();
    for (place, entry) in list.iter().enumerate() {
        found.push(earlier.hiding(&entry.wants).map(|place| &list[place]));
        earlier.add(place, &entry.wants);
    }
    found
}

fn is_repeat(earlier: &Entry, later: &Entry) -> bool {
    earlier.place.is_some() == later.place.is_some() && hides(&later.wants, &earlier.wants)
}

fn within_one(earlier: &Entry, later: &Entry) -> Finding {
    let has_prefix = |entry: &Entry| entry.wants.uri.is_some() && matches!(path(&entry.wants), Pattern::Prefix(_));
    let known = match later.place {
        None => is_repeat(earlier, later).then_some(Istioctl::VirtualServiceUnreachableRule),
        Some(_) => (is_repeat(earlier, later) || (has_prefix(earlier) && has_prefix(later)))
            .then_some(Istioctl::VirtualServiceIneffectiveMatch),
    };
    if earlier.rule == later.rule {
        let message =
            format!("{} needs no match for {}: an earlier one covers it", later.rule_title(), later.subject());
        return Code::RouteHidden.at(later.locate(), message).noted().help("remove it").istioctl(known);
    }
    hidden(earlier, later, "").help("put the narrower rule first, or remove it").istioctl(known)
}

fn hidden(earlier: &Entry, later: &Entry, on_host: &str) -> Finding {
    let message = format!(
        "{} is never reached for {}{on_host}: {} comes first, and takes {} (R4)",
        later.rule_title(),
        later.subject(),
        earlier.rule_title(),
        earlier.subject()
    );
    Code::RouteHidden.at(later.locate(), message)
}

/// Only VirtualServices that every namespace sees are compared, since their order is the same on every gateway (R1).
fn on_shared_hosts(mesh: &Mesh) -> Vec<Finding> {
    let served = ServedHosts::of(mesh);
    let is_public =
        |routes: &VirtualService| routes.export_to.is_empty() || routes.export_to.iter().any(|to| to == "*");
    let mut sharing: BTreeMap<(&str, &str), Vec<(&Meta, &VirtualService)>> = BTreeMap::new();
    for (meta, routes) in written::routes_in_force(mesh).filter(|(_, routes)| is_public(routes)) {
        let gateways = routes.gateways.iter().filter(|gateway| *gateway != VirtualService::MESH);
        for (gateway, host) in gateways.cartesian_product(&routes.hosts) {
            sharing.entry((gateway, host)).or_default().push((meta, routes));
        }
    }
    let mut findings = Vec::new();
    for ((gateway, host), mut sharers) in sharing.into_iter().filter(|(_, sharers)| sharers.len() > 1) {
        sharers.retain(|(meta, _)| served.takes(gateway, host, &meta.namespace) != Some(false));
        sharers.sort_by_key(|&(meta, _)| (meta.created, &meta.name, &meta.namespace));
        let is_for_it =
            |entry: &Entry| entry.wants.gateways.is_empty() || entry.wants.gateways.iter().any(|it| it == gateway);
        let of_one = |(meta, routes)| {
            Entry::of_http(meta, routes)
                .into_iter()
                .filter(is_for_it)
                .take_while_inclusive(|it| !is_catch_all(&it.wants))
        };
        let list = sharers.into_iter().flat_map(of_one).sorted_by_key(|entry| is_catch_all(&entry.wants)).collect_vec();
        for (later, earlier) in list.iter().zip(hiders(&list)) {
            if let Some(earlier) = earlier.filter(|earlier| earlier.meta.id() != later.meta.id()) {
                let help = "the older VirtualService goes first: narrow its match, or put both rules in one";
                findings.push(hidden(earlier, later, &format!(" of {host}")).help(help));
            }
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Note, Nothing, Warning, WarningAndMore};
    use crate::lint::testing::{check, gateway, http_server};

    fn rule(matches: &str) -> String {
        format!("{{match: [{matches}], route: [{{destination: {{host: cart}}}}]}}")
    }

    #[test]
    fn an_earlier_match_hides_one_that_asks_for_no_less() {
        let test = "{uri: {prefix: /test}}";
        for (first, second, expected) in [
            (test, "{uri: {prefix: /test2}}", Warning("comes first, and takes the prefix /test (R4)")),
            (test, "{uri: {prefix: /test2}, method: {exact: GET}}", Warning("[IST0131]")),
            (test, "{uri: {exact: /test}}", Warning("for the path /test")),
            (test, test, WarningAndMore("[IST0131]", "[IST0130]")),
            (test, "{uri: {prefix: /tes}}", Nothing),
            (test, "{uri: {prefix: /test2}, ignoreUriCase: true}", Nothing),
            (test, "{uri: {regex: /test.*}}", Nothing),
            (test, "", Nothing),
            ("", "", Warning("[IST0130]")),
            ("", "{uri: {regex: /a.*}}", Warning("takes any path")),
            ("{headers: {a: {prefix: b}}}", "{headers: {a: {exact: bc}}}", Warning("never reached")),
            ("{headers: {a: {exact: b}}}", test, Nothing),
            ("{port: 80}", test, Nothing),
            ("{sourceLabels: {app: web}}", "{sourceLabels: {app: web}, gateways: [mesh]}", Nothing),
            ("{uri: {prefix: /a}}, {uri: {prefix: /ab}}", test, Note("needs no match for the prefix /ab")),
        ] {
            let spec = format!("hosts: [cart], http: [{}, {}]", rule(first), rule(second));
            check(Code::RouteHidden, &resource("VirtualService", "cart", &spec), expected);
        }
    }

    #[test]
    fn so_it_is_for_connections() {
        for (first, second, expected) in [
            ("", "{port: 90}", Warning("tcp rule 2")),
            ("{port: 80}", "{port: 90}", Nothing),
            ("{port: 80}", "", Nothing),
        ] {
            let spec = format!("hosts: [cart], tcp: [{}, {}]", rule(first), rule(second));
            check(Code::RouteHidden, &resource("VirtualService", "cart", &spec), expected);
        }
    }

    #[test]
    fn a_gateway_joins_the_routes_of_a_host_and_puts_catch_alls_last() {
        let bound = |name: &str, host: &str, matches: &str| {
            resource("VirtualService", name, &format!("hosts: [{host}], gateways: [public], http: [{}]", rule(matches)))
        };
        for (older, host, newer, expected) in [
            ("{uri: {prefix: /a}}", "a.com", "{uri: {prefix: /ab}}", Warning("the prefix /ab of a.com")),
            ("{uri: {prefix: /a}}", "b.com", "{uri: {prefix: /ab}}", Nothing),
            ("", "a.com", "{uri: {prefix: /ab}}", Nothing),
            ("", "a.com", "{uri: {prefix: /}}", Warning("of VirtualService shop/b is never reached")),
        ] {
            let yaml = gateway("public", &http_server("'*'")) + &bound("a", "a.com", older) + &bound("b", host, newer);
            check(Code::RouteHidden, &yaml, expected);
        }
    }
}
