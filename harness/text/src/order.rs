//! Stable sorting that is compiled once.
//!
//! The standard sort is compiled afresh for each closure, and the planner has over a hundred. These sort positions
//! instead, through one function, and then move the items.

use std::cmp::Ordering;

pub trait Order<T> {
    fn order_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        self.order_by(|a, b| key(a).cmp(&key(b)));
    }

    /// For a key that is costly to make.
    fn order_by_cached_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);

    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(T::cmp);
    }
}

impl<T> Order<T> for [T] {
    fn order_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        let swaps = swaps(self.len(), &mut |a, b| compare(&self[a], &self[b]));
        apply(&swaps, self);
    }

    fn order_by_cached_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        let keys: Vec<_> = self.iter().map(key).collect();
        apply(&swaps(keys.len(), &mut |a, b| keys[a].cmp(&keys[b])), self);
    }
}

/// The items in order, each once. For what is built once and then only read, this compiles to far less than a B-tree.
pub fn sorted_distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.order();
    items.dedup();
    items
}

/// The keys in order, each with its values as they came.
pub fn sorted_groups<K: Ord, V>(entries: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut entries = Vec::from_iter(entries);
    entries.order_by(|(a, _), (b, _)| a.cmp(b));
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in entries {
        match groups.last_mut() {
            Some((last, values)) if *last == key => values.push(value),
            _ => groups.push((key, vec![value])),
        }
    }
    groups
}

fn apply<T>(swaps: &[(usize, usize)], items: &mut [T]) {
    for &(a, b) in swaps {
        items.swap(a, b);
    }
}

/// The swaps that sort `count` items, which `compare` knows by their positions before any swap.
fn swaps(count: usize, compare: &mut dyn FnMut(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut swaps = Vec::new();
    if (1..count).all(|next| compare(next - 1, next).is_le()) {
        return swaps;
    }
    let mut sources: Vec<_> = (0..count).collect();
    #[expect(clippy::disallowed_methods, reason = "this is the one sort")]
    sources.sort_by(|&a, &b| compare(a, b));
    for start in 0..count {
        // Each swap settles one place of a cycle, and hands the item that was at its start on to the next.
        let mut place = start;
        while sources[place] != start {
            let source = std::mem::replace(&mut sources[place], place);
            swaps.push((place, source));
            place = source;
        }
        sources[place] = place;
    }
    swaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_dropped_or_grouped() {
        assert_eq!(sorted_distinct([3, 1, 3, 2]), [1, 2, 3]);
        assert_eq!(sorted_groups([('b', 3), ('a', 2), ('b', 1)]), [('a', vec![2]), ('b', vec![3, 1])]);
    }

    #[test]
    #[expect(clippy::disallowed_methods, reason = "the standard sort is the reference")]
    fn every_short_list_comes_out_as_from_the_standard_stable_sort() {
        for length in 0..=6 {
            for number in 0..4_usize.pow(length) {
                let items: Vec<_> = (0..length).map(|place| (number / 4_usize.pow(place) % 4, place)).collect();
                let [mut expected, mut plain, mut cached] = [(); 3].map(|()| items.clone());
                expected.sort_by_key(|item| item.0);
                plain.order_by_key(|item| item.0);
                cached.order_by_cached_key(|item| item.0);
                assert_eq!((&plain, &cached), (&expected, &expected));
            }
        }
    }
}
