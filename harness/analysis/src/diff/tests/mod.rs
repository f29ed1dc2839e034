//! Comparisons of one small mesh with edited copies of it.

mod causes;
mod portions;

use std::collections::HashSet;

use chainproof_mesh::inventory::Hints;
use chainproof_mesh::testing::resource;
use chainproof_mesh::{LoadOptions, Mesh, Proxy, Role};
use chainproof_planner::config::Connection;
use chainproof_resources::Inputs;
use chainproof_resources::dialect::{ControlPlane, Dialect};
use chainproof_source::SourceFile;
use chainproof_source::error::Result;
use chainproof_xds::proto::{items_mut, take, walk_mut};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::edits::Edits;
use super::*;

const MESH: &str = include_str!("mesh.yaml");

struct Loaded {
    inputs: Inputs,
    options: LoadOptions,
    mesh: Mesh,
}

fn load(yaml: &str, dialect: &str) -> Result<Loaded> {
    let mut inputs = Inputs::default();
    for document in chainproof_source::parse(&SourceFile::new("mesh.yaml", yaml))? {
        inputs.add(document)?;
    }
    let options = LoadOptions::new(ControlPlane::new(Dialect::named(dialect).unwrap()));
    Ok(Loaded { mesh: Mesh::load(&inputs, &options)?, inputs, options })
}

fn compare(old: &Loaded, new: &Loaded) -> Comparison {
    compare_within(old, new, usize::MAX)
}

fn compare_within(old: &Loaded, new: &Loaded, budget: usize) -> Comparison {
    let hints = Hints::default();
    let [old, new] =
        [old, new].map(|side| Side { mesh: &side.mesh, hints: &hints, inputs: &side.inputs, load: &side.options });
    Sides { old, new, connection: &Connection::default() }.compare_within(budget).unwrap()
}

fn after_replacing(written: &str, edited: &str) -> Comparison {
    assert_eq!(MESH.matches(written).count(), 1, "{written}");
    compare(&load(MESH, "istio-1.30").unwrap(), &load(&MESH.replace(written, edited), "istio-1.30").unwrap())
}

fn changes(comparison: &Comparison) -> impl Iterator<Item = &Change> {
    comparison.groups.iter().flat_map(|group| &group.changes)
}

fn line_of(needle: &str) -> u32 {
    MESH.lines().zip(1..).find(|(line, _)| line.contains(needle)).unwrap().1
}

#[test]
fn turning_scoped_routes_off_is_not_passed_as_no_change() {
    let [old, new] =
        [true, false].map(|is_on| load(&format!("global: {{enableSRDS: {is_on}}}"), "higress-2.2").unwrap());
    let reasons: Vec<_> = compare(&old, &new).unjudged.into_iter().map(|edit| edit.reason).collect();
    assert!(matches!(&reasons[..], [only] if only.contains("scoped routes")), "{reasons:?}");
}

#[test]
fn outlines_show_all_that_an_edit_to_filters_changes() {
    let old = load(MESH, "istio-1.30").unwrap();
    // It changes nothing, but reaches every proxy and could change any field.
    let idle = "\n---\n{apiVersion: telemetry.istio.io/v1, kind: Telemetry, metadata: {name: idle, namespace: istio-system}, spec: {}}";
    for (written, edited) in [
        ("failure_mode_allow: true", "failure_mode_allow: false"),
        ("perMinute: 60", "perMinute: 90"),
        ("/admin/*", "/staff/*"),
    ] {
        let [outlined, full] = ["", idle].map(|more| {
            let new = load(&(MESH.replace(written, edited) + more), "istio-1.30").unwrap();
            assert_eq!(
                Edits::between(&old.mesh, &new.mesh).all.iter().all(|edit| edit.shows_in_outline),
                more.is_empty()
            );
            changes(&compare(&old, &new)).map(|change| change.what.clone()).collect::<Vec<_>>()
        });
        assert!(!full.is_empty(), "{edited}");
        assert_eq!(outlined, full, "{edited}");
    }
}

