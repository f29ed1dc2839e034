//! A value of a scenario file, and where it is written.

use chainproof_source::Location;

#[derive(Clone)]
pub(crate) struct Located<T> {
    pub value: T,
    pub at: Location,
}
