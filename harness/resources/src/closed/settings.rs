//! Mesh and proxy settings.

use chainproof_source::pointer::{self, is_within};
use serde_json::Value;

/// Mesh settings for certificates, timers and the choice of an endpoint.
const HARMLESS_IN_MESH: &str = "enablePrometheusMerge serviceSettings serviceScopeConfigs ca \
    caCertificates certificates verifyCertificateAtClient ingressClass ingressService ingressSelector \
    ingressControllerMode configSources";

/// What istiod does not read of a provider.
const HARMLESS_IN_PROVIDERS: [&str; 3] = ["opencensus", "stackdriver", "skywalking/accessToken"];

const MODELLED_IN_PROXY: &str = "gatewayTopology/numTrustedProxies gatewayTopology/forwardClientCertDetails \
    gatewayTopology/proxyProtocol proxyHeaders connectionSettings serviceCluster tracingServiceName tracing/sampling \
    tracing/customTags tracing/custom_tags tracing/maxPathTagLength tracing/max_path_tag_length \
    tracing/enableIstioTags disableAlpnH2";

/// Proxy settings for its process, its statistics, its bootstrap's tracer and its way to the control plane.
const HARMLESS_IN_PROXY: &str = "discoveryAddress controlPlaneAuthPolicy meshId configPath binaryPath concurrency \
    image drainDuration terminationDrainDuration parentShutdownDuration holdApplicationUntilProxyStarts \
    proxyAdminPort statusPort readinessProbe statNameLength extraStatTags proxyStatsMatcher statsCompression \
    statsdUdpAddress envoyMetricsService envoyAccessLogService zipkinAddress caCertificatesPem privateKeyProvider \
    fileFlushInterval fileFlushMinSizeKb tracing/zipkin tracing/datadog tracing/lightstep tracing/stackdriver \
    tracing/openCensusAgent tracing/tlsSettings";

const UNMODELLED_METADATA: &str = "GENERATOR HTTP_PROXY_PORT REQUESTED_NETWORK_VIEW DNS_AUTO_ALLOCATE";

/// The parts of `value` that are not at or below one of the paths in `known`. `at` is the pointer of `value`.
pub fn unlisted(value: &Value, at: &str, known: &str) -> Vec<String> {
    fn collect(value: &Value, path: &str, known: &str, found: &mut Vec<String>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            let path = format!("{path}/{}", pointer::escape(key));
            match known.split_whitespace().find(|listed| is_within(listed, &path[1..])) {
                Some(listed) if listed == &path[1..] => {}
                Some(_) => collect(inner, &path, known, found),
                None if inner.as_object().is_some_and(|map| map.is_empty()) => {}
                None => found.push(path),
            }
        }
    }
    let mut found = Vec::new();
    collect(value, "", known, &mut found);
    found.into_iter().map(|path| format!("{at}{path}")).collect()
}

/// Of the pointers that the mesh config's type lacks, those that could change an answer.
pub fn unread_mesh_settings(settings: &Value, unread: Vec<String>) -> Vec<String> {
    let is_harmless = |pointer: &str| match pointer.strip_prefix("/extensionProviders/") {
        Some(rest) => rest.split_once('/').is_some_and(|(_, setting)| HARMLESS_IN_PROVIDERS.contains(&setting)),
        None => HARMLESS_IN_MESH.split_whitespace().any(|listed| is_within(&pointer[1..], listed)),
    };
    let own = unread.into_iter().filter(|pointer| !is_within(pointer, "/defaultConfig") && !is_harmless(pointer));
    own.chain(unread_proxy_settings(&settings["defaultConfig"], "/defaultConfig")).collect()
}

/// Whether it is node metadata that istiod acts on and the planner does not. Patches can match any (IN3).
pub fn is_unmodelled_variable(name: &str) -> bool {
    name.strip_prefix("ISTIO_META_")
        .is_some_and(|key| UNMODELLED_METADATA.split_whitespace().any(|listed| listed == key))
}

pub fn unread_proxy_settings(settings: &Value, at: &str) -> Vec<String> {
    let mut found =
        unlisted(settings, at, &format!("{MODELLED_IN_PROXY} {HARMLESS_IN_PROXY} proxyMetadata interceptionMode"));
    let variables = settings["proxyMetadata"].as_object().into_iter().flatten().map(|(name, _)| name);
    let sent = variables.filter(|name| is_unmodelled_variable(name));
    found.extend(sent.map(|name| format!("{at}/proxyMetadata/{}", pointer::escape(name))));
    found
}
