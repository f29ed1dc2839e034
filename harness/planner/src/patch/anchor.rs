//! Where a patch that inserts puts its value in a list (P12).

use chainproof_resources::Operation;

/// The filter or route that a patch's match names, as found in one list.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Unnamed,
    Missing,
    /// The first item that fits.
    At(usize),
}

impl Anchor {
    /// The index to insert at, in a list of this length. `None` if the operation needs the anchor and it is missing.
    pub fn insertion_point(self, operation: Operation, length: usize) -> Option<usize> {
        match (operation, self) {
            (Operation::InsertFirst, _) | (Operation::InsertBefore, Self::Unnamed) => Some(0),
            (Operation::InsertBefore | Operation::InsertAfter, Self::Missing) => None,
            (Operation::InsertBefore, Self::At(index)) => Some(index),
            (Operation::InsertAfter, Self::At(index)) => Some(index + 1),
            _ => Some(length),
        }
    }
}
