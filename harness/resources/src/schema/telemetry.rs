//! The schemas of Telemetry and ProxyConfig.

use super::common::*;
use super::shape::Rule::*;
use super::shape::*;
use crate::dialect::Crds;

const MODE: Shape = choice(&["CLIENT_AND_SERVER", "CLIENT", "SERVER"]);
const SIDE: Shape = object(&[field("mode", MODE)]);
const PROVIDERS: Shape = list(&object(&[required("name", SOME_TEXT)]));

#[rustfmt::skip]
const METRIC: Shape = choice(&[
    "ALL_METRICS", "REQUEST_COUNT", "REQUEST_DURATION", "REQUEST_SIZE", "RESPONSE_SIZE", "TCP_OPENED_CONNECTIONS",
    "TCP_CLOSED_CONNECTIONS", "TCP_SENT_BYTES", "TCP_RECEIVED_BYTES", "GRPC_REQUEST_MESSAGES", "GRPC_RESPONSE_MESSAGES",
]);

const TAG_OVERRIDE: Shape = object(&[field("operation", choice(&["UPSERT", "REMOVE"])), field("value", TEXT)]).webhook(
    &[Holds(|tag| (tag["operation"] == "REMOVE") != has(tag, "value"), "have a `value`, unless it is a REMOVE")],
);

const METRIC_MATCH: Shape = object(&[field("metric", METRIC), field("customMetric", SOME_TEXT), field("mode", MODE)])
    .schema(&[AtMostOne(&["metric", "customMetric"])]);

const OVERRIDE: Shape =
    object(&[field("match", METRIC_MATCH), field("disabled", BOOLEAN), field("tagOverrides", map(&TAG_OVERRIDE))]);

const METRICS: Shape =
    object(&[field("providers", PROVIDERS), field("overrides", list(&OVERRIDE)), field("reportingInterval", DURATION)]);

const ACCESS_LOGGING: Shape = object(&[
    field("match", SIDE),
    field("providers", PROVIDERS),
    field("disabled", BOOLEAN),
    field("filter", object(&[field("expression", TEXT)])),
]);

const NAMED_TAG: Shape = object(&[required("name", SOME_TEXT), field("defaultValue", TEXT)]);
const GIVEN_TAG: Shape = object(&[required("value", SOME_TEXT)]);
const CUSTOM_TAG: Shape = object(&[
    field("literal", GIVEN_TAG),
    field("environment", NAMED_TAG),
    field("header", NAMED_TAG),
    field("formatter", GIVEN_TAG).since(Crds::Istio129),
])
.schema(&[AtMostOne(&["literal", "environment", "header", "formatter"])]);

const TRACING: Shape = object(&[
    field("match", SIDE),
    field("providers", PROVIDERS),
    field("randomSamplingPercentage", NUMBER.schema(&[Range(0, 100)])),
    field("disableSpanReporting", BOOLEAN),
    field("disableContextPropagation", BOOLEAN).since(Crds::Istio130),
    field("enableIstioTags", BOOLEAN),
    field("useRequestIdForTraceSampling", BOOLEAN),
    field("customTags", map(&CUSTOM_TAG)),
]);

pub const TELEMETRY: Shape = object(&[
    field("selector", SELECTOR),
    field("targetRef", TARGET),
    field("targetRefs", TARGETS),
    field("metrics", list(&METRICS)),
    field("accessLogging", list(&ACCESS_LOGGING)),
    field("tracing", list(&TRACING)),
])
.schema(&[ONE_WAY_TO_ATTACH]);

pub const PROXY_CONFIG: Shape = object(&[
    field("selector", SELECTOR),
    harmless("concurrency", INTEGER.schema(&[Range(0, i32::MAX as i64)])),
    harmless("image", object(&[field("imageType", TEXT)])),
    field("environmentVariables", map(&TEXT.schema(&[Size(0, 2048)]))),
]);
