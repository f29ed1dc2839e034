//! What each side of a comparison has of something.

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct OldAndNew<T> {
    pub old: T,
    pub new: T,
}

impl<T> OldAndNew<T> {
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> OldAndNew<U> {
        OldAndNew { old: convert(self.old), new: convert(self.new) }
    }

    /// The old, and then the new.
    pub fn each(self) -> std::array::IntoIter<T, 2> {
        [self.old, self.new].into_iter()
    }
}
