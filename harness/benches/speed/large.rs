//! The large mesh: 5,000 workloads in 250 namespaces, and a gateway with 2,000 TLS hosts.

use std::fs;
use std::path::Path;
use std::time::Instant;

/// The binary's allocator, so that parsing here takes as long as it does there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const NAMESPACES: usize = 250;
const WORKLOADS_IN_EACH: usize = 20;
const ROOT: &str = "istio-system";
const ISTIO: &str = "networking.istio.io/v1";
const SECURITY: &str = "security.istio.io/v1";

fn resource(version: &str, kind: &str, namespace: &str, name: &str, spec: &str) -> String {
    let spec = spec.replace('\n', "\n  ");
    format!(
        "---\napiVersion: {version}\nkind: {kind}\nmetadata:\n  name: {name}\n  namespace: {namespace}\nspec:\n  {spec}\n"
    )
}

fn plugin(namespace: &str, name: &str, more: &str) -> String {
    let spec = format!("url: oci://registry.example.com/{name}:1\n{more}");
    resource("extensions.istio.io/v1alpha1", "WasmPlugin", namespace, name, &spec)
}

fn lua_filter(namespace: &str, name: &str, context: &str, more: &str) -> String {
    let spec = format!(
        "{more}
configPatches:
- applyTo: HTTP_FILTER
  match:
    context: {context}
    listener:
      filterChain:
        filter:
          name: envoy.filters.network.http_connection_manager
          subFilter:
            name: envoy.filters.http.router
  patch:
    operation: INSERT_BEFORE
    value:
      name: {name}
      typed_config:
        '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
        default_source_code:
          inline_string: function envoy_on_request(handle) end"
    );
    resource("networking.istio.io/v1alpha3", "EnvoyFilter", namespace, name, &spec)
}

fn deployment(namespace: &str, name: &str, label: &str, container: &str) -> String {
    let spec = format!(
        "selector:
  matchLabels:
    {label}
template:
  metadata:
    labels:
      {label}
  spec:
    containers:
    - name: {container}
      image: registry.example.com/{name}:1
      ports:
      - containerPort: 8080"
    );
    resource("apps/v1", "Deployment", namespace, name, &spec)
}

/// A Deployment and its Service. Every second has a policy of its own, and every tenth a plugin, a patch or subsets.
fn workload(namespace: &str, number: usize) -> String {
    let name = format!("app-{number}");
    let label = format!("app: {name}");
    let second_port = ["", "\n- name: grpc\n  port: 9090", "\n- name: tcp\n  port: 5432", ""][number % 4];
    let service = format!("selector:\n  {label}\nports:\n- name: http\n  port: 80\n  targetPort: 8080{second_port}");
    let mut yaml = deployment(namespace, &name, &label, "app") + &resource("v1", "Service", namespace, &name, &service);
    let selector = format!("selector:\n  matchLabels:\n    {label}");
    if number.is_multiple_of(2) {
        let source = format!("- from:\n  - source:\n      namespaces: [{namespace}, {ROOT}]");
        let rules = format!("{selector}\nrules:\n{source}\n  to:\n  - operation:\n      paths: [/{name}/*]");
        yaml += &resource(SECURITY, "AuthorizationPolicy", namespace, &name, &rules);
    }
    let own = format!("workloadSelector:\n  labels:\n    {label}");
    yaml + &match number % 10 {
        1 => plugin(namespace, &name, &format!("phase: AUTHZ\n{selector}")),
        3 => lua_filter(namespace, &name, "SIDECAR_INBOUND", &own),
        5 => lua_filter(namespace, &name, "SIDECAR_OUTBOUND", &own),
        7 => resource(ISTIO, "DestinationRule", namespace, &name, &format!("host: {name}\nsubsets:\n- name: v1")),
        _ => String::new(),
    }
}

