//! What a control plane holds once the input is applied.

use std::sync::Arc;

use chainproof_resources::dialect::ControlPlane;
use chainproof_resources::finding::Finding;
use chainproof_resources::{Created, Kind, MeshConfig, Meta};
use chainproof_source::Document;

use crate::store::Store;
use crate::waypoints::Waypoints;
use crate::{Installation, Registry};

/// [`Mesh::load`] makes one.
pub struct Mesh {
    pub control_plane: ControlPlane,
    pub root_namespace: String,
    pub default_namespace: String,
    /// Whether nobody said which namespace that is.
    pub is_namespace_guessed: bool,
    pub config: MeshConfig,
    pub install: Installation,
    pub store: Store,
    pub registry: Registry,
    pub waypoints: Waypoints,
    /// Every resource in force, and those refused.
    pub resources: Vec<Arc<Meta>>,
    /// The earlier versions of those, which a later one replaces.
    pub hidden: Vec<Arc<Meta>>,
    /// The input's, which are not applied.
    pub kustomizations: Vec<Arc<Document>>,
    /// What applying the input would have said.
    pub findings: Vec<Finding>,
}

impl Mesh {
    /// Those of [`Self::resources`] that are of one kind.
    pub fn resources_of(&self, kind: Kind) -> impl Iterator<Item = &Arc<Meta>> {
        self.resources.iter().filter(move |meta| meta.kind == kind)
    }

    /// What was assumed about the control plane and the resources.
    pub fn filled(&self) -> Vec<String> {
        let own_filters = || self.resources.iter().filter(|meta| !meta.is_installed() && meta.kind.adds_filters());
        let mut assumed = vec![format!("a default install, with the root namespace {}", self.root_namespace)];
        if own_filters().any(|meta| meta.manifest.namespace.is_none()) {
            assumed.push(format!("the namespace {} for resources without one", self.default_namespace));
        }
        if own_filters().filter(|meta| matches!(meta.created, Created::OnApply(_))).count() > 1 {
            assumed.push("one creation time for resources without one (O8)".to_owned());
        }
        assumed
    }
}
