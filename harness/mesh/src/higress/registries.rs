//! McpBridge, whose `dns` and `static` registries become services (H9).

use std::net::SocketAddr;

use chainproof_resources::finding::Finding;
use chainproof_resources::{Kind, Meta};
use chainproof_source::error::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::findings;
use super::generated::Generated;

const NAME: &str = "default";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    registries: Vec<Registry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Registry {
    name: String,
    r#type: String,
    /// Host names or addresses, with commas between them.
    domain: String,
    port: u16,
    protocol: String,
    sni: String,
}

/// The ServiceEntries and DestinationRules that the controller makes of a McpBridge.
pub(super) fn services(meta: &Meta, root_namespace: &str, findings: &mut Vec<Finding>) -> Result<Vec<Generated>> {
    let spec: Spec = meta.read_spec()?;
    if meta.name != NAME || meta.namespace != root_namespace {
        findings.push(findings::other_bridge(meta, &format!("{root_namespace}/{NAME}")));
        return Ok(Vec::new());
    }
    let mut generated = Vec::new();
    for (index, registry) in spec.registries.iter().enumerate() {
        let pointer = format!("/spec/registries/{index}");
        let (endpoints, expected) = match registry.r#type.as_str() {
            "dns" => (registry.endpoints(named_endpoint), "host names"),
            "static" => (registry.endpoints(|address| registry.fixed_endpoint(address)), "`address:port` pairs"),
            other => {
                meta.left_out(format!("{pointer}/type"), format!("the services of a live {other} registry"));
                continue;
            }
        };
        match endpoints {
            Some(endpoints) if registry.port > 0 => generated.extend(registry.resources(endpoints)),
            _ => findings.push(findings::registry_without_service(meta, &pointer, &registry.name, expected)),
        }
    }
    Ok(generated)
}

fn named_endpoint(name: &str) -> Option<Value> {
    let is_label = |label: &str| {
        let has_hyphen_outside = label.starts_with('-') || label.ends_with('-');
        (1..=63).contains(&label.len())
            && !has_hyphen_outside
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let (_, top_level) = name.rsplit_once('.')?;
    let is_name =
        name.split('.').all(is_label) && top_level.len() > 1 && top_level.chars().all(|c| c.is_ascii_alphabetic());
    is_name.then(|| json!({"address": name}))
}

impl Registry {
    fn protocol(&self) -> &'static str {
        let known = ["TCP", "HTTPS", "HTTP2", "GRPC", "GRPCS"];
        known.into_iter().find(|known| known.eq_ignore_ascii_case(&self.protocol)).unwrap_or("HTTP")
    }

    /// `None` if any of them is unusable.
    fn endpoints(&self, parse: impl Fn(&str) -> Option<Value>) -> Option<Vec<Value>> {
        self.domain.split(',').map(parse).collect()
    }

    fn fixed_endpoint(&self, address: &str) -> Option<Value> {
        let address: SocketAddr = address.parse().ok()?;
        Some(json!({"address": address.ip().to_string(), "ports": {self.protocol(): address.port()}}))
    }

    fn resources(&self, endpoints: Vec<Value>) -> Vec<Generated> {
        let host = format!("{}.{}", self.name, self.r#type);
        let protocol = self.protocol();
        let has_one_name = self.r#type == "dns" && endpoints.len() == 1;
        let entry = json!({
            "hosts": [host], "location": "MESH_INTERNAL", "resolution": self.r#type.to_uppercase(), "endpoints": endpoints,
            "ports": [{"number": self.port, "name": protocol, "protocol": protocol}],
        });
        let mut resources = vec![Generated::new(Kind::ServiceEntry, &host, entry)];
        if ["HTTPS", "GRPCS"].contains(&protocol) {
            let sni = if self.sni.is_empty() && has_one_name { &self.domain } else { &self.sni };
            let port = json!({"port": {"number": self.port}, "tls": {"mode": "SIMPLE", "sni": sni}});
            let rule = json!({"host": host, "trafficPolicy": {"portLevelSettings": [port]}});
            resources.push(Generated::new(Kind::DestinationRule, &host, rule));
        }
        resources
    }
}
