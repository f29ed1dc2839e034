//! Which pod of the new side is which of the old, and how the two differ to the network.

use std::mem::discriminant;
use std::sync::Arc;

use chainproof_network::{Network, Pod};
use chainproof_resources::names::CAPTURE_ANNOTATIONS;
use chainproof_resources::written_labels;

use super::matching::{Unpaired, services_of};
use super::old_and_new::OldAndNew;

pub type PodPair = OldAndNew<Arc<Pod>>;

/// Those that both sides have, by name. A renamed one is known by its labels, or else by its Services.
pub(super) fn pair_pods(networks: OldAndNew<&Network>) -> Vec<PodPair> {
    let left = networks.map(|network| network.pods().cloned().collect());
    let mut pods = Unpaired::<Arc<Pod>> { meshes: networks.map(|network| network.mesh), left };
    let mut pairs = pods.take(|pod, _| Some(pod.id.clone()));
    pairs.extend(pods.take(|pod, _| Some((pod.namespace.clone(), written_labels(&pod.labels)))));
    pairs.extend(pods.take(|pod, mesh| services_of(mesh, pod.resource.as_ref()?)));
    pairs.sort_by(|a, b| a.new.id.cmp(&b.new.id));
    pairs
}

impl PodPair {
    pub fn changes_identity(&self) -> bool {
        self.old.service_account != self.new.service_account
    }

    /// Whether it enters or leaves the mesh, or changes between a sidecar and ztunnel.
    pub fn changes_dataplane(&self) -> bool {
        discriminant(&self.old.dataplane) != discriminant(&self.new.dataplane)
    }

    /// Whether other connections go by its proxy.
    pub fn changes_capture(&self) -> bool {
        let annotations = self
            .as_ref()
            .map(|pod| Vec::from_iter(pod.annotations.iter().filter(|(key, _)| key.starts_with(CAPTURE_ANNOTATIONS))));
        self.changes_dataplane() || annotations.differ()
    }
}