/// The first `tls_hosts` workloads are public.
fn namespace(index: usize, tls_hosts: usize) -> String {
    let namespace = format!("team-{index}");
    let labels = "  labels:\n    istio-injection: enabled";
    let mut yaml = format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {namespace}\n{labels}\n");
    yaml += &resource(SECURITY, "PeerAuthentication", &namespace, "default", "mtls:\n  mode: STRICT");
    for number in index * WORKLOADS_IN_EACH..(index + 1) * WORKLOADS_IN_EACH {
        yaml += &workload(&namespace, number);
        if number < tls_hosts {
            let route =
                format!("http:\n- route:\n  - destination:\n      host: app-{number}\n      port:\n        number: 80");
            let spec = format!("hosts: [app-{number}.example.com]\ngateways: [{ROOT}/edge]\n{route}");
            yaml += &resource(ISTIO, "VirtualService", &namespace, &format!("app-{number}"), &spec);
        }
    }
    yaml
}

/// The gateway, and what holds for the whole mesh.
fn root(tls_hosts: usize) -> String {
    let label = "istio: ingressgateway";
    let server = |number| {
        let port = format!("- port:\n    number: 8443\n    name: https-{number}\n    protocol: HTTPS");
        format!(
            "\n{port}\n  hosts: [app-{number}.example.com]\n  tls:\n    mode: SIMPLE\n    credentialName: app-{number}"
        )
    };
    let servers: String = (0..tls_hosts).map(server).collect();
    [
        deployment(ROOT, "edge", label, "istio-proxy"),
        resource(ISTIO, "Gateway", ROOT, "edge", &format!("selector:\n  {label}\nservers:{servers}")),
        plugin(ROOT, "sign-in", &format!("phase: AUTHN\nselector:\n  matchLabels:\n    {label}")),
        plugin(ROOT, "metrics", "phase: STATS"),
        lua_filter(ROOT, "audit", "ANY", "priority: 10"),
    ]
    .concat()
}

/// Two workloads in five are public.
fn files(namespaces: usize) -> Vec<String> {
    let tls_hosts = namespaces * WORKLOADS_IN_EACH * 2 / 5;
    (0..namespaces).map(|index| namespace(index, tls_hosts)).chain([root(tls_hosts)]).collect()
}

/// Writes `WORKLOADS.yaml`, a smaller mesh of the same kind.
pub fn write_part(folder: &Path, workloads: usize) {
    fs::write(folder.join(format!("{workloads}.yaml")), files(workloads / WORKLOADS_IN_EACH).join("---\n")).unwrap();
}

/// Writes `sidecar.yaml`, and `WORKLOADS-rules.yaml` with a DestinationRule for each Service that has none.
pub fn write_additions(folder: &Path, workloads: usize) {
    let sidecar = resource(ISTIO, "Sidecar", ROOT, "default", "egress:\n- hosts: [./*]");
    fs::write(folder.join("sidecar.yaml"), sidecar).unwrap();
    let rule = |number| {
        let spec = format!("host: app-{number}\ntrafficPolicy:\n  loadBalancer:\n    simple: RANDOM");
        resource(
            ISTIO,
            "DestinationRule",
            &format!("team-{}", number / WORKLOADS_IN_EACH),
            &format!("app-{number}"),
            &spec,
        )
    };
    let rules: String = (0..workloads).filter(|number| number % 10 != 7).map(rule).collect();
    fs::write(folder.join(format!("{workloads}-rules.yaml")), rules).unwrap();
}

/// Writes `large/`, and two copies with one line changed: for one workload, and for every proxy.
pub fn write(folder: &Path) {
    let files = files(NAMESPACES);
    for (name, from, to) in
        [("large", "", ""), ("large-one", "[/app-42/*]", "[/*]"), ("large-all", "metrics:1", "metrics:2")]
    {
        fs::create_dir(folder.join(name)).unwrap();
        for (index, text) in files.iter().enumerate() {
            fs::write(folder.join(format!("{name}/{index}.yaml")), text.replace(from, to)).unwrap();
        }
    }
}

/// The seconds that one thread takes to read and parse `large/`, with the command's own parser.
pub fn parse(folder: &Path) -> f64 {
    let started = Instant::now();
    let files = fs::read_dir(folder.join("large")).unwrap().map(|entry| entry.unwrap().path());
    let parsed: Vec<_> =
        files.map(|path| chainproof_source::parse(&chainproof_source::read(&path).unwrap()).unwrap()).collect();
    let seconds = started.elapsed().as_secs_f64();
    assert!(parsed.iter().flatten().count() > 3 * NAMESPACES * WORKLOADS_IN_EACH);
    seconds
}
