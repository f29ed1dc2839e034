//! What a filter can ask about its stream: the values of `StreamInfo`, and properties.

use crate::envoy::{self, Map, fetch, fetch_bytes};
use crate::stream::Live;

pub enum Missing {
    /// A real Golang filter would find none either.
    Absent,
    /// It is a map, which has no text.
    NotText,
    /// A module cannot find out. This is the call, as the filter's author wrote it.
    Unserved(String),
}

/// Where a property comes from. The numbers are those of the module ABI's attributes.
#[derive(Clone, Copy)]
enum Source {
    Text(u32),
    Number(u32),
    Flag(u32),
    /// Not every Envoy gives it to a module, so its absence says nothing.
    Newer(&'static Source),
    Cluster,
    Details,
}

use Source::*;

const PROPERTIES: [(&str, Source); 36] = [
    ("request.path", Text(0)),
    ("request.url_path", Text(1)),
    ("request.host", Text(2)),
    ("request.scheme", Text(3)),
    ("request.method", Text(4)),
    ("request.referer", Text(6)),
    ("request.useragent", Text(7)),
    ("request.protocol", Text(10)),
    ("request.query", Text(11)),
    ("request.size", Newer(&Number(13))),
    ("response.code", Number(15)),
    ("response.code_details", Details),
    ("response.flags", Newer(&Number(17))),
    ("response.size", Newer(&Number(21))),
    ("source.address", Text(24)),
    ("source.port", Number(25)),
    ("destination.address", Text(26)),
    ("destination.port", Number(27)),
    ("connection.id", Number(28)),
    ("connection.mtls", Flag(29)),
    ("connection.requested_server_name", Newer(&Text(30))),
    ("connection.tls_version", Text(31)),
    ("connection.subject_local_certificate", Text(32)),
    ("connection.subject_peer_certificate", Text(33)),
    ("connection.dns_san_local_certificate", Text(34)),
    ("connection.dns_san_peer_certificate", Text(35)),
    ("connection.uri_san_local_certificate", Text(36)),
    ("connection.uri_san_peer_certificate", Text(37)),
    ("connection.sha256_peer_certificate_digest", Text(38)),
    ("upstream.address", Text(41)),
    ("upstream.port", Number(42)),
    ("upstream.local_address", Newer(&Text(51))),
    ("upstream.request_attempt_count", Newer(&Number(53))),
    ("xds.cluster_name", Cluster),
    ("xds.route_name", Text(61)),
    ("xds.virtual_host_name", Newer(&Text(63))),
];

/// Envoy has no property under any other name.
const ROOTS: [&str; 10] = [
    "request",
    "response",
    "connection",
    "upstream",
    "source",
    "destination",
    "metadata",
    "filter_state",
    "upstream_filter_state",
    "xds",
];

const MAPS: [(&str, Map); 3] = [
    ("request.headers", Map::RequestHeaders),
    ("response.headers", Map::ResponseHeaders),
    ("response.trailers", Map::ResponseTrailers),
];

fn read(live: &Live, source: Source) -> Option<Vec<u8>> {
    let filter = live.filter();
    match source {
        Text(id) => fetch_bytes(|text| envoy::http_filter_get_attribute_string(filter, id, text)),
        Number(id) => {
            fetch(|number| envoy::http_filter_get_attribute_int(filter, id, number)).map(|n| n.to_string().into())
        }
        Flag(id) => {
            let flag = fetch(|flag| envoy::http_filter_get_attribute_bool(filter, id, flag));
            Some(flag.unwrap_or_default().to_string().into())
        }
        Newer(source) => read(live, *source),
        Cluster => live.cluster.clone(),
        Details => live.details.clone(),
    }
}

pub fn property(live: &Live, path: &str) -> Result<Vec<u8>, Missing> {
    let unserved = || Missing::Unserved(format!("GetProperty({path:?})"));
    if let Some(&(_, source)) = PROPERTIES.iter().find(|(known, _)| *known == path) {
        return match read(live, source) {
            Some(value) => Ok(value),
            None if path == "request.query" => Ok(Vec::new()),
            None if matches!(source, Newer(_)) => Err(unserved()),
            None => Err(Missing::Absent),
        };
    }
    let path = if path == "request.id" { "request.headers.x-request-id" } else { path };
    let (parent, name) = path.rsplit_once('.').unwrap_or_default();
    if let Some(&(_, map)) = MAPS.iter().find(|(known, _)| *known == parent) {
        let headers = live.filter().headers(map).into_iter();
        let values: Vec<_> =
            headers.filter(|(known, _)| known.eq_ignore_ascii_case(name.as_bytes())).map(|(_, value)| value).collect();
        return if values.is_empty() { Err(Missing::Absent) } else { Ok(values.join(&b',')) };
    }
    if MAPS.iter().any(|(known, _)| *known == path) {
        return Err(Missing::NotText);
    }
    let root = path.split('.').next().unwrap_or_default();
    Err(if ROOTS.contains(&root) { unserved() } else { Missing::Absent })
}

/// The SDK's number for each value of `StreamInfo`, its method, and the property that has the same value.
const VALUES: [(i32, &str, Option<&str>); 18] = [
    (1, "GetRouteName", Some("xds.route_name")),
    (2, "FilterChainName", None),
    (PROTOCOL, "Protocol", Some("request.protocol")),
    (4, "ResponseCode", Some("response.code")),
    (5, "ResponseCodeDetails", Some("response.code_details")),
    (6, "AttemptCount", Some("upstream.request_attempt_count")),
    (7, "DownstreamLocalAddress", Some("destination.address")),
    (8, "DownstreamRemoteAddress", Some("source.address")),
    (9, "UpstreamLocalAddress", Some("upstream.local_address")),
    (10, "UpstreamRemoteAddress", Some("upstream.address")),
    (11, "UpstreamClusterName", Some("xds.cluster_name")),
    (12, "VirtualClusterName", None),
    (HAS_TLS, "DownstreamSslConnection", Some("connection.tls_version")),
    (HAS_PEER_CERTIFICATE, "PeerCertificatePresented", Some("connection.mtls")),
    (106, "Sha256PeerCertificateDigest", Some("connection.sha256_peer_certificate_digest")),
    (108, "SubjectPeerCertificate", Some("connection.subject_peer_certificate")),
    (110, "SubjectLocalCertificate", Some("connection.subject_local_certificate")),
    (111, "TlsVersion", Some("connection.tls_version")),
];
const PROTOCOL: i32 = 3;
const HAS_TLS: i32 = 100;
const HAS_PEER_CERTIFICATE: i32 = 101;

pub fn text(live: &Live, id: i32) -> Result<Vec<u8>, Missing> {
    let Some(&(_, method, path)) = VALUES.iter().find(|(known, ..)| *known == id) else {
        return Err(Missing::Unserved(format!("the value {id} of StreamInfo or of its DownstreamSslConnection")));
    };
    match path.map(|path| property(live, path)) {
        None | Some(Err(Missing::Unserved(_))) => Err(Missing::Unserved(format!("StreamInfo().{method}"))),
        Some(found) => found,
    }
}

pub fn number(live: &Live, id: i32) -> Result<u64, Missing> {
    if id == HAS_TLS {
        return Ok(text(live, id).is_ok().into());
    }
    let text = text(live, id)?;
    let text = String::from_utf8_lossy(&text);
    let number = match id {
        PROTOCOL => {
            (0..).zip(["HTTP/1.0", "HTTP/1.1", "HTTP/2", "HTTP/3"]).find(|(_, name)| *name == text).map(|(n, _)| n)
        }
        HAS_PEER_CERTIFICATE => Some((text == "true").into()),
        _ => text.parse().ok(),
    };
    number.ok_or(Missing::Absent)
}
