//! `tracing` in higress-config, as patches (H52).

use chainproof_source::{Location, Text};
use chainproof_xds::proto::any;
use serde::Deserialize;
use serde_json::{Value, json};

use super::patches::{manager_patch, merge_where, router_patch};
use super::settings::GivenSettings;

const HTTP_OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";

#[derive(Deserialize, PartialEq)]
#[serde(default)]
pub struct Tracing {
    pub enable: bool,
    pub sampling: f64,
    /// In milliseconds.
    pub timeout: i64,
    zipkin: Option<Collector>,
    skywalking: Option<Collector>,
    opentelemetry: Option<Collector>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Collector {
    service: Text,
    port: Text,
    access_token: Text,
}

/// The service that the gateway sends its spans to.
pub struct TraceCollector {
    pub host: String,
    pub port: u16,
    /// Envoy rejects a Zipkin tracer, and so each listener, if it lacks the cluster.
    pub is_required: bool,
    pub at: Location,
}

impl TraceCollector {
    pub(crate) fn of(given: &GivenSettings) -> Option<Self> {
        let tracing = &given.settings.tracing;
        let Collector { service, port, .. } = tracing.collectors().next().filter(|_| tracing.enable)?;
        let at = given.locate("/tracing")?;
        Some(Self { host: service.0.clone(), port: port.0.parse().ok()?, is_required: tracing.zipkin.is_some(), at })
    }

    pub fn cluster(&self) -> String {
        format!("outbound|{}||{}", self.port, self.host)
    }
}

impl Default for Tracing {
    fn default() -> Self {
        Self { enable: false, sampling: 100.0, timeout: 500, zipkin: None, skywalking: None, opentelemetry: None }
    }
}

impl Collector {
    pub fn is_complete(&self) -> bool {
        !self.service.0.is_empty() && !self.port.0.is_empty()
    }

    fn cluster(&self) -> String {
        format!("outbound|{}||{}", self.port.0, self.service.0)
    }
}

impl Tracing {
    pub fn collectors(&self) -> impl Iterator<Item = &Collector> {
        [&self.zipkin, &self.skywalking, &self.opentelemetry].into_iter().flatten()
    }

    pub fn patches(&self, root_namespace: &str) -> Vec<Value> {
        let sampling = (self.sampling * 10.0).round_ties_even() / 10.0;
        let tracing = json!({"provider": self.provider(root_namespace), "random_sampling": {"value": sampling}});
        let mut patches =
            vec![manager_patch(json!({"tracing": tracing})), router_patch("MERGE", json!({"start_child_span": true}))];
        for over_grpc in self.skywalking.iter().chain(&self.opentelemetry) {
            let options = any(HTTP_OPTIONS, json!({"explicit_http_config": {"http2_protocol_options": {}}}));
            let value = json!({"typed_extension_protocol_options": {HTTP_OPTIONS: options}});
            patches.push(merge_where("CLUSTER", json!({"cluster": {"name": over_grpc.cluster()}}), value));
        }
        patches
    }

    fn provider(&self, root_namespace: &str) -> Option<Value> {
        let service_name = format!("higress-gateway.{root_namespace}");
        let timeout = format!("{}.{:03}s", self.timeout / 1000, self.timeout % 1000);
        let grpc = |to: &Collector| json!({"envoy_grpc": {"cluster_name": to.cluster()}, "timeout": timeout});
        let (name, message, config) = if let Some(to) = &self.opentelemetry {
            ("opentelemetry", "OpenTelemetryConfig", json!({"service_name": service_name, "grpc_service": grpc(to)}))
        } else if let Some(to) = &self.skywalking {
            let client = json!({"service_name": service_name, "backend_token": to.access_token.0});
            ("skywalking", "SkyWalkingConfig", json!({"client_config": client, "grpc_service": grpc(to)}))
        } else {
            let config = json!({
                "collector_cluster": self.zipkin.as_ref()?.cluster(), "collector_endpoint": "/api/v2/spans",
                "collector_hostname": "higress-gateway", "collector_endpoint_version": "HTTP_JSON",
                "split_spans_for_request": true,
            });
            ("zipkin", "ZipkinConfig", config)
        };
        let config = any(&format!("envoy.config.trace.v3.{message}"), config);
        Some(json!({"name": format!("envoy.tracers.{name}"), "typed_config": config}))
    }
}
