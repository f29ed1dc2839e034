//! The names that a run's manifests have on a real control plane.
//!
//! xDS does not show all that a cluster holds, so no name is known to be free. Each resource is therefore applied with
//! a random suffix, which no resource that was there before can have. The config that comes back loses it again.

use std::collections::HashSet;
use std::sync::Arc;

use chainproof_mesh::Mesh;
use chainproof_observe::error::Result;
use chainproof_planner as planner;
use chainproof_planner::config::{Config, Filter};
use chainproof_resources::names::plugin_id;
use chainproof_resources::{Inputs, Kind, Manifest};
use chainproof_xds::proto::text;
use serde_json::Value;

use crate::planned::Planned;

#[derive(Default)]
pub(crate) struct Alias {
    suffix: String,
    names: HashSet<(Kind, String)>,
    /// As `NAMESPACE.NAME`, which is how filter names hold them.
    plugins: Vec<String>,
    /// As `NAME.NAMESPACE.svc`, which is how hosts and cluster names hold them.
    services: Vec<String>,
}

/// The kinds of resource that a field of a spec can name.
fn kinds_named_by(field: &str) -> &'static [Kind] {
    match field {
        "gateways" => &[Kind::Gateway],
        "delegate" => &[Kind::VirtualService],
        "ingress" => &[Kind::Ingress],
        "host" | "hosts" | "service" | "backendRef" | "backendRefs" => &[Kind::Service],
        "parentRef" | "parentRefs" | "targetRef" | "targetRefs" => {
            &[Kind::ApiGateway, Kind::ListenerSet, Kind::Service]
        }
        _ => &[],
    }
}

impl Alias {
    pub fn new(planned: &Planned) -> Self {
        // With two dashes, a name still sorts before a longer one that starts with it.
        let mut alias = Self { suffix: format!("--cp{:08x}", rand::random::<u32>()), ..Self::default() };
        for planned in &planned.stages {
            for manifest in &planned.stage.inputs.manifests {
                let namespace = manifest.namespace.as_ref().unwrap_or(&planned.mesh.default_namespace);
                let name = &manifest.name;
                alias.names.insert((manifest.kind, name.clone()));
                match manifest.kind {
                    Kind::Service => alias.services.push(format!("{name}.{namespace}.svc")),
                    Kind::WasmPlugin | Kind::HigressPlugin | Kind::TrafficExtension => {
                        alias.plugins.push(format!("{namespace}.{name}"));
                    }
                    _ => {}
                }
            }
        }
        alias
    }

    /// Whether the planner gives the same config under these names. It does not if a name has a meaning of its own, or
    /// stands where it is not known for a reference.
    pub fn keeps_meaning(&self, planned: &Planned) -> Result<bool> {
        let options = planner::Options { connections: &planned.connections, ..Default::default() };
        let comparable = |mut config: Config| {
            config.clusters.sort_by(|a, b| text(&a["name"]).cmp(text(&b["name"])));
            // A control plane has its own pods, whatever the scenario names them.
            config.endpoints.clear();
            config.to_json()
        };
        for original in &planned.stages {
            let mesh = Mesh::load(&self.rename(&original.stage.inputs), &original.stage.load)?;
            let mut config = planner::plan(&mesh, &planned.proxy, options)?.config;
            self.remove_from(&mut config);
            if comparable(config) != comparable(original.config.clone()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A plugin or a Service that the proxy has already, and that could not be told from the run's own.
    pub fn namesake_in(&self, config: &Config) -> Option<String> {
        let plugin = self.plugins.iter().find(|id| {
            config.filters().any(|(_, filter)| plugin_id(filter.name()).unwrap_or(filter.name()) == id.as_str())
        });
        let service = self
            .services
            .iter()
            .find(|host| config.clusters.iter().any(|cluster| text(&cluster["name"]).contains(&format!("|{host}."))));
        plugin.map(|id| format!("the plugin {id}")).or(service.map(|host| format!("the Service {host}")))
    }

    pub fn rename(&self, inputs: &Inputs) -> Inputs {
        let mut renamed = inputs.clone();
        for manifest in &mut renamed.manifests {
            let name = format!("{}{}", manifest.name, self.suffix);
            let mut value = manifest.document.value().clone();
            if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
                metadata.insert("name".to_owned(), name.as_str().into());
            }
            if let Some(spec) = value.get_mut("spec") {
                self.rename_references("spec", spec);
            }
            let document = manifest.document.with_value(value);
            *manifest = Arc::new(Manifest { name, document, ..Manifest::clone(manifest) });
        }
        renamed
    }

    /// A `name` counts as the field that holds it.
    fn rename_references(&self, field: &str, value: &mut Value) {
        match value {
            Value::String(written) => *written = self.reference(field, written),
            Value::Array(items) => {
                for item in items {
                    self.rename_references(field, item);
                }
            }
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.rename_references(if key == "name" { field } else { key }, value);
                }
            }
            _ => {}
        }
    }

