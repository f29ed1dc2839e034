//! What a control plane holds once the input is applied.

use std::sync::Arc;

use chainproof_resources::dialect::ControlPlane;
use chainproof_resources::finding::Finding;
use chainproof_resources::{Created, Kind, MeshConfig, Meta, NetworkPolicy};
use chainproof_source::Document;
use chainproof_xds::proto::text;

use crate::store::Store;
use crate::waypoints::{Addressed, Waypoints};
use crate::{Installation, Registry, Topics};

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
    /// What the input speaks of.
    pub topics: Topics,
    /// Every resource in force, and those refused.
    pub resources: Vec<Arc<Meta>>,
    /// The earlier versions of those, which a later one replaces.
    pub hidden: Vec<Arc<Meta>>,
    /// The input's, which are not applied.
    pub kustomizations: Vec<Arc<Document>>,
    /// These bear on no proxy's config.
    pub network_policies: Vec<Arc<NetworkPolicy>>,
    /// What applying the input would have said.
    pub findings: Vec<Finding>,
}

impl Mesh {
    /// Those of [`Self::resources`] that are of one kind.
    pub fn resources_of(&self, kind: Kind) -> impl Iterator<Item = &Arc<Meta>> {
        self.resources.iter().filter(move |meta| meta.kind == kind)
    }

    /// The Gateway API's Gateway of this name.
    pub fn api_gateway(&self, namespace: &str, name: &str) -> Option<&Meta> {
        self.store.api_gateways.get(namespace).iter().map(|meta| &**meta).find(|meta| meta.name == name)
    }

    /// By the label `istio.io/waypoint-for` of the Gateway, or else of its class.
    pub fn is_waypoint_for(&self, gateway: &Meta, addressed: Addressed) -> bool {
        let class_name = text(&gateway.manifest.spec()["gatewayClassName"]);
        let class = self.store.gateway_classes.iter().find(|class| class.name == class_name);
        let mut nearest_first = [Some(gateway), class.map(|class| &**class)].into_iter().flatten();
        let stated = nearest_first.find_map(|meta| meta.manifest.labels.get("istio.io/waypoint-for"));
        match addressed {
            Addressed::Service => stated.is_none_or(|kind| kind == "service" || kind == "all"),
            Addressed::Pod => stated.is_some_and(|kind| kind == "workload" || kind == "all"),
        }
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
