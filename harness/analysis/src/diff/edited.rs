//! The first edited line of each resource, for causes that are known by their resource.

use std::collections::HashMap;

use chainproof_resources::{Kind, ResourceId};
use itertools::Itertools;

use super::causes::Causes;
use super::change::Cause;
use super::edits::Edits;
use super::pods::PodPair;

pub struct Edited {
    resources: HashMap<ResourceId, Cause>,
    namespaces: HashMap<String, Cause>,
}

impl Edited {
    pub(super) fn of(edits: &Edits, causes: &Causes) -> Self {
        let mut edited = Self { resources: HashMap::new(), namespaces: HashMap::new() };
        for (index, edit) in edits.all.iter().enumerate() {
            let cause = causes.of_edit(index);
            if edit.latest.kind == Kind::Namespace {
                edited.namespaces.insert(edit.latest.name.clone(), cause);
            } else {
                edited.resources.insert(edit.latest.id(), cause);
            }
        }
        edited
    }

    /// For those of the resources that are edited.
    pub fn among(&self, resources: impl IntoIterator<Item = ResourceId>) -> Vec<Cause> {
        resources.into_iter().filter_map(|id| self.resources.get(&id)).cloned().sorted().dedup().collect()
    }

    pub(super) fn namespace(&self, name: &str) -> Option<Cause> {
        self.namespaces.get(name).cloned()
    }

    /// What gives a pod another identity, other labels or another dataplane. A new image does none of that.
    pub fn behind_pod(&self, pod: &PodPair) -> Vec<Cause> {
        if !pod.changes_identity() && !pod.changes_capture() && pod.old.labels == pod.new.labels {
            return Vec::new();
        }
        let mut causes = self.among(pod.as_ref().each().filter_map(|pod| Some(pod.resource.as_ref()?.id())));
        if pod.changes_dataplane() {
            causes.extend(self.namespace(&pod.new.namespace));
        }
        causes
    }
}
