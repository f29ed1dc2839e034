//! How a request travelled, beyond the filters that it passed and the reply that it got.

use std::collections::BTreeMap;

use hyper::HeaderMap;
use serde::Deserialize;

use crate::client::{Trace, header_text};
use crate::instrument::{Mirror, headers};
use crate::{GrpcStatus, Received};

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// Of the reply that the client got.
    pub version: Option<HttpVersion>,
    pub upstream_version: Option<HttpVersion>,
    /// The request, each time that the upstream got it.
    pub attempts: Vec<Received>,
    /// Those that filters made. Empty unless the request's script asks for them.
    pub calls: Vec<Received>,
    /// Whether the client had a part of the body before the upstream sent its last chunk. `None` unless the script
    /// watches for that, and the last attempt came as far.
    pub is_streamed: Option<bool>,
    pub trailers: HeaderMap,
    pub grpc_status: Option<GrpcStatus>,
    /// Whether a WebSocket's message came back as it was sent.
    pub is_echoed: bool,
    /// This and the next are empty unless the request's script asks for them.
    pub mirrors: Vec<Mirror>,
    /// The percentage of such requests that each cluster gets. Those that come to no cluster have an empty name.
    pub shares: BTreeMap<String, f64>,
    /// Those of the route's split, in the order in which a draw meets them.
    pub(crate) weights: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum HttpVersion {
    Http1,
    Http2,
}

impl From<hyper::Version> for HttpVersion {
    fn from(version: hyper::Version) -> Self {
        if version == hyper::Version::HTTP_2 { Self::Http2 } else { Self::Http1 }
    }
}

impl Traffic {
    pub(super) fn read(trace: &Trace) -> Self {
        let weights = header_text(&trace.headers, headers::WEIGHTS);
        Self {
            version: trace.version.map(HttpVersion::from),
            upstream_version: trace.heard.attempts.last().map(|last| last.version),
            attempts: trace.heard.attempts.clone(),
            calls: trace.heard.calls.clone(),
            is_streamed: trace.heard.is_streamed,
            trailers: trace.trailers.clone(),
            grpc_status: GrpcStatus::among(&trace.trailers).or(GrpcStatus::among(&trace.headers)),
            is_echoed: trace.is_echoed,
            weights: weights.split(' ').filter_map(|weight| weight.parse().ok()).collect(),
            ..Self::default()
        }
    }
}
