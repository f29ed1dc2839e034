//! The service that a provider sends to, and the ways in which Envoy calls it.

use chainproof_mesh::Mesh;
use chainproof_resources::Duration;
use chainproof_resources::collectors::ExportHeader;
use chainproof_xds::proto::compact;
use serde_json::{Value, json};

pub struct Collector<'a> {
    pub host: &'a str,
    pub cluster: String,
}

impl<'a> Collector<'a> {
    /// `None` unless exactly one namespace has the host. Nobody checks that it has the port.
    pub fn find(mesh: &Mesh, service: &'a str, port: u32) -> Option<Self> {
        let host = mesh.provider_host(service).ok()?;
        Some(Self { host, cluster: format!("outbound|{port}||{host}") })
    }

    pub fn grpc_service(&self) -> Value {
        json!({"envoy_grpc": {"cluster_name": self.cluster, "authority": self.host}})
    }

    pub fn http_service(&self, uri: &str, timeout: Option<&Duration>, headers: &[ExportHeader]) -> Value {
        let uri = compact(json!({"uri": uri, "cluster": self.cluster, "timeout": timeout.map(Duration::as_str)}));
        let set = |each| json!({"header": header(each), "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"});
        compact(json!({"http_uri": uri, "request_headers_to_add": Value::from_iter(headers.iter().map(set))}))
    }

    /// The host and a cleaned path, with no scheme. All of it is a path to the control plane, so a query is escaped.
    pub fn uri(&self, path: &str) -> String {
        let mut segments = vec![self.host];
        for segment in path.split('/') {
            match segment {
                "" | "." => {}
                ".." => _ = segments.pop(),
                _ => segments.push(segment),
            }
        }
        if path.ends_with('/') {
            segments.push("");
        }
        segments.join("/").replace('?', "%3F").replace('#', "%23").replace(' ', "%20")
    }
}

pub fn header(header: &ExportHeader) -> Value {
    compact(json!({"key": header.name, "value": header.value}))
}