#[test]
fn a_change_names_its_field_its_values_and_its_line() {
    let cases = [
        ("failure_mode_allow: true", "failure_mode_allow: false", "/failure_mode_allow", json!([true, null])),
        ("perMinute: 60", "perMinute: 90", "/perMinute", json!([60, 90])),
        ("/admin/*", "/staff/*", "/prefix", json!(["/admin/", "/staff/"])),
        ("prefix: /pay", "prefix: /buy", "/match/prefix", json!(["/pay", "/buy"])),
        ("connect_timeout: 2s", "connect_timeout: 3s", "/connect_timeout", json!(["2s", "3s"])),
        ("hunter2", "hunter3", "/password", json!(["[redacted]", "[redacted]"])),
    ];
    for (written, edited, field, values) in cases {
        let comparison = after_replacing(written, edited);
        let change = changes(&comparison).find(|change| change.what.path().is_some_and(|path| path.ends_with(field)));
        let shown = json!(change.unwrap_or_else(|| panic!("no change to {field}")));
        assert_eq!(json!([shown["from"], shown["to"]]), values);
        assert_eq!(shown["line"], line_of(written), "{shown}");
    }
}

#[test]
fn of_several_edits_each_change_is_traced_to_its_own() {
    let edits =
        [("/admin/*", "/staff/*"), ("/debug/*", "/trace/*"), ("prefix: /pay", "prefix: /buy"), ("== nil", "~= nil")];
    let edited = edits.iter().fold(MESH.to_owned(), |mesh, (written, edited)| mesh.replace(written, edited));
    let comparison = compare(&load(MESH, "istio-1.30").unwrap(), &load(&edited, "istio-1.30").unwrap());
    for (written, edited) in edits {
        let value = edited.trim_start_matches("prefix: ").trim_end_matches('*');
        let change = changes(&comparison).find(|change| json!(change)["to"].to_string().contains(value)).unwrap();
        assert_eq!(change.cause.as_ref().unwrap().line, line_of(written), "{change:?}");
    }
}

#[test]
fn an_equal_change_to_several_proxies_is_said_once() {
    let comparison = after_replacing("perMinute: 60", "perMinute: 90");
    assert_eq!(changes(&comparison).count(), 1);
    assert_eq!(comparison.count(comparison.changed()), 2);
}

#[test]
fn a_change_to_who_gets_in_comes_first() {
    let edited = MESH.replace("connect_timeout: 2s", "connect_timeout: 3s").replace("/debug/*", "/trace/*");
    let comparison = compare(&load(MESH, "istio-1.30").unwrap(), &load(&edited, "istio-1.30").unwrap());
    let risks: Vec<_> = changes(&comparison).map(|change| change.risk).collect();
    assert_eq!((risks[0], risks[risks.len() - 1]), (Risk::Access, Risk::Settings));
}

#[test]
fn a_new_host_outside_the_mesh_is_no_change_to_access() {
    let ports = "ports: [{number: 443, name: https, protocol: HTTPS}]";
    let entry = |host: &str| resource("ServiceEntry", host, &format!("hosts: [{host}.example.com], {ports}"));
    let old = MESH.to_owned() + &entry("pay");
    let comparison = compare(&load(&old, "istio-1.30").unwrap(), &load(&(old + &entry("mail")), "istio-1.30").unwrap());
    let chain = changes(&comparison).find(|change| change.object == Some(Object::FilterChain)).unwrap();
    assert_eq!(chain.risk, Risk::Routing);
}

#[test]
fn a_plugin_that_passes_a_built_in_filter_is_the_one_that_moves() {
    let comparison = after_replacing("phase: AUTHZ", "phase: STATS");
    assert!(comparison.differs());
    for change in changes(&comparison) {
        assert!(matches!(&change.what, What::Moved { name, .. } if name.contains("throttle")), "{change:?}");
    }
}

