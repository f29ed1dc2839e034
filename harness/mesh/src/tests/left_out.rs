use chainproof_resources::Inputs;
use chainproof_resources::dialect::{ControlPlane, Dialect, Switch};
use chainproof_resources::finding::Code;

use crate::{LoadOptions, Mesh};

fn load(yaml: &str) -> Mesh {
    let mut inputs = Inputs::default();
    let documents = chainproof_source::parse(&chainproof_source::SourceFile::new("test", yaml)).unwrap();
    for document in documents {
        inputs.add(document).unwrap();
    }
    Mesh::load(&inputs, &LoadOptions::new(ControlPlane::new(Dialect::named("istio-1.30").unwrap()))).unwrap()
}

/// Exactly the lines marked `# here` must be reported, and as not modelled.
#[track_caller]
fn assert_left_out(yaml: &str) {
    let marked: Vec<_> = (1..).zip(yaml.lines()).filter(|(_, line)| line.contains("# here")).map(|(n, _)| n).collect();
    let mut findings = load(yaml).findings;
    chainproof_resources::finding::tidy(&mut findings);
    assert!(findings.iter().all(|finding| finding.code == Code::NotModelled), "{findings:#?}");
    assert_eq!(findings.iter().map(|finding| finding.at.line).collect::<Vec<_>>(), marked, "{findings:#?}");
}

#[test]
fn a_field_that_no_reader_has_is_reported_unless_it_is_harmless() {
    assert_left_out(
        "
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: a}
spec:
  host: a
  subsets: [{name: v1, labels: {version: v1}}]
  trafficPolicy:
    outlierDetection: {consecutive5xxErrors: 3}
    loadBalancer:
      consistentHash:
        ringHash: {minimumRingSize: 8}
        httpCookie: {name: sticky, ttl: 1h}
    tunnel: {targetHost: b, targetPort: 1} # here
",
    );
}

#[test]
fn a_kind_of_the_meshs_groups_is_reported_unless_it_holds_only_what_is_harmless() {
    assert_left_out(
        "
{apiVersion: networking.istio.io/v2, kind: NextYear, metadata: {name: a}} # here
---
{apiVersion: gateway.networking.x-k8s.io/v1alpha1, kind: XMesh, metadata: {name: a}} # here
---
{apiVersion: networking.istio.io/v1beta1, kind: ProxyConfig, metadata: {name: a}, spec: {concurrency: 2}}
---
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 1}], ipFamilies: [IPv6]}} # here
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}}
---
{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, resources: [a.yaml]}
---
{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, namespace: shop} # here
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {values: {meshConfig: {trustDomain: a}}}} # here
",
    );
}

#[test]
fn an_annotation_for_istio_is_reported_unless_it_is_listed() {
    assert_left_out(
        "
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, annotations: {example.com/owner: me}}
spec:
  template:
    metadata:
      labels:
        service.istio.io/canonical-name: a
        istio.io/next-year: a # here
      annotations:
        sidecar.istio.io/proxyCPULimit: 100m
        sidecar.istio.io/nextYear: a # here
        proxy.istio.io/config: '{concurrency: 2, runtimeValues: {a: b}}' # here
    spec:
      containers:
        - name: istio-proxy
          env:
            - {name: ISTIO_META_TEAM, value: blue}
            - {name: ISTIO_META_GENERATOR, value: grpc} # here
",
    );
}

#[test]
fn a_mesh_setting_is_reported_at_its_own_line() {
    assert_left_out(
        "
apiVersion: v1
kind: ConfigMap
metadata: {name: istio}
data:
  mesh: |-
    accessLogFile: /dev/stdout
    nextYear: true # here
    defaultConfig:
      discoveryAddress: istiod:15012
      runtimeValues: {a: b} # here
      gatewayTopology:
        numTrustedProxies: 1
        nextYear: 1 # here
    extensionProviders:
      - {name: traces, zipkin: {service: a, port: 1}}
      - {name: old, lightstep: {service: a, port: 1}} # here
      - {name: keyed, zipkin: {service: a, port: 1, headers: [{name: key, envName: KEY}]}} # here
",
    );
}

#[test]
fn an_istio_operator_gives_settings_and_switches_over_the_charts() {
    let operator = "
apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
spec:
  profile: default
  meshConfig: {trustDomain: corp}
  components: {pilot: {k8s: {replicaCount: 2, env: [{name: PILOT_ENABLE_MYSQL_FILTER, value: 'true'}]}}}
  values:
    meshConfig: {trustDomain: lost, trustDomainAliases: [old]}
    global:
      istioNamespace: mesh
      proxy: {clusterDomain: corp.local, excludeInboundPorts: '9000'} # here
    pilot:
      env: {PILOT_NEXT_YEAR: true} # here
";
    assert_left_out(operator);
    let mesh = load(operator);
    assert_eq!(mesh.config.trust_domains().collect::<Vec<_>>(), ["corp", "old"]);
    assert_eq!(
        (mesh.root_namespace.as_str(), &mesh.config.default_providers.metrics[..]),
        ("mesh", &["prometheus".to_owned()][..])
    );
    assert!(mesh.control_plane.is_on(Switch::MysqlFilter));
}

#[test]
fn an_istio_operator_s_profile_and_values_set_the_sampling_of_traces() {
    for (spec, expected) in [
        ("profile: default", None),
        ("profile: demo", Some(100.0)),
        ("profile: demo, values: {pilot: {traceSampling: 5}}", Some(5.0)),
        ("values: {pilot: {traceSampling: 5, env: {PILOT_TRACE_SAMPLING: '0.5'}}}", Some(0.5)),
    ] {
        let mesh = load(&format!("apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: {{{spec}}}"));
        assert_eq!(mesh.config.trace_sampling, expected, "{spec}");
    }
}
