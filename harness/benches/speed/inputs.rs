//! Generates the benchmark's scenarios and manifests.

use std::fs;
use std::path::Path;

const ISTIO: &str = "apiVersion: networking.istio.io/v1";
const PHASES: [&str; 3] = ["AUTHN", "AUTHZ", "STATS"];

fn plugin(name: &str, namespace: &str, phase: &str, more: &str) -> String {
    format!(
        "apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {{name: {name}, namespace: {namespace}}}
spec: {{url: 'oci://registry.example.com/{name}:1', phase: {phase}, {more}}}
"
    )
}

fn envoy_filter(name: &str, namespace: &str, placement: &str, context: &str, operation: &str, config: &str) -> String {
    format!(
        "{ISTIO}alpha3
kind: EnvoyFilter
metadata: {{name: {name}, namespace: {namespace}}}
spec:
  {placement}
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context}
      patch:
        operation: {operation}
        value:
          name: {name}
          typed_config: {{'@type': type.googleapis.com/envoy.extensions.filters.http.{config}}}
"
    )
}

/// Three plugins and three Golang filters, mixed. Names, priorities and the order differ from one number to the next.
fn mixed(number: usize) -> (Vec<String>, Vec<String>) {
    let (mut resources, mut order) = (Vec::new(), Vec::new());
    for (index, phase) in PHASES.into_iter().enumerate() {
        let (wasm, golang) = (format!("plugin-{number}-{index}"), format!("filter-{number}-{index}"));
        let is_plugin_first = number >> index & 1 == 0;
        let placement =
            format!("wasmPhase: {phase}\n  wasmPriority: {}", if is_plugin_first { number } else { number + 2 });
        resources.push(plugin(&wasm, "higress-system", phase, &format!("priority: {}", number + 1)));
        let config =
            format!("golang.v3alpha.Config, library_id: {golang}, library_path: {golang}.so, plugin_name: {golang}");
        resources.push(envoy_filter(&golang, "higress-system", &placement, "{context: GATEWAY}", "ADD", &config));
        order.extend(if is_plugin_first { [wasm, golang] } else { [golang, wasm] });
    }
    (resources, order)
}

fn scenario(number: usize) -> String {
    let (resources, order) = mixed(number);
    let resources: String =
        resources.iter().map(|resource| format!("  - {}\n", resource.trim_end().replace('\n', "\n    "))).collect();
    let proxy = "proxy: {role: gateway, namespace: higress-system, port: 8080}";
    format!("{proxy}\nresources:\n{resources}requests:\n  - expect: {{status: 200, order: [{}]}}\n", order.join(", "))
}

/// Twenty resources: a gateway and three services, each with its filters, and routes and policies.
fn namespace(number: usize) -> Vec<String> {
    let namespace = format!("team-{number}");
    let head = |version: &str, kind: &str, name: &str| {
        format!("{version}\nkind: {kind}\nmetadata: {{name: {name}, namespace: {namespace}}}\nspec:")
    };
    let anchor = "listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}}}";
    let server = format!("{{port: {{number: 8080, name: http, protocol: HTTP}}, hosts: [{namespace}.example.com]}}");
    let mut resources = vec![
        format!("{} {{selector: {{app: edge-{number}}}, servers: [{server}]}}\n", head(ISTIO, "Gateway", "edge")),
        format!(
            "{} {{hosts: ['*'], gateways: [edge], http: [{{route: [{{destination: {{host: cart}}}}]}}]}}\n",
            head(ISTIO, "VirtualService", "edge")
        ),
        format!("{} {{host: cart, subsets: [{{name: v1}}]}}\n", head(ISTIO, "DestinationRule", "cart")),
        format!(
            "{} {{rules: [{{to: [{{operation: {{methods: [GET]}}}}]}}]}}\n",
            head("apiVersion: security.istio.io/v1", "AuthorizationPolicy", "read")
        ),
        format!(
            "{} {{mtls: {{mode: STRICT}}}}\n",
            head("apiVersion: security.istio.io/v1", "PeerAuthentication", "default")
        ),
    ];
    for (app, context) in
        [("cart", "SIDECAR_INBOUND"), ("search", "SIDECAR_OUTBOUND"), (&format!("edge-{number}"), "GATEWAY")]
    {
        resources.push(format!(
            "{} {{selector: {{app: {app}}}, ports: [{{name: http, port: 80, targetPort: 8080}}]}}\n",
            head("apiVersion: v1", "Service", app)
        ));
        for index in 0..2 {
            resources.push(plugin(
                &format!("{app}-{index}"),
                &namespace,
                "AUTHN",
                &format!("selector: {{matchLabels: {{app: {app}}}}}"),
            ));
            let (placement, matches) =
                (format!("workloadSelector: {{labels: {{app: {app}}}}}"), format!("{{context: {context}, {anchor}}}"));
            resources.push(envoy_filter(
                &format!("{app}-{index}"),
                &namespace,
                &placement,
                &matches,
                "INSERT_BEFORE",
                "lua.v3.Lua",
            ));
        }
    }
    resources
}

pub fn write_all(folder: &Path) {
    for count in [200, 2000] {
        fs::create_dir(folder.join(count.to_string())).unwrap();
        (0..count)
            .for_each(|number| fs::write(folder.join(format!("{count}/{number}.yaml")), scenario(number)).unwrap());
    }
    fs::write(folder.join("few.yaml"), mixed(0).0.join("---\n")).unwrap();
    for count in [50, 500] {
        let resources: Vec<_> = (0..count).flat_map(namespace).collect();
        assert_eq!(resources.len(), 20 * count);
        fs::write(folder.join(format!("mesh-{count}.yaml")), resources.join("---\n")).unwrap();
    }
}
