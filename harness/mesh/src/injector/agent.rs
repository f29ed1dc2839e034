//! All the node metadata that a proxy's agent sends, for a client that asks a real control plane in its place (IN3).

use serde_json::{Value, json};

use crate::{Mesh, Proxy};

impl Mesh {
    /// `address` is that of the proxy's pod.
    pub fn agent_metadata(&self, proxy: &Proxy, address: &str) -> Value {
        let mut metadata = json!({
            "LABELS": proxy.labels,
            "INSTANCE_IPS": address,
            "ENVOY_STATUS_PORT": 15021,
            "ENVOY_PROMETHEUS_PORT": 15090,
            "METADATA_DISCOVERY": proxy.is_set("ENABLE_HBONE").to_string(),
        });
        if let Some(pod) = self.pod_of(proxy) {
            // The control plane looks up a Service's named target port in these, for a pod that it has not seen.
            let port = |(name, number)| json!({"name": name, "containerPort": number, "protocol": "TCP"});
            metadata["POD_PORTS"] = Value::from_iter(pod.named_ports.iter().map(port)).to_string().into();
            metadata["ANNOTATIONS"] = json!(pod.annotations);
        }
        // Without it, the control plane takes its own `defaultConfig`, which is what a real agent would have sent.
        if self.config.is_given || self.proxy_config_annotation(proxy).is_some() {
            metadata["PROXY_CONFIG"] = with_agent_defaults(self.proxy_config_as_written(proxy));
        }
        for (key, value) in &proxy.metadata {
            metadata[key] = value.as_str().into();
        }
        metadata
    }
}

fn with_agent_defaults(written: Value) -> Value {
    let mut config = json!({
        "controlPlaneAuthPolicy": "MUTUAL_TLS",
        "drainDuration": "45s",
        "proxyAdminPort": 15000,
        "serviceCluster": "istio-proxy",
        "statNameLength": 189,
        "statusPort": 15020,
        "terminationDrainDuration": "5s",
    });
    for (name, setting) in written.as_object().into_iter().flatten() {
        config[name] = setting.clone();
    }
    config
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Role;
    use crate::testing::{mesh, mesh_settings, proxy};

    #[test]
    fn a_proxy_config_is_sent_only_if_the_input_has_a_part_of_it() {
        let pod = |annotations| {
            let metadata =
                format!("{{name: cart, namespace: shop, labels: {{app: cart}}, annotations: {{{annotations}}}}}");
            format!("---\n{{apiVersion: v1, kind: Pod, metadata: {metadata}, spec: {{containers: [{{name: app}}]}}}}\n")
        };
        let settings = mesh_settings("defaultConfig: {statusPort: 1, gatewayTopology: {numTrustedProxies: 2}}");
        let own = "proxy.istio.io/config: 'gatewayTopology: {numTrustedProxies: 3}'";
        for (yaml, expected) in [
            (pod(""), json!([null, null])),
            (pod("") + &settings, json!([1, 2])),
            (pod(own) + &settings, json!([1, 3])),
            (pod(own), json!([15020, 3])),
        ] {
            let sent = mesh("istio-1.30", &yaml).agent_metadata(&proxy(Role::Gateway, "app=cart"), "192.0.2.1");
            let config = &sent["PROXY_CONFIG"];
            assert_eq!(
                json!([config["statusPort"], config["gatewayTopology"]["numTrustedProxies"]]),
                expected,
                "{yaml}"
            );
        }
    }
}
