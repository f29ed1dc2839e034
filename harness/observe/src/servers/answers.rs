//! What the upstream and the services that plugins call are told to answer.

use std::collections::BTreeMap;

use bytes::Bytes;
use chainproof_planner::config::Config;
use chainproof_source::{Location, Text};
use chainproof_text::suggestion;
use chainproof_xds::proto::text;
use http_body_util::Full;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{Response, StatusCode};
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::instrument::calls::{ANY_SERVICE, implied_cluster, names_cluster};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    /// Default: 200.
    pub status: Option<u16>,
    pub headers: BTreeMap<String, Text>,
    pub body: Option<Text>,
}

/// The answers that go with one request.
#[derive(Clone, Default)]
pub struct Script {
    pub upstream: Answer,
    /// By the service that is called: its host, `host:port`, its cluster or `*`.
    pub calls: BTreeMap<String, Answer>,
    /// Whether the body that the upstream gets and the one that the client gets are observed.
    pub keeps_bodies: bool,
}

impl Answer {
    /// The key at fault and what is wrong with it, if HTTP does not allow this answer.
    pub fn fault(&self) -> Option<(&'static str, &'static str)> {
        let is_header = |(name, value): (&String, &Text)| {
            HeaderName::try_from(name).is_ok() && HeaderValue::try_from(&value.0).is_ok()
        };
        let frames_body = |name: &String| ["content-length", "transfer-encoding"].contains(&&*name.to_lowercase());
        let checks = [
            (self.status.is_none_or(|status| (200..600).contains(&status)), "status", "must be from 200 to 599"),
            (self.headers.iter().all(is_header), "headers", "has a name or a value that HTTP does not allow"),
            (
                !self.headers.keys().any(frames_body),
                "headers",
                "cannot set the body's length, which follows from `body`",
            ),
        ];
        checks.into_iter().find(|(holds, ..)| !holds).map(|(_, key, cause)| (key, cause))
    }

    pub(crate) fn response(&self) -> Response<Full<Bytes>> {
        let mut response = Response::new(Full::from(self.body.clone().unwrap_or_default().0));
        *response.status_mut() = self.status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or_default();
        for (name, value) in &self.headers {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(&value.0)) {
                response.headers_mut().append(name, value);
            }
        }
        response
    }
}

impl Script {
    /// The longest key that names the cluster is the most exact one.
    pub(crate) fn for_call(&self, cluster: &str) -> Option<&Answer> {
        let named = self.calls.iter().filter(|(service, _)| names_cluster(service, cluster));
        named.max_by_key(|(service, _)| service.len()).map(|(_, answer)| answer).or(self.calls.get(ANY_SERVICE))
    }
}

/// Refuses an answer that no call could get.
pub(crate) fn check_services(services: &BTreeMap<String, Location>, config: &Config) -> Result<()> {
    let clusters = || config.clusters.iter().map(|cluster| text(&cluster["name"]));
    for (service, at) in services.iter().filter(|(service, _)| *service != ANY_SERVICE) {
        if implied_cluster(service).is_none() && !clusters().any(|cluster| names_cluster(service, cluster)) {
            let hint = suggestion(service, clusters().filter_map(|cluster| cluster.rsplit('|').next()));
            let cause =
                format!("the proxy has no service `{service}`{hint}. One that the manifests lack needs host:port");
            return Err(Error::invalid(at.clone(), cause));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_gets_the_answer_of_the_most_exact_name() {
        let answer = |status| Answer { status: Some(status), ..Answer::default() };
        let calls = [("*", 500), ("auth.dns", 401), ("auth.dns:443", 403), ("own", 204)];
        let calls = calls.into_iter().map(|(service, status)| (service.to_owned(), answer(status))).collect();
        let script = Script { calls, ..Script::default() };
        for (cluster, status) in
            [("outbound|80||auth.dns", 401), ("outbound|443||auth.dns", 403), ("own", 204), ("outbound|80||dns", 500)]
        {
            assert_eq!(script.for_call(cluster), Some(&answer(status)), "{cluster}");
        }
    }
}
