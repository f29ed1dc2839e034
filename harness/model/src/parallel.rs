//! Spreads pure work over the machine's cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

/// As much as the main thread has, since planning and comparing recurse as deep as the input nests.
const STACK_BYTES: usize = 8 << 20;

/// Asked once, since the answer is read from the cgroup's files.
static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// The results in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results = Mutex::new(Vec::from_iter(items.iter().map(|_| None)));
    for_each(items.len(), &|index| {
        let result = work(&items[index]);
        results.lock().unwrap_or_else(PoisonError::into_inner)[index] = Some(result);
    });
    results.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().flatten().collect()
}

/// Not generic, so that the threads are compiled once.
fn for_each(count: usize, work: &(dyn Fn(usize) + Sync)) {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        turns.take_while(|&index| index < count).for_each(work);
    };
    let threads = CORES.min(count);
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If the system refuses a thread, the others do its share.
            let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, take_turns);
        }
        take_turns();
    });
}

/// Runs two jobs at once.
pub fn join<A: Send, B>(first: impl Fn() -> A + Sync, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let helper = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &first);
        let second = second();
        let joined = helper.map_or_else(|_| Ok(first()), |helper| helper.join());
        (joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_keep_the_order_of_the_items() {
        let items = Vec::from_iter(0..1000);
        assert_eq!(super::map(&items, |item| item + 1), Vec::from_iter(1..=1000));
    }
}
