//! The key `higress` of the ConfigMap higress-config: read over the defaults, and dropped whole if any of it is invalid (H10).

use std::ops::RangeInclusive;
use std::sync::Arc;

use chainproof_resources::Manifest;
use chainproof_resources::finding::Finding;
use chainproof_resources::names::HIGRESS_CONFIG_MAP;
use chainproof_source::error::{Error, Kind as ErrorKind, Result};
use chainproof_source::{Document, Location, pointer};
use serde::Deserialize;
use serde_json::{Value, json};

use super::findings;
use super::mcp::{MATCH_TYPES, McpRule, McpServer};
use super::tracing::{Collector, Tracing};
use super::values::ChartValues;
use crate::load::overlay;

const POINTER: &str = "/data/higress";

/// The names of settings that have capitals.
const MIXED_CASE: &str = "mcpServer disableXEnvoyHeaders addXRealIpHeader minContentLength contentType \
    disableOnEtagHeader memoryLevel windowBits chunkSize compressionLevel compressionStrategy idleTimeout \
    maxRequestHeadersKb connectionBufferLimits routeTimeout maxConcurrentStreams initialStreamWindowSize \
    initialConnectionWindowSize passwordSecret";

/// The settings in force.
#[derive(Default)]
pub struct GivenSettings {
    pub settings: Settings,
    /// `None` for the defaults.
    written: Option<Document>,
    /// Without it the input is silent on `mcpServer`, for which the chart has no value.
    pub has_config_map: bool,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub gzip: Gzip,
    pub tracing: Tracing,
    pub mcp_server: McpServer,
    pub downstream: Downstream,
    pub upstream: Upstream,
    pub disable_x_envoy_headers: bool,
    pub add_x_real_ip_header: bool,
}

#[derive(Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Gzip {
    pub enable: bool,
    pub min_content_length: i64,
    pub content_type: Vec<String>,
    pub disable_on_etag_header: bool,
    pub memory_level: i64,
    pub window_bits: i64,
    chunk_size: i64,
    pub compression_level: String,
    pub compression_strategy: String,
}

#[derive(Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Downstream {
    pub idle_timeout: u32,
    pub max_request_headers_kb: u32,
    pub connection_buffer_limits: u32,
    pub route_timeout: u32,
    pub http2: Http2,
}

#[derive(Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Upstream {
    pub idle_timeout: u32,
    pub connection_buffer_limits: u32,
}

#[derive(Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Http2 {
    pub max_concurrent_streams: u32,
    pub initial_stream_window_size: u32,
    pub initial_connection_window_size: u32,
}

impl Default for Gzip {
    fn default() -> Self {
        let types = "text/html text/css text/plain text/xml application/json application/javascript \
            application/xhtml+xml image/svg+xml";
        Self {
            enable: true,
            min_content_length: 1024,
            content_type: types.split(' ').map(str::to_owned).collect(),
            disable_on_etag_header: true,
            memory_level: 5,
            window_bits: 12,
            chunk_size: 4096,
            compression_level: "BEST_COMPRESSION".to_owned(),
            compression_strategy: "DEFAULT_STRATEGY".to_owned(),
        }
    }
}

impl Default for Downstream {
    fn default() -> Self {
        Self {
            idle_timeout: 180,
            max_request_headers_kb: 60,
            connection_buffer_limits: 32 << 10,
            route_timeout: 0,
            http2: Http2::default(),
        }
    }
}

impl Default for Upstream {
    fn default() -> Self {
        Self { idle_timeout: 10, connection_buffer_limits: 10 << 20 }
    }
}

impl Default for Http2 {
    fn default() -> Self {
        Self { max_concurrent_streams: 100, initial_stream_window_size: 65535, initial_connection_window_size: 1 << 20 }
    }
}

impl GivenSettings {
    /// The last version that the controller takes, or the defaults. Each later one gets a finding.
    ///
    /// As in the chart, the ConfigMap is laid over the settings among the chart's values.
    pub fn among(manifests: &[Arc<Manifest>], findings: &mut Vec<Finding>) -> Self {
        let of_chart = ChartValues::last_among(manifests).map(|values| respelt_document(&values.settings()));
        let has_key = |manifest: &&Arc<Manifest>| manifest.name == HIGRESS_CONFIG_MAP && manifest.has_data("higress");
        for map in manifests.iter().rev().filter(has_key) {
            match laid_over(of_chart.as_ref(), map).and_then(|written| Self::read(written, findings)) {
                Ok(given) => return Self { has_config_map: true, ..given },
                Err(error) => findings.push(dropped(&error, map.document.locate(POINTER))),
            }
        }
        let Some(written) = of_chart else { return Self::default() };
        let start = written.locate("");
        Self::read(written, findings).inspect_err(|error| findings.push(dropped(error, start))).unwrap_or_default()
    }

