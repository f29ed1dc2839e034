//! A cause is an edit without which the change does not happen.

use chainproof_resources::ResourceId;
use itertools::Itertools;

use super::*;

fn between(old: &str, new: &str) -> Comparison {
    compare(&load(old, "istio-1.30").unwrap(), &load(new, "istio-1.30").unwrap())
}

fn named(comparison: &Comparison) -> Vec<String> {
    let names = changes(comparison).map(|change| change.causes().map(|cause| &cause.resource).join(" + "));
    names.sorted().dedup().collect()
}

fn policy(name: &str, path: &str) -> String {
    format!(
        "---\n{{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {{name: {name}, namespace: office}},
          spec: {{action: DENY, rules: [{{to: [{{operation: {{paths: [{path}]}}}}]}}]}}}}\n"
    )
}

#[test]
fn an_edit_that_changes_nothing_is_no_cause_whatever_its_words() {
    let old_api = "networking.istio.io/v1\nkind: VirtualService\nmetadata: {name: books";
    let edited =
        MESH.replace(old_api, &old_api.replace("/v1", "/v1beta1")).replace("maxConnections: 10", "maxConnections: 20");
    let comparison = between(MESH, &edited);
    assert_eq!(named(&comparison), ["DestinationRule office/ledger"]);
    assert_eq!(comparison.untraced[0].resource, "VirtualService office/books");
}

#[test]
fn a_change_that_either_edit_would_make_names_both() {
    let with_both = format!("{MESH}{}{}", policy("a", "/a"), policy("b", "/b"));
    let both = ["AuthorizationPolicy office/a + AuthorizationPolicy office/b"];
    assert_eq!(named(&between(MESH, &with_both)), both);
    assert_eq!(named(&between(&with_both, MESH)), both);
}

#[test]
fn a_policy_that_replaces_another_answers_only_for_its_own_rule() {
    let comparison = between(&(MESH.to_owned() + &policy("a", "/a")), &(MESH.to_owned() + &policy("b", "/b")));
    for name in ["a", "b"] {
        let mut of_rule =
            changes(&comparison).filter(|change| change.what.path().unwrap().contains(&format!("policy[{name}]")));
        assert!(of_rule.any(|change| {
            change.causes().map(|cause| &cause.resource).eq([&format!("AuthorizationPolicy office/{name}")])
        }));
    }
}

#[test]
fn a_renamed_policy_is_no_change_to_access() {
    let comparison = after_replacing("name: no-admin", "name: staff-only");
    assert_eq!(changes(&comparison).map(|change| change.risk).dedup().collect_vec(), [Risk::Settings]);
}

#[test]
fn of_several_fields_of_a_resource_each_change_names_its_own() {
    let edited = MESH.replace("prefix: /pay", "prefix: /buy").replace("{host: cart}", "{host: till}");
    let comparison = between(MESH, &edited);
    let field_behind = |path: &str| {
        let change = changes(&comparison).find(|change| change.what.path() == Some(path)).unwrap();
        let field = change.cause.clone().unwrap().field.unwrap();
        format!("{}: {}", field.name, field.value.unwrap())
    };
    assert_eq!(field_behind("/match/prefix"), "http[0].match[0].uri.prefix: /buy");
    assert_eq!(field_behind("/route/cluster"), "http[1].route[0].destination.host: till");
}

#[test]
fn each_of_many_edits_is_the_cause_for_its_own_host() {
    let with = |limit: usize| {
        let pair = |index| {
            format!(
                "---\n{{apiVersion: v1, kind: Service, metadata: {{name: s{index}, namespace: far}}, spec: {{ports: [{{name: http, port: 80}}]}}}}
---\n{{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {{name: s{index}, namespace: far}},
  spec: {{host: s{index}, trafficPolicy: {{connectionPool: {{tcp: {{maxConnections: {limit}}}}}}}}}}}\n"
            )
        };
        MESH.to_owned() + &(0..20).map(pair).join("")
    };
    let comparison = between(&with(1), &with(2).replace("connect_timeout: 2s", "connect_timeout: 3s"));
    let outbound = changes(&comparison).filter_map(|change| Some((change.what.name().split_once("||")?.1, change)));
    let mut count = 0;
    for (host, change) in outbound.filter(|(host, _)| host.contains(".far.")) {
        assert_eq!(
            change.cause.as_ref().unwrap().resource,
            format!("DestinationRule far/{}", host.split('.').next().unwrap())
        );
        count += 1;
    }
    assert!(count >= 20 && named(&comparison).contains(&"EnvoyFilter shop/patience".to_owned()));
}

