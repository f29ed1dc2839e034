//! What makes a large mesh cheap must not change an answer: coverage, keys and the index of patches.

mod gateway_api;
mod higress_install;
mod ingress;

use std::collections::BTreeSet;

use chainproof_mesh::{Mesh, Role};

use crate::testing::{mesh, names, proxy, resource};
use crate::{Coverage, Detail, Options, PatchOutcome, Plan, key, plan};

/// Services of four kinds, some with a port of their own, subsets or routes.
fn services(count: usize) -> String {
    let one = |i: usize| {
        let (name, port) = [("http", 80), ("tcp", 1000 + i), ("web", 80), ("mongo", 27017)][i % 4];
        let ports = format!("[{{name: {name}, port: {port}}}]");
        let mut yaml = resource(
            "Service",
            &format!("s{i}"),
            &format!("clusterIP: 10.0.0.{i}, selector: {{app: s{i}}}, ports: {ports}"),
        );
        if i.is_multiple_of(3) {
            yaml += &resource("DestinationRule", &format!("s{i}"), &format!("host: s{i}, subsets: [{{name: v{i}}}]"));
        }
        if i.is_multiple_of(5) {
            let action = if i == 20 {
                "redirect: {uri: /}".to_owned()
            } else {
                format!("route: [{{destination: {{host: s{i}}}}}]")
            };
            yaml += &resource(
                "VirtualService",
                &format!("s{i}"),
                &format!("hosts: [s{i}, s{i}.com], http: [{{name: r{i}, {action}}}]"),
            );
        }
        yaml
    };
    (0..count).map(one).collect()
}

fn envoy_filter(id: &str, more: &str, patches: &[(&str, &str)]) -> String {
    let patch = |&(apply_to, matches): &(&str, &str)| {
        format!("{{applyTo: {apply_to}, match: {{{matches}}}, patch: {{operation: MERGE, value: {{metadata: {{}}}}}}}}")
    };
    resource(
        "EnvoyFilter",
        id,
        &format!("{more} configPatches: [{}]", itertools::join(patches.iter().map(patch), ", ")),
    )
}

fn outbound(mesh: &Mesh, coverage: Coverage) -> Plan {
    plan(mesh, &proxy(Role::SidecarOutbound, "app=s0"), Options { coverage, ..Options::default() }).unwrap()
}

/// Each is a kind of object, a match, and whether any object of [`services`] fits it.
const MATCHES: [(&str, &str, bool); 20] = [
    ("LISTENER", "listener: {portNumber: 1037}", true),
    ("LISTENER", "listener: {portNumber: 1038}", false),
    ("LISTENER", "listener: {name: 10.0.0.38_80}", true),
    ("LISTENER", "listener: {name: 10.0.0.36_80}", false),
    ("NETWORK_FILTER", "listener: {filterChain: {filter: {name: envoy.filters.network.mongo_proxy}}}", true),
    (
        "NETWORK_FILTER",
        "listener: {portNumber: 80, filterChain: {filter: {name: envoy.filters.network.mongo_proxy}}}",
        false,
    ),
    ("ROUTE_CONFIGURATION", "routeConfiguration: {name: 's38.shop.svc.cluster.local:80'}", true),
    ("VIRTUAL_HOST", "routeConfiguration: {vhost: {name: 's36.shop.svc.cluster.local:80'}}", true),
    ("VIRTUAL_HOST", "routeConfiguration: {vhost: {domainName: s32}}", true),
    ("VIRTUAL_HOST", "routeConfiguration: {vhost: {domainName: 10.0.0.28}}", true),
    ("VIRTUAL_HOST", "routeConfiguration: {vhost: {domainName: s35.com}}", true),
    ("VIRTUAL_HOST", "routeConfiguration: {vhost: {domainName: s37}}", false),
    ("HTTP_ROUTE", "routeConfiguration: {vhost: {route: {name: r30}}}", true),
    ("HTTP_ROUTE", "routeConfiguration: {vhost: {route: {name: r31}}}", false),
    ("HTTP_ROUTE", "routeConfiguration: {vhost: {route: {action: REDIRECT}}}", true),
    ("HTTP_ROUTE", "routeConfiguration: {name: '81', vhost: {route: {name: r30}}}", false),
    ("CLUSTER", "cluster: {subset: v33}", true),
    ("CLUSTER", "cluster: {subset: v33, portNumber: 80}", false),
    ("CLUSTER", "cluster: {service: s39.shop.svc.cluster.local}", true),
    ("CLUSTER", "cluster: {name: 'outbound|80|v36|s36.shop.svc.cluster.local'}", true),
];

