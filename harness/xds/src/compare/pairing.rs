//! Which item of one list is which item of another.

use std::collections::{HashMap, HashSet, VecDeque};

use chainproof_text::diff;
use itertools::Itertools;
use serde_json::Value;

/// What two items must share to count as the same one. A key never pairs an item for which it is `None`.
pub(super) type Key<'k, T> = &'k dyn Fn(&T) -> Option<String>;

/// The old and the new index of an item that both lists have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pair {
    pub was: usize,
    pub now: usize,
}

pub(super) struct Pairing {
    /// In the new order.
    pub pairs: Vec<Pair>,
    pub removed: Vec<usize>,
    pub added: Vec<usize>,
}

impl Pairing {
    /// For two lists in which each item keeps its place.
    pub fn unchanged(length: usize) -> Self {
        let pairs = (0..length).map(|index| Pair { was: index, now: index }).collect();
        Self { pairs, removed: Vec::new(), added: Vec::new() }
    }

    /// Each key in turn pairs what the earlier ones left over. Items with equal keys are paired in order.
    pub fn by<T>(old: &[T], new: &[T], keys: &[Key<T>]) -> Self {
        let mut pairing =
            Self { pairs: Vec::new(), removed: (0..old.len()).collect(), added: (0..new.len()).collect() };
        for key in keys {
            if pairing.removed.is_empty() || pairing.added.is_empty() {
                break;
            }
            pairing.pair_left_over(old, new, *key);
        }
        pairing.pairs.sort_by_key(|pair| pair.now);
        pairing
    }

    fn pair_left_over<T>(&mut self, old: &[T], new: &[T], key_of: Key<T>) {
        let mut waiting: HashMap<String, VecDeque<usize>> = HashMap::new();
        for &was in &self.removed {
            if let Some(key) = key_of(&old[was]) {
                waiting.entry(key).or_default().push_back(was);
            }
        }
        let mut taken = HashSet::new();
        for now in std::mem::take(&mut self.added) {
            match key_of(&new[now]).and_then(|key| waiting.get_mut(&key)?.pop_front()) {
                Some(was) => {
                    self.pairs.push(Pair { was, now });
                    taken.insert(was);
                }
                None => self.added.push(now),
            }
        }
        self.removed.retain(|was| !taken.contains(was));
    }

    /// The fewest pairs that must move to turn the old order into the new.
    pub fn moved(&self) -> Vec<Pair> {
        self.moved_preferring(&|_| false)
    }

    /// When two items swap, either could be the one that moved. `is_mobile` takes a new index, and decides.
    pub fn moved_preferring(&self, is_mobile: &dyn Fn(usize) -> bool) -> Vec<Pair> {
        let new_order: Vec<_> = self.pairs.iter().map(|pair| pair.was).collect();
        if new_order.is_sorted() {
            return Vec::new();
        }
        let old_order = new_order.iter().copied().sorted().collect_vec();
        let out_of_place = |from: &[usize], to: &[usize]| {
            let moved: HashSet<_> = diff::inserted(from, to).into_iter().map(|index| to[index]).collect();
            self.pairs.iter().copied().filter(|pair| moved.contains(&pair.was)).collect_vec()
        };
        let choices = [out_of_place(&old_order, &new_order), out_of_place(&new_order, &old_order)];
        let immobile_count = |moved: &Vec<Pair>| moved.iter().filter(|pair| !is_mobile(pair.now)).count();
        choices.into_iter().min_by_key(immobile_count).unwrap_or_default()
    }
}

/// Text that is equal for equal values, whatever the order of their keys.
pub(super) fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

pub(super) fn name_of(value: &Value) -> Option<String> {
    value["name"].as_str().filter(|name| !name.is_empty()).map(str::to_owned)
}