    /// Where a setting is written, unless these are the defaults.
    pub fn locate(&self, pointer: &str) -> Option<Location> {
        Some(self.written.as_ref()?.locate(pointer))
    }

    fn read(document: Document, findings: &mut Vec<Finding>) -> Result<Self> {
        let mut unknown = Vec::new();
        let settings: Settings = document.read_noting_unknown("", |pointer| unknown.push(pointer))?;
        if let Some((field, demand)) = settings.fault() {
            let at = document.locate(&format!("/{}", field.replace('.', "/")));
            return Err(Error::invalid(at, format!("{field} {demand}")));
        }
        for setting in unknown {
            findings.push(findings::unknown_setting(document.locate(&setting), &pointer::dotted(&setting)));
        }
        if settings.gzip.chunk_size != Gzip::default().chunk_size {
            findings.push(findings::idle_chunk_size(document.locate("/gzip/chunkSize")));
        }
        Ok(Self { settings, written: Some(document), has_config_map: false })
    }
}

fn laid_over(of_chart: Option<&Document>, map: &Manifest) -> Result<Document> {
    let empty = || map.document.part(POINTER).made_into(json!({}));
    let written = respelt_document(&map.document.embedded(POINTER)?.unwrap_or_else(empty));
    let mut merged = of_chart.map_or(json!({}), |settings| settings.value().clone());
    overlay(&mut merged, written.value());
    Ok(written.made_into(merged))
}

/// `start` is the place for an error that has none.
fn dropped(error: &Error, start: Location) -> Finding {
    match error.kind() {
        ErrorKind::Input { at, cause } => findings::dropped_settings(at.clone(), &cause.to_string()),
        _ => findings::dropped_settings(start, &error.to_string()),
    }
}

fn respelt_document(written: &Document) -> Document {
    written.with_value(respelt(written.value()))
}

/// The controller takes a setting's name in any case. A server's `config` is free-form.
fn respelt(written: &Value) -> Value {
    let entry = |(key, value): (&String, &Value)| {
        let known = MIXED_CASE.split_whitespace().find(|known| known.eq_ignore_ascii_case(key));
        let key = known.map_or_else(|| key.to_ascii_lowercase(), str::to_owned);
        let value = if key == "config" { value.clone() } else { respelt(value) };
        (key, value)
    };
    match written {
        Value::Object(fields) => fields.iter().map(entry).collect(),
        Value::Array(items) => items.iter().map(respelt).collect(),
        scalar => scalar.clone(),
    }
}

impl Settings {
    /// The first field that the controller's checks refuse, and their demand. They run even for a feature that is off.
    fn fault(&self) -> Option<(&'static str, String)> {
        self.number_out_of_range().or_else(|| self.broken_rule())
    }

