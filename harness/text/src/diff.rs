//! Differences between two sequences, and between two texts.

use similar::algorithms::{Capture, myers};
use similar::{DiffTag, TextDiff};

/// The places in `new` of the items that are not kept from `old`.
pub fn inserted(old: &[usize], new: &[usize]) -> Vec<usize> {
    let mut steps = Capture::new();
    let Ok(()) = myers::diff(&mut steps, old, 0..old.len(), new, 0..new.len());
    let edits = steps.ops().iter().filter(|step| step.tag() != DiffTag::Equal);
    edits.flat_map(|step| step.new_range()).collect()
}

/// The hunks of a unified diff of two texts, without the header that names them.
pub fn hunks(old: &str, new: &str) -> String {
    TextDiff::from_lines(old, new).unified_diff().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moved_item_is_one_insertion() {
        assert_eq!(inserted(&[0, 1, 2, 3], &[1, 2, 3, 0]), [3]);
        assert_eq!(inserted(&[0, 1, 2, 3], &[3, 0, 1, 2]), [0]);
    }

    #[test]
    fn a_hunk_has_three_lines_of_context() {
        assert_eq!(hunks("a\nb\nc\nd\ne\n", "a\nb\nc\nd\nx\n"), "@@ -2,4 +2,4 @@\n b\n c\n d\n-e\n+x\n");
    }
}
