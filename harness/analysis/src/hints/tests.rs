use chainproof_mesh::inventory::{self, Hints};
use chainproof_mesh::testing::{inputs, resource};
use chainproof_mesh::{LoadOptions, Role};
use chainproof_planner::config::Connection;
use chainproof_resources::dialect::{ControlPlane, Dialect};

use super::*;

const AUTH: &str = "extensions.istio.io/wasmplugin/higress-system.auth";

fn auth(spec: &str) -> String {
    resource("WasmPlugin", "higress-system/auth", &format!("url: 'oci://example.com/auth', {spec}"))
}

/// An EnvoyFilter that ADDs the filter `guard`.
fn guard(spec: &str, patch: &str) -> String {
    let lua = "typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}";
    let patch = format!("{{applyTo: HTTP_FILTER, patch: {{operation: ADD, value: {{name: guard, {lua}}}}}, {patch}}}");
    resource("EnvoyFilter", "higress-system/guard", &format!("configPatches: [{patch}], {spec}"))
}

/// Each expected text is a part of one hint's `<message>. <help>`, and there is no other hint.
#[track_caller]
fn check(yaml: &str, ask: impl Fn(&Diagnosis) -> Vec<Hint>, expected: &[&str]) {
    let inputs = inputs(yaml);
    let load = LoadOptions::new(ControlPlane::new(Dialect::named("higress-2.2").unwrap()));
    let mesh = Mesh::load(&inputs, &load).unwrap();
    let gateway = Hints {
        role: Some(Role::Gateway),
        namespace: Some("higress-system".to_owned()),
        labels: Some([("app".to_owned(), "higress-gateway".to_owned())].into()),
        ..Hints::default()
    };
    let proxy = &inventory::infer(&mesh, &gateway);
    let replanner = Replanner { load: &load, proxy, connection: &Connection::default() };
    let hints = ask(&Diagnosis::new(&inputs, &mesh, replanner).unwrap());
    let said =
        hints.into_iter().map(|hint| format!("{}. {}", hint.message, hint.help.unwrap_or_default())).collect_vec();
    let is_met = said.len() == expected.len() && said.iter().zip(expected).all(|(said, text)| said.contains(text));
    assert!(is_met, "{yaml}\ngives {said:#?}");
}

#[test]
fn a_priority_is_a_slip_only_if_moving_it_gives_the_order() {
    let plugin = auth("phase: AUTHN, priority: 300");
    for (yaml, expected) in [
        (plugin.clone() + &guard("wasmPhase: AUTHN, priority: 400", ""), "write `wasmPriority: 400`"),
        (plugin.clone() + &guard("wasmPhase: AUTHN, wasm_priority: 400", ""), "write `wasmPriority: 400`"),
        (plugin.clone() + &guard("wasmPhase: AUTHN", "wasmPriority: 400"), "`spec.configPatches.0.wasmPriority`"),
        (plugin.clone() + &guard("wasmPhase: AUTHN, priority: 1", ""), "set spec.wasmPriority to 301"),
        (plugin + &guard("wasmPhase: AUTHZ, wasmPriority: 400", ""), "the phase counts before any priority"),
    ] {
        check(&yaml, |it| it.reversed(["guard", AUTH], &["guard", AUTH]), &[expected]);
    }
    let yaml = auth("phase: AUTHN, wasmPriority: 300") + &guard("wasmPhase: AUTHN, wasmPriority: 200", "");
    check(&yaml, |it| it.reversed([AUTH, "guard"], &[AUTH, "guard"]), &["write `priority: 300`"]);
}

#[test]
fn a_filter_behind_the_router_is_traced_to_its_phase() {
    for (spec, expected) in [
        ("phase: AUTHN, priority: 400", &["write `wasmPhase: AUTHN`", "write `wasmPriority: 400`"][..]),
        ("phase: AUTHN, wasmPriority: 400, priority: 1", &["write `wasmPhase: AUTHN`"]),
        ("phase: AUTHN, wasmPriority: 200", &["write `wasmPhase: AUTHN`"]),
        ("wasmPhase: UNSPECIFIED_PHASE", &["takes no slot"]),
        ("", &["lands behind router"]),
    ] {
        let yaml = auth("phase: AUTHN, priority: 300") + &guard(spec, "");
        check(&yaml, |it| it.unserved(&["guard", AUTH]), expected);
    }
}

#[test]
fn a_missing_filter_is_traced_to_what_kept_it_out() {
    let phased = |more: &str, patch: &str| guard(&format!("wasmPhase: AUTHN, {more}"), patch);
    let on_guard = "{name: envoy.filters.network.http_connection_manager, subFilter: {name: guard}}";
    let removal = format!(
        "configPatches: [{{applyTo: HTTP_FILTER, match: {{listener: {{filterChain: {{filter: {on_guard}}}}}}}, \
        patch: {{operation: REMOVE}}}}]"
    );
    let removal = resource("EnvoyFilter", "higress-system/undo", &removal);
    let bystander = auth("priorty: 1");
    for (yaml, expected) in [
        (phased("", "match: {context: SIDECAR_INBOUND}"), "write `context: GATEWAY`"),
        (phased("", "").replace("higress-system", "shop"), "move it to higress-system"),
        (phased("workloadSelector: {labels: {app: gateway}}", ""), "write `app: higress-gateway`"),
        (phased("", "match: {proxy: {proxyVersion: '^9'}}"), "`proxy.proxyVersion` is ^9"),
        (phased("", "").replace("lua.v3.Lua", "golang.v3.Config"), "golang.v3alpha.Config"),
        (phased("", "") + &removal, "undo, patch 1 takes guard out"),
    ] {
        check(&(yaml + &bystander), |it| it.missing("guard"), &[expected]);
    }
    check(&auth("match: [{mode: SERVER}]"), |it| it.missing(AUTH), &["a gateway counts as a CLIENT"]);
}

#[test]
fn a_resource_is_not_idle_if_another_workload_takes_it() {
    let astray = guard("wasmPhase: AUTHN", "").replace("higress-system", "shop");
    let pod = "---\n{apiVersion: v1, kind: Pod, metadata: {name: edge, namespace: shop}, \
        spec: {containers: [{name: istio-proxy, args: [proxy, router]}]}}\n";
    check(&(astray.clone() + &auth("")), |it| it.idle_resources(), &["it is in the namespace shop"]);
    check(&(astray + pod), |it| it.idle_resources(), &[]);
}