/// For each patch, the clause that it got stuck on, or `None` if it applied.
fn stopping_clauses(plan: &Plan) -> Vec<Option<crate::Clause>> {
    let clause = |outcome: &PatchOutcome| match &outcome.miss {
        Some(miss) if !outcome.is_applied() => Some(miss.clause),
        _ => None,
    };
    plan.outcomes.iter().map(clause).collect()
}

#[test]
fn a_patch_has_the_same_outcome_on_the_whole_mesh_on_its_distinct_part_and_among_many() {
    let services = services(40);
    let mut alone = Vec::new();
    for (apply_to, matches, fits) in MATCHES {
        let mesh = mesh("istio-1.30", &(services.clone() + &envoy_filter("f", "", &[(apply_to, matches)])));
        let whole = stopping_clauses(&outbound(&mesh, Coverage::Whole));
        assert_eq!(whole[0].is_none(), fits, "{matches}");
        assert_eq!(stopping_clauses(&outbound(&mesh, Coverage::Distinct)), whole, "{matches}");
        alone.extend(whole);
    }
    let all = envoy_filter("f", "", &MATCHES.map(|(apply_to, matches, _)| (apply_to, matches)));
    assert_eq!(stopping_clauses(&outbound(&mesh("istio-1.30", &(services + &all)), Coverage::Whole)), alone);
}

#[test]
fn an_outline_has_the_same_filters_routes_cluster_names_and_outcomes() {
    let on_chain = [("FILTER_CHAIN", ""), ("NETWORK_FILTER", ""), ("HTTP_FILTER", "")];
    for patch in MATCHES.map(|(apply_to, matches, _)| (apply_to, matches)).into_iter().step_by(3).chain(on_chain) {
        let mesh = mesh("istio-1.30", &(services(40) + &envoy_filter("f", "", &[patch])));
        let [full, outline] = [Detail::Full, Detail::Outline].map(|detail| {
            plan(&mesh, &proxy(Role::SidecarInbound, "app=s0"), Options { detail, ..Options::default() }).unwrap()
        });
        let filters = |plan: &Plan| itertools::join(plan.config.filters().map(|(_, filter)| filter.name()), " ");
        assert_eq!(filters(&outline), filters(&full), "{patch:?}");
        assert_eq!(outline.config.routes, full.config.routes, "{patch:?}");
        assert_eq!(names(&outline.config.clusters), names(&full.config.clusters), "{patch:?}");
        assert_eq!(outline.outcomes[0].targets, full.outcomes[0].targets, "{patch:?}");
        assert_eq!(stopping_clauses(&outline), stopping_clauses(&full), "{patch:?}");

        // What a patch can reach is there in full, and nothing else is.
        let is_full = |part: &str| outline.config.to_json()[part] == full.config.to_json()[part];
        assert_eq!(is_full("clusters"), patch.0 == "CLUSTER", "{patch:?}");
        assert_eq!(
            is_full("listeners"),
            ["LISTENER", "FILTER_CHAIN", "NETWORK_FILTER"].contains(&patch.0),
            "{patch:?}"
        );
    }
}

