//! A connection manager's `tracing` and `request_id_extension` (TE6).

use chainproof_mesh::Role;
use chainproof_mesh::telemetry::{Spans, TraceNames, Traces};
use chainproof_resources::Provider;
use chainproof_xds::proto::{any, compact, object};
use serde_json::{Value, json};

use super::tags::tags;
use super::tracers::Tracer;
use crate::generate::site::ChainSite;
use crate::select::Selection;

/// In percent.
const DEFAULT_SAMPLING: f64 = 1.0;

pub fn add_tracing(manager: &mut Value, selection: &Selection, site: &ChainSite) {
    let mut samples_by_request_id = true;
    match super::levels(selection, site).traces() {
        Traces::Unstated if selection.mesh.config.enable_tracing != Some(false) => {
            manager["tracing"] = without_provider(selection);
        }
        Traces::On(provider, spans) => {
            if let Some(tracing) = with_provider(selection, site, provider, &spans) {
                manager["tracing"] = tracing;
                samples_by_request_id = spans.samples_by_request_id;
            }
        }
        Traces::Unstated | Traces::Off => {}
    }
    let fields = json!({"use_request_id_for_trace_sampling": samples_by_request_id});
    let config = any("envoy.extensions.request_id.uuid.v3.UuidRequestIdConfig", fields);
    manager["request_id_extension"] = object([("typed_config", config)]);
}

/// For the tracer of the proxy's bootstrap, whether it has one or not.
fn without_provider(selection: &Selection) -> Value {
    let own = selection.proxy_config.tracing.as_ref();
    let spans = Spans { has_istio_tags: own.and_then(|own| own.enable_istio_tags).unwrap_or(true), ..Spans::default() };
    tracing(selection, Tracer::default(), &spans, &TraceNames::of(selection.mesh, selection.proxy))
}

fn with_provider(selection: &Selection, site: &ChainSite, provider: &Provider, spans: &Spans) -> Option<Value> {
    let release = &selection.dialect().tracing;
    let mut names = TraceNames::of(selection.mesh, selection.proxy);
    if let Some(service) = site.service.filter(|_| release.waypoint_spans_name_service) {
        names.service.clone_from(&service.host);
    }
    let mut tracer = Tracer::of_provider(selection, provider, &names)?;
    tracer.spawns_upstream_span |= selection.proxy.role == Role::Gateway && release.gateway_upstream_spans;
    Some(tracing(selection, tracer, spans, &names))
}

fn tracing(selection: &Selection, tracer: Tracer, spans: &Spans, names: &TraceNames) -> Value {
    let sampling =
        if tracer.has_own_sampler { 100.0 } else { spans.sampling.unwrap_or_else(|| own_sampling(selection)) };
    let own_length = selection.proxy_config.tracing.as_ref().map_or(0, |own| own.max_path_tag_length.0);
    let max_length = [tracer.max_tag_length, own_length].into_iter().find(|length| *length != 0);
    let can_withhold = selection.dialect().tracing.optional_propagation && selection.proxy.is_at_least(30);
    compact(object([
        ("client_sampling", percent(100.0)),
        ("random_sampling", percent(sampling)),
        ("overall_sampling", percent(100.0)),
        ("max_path_tag_length", max_length.into()),
        ("custom_tags", tags(selection, spans, names).into()),
        ("provider", tracer.provider),
        ("spawn_upstream_span", tracer.spawns_upstream_span.into()),
        ("no_context_propagation", (spans.withholds_context && can_withhold).into()),
    ]))
}

/// The proxy's, or else istiod's. Zero counts as unset in the proxy's, and too much as the default in both.
fn own_sampling(selection: &Selection) -> f64 {
    let own = selection.proxy_config.tracing.as_ref().map(|own| own.sampling.0).filter(|share| *share != 0.0);
    let of_istiod = selection.mesh.config.trace_sampling.filter(|share| *share >= 0.0);
    own.or(of_istiod).filter(|share| *share <= 100.0).unwrap_or(DEFAULT_SAMPLING)
}

fn percent(share: f64) -> Value {
    if share == 0.0 { json!({}) } else { object([("value", share.into())]) }
}
