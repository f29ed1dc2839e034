//! The node metadata that a pod's agent sends (IN3).

use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{Labels, Workload, is_added_label};
use serde_json::{Map, Value};

use super::template::{Template, inject};
use crate::{Mesh, Proxy};

impl Mesh {
    /// The pod that a proxy runs in: one of the input's, or one that is deployed for a Gateway.
    pub fn pod_of(&self, proxy: &Proxy) -> Option<&Workload> {
        self.find_pod(&proxy.namespace, &proxy.labels, proxy.metadata.get("NAME").map(String::as_str))
    }

    /// Either side may know only some of the labels. The name decides among pods that fit equally.
    pub(crate) fn find_pod(&self, namespace: &str, labels: &Labels, name: Option<&str>) -> Option<&Workload> {
        if labels.is_empty() {
            return None;
        }
        let is_written = |pod: &&Workload| !pod.is_implied();
        let with_all = self.store.workloads_with(namespace, labels).filter(is_written);
        let has_only_some = |pod: &&Workload| {
            let mut own = pod.labels.iter().filter(|(key, _)| !is_added_label(key, &pod.labels)).peekable();
            own.peek().is_some() && own.all(|(key, value)| labels.get(key) == Some(value))
        };
        let mut neighbours = self.store.workloads.get(namespace).iter().map(|pod| &**pod).filter(is_written);
        with_all
            .min_by_key(|pod| (Some(pod.name.as_str()) != name, pod.labels != *labels))
            .or_else(|| self.deployed_pod(namespace, labels.get(GATEWAY_NAME_LABEL)?))
            .or_else(|| neighbours.find(has_only_some))
    }

    /// The part of the metadata that is text, which is all that a patch can match.
    pub(crate) fn node_metadata(&self, pod: &Workload) -> Labels {
        let mut metadata = Labels::new();
        for (name, value) in self.proxy_config_of(pod).proxy_metadata.iter().chain(&pod.proxy_variables) {
            if let Some(key) = name.strip_prefix("ISTIO_META_") {
                metadata.insert(key.to_owned(), value.clone());
            }
        }
        for (_, value) in pod.proxy_variables.iter().filter(|(name, _)| name.starts_with("ISTIO_METAJSON_")) {
            let fields: Map<String, Value> = serde_json::from_str(value).unwrap_or_default();
            metadata.extend(fields.into_iter().filter_map(|(key, value)| Some((key, value.as_str()?.to_owned()))));
        }
        metadata.insert("NAMESPACE".to_owned(), pod.namespace.clone());
        if !pod.is_implied() {
            metadata.insert("NAME".to_owned(), pod.name.clone());
            metadata.insert("SERVICE_ACCOUNT".to_owned(), pod.service_account.clone());
        }
        metadata
    }

    /// For Higress's gateway, if the input lacks it. Its chart sets these, and no injector adds any.
    pub(crate) fn bundled_metadata(&self, namespace: &str) -> Labels {
        let variables = [("ISTIO_META_HTTP10", "1"), ("ISTIO_META_CLUSTER_ID", &self.install.cluster_id)];
        let proxy_variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        self.node_metadata(&Workload { namespace: namespace.to_owned(), proxy_variables, ..Workload::default() })
    }

    /// For a pod that the input lacks. It has all but what names a workload.
    pub(crate) fn assumed_metadata(&self, namespace: &str, labels: &Labels) -> Labels {
        let mut pod = Workload { namespace: namespace.to_owned(), labels: labels.clone(), ..Workload::default() };
        inject(self, &mut pod, Template::Sidecar);
        self.node_metadata(&pod)
    }
}
