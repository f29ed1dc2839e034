//! Tells the files of an input apart.

use std::sync::Arc;

use chainproof_source::Location;

/// One file as it was read. Its name would not do, since nothing keeps two files from having the same one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FileId(usize);

impl FileId {
    pub fn of(location: &Location) -> Self {
        Self(Arc::as_ptr(&location.file).addr())
    }
}
