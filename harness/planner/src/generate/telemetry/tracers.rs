//! The tracer of each kind of provider (TE7).

use chainproof_mesh::telemetry::TraceNames;
use chainproof_resources::collectors::{DynatraceSampler, OpenTelemetryTraces, Zipkin};
use chainproof_resources::{Duration, Provider};
use chainproof_xds::proto::{any, compact, object};
use serde_json::{Value, json};

use super::collector::{Collector, header};
use crate::select::Selection;

const OPEN_TELEMETRY: &str = "envoy.tracers.opentelemetry";

#[derive(Default)]
pub struct Tracer {
    /// Null for the one of the proxy's bootstrap.
    pub provider: Value,
    /// Zero if it is not set.
    pub max_tag_length: u32,
    pub spawns_upstream_span: bool,
    /// Such a tracer must be shown every request.
    pub has_own_sampler: bool,
}

impl Tracer {
    /// `None` if the provider takes no traces, or its service is not found.
    pub fn of_provider(selection: &Selection, provider: &Provider, names: &TraceNames) -> Option<Self> {
        let find = |service, port| Collector::find(selection.mesh, service, port);
        if let Some(settings) = &provider.zipkin {
            let fields = zipkin(selection, settings, &find(&settings.service, settings.port.0)?);
            return Some(Self::new("envoy.tracers.zipkin", "ZipkinConfig", fields, settings.max_tag_length.0));
        }
        if let Some(settings) = &provider.datadog {
            let Collector { host, cluster } = find(&settings.service, settings.port.0)?;
            let fields =
                json!({"collector_cluster": cluster, "service_name": names.service, "collector_hostname": host});
            return Some(Self::new("envoy.tracers.datadog", "DatadogConfig", fields, settings.max_tag_length.0));
        }
        if let Some(settings) = &provider.skywalking {
            let fields = object([("grpc_service", find(&settings.service, settings.port.0)?.grpc_service())]);
            let tracer = Self::new("envoy.tracers.skywalking", "SkyWalkingConfig", fields, 0);
            return Some(Self { spawns_upstream_span: true, ..tracer });
        }
        let settings = provider.opentelemetry.as_ref()?;
        let fields = open_telemetry(selection, settings, &find(&settings.service, settings.port.0)?, names)?;
        let tracer = Self::new(OPEN_TELEMETRY, "OpenTelemetryConfig", fields, settings.max_tag_length.0);
        Some(Self { has_own_sampler: settings.dynatrace_sampler.is_some(), ..tracer })
    }

    fn new(name: &str, message: &str, fields: Value, max_tag_length: u32) -> Self {
        let config = any(&format!("envoy.config.trace.v3.{message}"), fields);
        Self { provider: object([("name", name.into()), ("typed_config", config)]), max_tag_length, ..Self::default() }
    }
}

fn zipkin(selection: &Selection, settings: &Zipkin, collector: &Collector) -> Value {
    const WITH_W3C: &str = "USE_B3_WITH_W3C_PROPAGATION";
    let release = &selection.dialect().tracing;
    let path = if settings.path.is_empty() { "/api/v2/spans" } else { &settings.path };
    let mut fields = json!({"shared_span_context": false, "collector_endpoint_version": "HTTP_JSON"});
    if !settings.has_short_trace_ids {
        fields["trace_id_128bit"] = true.into();
    }
    if release.zipkin_http_service && selection.proxy.is_at_least(29) {
        let timeout = settings.timeout.clone().unwrap_or_else(|| Duration::from_seconds(5));
        let uri = format!("http://{}{path}", collector.host);
        fields["collector_service"] = collector.http_service(&uri, Some(&timeout), &settings.headers);
    } else {
        fields["collector_cluster"] = collector.cluster.as_str().into();
        fields["collector_endpoint"] = path.into();
        fields["collector_hostname"] = collector.host.into();
    }
    if settings.trace_context_option == WITH_W3C && release.zipkin_trace_context && selection.proxy.is_at_least(28) {
        fields["trace_context_option"] = WITH_W3C.into();
    }
    fields
}

/// `None` if its sampler has nowhere to ask.
fn open_telemetry(
    selection: &Selection,
    settings: &OpenTelemetryTraces,
    collector: &Collector,
    names: &TraceNames,
) -> Option<Value> {
    let follows_conventions = selection.dialect().tracing.semantic_service_names
        && settings.service_attribute_enrichment == "OTEL_SEMANTIC_CONVENTIONS";
    let service_name = if follows_conventions { &names.semantic_service } else { &names.service };
    let mut fields = json!({"service_name": service_name});
    if let Some(http) = &settings.http {
        fields["http_service"] =
            collector.http_service(&collector.uri(&http.path), http.timeout.as_ref(), &http.headers);
    } else {
        let mut service = collector.grpc_service();
        if let Some(grpc) = &settings.grpc {
            service["timeout"] = grpc.timeout.as_ref().map(Duration::as_str).into();
            service["initial_metadata"] = grpc.initial_metadata.iter().map(header).collect();
        }
        fields["grpc_service"] = compact(service);
    }
    fields["resource_detectors"] = resource_detectors(settings, follows_conventions).into();
    if let Some(sampler) = &settings.dynatrace_sampler {
        fields["sampler"] = dynatrace_sampler(selection, sampler, settings, collector)?;
    }
    Some(compact(fields))
}

fn resource_detectors(settings: &OpenTelemetryTraces, needs_environment: bool) -> Vec<Value> {
    let environment = || extension("resource_detectors", "environment", "EnvironmentResourceDetectorConfig", json!({}));
    let asked = settings.resource_detectors.as_ref();
    let has_environment = asked.is_some_and(|asked| asked.environment.is_some());
    let mut detectors = Vec::new();
    if has_environment {
        detectors.push(environment());
    }
    if asked.is_some_and(|asked| asked.dynatrace.is_some()) {
        detectors.push(extension("resource_detectors", "dynatrace", "DynatraceResourceDetectorConfig", json!({})));
    }
    if needs_environment && !has_environment {
        detectors.push(environment());
    }
    detectors
}

/// With no service of its own, it asks the collector, if that is called by HTTP.
fn dynatrace_sampler(
    selection: &Selection,
    sampler: &DynatraceSampler,
    settings: &OpenTelemetryTraces,
    collector: &Collector,
) -> Option<Value> {
    let service = if let Some(api) = &sampler.http_service {
        let own = Collector::find(selection.mesh, &api.service, api.port.0)?;
        own.http_service(&own.uri(&api.http.path), api.http.timeout.as_ref(), &api.http.headers)
    } else {
        let http = settings.http.as_ref()?;
        collector.http_service(&collector.uri("api/v2/samplingConfiguration"), http.timeout.as_ref(), &http.headers)
    };
    let fields = compact(json!({
        "tenant": sampler.tenant,
        "cluster_id": sampler.cluster_id.0.parse::<i32>().ok().filter(|id| *id != 0),
        "http_service": service,
        "root_spans_per_minute": Some(sampler.root_spans_per_minute.0).filter(|rate| *rate != 0),
    }));
    Some(extension("samplers", "dynatrace", "DynatraceSamplerConfig", fields))
}

/// One of the OpenTelemetry tracer's.
fn extension(sort: &str, name: &str, message: &str, fields: Value) -> Value {
    let config = any(&format!("envoy.extensions.tracers.opentelemetry.{sort}.v3.{message}"), fields);
    object([("name", format!("{OPEN_TELEMETRY}.{sort}.{name}").into()), ("typed_config", config)])
}
