//! For each of many changes, the fewest edits whose undoing undoes it.
//!
//! It halves the edits, and one trial answers for all the changes at once. So a cause among `n` edits takes about
//! `2 log n` trials, and a change with one suspect takes none.

use std::collections::HashMap;
use std::ops::Range;

use crate::diff::gather::gather;

/// The edits behind each change. One is missing if the trials ran out.
pub(super) type Answers = HashMap<usize, Vec<usize>>;

/// Undoes some edits, and says of each of some changes whether it is undone too. `None` if it cannot tell.
pub(super) type Try<'a> = &'a mut dyn FnMut(&[usize], &[usize]) -> Option<Vec<bool>>;

pub(super) struct Search<'a> {
    /// For each change, in rising order. Undoing them all undoes it.
    pub suspects: &'a [&'a [usize]],
    pub try_without: Try<'a>,
}

impl Search<'_> {
    /// Undoing the edits in `undone` and in `among` undoes each of the `changes`.
    pub fn narrow(&mut self, undone: &[usize], among: Range<usize>, changes: Vec<usize>) -> Answers {
        let mut answers = Answers::new();
        if changes.is_empty() {
            return answers;
        }
        let middle = among.start + among.len() / 2;
        let (first, second) = (among.start..middle, middle..among.end);
        let (mut in_first, mut in_second, mut in_doubt) = (Vec::new(), Vec::new(), Vec::new());
        for change in changes {
            let all = self.suspects[change];
            let place = |edit| all.partition_point(|&suspect| suspect < edit);
            match &all[place(among.start)..place(among.end)] {
                few @ ([] | [_]) => _ = answers.insert(change, few.to_vec()),
                [.., last] if *last < middle => in_first.push(change),
                [earliest, ..] if *earliest >= middle => in_second.push(change),
                _ => in_doubt.push(change),
            }
        }
        let with = |half: &Range<usize>| Vec::from_iter(undone.iter().copied().chain(half.clone()));
        in_first.extend(self.take_undone(&with(&first), &mut in_doubt));
        in_second.extend(self.take_undone(&with(&second), &mut in_doubt));
        answers.extend(self.narrow(undone, first.clone(), in_first));
        answers.extend(self.narrow(undone, second.clone(), in_second));

        // Either half makes these without the other, so each has a part in them.
        let mut of_first = Vec::from_iter(self.narrow(&with(&second), first, in_doubt));
        of_first.sort();
        for (found, changes) in gather(of_first.into_iter().map(|(change, found)| (found, change))) {
            let of_second = self.narrow(&[undone, &found].concat(), second.clone(), changes);
            answers.extend(of_second.into_iter().map(|(change, more)| (change, [&found[..], &more].concat())));
        }
        answers
    }

    /// Without a trial, no change stays in doubt, and so none gets an answer.
    fn take_undone(&mut self, edits: &[usize], in_doubt: &mut Vec<usize>) -> Vec<usize> {
        let asked = std::mem::take(in_doubt);
        let verdicts = if asked.is_empty() { None } else { (self.try_without)(edits, &asked) };
        let mut undone = Vec::new();
        for (change, is_undone) in asked.into_iter().zip(verdicts.unwrap_or_default()) {
            if is_undone { undone.push(change) } else { in_doubt.push(change) }
        }
        undone
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EDITS: usize = 64;

    /// Each change stays while any of its makers does.
    fn search(makers: &[&[usize]], suspects: &[usize], mut trials: usize) -> Vec<Option<Vec<usize>>> {
        let mut try_without = |undone: &[usize], asked: &[usize]| {
            trials = trials.checked_sub(1)?;
            Some(asked.iter().map(|&change| makers[change].iter().all(|edit| undone.contains(edit))).collect())
        };
        let mut search = Search { suspects: &vec![suspects; makers.len()], try_without: &mut try_without };
        let mut answers = search.narrow(&[], 0..EDITS, (0..makers.len()).collect());
        (0..makers.len()).map(|change| answers.remove(&change)).collect()
    }

    #[test]
    fn it_finds_just_the_makers_within_its_trials() {
        let all = Vec::from_iter(0..EDITS);
        let makers: [&[usize]; 4] = [&[0], &[63], &[5, 40], &[7, 8, 9]];
        assert_eq!(search(&makers, &all, usize::MAX), makers.map(|edits| Some(edits.to_vec())));
        assert_eq!(search(&[&[63], &[63]], &all, 12), [Some(vec![63]), Some(vec![63])]);
        assert_eq!(search(&[&[9]], &[9], 0), [Some(vec![9])]);
        assert_eq!(search(&[&[63]], &all, 3), [None]);
    }
}