    fn reference(&self, field: &str, written: &str) -> String {
        let suffix = &self.suffix;
        let name = written.rsplit('/').next().unwrap_or(written);
        if kinds_named_by(field).iter().any(|kind| self.names.contains(&(*kind, name.to_owned()))) {
            return format!("{written}{suffix}");
        }
        if let Some(id) = self.plugins.iter().find(|id| plugin_id(written).unwrap_or(written) == id.as_str()) {
            let (kind, rest) = written.split_at(written.len() - name.len());
            return format!("{kind}{}", rest.replacen(id, &format!("{id}{suffix}"), 1));
        }
        let with_suffix = |host: &str| host.replacen('.', &format!("{suffix}."), 1);
        self.services.iter().fold(written.to_owned(), |text, host| text.replace(host, &with_suffix(host)))
    }

    pub fn remove_from(&self, config: &mut Config) {
        for listener in &mut config.listeners {
            self.remove_from_value(&mut listener.body);
            self.remove_from_filters(&mut listener.listener_filters);
            for chain in &mut listener.chains {
                self.remove_from_value(&mut chain.body);
                self.remove_from_filters(&mut chain.filters);
            }
        }
        let others = config.routes.iter_mut().chain(&mut config.clusters).chain(&mut config.extensions);
        for resource in others {
            self.remove_from_value(resource);
        }
    }

    fn remove_from_filters(&self, filters: &mut [Filter]) {
        for filter in filters {
            self.remove_from_value(&mut filter.body);
            self.remove_from_filters(&mut filter.http);
        }
    }

    fn remove_from_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = text.replace(&self.suffix, ""),
            Value::Array(items) => {
                for item in items {
                    self.remove_from_value(item);
                }
            }
            Value::Object(fields) => {
                for (key, mut value) in std::mem::take(fields) {
                    self.remove_from_value(&mut value);
                    fields.insert(key.replace(&self.suffix, ""), value);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_to_the_runs_own_resources_follow_them() {
        let alias = Alias {
            suffix: "--x".into(),
            names: [(Kind::Gateway, "edge".into()), (Kind::Service, "cart".into())].into(),
            plugins: vec!["shop.auth".into()],
            services: vec!["cart.shop.svc".into()],
        };
        for (field, written, expected) in [
            ("gateways", "shop/edge", "shop/edge--x"),
            ("gateways", "cart", "cart"),
            ("host", "cart", "cart--x"),
            ("host", "cart.example.com", "cart.example.com"),
            ("app", "cart", "cart"),
            ("cluster", "outbound|80||cart.shop.svc.cluster.local", "outbound|80||cart--x.shop.svc.cluster.local"),
            ("subFilter", "extensions.istio.io/wasmplugin/shop.auth", "extensions.istio.io/wasmplugin/shop.auth--x"),
        ] {
            assert_eq!(alias.reference(field, written), expected, "{field}");
        }
    }
}
