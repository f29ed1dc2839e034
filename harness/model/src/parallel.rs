//! Spreads pure work over the machine's cores.

use std::sync::atomic::{AtomicUsize, Ordering};

/// As much as the main thread has, since planning and comparing recurse as deep as the input nests.
const STACK_BYTES: usize = 8 << 20;

/// The results in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        turns.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let mut done = std::thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let spawn = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, take_turns).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut done = take_turns();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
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
