//! What the install says beside the mesh config: the cluster's names, its revisions and the injector's settings.

use std::collections::BTreeSet;

use chainproof_resources::{ClusterDomain, LabelSelector, Labels};

use crate::higress::{Controller, TraceCollector};

pub struct Installation {
    pub cluster_domain: ClusterDomain,
    pub cluster_id: String,
    pub mesh_id: Option<String>,
    pub network: Option<String>,
    /// Whether istiod runs with ambient mode on.
    pub is_ambient: bool,
    /// Those that the input installs, or else those that its namespaces and pods ask for. Empty if it names none.
    pub(crate) revisions: BTreeSet<String>,
    /// The input has no istiod and asks only for the default one, which may run with no revision at all.
    pub(crate) may_lack_revision: bool,
    pub(crate) injection: InjectionPolicy,
    pub higress: Controller,
    /// That of `tracing` in higress-config.
    pub trace_collector: Option<TraceCollector>,
}

/// How the injector treats a pod that does not say `true` or `false` itself (IN1).
#[derive(Default)]
pub struct InjectionPolicy {
    pub by_default: ByDefault,
    pub never: Vec<LabelSelector>,
    pub always: Vec<LabelSelector>,
    /// Whether it is also asked about the pods of namespaces that have no label for it.
    pub covers_all_namespaces: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ByDefault {
    #[default]
    Inject,
    Skip,
    /// A policy that the injector does not know stops it even for a pod that says `true`.
    Broken,
}

impl Default for Installation {
    fn default() -> Self {
        Self {
            cluster_domain: ClusterDomain::default(),
            cluster_id: "Kubernetes".to_owned(),
            mesh_id: None,
            network: None,
            is_ambient: false,
            revisions: BTreeSet::new(),
            may_lack_revision: false,
            injection: InjectionPolicy::default(),
            higress: Controller::default(),
            trace_collector: None,
        }
    }
}

impl InjectionPolicy {
    /// `choice` is the pod's `sidecar.istio.io/inject`.
    pub fn injects(&self, choice: Option<&str>, labels: &Labels) -> bool {
        let picks = |selectors: &[LabelSelector]| selectors.iter().any(|one| !one.is_empty() && one.matches(labels));
        match choice {
            _ if self.by_default == ByDefault::Broken => false,
            Some("true") => true,
            Some("false") => false,
            _ => !picks(&self.never) && (picks(&self.always) || self.by_default == ByDefault::Inject),
        }
    }
}

impl ByDefault {
    pub fn named(policy: &str) -> Self {
        match policy {
            "enabled" => Self::Inject,
            "disabled" => Self::Skip,
            _ => Self::Broken,
        }
    }
}
