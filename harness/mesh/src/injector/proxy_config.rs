//! Each proxy's ProxyConfig: the mesh's `defaultConfig`, with its pod's annotation laid over it (IN4).

use chainproof_resources::names::PROXY_CONFIG_ANNOTATION;
use chainproof_resources::{Labels, ProxyConfig, Workload, labels_in};
use chainproof_source::pointer::escape;
use chainproof_source::{Document, SourceFile};
use serde_json::{Value, json};

use crate::own_config::OwnConfig;
use crate::{Mesh, Proxy};

/// The parts of `proxyHeaders` that an annotation inherits. It replaces the others.
const INHERITED_HEADERS: [&str; 5] =
    ["forwardedClientCert", "requestId", "attemptCount", "server", "envoyDebugHeaders"];

impl Mesh {
    /// What the proxy's agent tells the control plane. Its variables are in the proxy's metadata.
    pub fn proxy_config(&self, proxy: &Proxy) -> &ProxyConfig {
        let own = self.proxy_config_annotation(proxy).and_then(|text| self.store.own_configs.get(text));
        own.map_or(&self.config.default_config, |own| &own.merged)
    }

    /// Within a mesh, proxies that agree in this have one [`Self::proxy_config`].
    pub fn proxy_config_annotation(&self, proxy: &Proxy) -> Option<&str> {
        if self.store.own_configs.is_empty() {
            return None;
        }
        annotation_of(self.pod_of(proxy)?)
    }

    /// The same, with the settings that no plan depends on.
    pub(super) fn proxy_config_as_written(&self, proxy: &Proxy) -> Value {
        let own = self.proxy_config_annotation(proxy).and_then(settings_in);
        merged(&self.config.default_config_as_written, &own.unwrap_or_default())
    }

    pub(super) fn proxy_config_of(&self, pod: &Workload) -> &ProxyConfig {
        self.own_config(pod).map_or(&self.config.default_config, |own| &own.merged)
    }

    pub(super) fn annotated_variables(&self, pod: &Workload) -> Labels {
        self.own_config(pod).map(|own| own.variables.clone()).unwrap_or_default()
    }

    fn own_config(&self, pod: &Workload) -> Option<&OwnConfig> {
        self.store.own_configs.get(annotation_of(pod)?)
    }
}

fn annotation_of(pod: &Workload) -> Option<&str> {
    pod.annotations.get(PROXY_CONFIG_ANNOTATION).map(String::as_str)
}

fn settings_in(annotation: &str) -> Option<Value> {
    let documents = chainproof_source::parse(&SourceFile::new(PROXY_CONFIG_ANNOTATION, annotation)).ok()?;
    Some(documents.first()?.value().clone())
}

/// Works out the config of a pod that has the annotation. One that is no YAML is reported with the other annotations.
pub fn read_own(mesh: &mut Mesh, pod: &Workload) {
    let Some(text) = annotation_of(pod).filter(|text| !mesh.store.own_configs.contains_key(*text)) else { return };
    let Some(settings) = settings_in(text) else { return };
    let all = merged(&mesh.config.default_config_as_written, &settings);
    match (Document::generated(PROXY_CONFIG_ANNOTATION, all).read(""), &pod.meta) {
        (Ok(merged), _) => {
            let own = OwnConfig { merged, variables: labels_in(&settings["proxyMetadata"]) };
            mesh.store.own_configs.insert(text.to_owned(), own);
        }
        (Err(_), Some(meta)) => {
            let place = ["/spec/template/metadata", "/spec/infrastructure"];
            let holder = place.into_iter().find(|place| meta.document().value().pointer(place).is_some());
            let pointer = format!("{}/annotations/{}", holder.unwrap_or("/metadata"), escape(PROXY_CONFIG_ANNOTATION));
            meta.left_out(pointer, format!("the unreadable annotation {PROXY_CONFIG_ANNOTATION}"));
        }
        (Err(_), None) => {}
    }
}

/// Each setting of `own` takes the place of the mesh's whole, bar the variables and some of the headers.
fn merged(mesh_default: &Value, own: &Value) -> Value {
    let mut all = if mesh_default.is_object() { mesh_default.clone() } else { json!({}) };
    for (name, setting) in own.as_object().into_iter().flatten().filter(|(_, setting)| !setting.is_null()) {
        let mut setting = setting.clone();
        if let (Some(own), Some(inherited)) = (setting.as_object_mut(), mesh_default[name].as_object()) {
            for (key, value) in inherited {
                if name == "proxyMetadata" || (name == "proxyHeaders" && INHERITED_HEADERS.contains(&key.as_str())) {
                    own.entry(key).or_insert_with(|| value.clone());
                }
            }
        }
        all[name] = setting;
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in4_an_annotation_replaces_each_setting_but_adds_to_variables_and_headers() {
        let mesh_default = json!({
            "gatewayTopology": {"numTrustedProxies": 2},
            "proxyMetadata": {"A": "1", "B": "1"},
            "proxyHeaders": {"server": {"value": "shop"}, "preserveHttp1HeaderCase": true},
        });
        for (name, own, expected) in [
            ("gatewayTopology", json!(null), json!({"numTrustedProxies": 2})),
            ("gatewayTopology", json!({"proxyProtocol": {}}), json!({"proxyProtocol": {}})),
            ("proxyMetadata", json!({"B": "2"}), json!({"A": "1", "B": "2"})),
            ("proxyHeaders", json!({"requestId": {}}), json!({"requestId": {}, "server": {"value": "shop"}})),
        ] {
            assert_eq!(merged(&mesh_default, &json!({name: own}))[name], expected, "{name}");
        }
    }
}