#[test]
fn the_distinct_part_does_not_grow_with_the_mesh_and_takes_the_hosts_asked_for() {
    let [small, large] = [120, 240].map(|count| mesh("istio-1.30", &services(count)));
    let size = |mesh| outbound(mesh, Coverage::Distinct).config.clusters.len();
    assert_eq!(size(&small), size(&large));
    let hosts = BTreeSet::from(["s236.shop.svc.cluster.local".to_owned()]);
    assert_eq!(outbound(&large, Coverage::Hosts(&hosts)).config.clusters.len(), size(&large) + 1);
}

#[test]
fn without_their_rules_policies_count_only_for_the_filters_that_they_give() {
    let policy = |app: &str, spec: &str| {
        resource("AuthorizationPolicy", app, &format!("selector: {{matchLabels: {{app: {app}}}}}, {spec}"))
    };
    let deny = "action: DENY, rules: [{}]";
    let custom = "action: CUSTOM, provider: {name: login}, rules: [{}]";
    for (one, other, is_shared) in [
        ("rules: []", "rules: [{to: [{operation: {paths: [/a]}}]}]", true),
        (deny, "action: DENY, rules: [{to: [{operation: {ports: ['1']}}]}]", true),
        ("rules: []", deny, false),
        (custom, custom, false),
    ] {
        let mesh = mesh("istio-1.30", &(services(5) + &policy("s0", one) + &policy("s4", other)));
        let proxies = ["app=s0", "app=s4"].map(|labels| proxy(Role::SidecarInbound, labels));
        let [a, b] = proxies.each_ref().map(|proxy| key(&mesh, proxy).without_rules());
        assert_eq!(a == b, is_shared, "{one}; {other}");
        let [a, b] = proxies.each_ref().map(|proxy| {
            let config = plan(&mesh, proxy, Options::default()).unwrap().config;
            Vec::from_iter(config.filters().map(|(_, filter)| filter.name().to_owned()))
        });
        assert!(!is_shared || a == b, "{one}; {other}");
    }
}

#[test]
fn proxies_share_a_key_on_the_sides_that_nothing_tells_apart() {
    let own = "workloadSelector: {labels: {app: s0}},";
    let selector = "selector: {matchLabels: {app: s0}}";
    let by_source = "hosts: [s1], tcp: [{match: [{sourceLabels: {app: s0}}], route: [{destination: {host: s2}}]}]";
    for (more, expected) in [
        (String::new(), [true, true]),
        (envoy_filter("f", own, &[("LISTENER", "context: SIDECAR_INBOUND")]), [false, true]),
        (envoy_filter("f", own, &[("LISTENER", "")]), [false, false]),
        (envoy_filter("f", "", &[("CLUSTER", "cluster: {service: s0.shop.svc.cluster.local}")]), [false, true]),
        (resource("AuthorizationPolicy", "p", selector), [false, true]),
        (resource("PeerAuthentication", "p", &format!("{selector}, mtls: {{mode: STRICT}}")), [false, true]),
        (resource("Sidecar", "s", &format!("{own} egress: [{{hosts: ['./*']}}]")), [false, false]),
        (resource("DestinationRule", "d", "host: s0, trafficPolicy: {retryBudget: {}}"), [false, true]),
        (resource("VirtualService", "v", by_source), [true, false]),
    ] {
        let mesh = mesh("istio-1.30", &(services(5) + &more));
        for (role, is_shared) in [Role::SidecarInbound, Role::SidecarOutbound].into_iter().zip(expected) {
            let [a, b] = ["app=s0", "app=s4"].map(|labels| proxy(role, labels));
            assert_eq!(key(&mesh, &a) == key(&mesh, &b), is_shared, "{role}: {more}");
            let options = Options { coverage: Coverage::Distinct, ..Options::default() };
            let [a, b] = [a, b].map(|proxy| plan(&mesh, &proxy, options).unwrap().config.to_json().to_string());
            let [a, b] =
                if role == Role::SidecarInbound { [a, b].map(|plan| plan.replace("s4", "s0")) } else { [a, b] };
            assert!(!is_shared || a == b, "{role}: {more}");
        }
    }
}