#[test]
fn a_workload_that_loses_its_sidecar_is_a_change_to_access() {
    let comparison =
        after_replacing("{labels: {app: cart}}", "{labels: {app: cart, sidecar.istio.io/inject: 'false'}}");
    let gone = changes(&comparison).find(|change| change.object == Some(Object::Proxy)).unwrap();
    assert_eq!((gone.what.name(), gone.risk), ("shop/cart", Risk::Access));
}

#[test]
fn a_workload_s_edit_reaches_its_clients_only_if_it_changes_their_endpoints() {
    const WORKLOADS: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: front}
spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app}]}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart, track: stable}}
    spec: {containers: [{name: app, image: 'cart:1', ports: [{name: web, containerPort: 8080}]}]}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec: {selector: {app: cart, track: stable}, ports: [{name: http, port: 80, targetPort: web}]}
";
    for (written, edited, expected) in [
        ("replicas: 1", "replicas: 5", None),
        ("cart:1", "cart:2", None),
        ("containerPort: 8080", "containerPort: 9090", Some("/endpoints/cart.shop/port")),
        ("{labels: {app: cart, track: stable}}", "{labels: {app: cart}}", Some("/endpoints/cart.shop")),
    ] {
        let [old, new] = [WORKLOADS, &WORKLOADS.replace(written, edited)].map(|yaml| load(yaml, "istio-1.30").unwrap());
        for budget in [0, usize::MAX] {
            let comparison = compare_within(&old, &new, budget);
            let mut paths = changes(&comparison).filter_map(|change| change.what.path());
            assert_eq!(paths.find(|path| path.starts_with("/endpoints")), expected, "{edited}");
            let reaches_web =
                comparison.changed().into_iter().any(|at| comparison.proxies[at].latest.namespace == "front");
            assert_eq!(reaches_web, expected.is_some(), "{edited}");
        }
    }
}

#[test]
fn an_edit_that_changes_no_proxy_is_named() {
    let comparison = after_replacing("priority: 7", "priority: 8");
    assert!(!comparison.differs());
    assert_eq!(comparison.untraced.iter().map(|cause| cause.line).collect::<Vec<_>>(), [line_of("priority: 7")]);
}

#[test]
fn a_resource_that_is_not_modelled_is_named_if_its_file_changes() {
    let with = |size| {
        format!(
            "{MESH}---\n{{apiVersion: networking.istio.io/v1, kind: NextYear, metadata: {{name: a}}, spec: {{size: {size}}}}}"
        )
    };
    let left_out =
        |size| compare(&load(&with(1), "istio-1.30").unwrap(), &load(&with(size), "istio-1.30").unwrap()).left_out;
    assert_eq!(left_out(1).len(), 0);
    assert_eq!(Vec::from_iter(left_out(2).iter().map(|finding| finding.message.contains("NextYear"))), [true]);
}

#[test]
fn between_dialects_the_control_planes_own_changes_are_kept_apart() {
    let comparison = compare(&load(MESH, "istio-1.27").unwrap(), &load(MESH, "istio-1.30").unwrap());
    let (users, generated): (Vec<_>, Vec<_>) = changes(&comparison).partition(|change| change.by == Author::User);
    assert!(users.iter().all(|change| change.what.name().contains("shop.throttle")), "{users:?}");
    assert!(users.iter().any(|change| matches!(change.what, What::Renamed { .. })));
    assert!(generated.iter().any(|change| change.what.path().is_some_and(|path| path.ends_with("/config/name"))));
}

/// The pointers of the mesh's fields, as `/<document>/…`.
fn pointers(value: &Value, pointer: String, found: &mut Vec<String>) {
    let children: Vec<_> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, inner)| (chainproof_source::pointer_step(key), inner)).collect()
        }
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    for (step, child) in children {
        found.push(format!("{pointer}/{step}"));
        pointers(child, format!("{pointer}/{step}"), found);
    }
}

#[derive(Clone, Copy, Debug)]
enum Way {
    /// Gives it the value that its like has elsewhere.
    Borrow,
    /// Gives it a nearby value, or removes it if there is none.
    Nudge,
    Remove,
}

