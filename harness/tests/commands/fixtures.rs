//! Small manifests and scenarios, and readers for the JSON that comes back.

use serde_json::{Value, json};

use crate::support::{Done, Folder};

pub const HCM: &str = "envoy.filters.network.http_connection_manager";
pub const ROUTER: &str = "envoy.filters.http.router";
pub const LUA: &str = "type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua";

/// A WasmPlugin in the root namespace. `spec` is the inside of a flow mapping.
pub fn plugin(name: &str, spec: &str) -> String {
    let url = if spec.contains("url:") { "" } else { "url: 'oci://127.0.0.1:1/module:1', " };
    format!(
        "---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {{name: {name}, namespace: istio-system}}
spec: {{{url}{spec}}}
"
    )
}

/// `auth` runs before `quota`.
pub fn two_plugins() -> String {
    plugin("auth", "phase: AUTHN, priority: 20") + &plugin("quota", "phase: AUTHN, priority: 10")
}

/// An EnvoyFilter in the root namespace, with one line for each patch. Its priority keeps the analyzer quiet (A1).
pub fn envoy_filter(name: &str, patches: &[&str]) -> String {
    let patches: String = patches.iter().map(|patch| format!("    - {patch}\n")).collect();
    format!(
        "---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {{name: {name}, namespace: istio-system}}
spec:
  priority: 1
  configPatches:
{patches}"
    )
}

/// A patch that puts an idle Lua filter on gateways.
pub fn insert(name: &str, operation: &str, anchor: &str) -> String {
    let mut matches = json!({"context": "GATEWAY"});
    if !anchor.is_empty() {
        matches["listener"] = json!({"filterChain": {"filter": {"name": HCM, "subFilter": {"name": anchor}}}});
    }
    let value = json!({"name": name, "typed_config": {"@type": LUA}});
    json!({"applyTo": "HTTP_FILTER", "match": matches, "patch": {"operation": operation, "value": value}}).to_string()
}

/// A gateway whose Service maps port 80 to 8080.
pub const GATEWAY: &str = "---
apiVersion: v1
kind: Service
metadata: {name: edge, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ['*']}]
";

/// A scenario for an Istio 1.27 gateway, on `mesh.yaml` in the folder above it. `rest` starts on line 5.
pub fn scenario(rest: &str) -> String {
    format!(
        "description: a test
dialects: [istio-1.27]
proxy: {{role: gateway, namespace: istio-system, port: 8080}}
resources: [../mesh.yaml]
{rest}
"
    )
}

pub const IN_ORDER: &str = "requests: [{expect: {status: 200, order: [auth, quota]}}]";
pub const REVERSED: &str = "requests: [{expect: {status: 200, order: [quota, auth]}}]";

/// A folder with these manifests in `mesh.yaml`.
pub fn mesh(manifests: &str) -> Folder {
    let folder = Folder::new();
    folder.write("mesh.yaml", manifests);
    folder
}

/// The two plugins, and a scenario that has no golden because it is outside `scenarios/`.
pub fn check(rest: &str) -> Folder {
    let folder = mesh(&two_plugins());
    folder.write("checks/order.yaml", scenario(rest));
    folder
}

/// The name that Istio 1.27 and Higress give a plugin's filter (W1).
pub fn wasm_name(name: &str) -> String {
    format!("extensions.istio.io/wasmplugin/istio-system.{name}")
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// One string field of each item.
#[track_caller]
pub fn column<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    list(items).iter().map(|item| text(&item[field])).collect()
}

#[track_caller]
pub fn find<'a>(items: &'a Value, field: &str, wanted: &str) -> &'a Value {
    let found = list(items).iter().find(|item| item[field] == wanted);
    found.unwrap_or_else(|| panic!("no {field} `{wanted}` in {items:#}"))
}

/// The filters or names among `wanted`, by their last word, in the order of the list.
pub fn order_of<'a>(filters: &Value, wanted: &[&'a str]) -> Vec<&'a str> {
    let names = list(filters).iter().map(|filter| text(filter.get("name").unwrap_or(filter)));
    let words = names.map(|name| name.trim_end_matches("~istio-translated-wasmplugin").rsplit('.').next().unwrap());
    words.filter_map(|word| wanted.iter().find(|name| **name == word).copied()).collect()
}

/// The number of the first line that holds `needle`.
#[track_caller]
pub fn line_of(text: &str, needle: &str) -> usize {
    text.lines().position(|line| line.contains(needle)).unwrap_or_else(|| panic!("no `{needle}` in\n{text}")) + 1
}

impl Done {
    /// On neither output.
    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "`{text}` is in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}
