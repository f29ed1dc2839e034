//! The mesh's extension providers, and whether one can answer for a CUSTOM policy (AZ8).

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use chainproof_source::Text;
use chainproof_xds::proto;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::collectors::{Datadog, LogFile, LogService, OpenTelemetryLogs, OpenTelemetryTraces, SkyWalking, Zipkin};
use super::count::Count;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Provider {
    pub name: String,
    pub prometheus: Option<Value>,
    pub envoy_ext_authz_http: Option<AuthorizationSettings>,
    pub envoy_ext_authz_grpc: Option<AuthorizationSettings>,
    pub envoy_file_access_log: Option<LogFile>,
    pub envoy_http_als: Option<LogService>,
    pub envoy_tcp_als: Option<LogService>,
    pub envoy_otel_als: Option<OpenTelemetryLogs>,
    pub zipkin: Option<Zipkin>,
    pub datadog: Option<Datadog>,
    pub skywalking: Option<SkyWalking>,
    pub opentelemetry: Option<OpenTelemetryTraces>,
    /// Only its `service` counts, which a waypoint gets clusters for.
    sds: Value,
}

/// A provider takes the place of an earlier one of its name, whatever the kinds of the two (AZ8).
pub(super) fn last_of_each_name<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<Provider>, D::Error> {
    let mut places = HashMap::new();
    let mut kept = Vec::new();
    for provider in Vec::<Provider>::deserialize(list)? {
        let place = *places.entry(provider.name.clone()).or_insert(kept.len());
        match kept.get_mut(place) {
            Some(earlier) => *earlier = provider,
            None => kept.push(provider),
        }
    }
    Ok(kept)
}

/// Those that a mesh has unless it defines others of their names.
pub(super) static BUILT_IN: LazyLock<[Provider; 2]> = LazyLock::new(|| {
    let standard_output = LogFile { path: "/dev/stdout".to_owned(), ..LogFile::default() };
    [
        Provider { name: "prometheus".to_owned(), prometheus: Some(json!({})), ..Provider::default() },
        Provider { name: "envoy".to_owned(), envoy_file_access_log: Some(standard_output), ..Provider::default() },
    ]
});

impl Provider {
    /// As `host` or `namespace/host`.
    pub fn service(&self) -> Option<&str> {
        let services = [
            self.envoy_ext_authz_grpc.as_ref().map(|settings| &settings.service),
            self.envoy_ext_authz_http.as_ref().map(|settings| &settings.service),
            self.envoy_http_als.as_ref().map(|settings| &settings.service),
            self.envoy_tcp_als.as_ref().map(|settings| &settings.service),
            self.envoy_otel_als.as_ref().map(|settings| &settings.service),
            self.zipkin.as_ref().map(|settings| &settings.service),
            self.datadog.as_ref().map(|settings| &settings.service),
            self.skywalking.as_ref().map(|settings| &settings.service),
            self.opentelemetry.as_ref().map(|settings| &settings.service),
        ];
        services.into_iter().flatten().map(String::as_str).next().or(self.sds["service"].as_str())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AuthorizationSettings {
    pub service: String,
    pub port: Count,
    pub timeout: Option<String>,
    status_on_error: Text,
    pub fail_open: bool,
    pub path_prefix: String,
    pub include_headers_in_check: Vec<String>,
    pub include_request_headers_in_check: Vec<String>,
    pub include_additional_headers_in_check: BTreeMap<String, String>,
    pub include_request_body_in_check: Option<BodySettings>,
    pub headers_to_upstream_on_allow: Vec<String>,
    pub headers_to_downstream_on_deny: Vec<String>,
    pub headers_to_downstream_on_allow: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BodySettings {
    pub max_request_bytes: Count,
    pub allow_partial_message: bool,
    pub pack_as_bytes: bool,
}

/// A provider that `ext_authz` can ask.
pub struct AuthorizationService<'a> {
    pub settings: &'a AuthorizationSettings,
    pub is_grpc: bool,
    pub host: &'a str,
    pub port: u16,
    /// In Envoy's form, as is the status.
    pub timeout: Value,
    pub status_on_error: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnusableProvider {
    pub name: String,
    pub flaw: ProviderFlaw,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProviderFlaw {
    Undefined,
    Name,
    /// The setting that is wrong.
    Invalid(&'static str),
    NoService(String),
    AmbiguousService(String),
}

impl std::fmt::Display for UnusableProvider {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the mesh config has no usable provider `{}`", self.name)?;
        match &self.flaw {
            ProviderFlaw::Undefined => Ok(()),
            ProviderFlaw::Name => f.write_str(" (its name is no lower-case DNS label)"),
            ProviderFlaw::Invalid(setting) => write!(f, " (its `{setting}` is invalid)"),
            ProviderFlaw::NoService(host) => write!(f, " (no Service or ServiceEntry has the host {host})"),
            ProviderFlaw::AmbiguousService(host) => write!(f, " (several namespaces have the host {host})"),
        }
    }
}

impl AuthorizationSettings {
    pub fn check(&self) -> Result<(), ProviderFlaw> {
        if !self.path_prefix.is_empty() && !self.path_prefix.starts_with('/') {
            return Err(ProviderFlaw::Invalid("pathPrefix"));
        }
        let lists = [
            ("includeHeadersInCheck", &self.include_headers_in_check),
            ("includeRequestHeadersInCheck", &self.include_request_headers_in_check),
            ("headersToUpstreamOnAllow", &self.headers_to_upstream_on_allow),
            ("headersToDownstreamOnDeny", &self.headers_to_downstream_on_deny),
            ("headersToDownstreamOnAllow", &self.headers_to_downstream_on_allow),
        ];
        let takes_all = lists.into_iter().find(|(_, names)| names.iter().any(|name| name == "*"));
        takes_all.map_or(Ok(()), |(setting, _)| Err(ProviderFlaw::Invalid(setting)))
    }

    pub fn status(&self) -> Result<Option<Value>, ProviderFlaw> {
        if self.status_on_error.0.is_empty() {
            return Ok(None);
        }
        let read = |code: u16| proto::normalize("envoy.type.v3.HttpStatus", &json!({"code": code}), &|_| false).ok();
        let status = self.status_on_error.0.parse().ok().and_then(read);
        status.map(|status| Some(status.value)).ok_or(ProviderFlaw::Invalid("statusOnError"))
    }
}