#[test]
fn between_dialects_an_edit_is_the_cause_of_its_own_change_alone() {
    let edited = MESH.replace("maxConnections: 10", "maxConnections: 20");
    let comparison = compare(&load(MESH, "istio-1.27").unwrap(), &load(&edited, "istio-1.30").unwrap());
    let of_edit = changes(&comparison).filter(|change| change.cause.as_ref().is_some_and(|cause| cause.edit.is_some()));
    let fields = of_edit.map(|change| change.what.path().unwrap().rsplit('/').next().unwrap()).dedup().collect_vec();
    assert_eq!(fields, ["max_connections"]);
}

/// The new input, with these resources as the old one has them.
fn undoing(old: &Loaded, new: &Loaded, undone: &[ResourceId]) -> Loaded {
    let is_undone = |meta: &&std::sync::Arc<chainproof_resources::Meta>| undone.contains(&meta.id());
    let all = |side: &'_ Loaded| side.mesh.hidden.iter().chain(&side.mesh.resources).cloned().collect_vec();
    let (was, now) = (all(old), all(new));
    let kept = now.iter().filter(|meta| !is_undone(meta)).chain(was.iter().filter(is_undone));
    let documents: Value =
        kept.filter(|meta| !meta.is_installed()).map(|meta| meta.document().value().clone()).collect();
    load(&documents.to_string(), "istio-1.30").unwrap()
}

/// As `diff` has them: what one side speaks of, both do.
fn compare_aligned(old: &mut Loaded, new: &mut Loaded) -> Comparison {
    old.mesh.topics.extend(new.mesh.topics.clone());
    new.mesh.topics = old.mesh.topics.clone();
    compare(old, new)
}

fn changes_to<'a>(comparison: &'a Comparison, proxy: &'a Option<Proxy>) -> impl Iterator<Item = &'a Change> {
    let is_own = move |site: &Site| comparison.proxies[site.proxy].old == *proxy;
    comparison.groups.iter().filter(move |group| group.sites.iter().any(is_own)).flat_map(|group| &group.changes)
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn undoing_the_edits_that_a_change_names_undoes_it(
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<prop::sample::Index>(), prop::sample::select(&[Way::Borrow, Way::Nudge, Way::Remove][..])), 2..6)
    ) {
        let documents = chainproof_source::parse(&SourceFile::new("mesh.yaml", MESH)).unwrap();
        let mut edited: Value = documents.iter().map(|document| document.value().clone()).collect();
        for (target, source, way) in edits {
            edit(&mut edited, target, source, way);
        }
        let mut old = load(MESH, "istio-1.30").unwrap();
        let new = load(&edited.to_string(), "istio-1.30");
        prop_assume!(new.is_ok());
        let mut new = new.unwrap();
        let comparison = compare_aligned(&mut old, &mut new);

        let mut claims = Vec::new();
        for pair in comparison.proxies.iter().filter(|pair| pair.both().is_some()) {
            for change in changes_to(&comparison, &pair.old) {
                let named = change.causes().filter(|cause| cause.edit.is_some()).filter_map(|cause| cause.id.clone());
                claims.push((named.collect_vec(), (&pair.old, change)));
            }
        }
        for (named, claims) in gather(claims) {
            prop_assert!(!named.is_empty() || comparison.has_unsettled_causes, "no edit is named for {:?}", claims[0].1);
            let mut without = undoing(&old, &new, &named);
            let left = compare_aligned(&mut old, &mut without);
            for (proxy, change) in claims.into_iter().filter(|_| !named.is_empty()) {
                let is_same = |other: &Change| other.what == change.what && other.action == change.action && other.is_implied == change.is_implied;
                prop_assert!(!changes_to(&left, proxy).any(is_same), "{:?} stays without {:?}", change, named);
            }
        }
    }
}
