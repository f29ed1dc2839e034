//! The input's resources of one kind, by name.

use std::collections::{BTreeMap, HashMap};

use chainproof_mesh::Mesh;
use chainproof_resources::{Kind, Meta};
use chainproof_text::nearest;

use super::{Certainty, Lack};

/// How many names are searched for the one that was meant, so that many findings take linear time.
const MOST_COMPARED: usize = 200;

pub(in crate::lint) struct Directory<'a> {
    mesh: &'a Mesh,
    kind: Kind,
    by_namespace: HashMap<&'a str, BTreeMap<&'a str, &'a Meta>>,
    /// One of each name.
    by_name: HashMap<&'a str, &'a Meta>,
}

impl<'a> Directory<'a> {
    /// A resource that is refused counts as there, since it has a finding of its own.
    pub fn of(mesh: &'a Mesh, kind: Kind) -> Self {
        let mut directory = Self { mesh, kind, by_namespace: HashMap::new(), by_name: HashMap::new() };
        for meta in mesh.resources_of(kind).filter(|meta| !meta.is_installed()) {
            directory.by_namespace.entry(&meta.namespace).or_default().insert(&meta.name, meta);
            directory.by_name.insert(&meta.name, meta);
        }
        directory
    }

    /// Some resource of this name, in whichever namespace.
    pub fn named(&self, name: &str) -> Option<&'a Meta> {
        self.by_name.get(name).copied()
    }

    /// `None` if the resource that `referrer` names is there.
    pub fn lack(&self, namespace: &str, name: &str, referrer: &Meta) -> Option<Lack> {
        let neighbours = self.by_namespace.get(namespace);
        if neighbours.is_some_and(|neighbours| neighbours.contains_key(name)) {
            return None;
        }
        let kind = self.kind.name();
        let namesake = self.named(name);
        let is_guessed = |meta: &Meta| self.mesh.is_namespace_guessed && meta.manifest.namespace.is_none();
        let is_shown = match namesake {
            Some(namesake) if is_guessed(namesake) || (is_guessed(referrer) && namespace == referrer.namespace) => {
                false
            }
            // A short name stands for the referrer's own namespace, which is easily overlooked.
            Some(_) if namespace == referrer.namespace => true,
            _ => neighbours.is_some(),
        };
        let names = neighbours.into_iter().flat_map(BTreeMap::keys).copied().take(MOST_COMPARED);
        let help = match (namesake, nearest(name, names)) {
            (Some(namesake), _) => format!("the input has {namesake}: give its namespace too"),
            (None, Some(meant)) => format!("the nearest is {meant}"),
            (None, None) => format!("correct the name, or pass the {kind}'s file too"),
        };
        let cause = format!("the input has no {kind} {namespace}/{name}");
        Some(Lack { certainty: Certainty::shown_if(is_shown), cause, help })
    }
}
