//! The variables that the mesh config, ProxyConfig resources and a pod's annotation give a proxy (IN4).

use chainproof_resources::{Labels, ProxyVariables, selects};

use crate::Mesh;

impl Mesh {
    /// Each source overrides those before it. At each level only the oldest resource counts.
    pub(super) fn proxy_variables(&self, namespace: &str, labels: &Labels, annotated: &Labels) -> Labels {
        let resources = |namespace: &str| self.store.proxy_variables.get(namespace).iter();
        let for_all_of = |namespace| resources(namespace).find(|resource| resource.selector.is_none());
        let picks_pod = |resource: &&ProxyVariables| {
            resource.selector.as_ref().is_some_and(|selector| !selector.is_empty() && selects(selector, labels))
        };
        let mut variables = self.config.default_config.proxy_metadata.clone();
        for resource in [self.root_namespace.as_str(), namespace].into_iter().filter_map(for_all_of) {
            variables.extend(resource.variables.clone());
        }
        variables.extend(annotated.clone());
        if let Some(resource) = resources(namespace).find(picks_pod) {
            variables.extend(resource.variables.clone());
        }
        variables
    }
}
