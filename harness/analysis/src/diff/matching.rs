//! Pairs the workloads of two sides by one key after another.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::Hash;

use chainproof_mesh::Mesh;
use chainproof_resources::Meta;

use super::old_and_new::OldAndNew;

/// What has found no counterpart so far, in its first order.
pub(super) struct Unpaired<'m, T> {
    pub meshes: OldAndNew<&'m Mesh>,
    pub left: OldAndNew<Vec<T>>,
}

impl<'m, T> Unpaired<'m, T> {
    /// Takes out those that share a key with one of the other side.
    pub fn take<K: Hash + Eq>(&mut self, key: impl Fn(&T, &'m Mesh) -> Option<K>) -> Vec<OldAndNew<T>> {
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (place, was) in self.left.old.iter().enumerate() {
            if let Some(key) = key(was, self.meshes.old) {
                waiting.entry(key).or_default().push_back(place);
            }
        }
        let mut olds: Vec<_> = self.left.old.drain(..).map(Some).collect();
        let mut pairs = Vec::new();
        for new in std::mem::take(&mut self.left.new) {
            let place = key(&new, self.meshes.new).and_then(|key| waiting.get_mut(&key)?.pop_front());
            match place.and_then(|place| olds[place].take()) {
                Some(old) => pairs.push(OldAndNew { old, new }),
                None => self.left.new.push(new),
            }
        }
        self.left.old.extend(olds.into_iter().flatten());
        pairs
    }
}

/// The hosts that lead to a workload. `None` if there are none.
pub(super) fn services_of<'m>(mesh: &'m Mesh, workload: &Meta) -> Option<BTreeSet<&'m str>> {
    let memberships = mesh.store.memberships.get(&workload.id());
    (!memberships.is_empty()).then(|| memberships.iter().map(|membership| membership.host.as_str()).collect())
}