/// Edits one field, item or document.
fn edit(mesh: &mut Value, target: prop::sample::Index, source: prop::sample::Index, way: Way) {
    let mut all = Vec::new();
    pointers(mesh, String::new(), &mut all);
    all.retain(|pointer| !["/kind", "/apiVersion", "/metadata"].iter().any(|fixed| pointer.ends_with(fixed)));
    let target = target.get(&all);
    let (parent, step) = target.rsplit_once('/').unwrap();
    // Secrets are learnt for the whole process, so a document that lands in a plugin's config would be hidden in other tests.
    let field = |pointer: &str| pointer.rsplit('/').find(|step| step.parse::<usize>().is_err()).map(str::to_owned);
    let is_alike = |other: &&String| other.ends_with(&format!("/{step}")) && field(other) == field(target);
    let alike: Vec<_> = all.iter().filter(is_alike).collect();
    let borrowed = mesh.pointer(alike[source.index(alike.len())]).unwrap().clone();
    match (way, mesh.pointer_mut(target).unwrap()) {
        (Way::Borrow, value) => *value = borrowed,
        (Way::Nudge, Value::String(text)) => text.push('x'),
        (Way::Nudge, Value::Bool(flag)) => *flag = !*flag,
        (Way::Nudge, Value::Number(number)) => *number = (number.as_u64().unwrap() + 1).into(),
        (Way::Nudge, Value::Array(items)) => items.reverse(),
        _ => match mesh.pointer_mut(parent).unwrap() {
            Value::Array(items) => drop(items.remove(step.parse().unwrap())),
            fields => drop(take(fields, &step.replace("~1", "/"))),
        },
    }
}

/// What `render` prints for a proxy, with the lists whose order Envoy ignores sorted.
fn rendered(mesh: &Mesh, proxy: &Proxy) -> Value {
    let mut config = chainproof_planner::plan(mesh, proxy, Default::default()).unwrap().config.to_json();
    config.sort_all_objects();
    items_mut(&mut config, "endpoints").sort_by_cached_key(Value::to_string);
    walk_mut(&mut config, &mut |message| {
        for list in ["listeners", "filter_chains", "clusters", "virtual_hosts", "extension_configs"] {
            items_mut(message, list).sort_by_cached_key(Value::to_string);
        }
    });
    config
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn after_one_edit_the_sides_differ_exactly_when_some_rendered_config_does(target: prop::sample::Index, source: prop::sample::Index, way in prop::sample::select(&[Way::Borrow, Way::Nudge, Way::Remove][..])) {
        let documents = chainproof_source::parse(&SourceFile::new("mesh.yaml", MESH)).unwrap();
        let mut edited: Value = documents.iter().map(|document| document.value().clone()).collect();
        edit(&mut edited, target, source, way);
        let old = load(MESH, "istio-1.30").unwrap();
        let new = load(&edited.to_string(), "istio-1.30");
        prop_assume!(new.is_ok());
        let new = new.unwrap();
        let comparison = compare(&old, &new);

        // A sidecar's config holds both directions, so each is rendered once.
        let whole_proxies = comparison.proxies.iter().filter(|pair| pair.latest.role != Role::SidecarOutbound);
        let mut differ = whole_proxies.map(|pair| pair.both().is_none_or(|proxies| rendered(&old.mesh, proxies.old) != rendered(&new.mesh, proxies.new)));
        let edits: Vec<_> = Edits::between(&old.mesh, &new.mesh).all.iter().map(|edit| edit.latest.document().value().to_string()).collect();
        prop_assert_eq!(comparison.differs(), differ.any(|differs| differs), "after the edit to {:?}", edits);

        // A large mesh is planned in parts, which must find the same.
        let in_parts = compare_within(&old, &new, 0);
        prop_assert_eq!(in_parts.changed(), comparison.changed(), "after the edit to {:?}", edits);
        if in_parts.abridged.is_empty() {
            let [whole, parts] = [&comparison, &in_parts].map(|each| changes(each).map(|change| &change.what).collect::<HashSet<_>>());
            prop_assert_eq!(whole, parts, "after the edit to {:?}", edits);
        }
    }
}
