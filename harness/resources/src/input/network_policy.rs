//! A policy that the cluster's network plugin enforces. Its rules are not modelled, so only its pods are read.

use std::fmt;

use chainproof_source::{Document, Location};
use chainproof_xds::proto::text;

use crate::kind::api_of;
use crate::{LabelSelector, Labels};

/// Kubernetes's own, or one of a network plugin's kinds, such as CiliumNetworkPolicy.
pub struct NetworkPolicy {
    kind: String,
    name: String,
    namespace: Option<String>,
    /// Empty, and so for every pod, in a kind that selects in a way of its own.
    selector: LabelSelector,
    at: Location,
}

impl NetworkPolicy {
    /// `None` for any other kind.
    pub(super) fn read(document: &Document) -> Option<Self> {
        let object = document.value();
        let kind = object["kind"].as_str().filter(|kind| kind.ends_with("NetworkPolicy"))?;
        let is_standard = api_of(object).group == "networking.k8s.io";
        Some(Self {
            kind: kind.to_owned(),
            name: text(&object["metadata"]["name"]).to_owned(),
            namespace: object["metadata"]["namespace"].as_str().filter(|name| !name.is_empty()).map(str::to_owned),
            selector: document.read("/spec/podSelector").ok().filter(|_| is_standard).unwrap_or_default(),
            at: document.locate(""),
        })
    }

    /// `None` for a kind that spans the cluster.
    pub fn namespace<'a>(&'a self, default: &'a str) -> Option<&'a str> {
        let spans_cluster = ["Admin", "Cluster", "Global"].iter().any(|word| self.kind.contains(word));
        (!spans_cluster).then(|| self.namespace.as_deref().unwrap_or(default))
    }

    /// Whether it may select a pod that is in its namespace.
    pub fn may_select(&self, labels: &Labels) -> bool {
        self.selector.matches(labels)
    }
}

impl fmt::Display for NetworkPolicy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let namespace = self.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
        write!(f, "{} {namespace}{} ({})", self.kind, self.name, self.at)
    }
}
