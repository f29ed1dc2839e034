//! Whether a patch that finds no object can be said to have missed.

/// How far the input tells which objects of a kind there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Knowledge {
    /// The input declares them.
    Declared,
    /// There is one for each service in the mesh, and the input has only some of those.
    Open,
    Assumed,
}

impl Knowledge {
    pub fn declared_if(is_declared: bool) -> Self {
        if is_declared { Self::Declared } else { Self::Assumed }
    }
}
