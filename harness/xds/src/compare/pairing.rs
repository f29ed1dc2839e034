//! Which item of one list is which item of another.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

/// What two items must share to count as the same one. An item with no key sits the round out.
pub(super) type Key<'k, T> = &'k dyn Fn(&T) -> Option<String>;

pub(super) struct Pairing {
    /// Old and new index, in the new order.
    pub pairs: Vec<(usize, usize)>,
    pub removed: Vec<usize>,
    pub added: Vec<usize>,
}

impl Pairing {
    /// Each key in turn pairs what the earlier ones left over. Items with equal keys are paired in order.
    pub fn by<T>(old: &[T], new: &[T], keys: &[Key<T>]) -> Self {
        let mut pairing =
            Self { pairs: Vec::new(), removed: (0..old.len()).collect(), added: (0..new.len()).collect() };
        for key in keys {
            if pairing.removed.is_empty() || pairing.added.is_empty() {
                break;
            }
            let mut waiting: HashMap<String, VecDeque<usize>> = HashMap::new();
            for &was in &pairing.removed {
                if let Some(key) = key(&old[was]) {
                    waiting.entry(key).or_default().push_back(was);
                }
            }
            let mut taken = HashSet::new();
            pairing.added.retain(|&now| {
                let Some(was) = key(&new[now]).and_then(|key| waiting.get_mut(&key)?.pop_front()) else { return true };
                pairing.pairs.push((was, now));
                taken.insert(was);
                false
            });
            pairing.removed.retain(|was| !taken.contains(was));
        }
        pairing.pairs.sort_by_key(|&(_, now)| now);
        pairing
    }

    /// The fewest pairs that must move to turn the old order into the new.
    pub fn moved(&self) -> Vec<(usize, usize)> {
        self.moved_preferring(&|_| false)
    }

    /// When two items swap, either could be the one that moved. `is_mobile` takes a new index, and decides.
    pub fn moved_preferring(&self, is_mobile: &dyn Fn(usize) -> bool) -> Vec<(usize, usize)> {
        let new_order: Vec<_> = self.pairs.iter().map(|&(was, _)| was).collect();
        if new_order.is_sorted() {
            return Vec::new();
        }
        let mut old_order = new_order.clone();
        old_order.sort();
        let out_of_place = |from: &[usize], to: &[usize]| {
            let moved: HashSet<_> =
                chainproof_text::diff::inserted(from, to).into_iter().map(|index| to[index]).collect();
            self.pairs.iter().copied().filter(|(was, _)| moved.contains(was)).collect::<Vec<_>>()
        };
        let choices = [out_of_place(&old_order, &new_order), out_of_place(&new_order, &old_order)];
        let anchored = |moved: &Vec<(usize, usize)>| moved.iter().filter(|&&(_, now)| !is_mobile(now)).count();
        choices.into_iter().min_by_key(anchored).unwrap_or_default()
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
