//! A Telemetry's rules, and a proxy's own settings for tracing.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::count::Count;
use super::policy::{Named, Policy};
use crate::{Duration, Mode};

pub type Telemetry = Policy<TelemetryRules>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TelemetryRules {
    pub metrics: Vec<MetricsRule>,
    pub access_logging: Vec<LoggingRule>,
    pub tracing: Vec<TracingRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetricsRule {
    pub providers: Vec<Named>,
    pub overrides: Vec<MetricsOverride>,
    pub reporting_interval: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetricsOverride {
    pub r#match: MetricSelector,
    pub disabled: Option<bool>,
    pub tag_overrides: BTreeMap<String, TagOverride>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetricSelector {
    metric: Option<String>,
    custom_metric: Option<String>,
    pub mode: Mode,
}

impl MetricSelector {
    /// `None` if it selects all the standard metrics.
    pub fn name(&self) -> Option<&str> {
        self.custom_metric.as_deref().or(self.metric.as_deref().filter(|metric| *metric != "ALL_METRICS"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TagOverride {
    operation: String,
    value: String,
}

impl TagOverride {
    /// `None` if the tag is removed.
    pub fn expression(&self) -> Option<&str> {
        (self.operation != "REMOVE").then_some(self.value.as_str())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SideSelector {
    pub mode: Mode,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LoggingRule {
    pub r#match: SideSelector,
    pub providers: Vec<Named>,
    pub disabled: Option<bool>,
    pub filter: Option<LogFilter>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LogFilter {
    pub expression: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TracingRule {
    pub r#match: SideSelector,
    pub providers: Vec<Named>,
    pub random_sampling_percentage: Option<f64>,
    pub disable_span_reporting: Option<bool>,
    pub disable_context_propagation: Option<bool>,
    pub enable_istio_tags: Option<bool>,
    pub use_request_id_for_trace_sampling: Option<bool>,
    pub custom_tags: Option<CustomTags>,
}

pub type CustomTags = BTreeMap<String, CustomTag>;

/// Where a span's tag comes from. At most one is set.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CustomTag {
    pub literal: Option<GivenTag>,
    pub environment: Option<NamedTag>,
    pub header: Option<NamedTag>,
    pub formatter: Option<GivenTag>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GivenTag {
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NamedTag {
    pub name: String,
    #[serde(alias = "default_value")]
    pub default_value: String,
}

/// The `tracing` of a proxy's config. Its tracer is for the bootstrap alone, and is not read.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxyTracing {
    pub sampling: Percentage,
    #[serde(alias = "max_path_tag_length")]
    pub max_path_tag_length: Count,
    #[serde(alias = "custom_tags")]
    pub custom_tags: Option<CustomTags>,
    pub enable_istio_tags: Option<bool>,
}

/// A number of protobuf's JSON, which may be in quotes.
#[derive(Clone, Copy, Default)]
pub struct Percentage(pub f64);

impl<'de> Deserialize<'de> for Percentage {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let written = Value::deserialize(input)?;
        let number = written.as_f64().or_else(|| written.as_str()?.parse().ok());
        number
            .filter(|number| number.is_finite())
            .map(Self)
            .ok_or_else(|| serde::de::Error::custom("expected a number"))
    }
}

/// What a proxy calls its service in traces.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ServiceNaming {
    AppLabelAndNamespace,
    CanonicalNameOnly,
    CanonicalNameAndNamespace,
}
