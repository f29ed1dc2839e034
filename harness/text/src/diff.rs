//! Differences between sequences. Each use of `similar` compiles its algorithms again, so all are here.

use similar::DiffTag;
use similar::algorithms::{Capture, myers};

/// The places in `new` of the items that are not kept from `old`.
pub fn inserted(old: &[usize], new: &[usize]) -> Vec<usize> {
    let mut steps = Capture::new();
    let Ok(()) = myers::diff(&mut steps, old, 0..old.len(), new, 0..new.len());
    let edits = steps.ops().iter().filter(|step| step.tag() != DiffTag::Equal);
    edits.flat_map(|step| step.new_range()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moved_item_is_one_insertion() {
        assert_eq!(inserted(&[0, 1, 2, 3], &[1, 2, 3, 0]), [3]);
        assert_eq!(inserted(&[0, 1, 2, 3], &[3, 0, 1, 2]), [0]);
    }
}
