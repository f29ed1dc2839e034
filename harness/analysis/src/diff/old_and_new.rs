//! What each side of a comparison has of something.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct OldAndNew<T> {
    pub old: T,
    pub new: T,
}

impl<T> OldAndNew<T> {
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> OldAndNew<U> {
        OldAndNew { old: convert(self.old), new: convert(self.new) }
    }

    /// The old with the other's old, and the new with its new.
    pub fn with<U, V>(self, other: OldAndNew<U>, mut combine: impl FnMut(T, U) -> V) -> OldAndNew<V> {
        OldAndNew { old: combine(self.old, other.old), new: combine(self.new, other.new) }
    }

    pub fn as_ref(&self) -> OldAndNew<&T> {
        OldAndNew { old: &self.old, new: &self.new }
    }

    /// The old, and then the new.
    pub fn each(self) -> std::array::IntoIter<T, 2> {
        [self.old, self.new].into_iter()
    }

    pub fn differ(&self) -> bool
    where
        T: PartialEq,
    {
        self.old != self.new
    }
}

impl<T, E> OldAndNew<Result<T, E>> {
    pub fn transpose(self) -> Result<OldAndNew<T>, E> {
        Ok(OldAndNew { old: self.old?, new: self.new? })
    }
}

impl<T> From<(T, T)> for OldAndNew<T> {
    fn from((old, new): (T, T)) -> Self {
        Self { old, new }
    }
}
