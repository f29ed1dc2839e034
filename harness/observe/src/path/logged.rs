//! What a hop's Envoy says of one connection, in its access log.

use chainproof_network::RequestHead;
use envoy_types::pb::envoy::config::core::v3::RequestMethod;
use envoy_types::pb::envoy::data::accesslog::v3::{AccessLogType, HttpAccessLogEntry};
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};

use crate::client::{Trace, header_text};
use crate::instrument::headers;
use crate::servers::mailbox::ConnectionReport;

/// The facts that an [`crate::Observation`] does not have.
#[derive(Clone, Debug, Default)]
pub struct Logged {
    pub request: Option<RequestHead>,
    /// The path that it sent on, if this proxy or one before it has rewritten that.
    pub rewritten_path: Option<String>,
    /// How often the proxy tried its upstream.
    pub attempts: u32,
    pub has_timed_out: bool,
    /// Why a network filter closed the connection, such as the policy that `rbac` matched.
    pub termination: String,
    /// Why the handshake with the client failed.
    pub downstream_failure: String,
    /// Why the one with the next hop did.
    pub upstream_failure: String,
    /// Whether the route or the TCP proxy names a cluster that the proxy does not have.
    pub lacks_cluster: bool,
    pub lacks_endpoint: bool,
}

/// The entries of one connection.
pub(super) struct Entries {
    /// That of its last request.
    pub request: Option<HttpAccessLogEntry>,
    pub connection: HttpAccessLogEntry,
}

/// Any other entry is that of a connection.
pub(super) fn is_of_request(entry: &HttpAccessLogEntry) -> bool {
    entry.common_properties.as_ref().is_some_and(|common| common.access_log_type == AccessLogType::DownstreamEnd as i32)
}

impl Entries {
    pub fn read(self) -> (Trace, Logged) {
        let of_connection = self.connection.common_properties.unwrap_or_default();
        let HttpAccessLogEntry { common_properties, request, response, .. } = self.request.unwrap_or_default();
        let common = common_properties.as_ref().unwrap_or(&of_connection);
        let flags = common.response_flags.unwrap_or_default();
        let response = response.unwrap_or_default();
        // A request that got no response has its marks only in its own header.
        let marks = request.iter().flat_map(|request| &request.request_headers);
        let as_header = |(name, value): (&String, &String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let mut reported = HeaderMap::new();
        for (name, value) in marks.chain(&response.response_headers).filter_map(as_header) {
            reported.insert(name, value);
        }
        let mut connection = ConnectionReport::logged(common);
        if request.is_some() {
            connection.cluster = header_text(&reported, headers::CLUSTER);
        }
        let status = response.response_code.and_then(|code| code.value.try_into().ok()).filter(|&code| code != 0);
        let rewritten = request.as_ref().filter(|request| !request.original_path.is_empty());
        let logged = Logged {
            rewritten_path: rewritten.map(|request| request.path.clone()),
            request: request.map(|request| RequestHead {
                method: RequestMethod::try_from(request.request_method)
                    .map_or("", |known| known.as_str_name())
                    .to_owned(),
                authority: request.authority,
                path: if request.original_path.is_empty() { request.path } else { request.original_path },
            }),
            attempts: common.upstream_request_attempt_count,
            has_timed_out: flags.upstream_request_timeout || flags.stream_idle_timeout,
            termination: of_connection.connection_termination_details.clone(),
            downstream_failure: tls_failure(&of_connection.downstream_transport_failure_reason),
            upstream_failure: tls_failure(&common.upstream_transport_failure_reason),
            lacks_cluster: flags.no_cluster_found,
            lacks_endpoint: flags.no_healthy_upstream,
        };
        (Trace { status, connection, headers: reported, ..Trace::default() }, logged)
    }
}

/// Envoy also gives a reason for a connection that the other side simply closed.
fn tls_failure(reason: &str) -> String {
    if reason.contains("SSL routines") { reason.to_owned() } else { String::new() }
}

impl Logged {
    /// Behind a proxy that rewrites, Envoy logs that proxy's original path as its own.
    pub(super) fn follow(&mut self, earlier: &Self) {
        if let (Some(request), Some(path), Some(_)) = (&mut self.request, &earlier.rewritten_path, &self.rewritten_path)
        {
            request.path.clone_from(path);
        }
    }

    /// Whether the proxy itself ended the connection, though it had begun one to the next hop. A TCP proxy connects
    /// before `rbac` has seen a byte, and a handshake is under way before the server's certificate is refused.
    pub fn has_ended_it(&self) -> bool {
        self.termination.starts_with("rbac_") || self.upstream_failure.contains("CERTIFICATE_VERIFY_FAILED")
    }
}
