//! The versions that the input has of one resource.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use chainproof_resources::finding::Finding;
use chainproof_resources::{Manifest, Meta, ResourceId};

use super::findings;
use crate::Mesh;
use crate::higress::Secrets;

/// In the order in which they are applied. There is at least one, and all have the first's creation time.
pub struct History(Vec<Arc<Meta>>);

impl History {
    pub fn new(first: Meta) -> Self {
        Self(vec![Arc::new(first)])
    }

    /// One for each resource, in no order. A second version within one step is reported.
    pub fn of_each(manifests: &[Arc<Manifest>], secrets: Option<&Secrets>, mesh: &mut Mesh) -> Vec<Self> {
        let mut histories: HashMap<ResourceId, Self> = HashMap::new();
        for manifest in manifests {
            let mut meta = mesh.meta_of(manifest.clone());
            if let Some(secrets) = secrets {
                meta = secrets.fill_resource(meta, &mut mesh.findings);
            }
            match histories.entry(meta.id()) {
                Entry::Vacant(entry) => _ = entry.insert(Self::new(meta)),
                Entry::Occupied(entry) => entry.into_mut().update(meta, &mut mesh.findings),
            }
        }
        histories.into_values().collect()
    }

    fn update(&mut self, mut meta: Meta, findings: &mut Vec<Finding>) {
        let earlier = self.latest();
        meta.created = earlier.created;
        if earlier.manifest.step == meta.manifest.step {
            findings.push(findings::duplicate(&meta, earlier));
        }
        self.0.push(Arc::new(meta));
    }

    pub fn versions(&self) -> &[Arc<Meta>] {
        &self.0
    }

    pub fn latest(&self) -> &Meta {
        &self.0[self.0.len() - 1]
    }

    /// Sorts the oldest resource first, and those of one age by name.
    pub fn seniority(&self) -> impl Ord {
        let meta = self.latest();
        (meta.created, &meta.name, &meta.namespace, meta.kind)
    }
}