    fn number_out_of_range(&self) -> Option<(&'static str, String)> {
        const MOST: i64 = i32::MAX as i64;
        let Self { gzip, tracing, downstream, .. } = self;
        let ranges: [(&'static str, i64, RangeInclusive<i64>); 9] = [
            ("gzip.minContentLength", gzip.min_content_length, 1..=MOST),
            ("gzip.memoryLevel", gzip.memory_level, 1..=9),
            ("gzip.windowBits", gzip.window_bits, 9..=15),
            ("gzip.chunkSize", gzip.chunk_size, 1..=MOST),
            ("tracing.timeout", tracing.timeout, 1..=MOST),
            ("downstream.maxRequestHeadersKb", downstream.max_request_headers_kb.into(), 0..=8192),
            ("downstream.http2.maxConcurrentStreams", downstream.http2.max_concurrent_streams.into(), 1..=MOST),
            (
                "downstream.http2.initialStreamWindowSize",
                downstream.http2.initial_stream_window_size.into(),
                65535..=MOST,
            ),
            (
                "downstream.http2.initialConnectionWindowSize",
                downstream.http2.initial_connection_window_size.into(),
                65535..=MOST,
            ),
        ];
        let (field, _, range) = ranges.into_iter().find(|(_, value, range)| !range.contains(value))?;
        Some((field, format!("must be from {} to {}", range.start(), range.end())))
    }

    fn broken_rule(&self) -> Option<(&'static str, String)> {
        let Self { gzip, tracing, mcp_server: mcp, .. } = self;
        let is_among = |word: &str, words: &str| words.split(' ').any(|known| known == word);
        let numbered_level = gzip.compression_level.strip_prefix("COMPRESSION_LEVEL_");
        let is_level = numbered_level.is_some_and(|level| is_among(level, "1 2 3 4 5 6 7 8 9"))
            || is_among(&gzip.compression_level, "BEST_COMPRESSION BEST_SPEED");
        let secret = mcp.redis.as_ref().and_then(|redis| redis.password_secret.as_ref());
        let rules = || mcp.match_list.iter();
        let checks = [
            (!gzip.content_type.is_empty(), "gzip.contentType", "must not be empty"),
            (is_level, "gzip.compressionLevel", "must be BEST_COMPRESSION, BEST_SPEED or COMPRESSION_LEVEL_1 to _9"),
            (
                is_among(&gzip.compression_strategy, "DEFAULT_STRATEGY FILTERED HUFFMAN_ONLY RLE FIXED"),
                "gzip.compressionStrategy",
                "must be DEFAULT_STRATEGY, FILTERED, HUFFMAN_ONLY, RLE or FIXED",
            ),
            ((0.0..=100.0).contains(&tracing.sampling), "tracing.sampling", "must be from 0 to 100"),
            (tracing.collectors().all(Collector::is_complete), "tracing", "needs `service` and `port` in each backend"),
            (
                !tracing.enable || tracing.collectors().count() == 1,
                "tracing",
                "needs exactly one of zipkin, skywalking and opentelemetry",
            ),
            (
                secret.is_none_or(|secret| !secret.name.is_empty() && !secret.key.is_empty()),
                "mcpServer.redis.passwordSecret",
                "needs `name` and `key`",
            ),
            (
                !mcp.enable_user_level_server || mcp.redis.is_some(),
                "mcpServer.enable_user_level_server",
                "needs `redis`",
            ),
            (
                rules().all(|rule| MATCH_TYPES.contains(&rule.match_rule_type.as_str())),
                "mcpServer.match_list",
                "needs in each rule a match_rule_type of exact, prefix, suffix, contains or regex",
            ),
            (
                rules().all(McpRule::has_known_upstream),
                "mcpServer.match_list",
                "takes only an upstream_type of rest, sse or streamable",
            ),
            (
                rules().all(|rule| !rule.enable_path_rewrite || rule.upstream_type == "sse"),
                "mcpServer.match_list",
                "takes enable_path_rewrite only with the upstream_type sse",
            ),
        ];
        checks.into_iter().find(|(holds, ..)| !holds).map(|(_, field, demand)| (field, demand.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn h10_each_check_names_its_field() {
        let zipkin = json!({"service": "zipkin.dns", "port": 9411});
        for (written, fault) in [
            (json!({"gzip": {"minContentLength": 2048}}), None),
            (json!({"gzip": {"enable": false, "windowBits": 8}}), Some("gzip.windowBits")),
            (json!({"gzip": {"compressionLevel": "COMPRESSION_LEVEL_10"}}), Some("gzip.compressionLevel")),
            (json!({"downstream": {"maxRequestHeadersKb": 8193}}), Some("maxRequestHeadersKb")),
            (json!({"downstream": {"http2": {"maxConcurrentStreams": 0}}}), Some("maxConcurrentStreams")),
            (json!({"tracing": {"enable": true, "zipkin": zipkin}}), None),
            (json!({"tracing": {"enable": true}}), Some("exactly one")),
            (json!({"tracing": {"enable": true, "zipkin": zipkin, "skywalking": zipkin}}), Some("exactly one")),
            (json!({"mcpServer": {"match_list": [{"match_rule_path": "/"}]}}), Some("match_rule_type")),
            (json!({"mcpServer": {"enable_user_level_server": true}}), Some("needs `redis`")),
        ] {
            let found =
                Settings::deserialize(&written).unwrap().fault().map(|(field, demand)| format!("{field} {demand}"));
            assert_eq!(found.is_some(), fault.is_some(), "{written}: {found:?}");
            assert!(found.unwrap_or_default().contains(fault.unwrap_or_default()), "{written}");
        }
    }
}
