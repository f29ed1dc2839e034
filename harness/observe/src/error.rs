//! Why a run could not give an answer.

use std::io;
use std::path::Path;

use chainproof_envoy::Breakdown;
pub use chainproof_source::error::{Cause, Error as InputError, Kind};
use chainproof_source::{Location, Mismatch};

use crate::TooOld;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed check is not an error: it is a result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Envoy(#[from] Breakdown),
    #[error(transparent)]
    TooOld(#[from] TooOld),
}

impl Error {
    /// 2 for bad usage or input, 3 for Envoy or Docker.
    pub fn exit_code(&self) -> u8 {
        if matches!(self, Self::Envoy(_) | Self::TooOld(_)) { 3 } else { 2 }
    }

    /// Whether no Envoy could be had at all, as opposed to one that broke down.
    pub fn is_lack_of_envoy(&self) -> bool {
        matches!(self, Self::Envoy(breakdown) if !matches!(breakdown, Breakdown::Stopped { .. } | Breakdown::NoRedis | Breakdown::Redis(_)))
    }

    /// The line at fault, if there is one.
    pub fn location(&self) -> Option<&Location> {
        let Self::Input(error) = self else { return None };
        if let Kind::Input { at, .. } = error.kind() { Some(at) } else { None }
    }

    pub fn input(at: Location, cause: Cause) -> Self {
        InputError::input(at, cause).into()
    }

    pub fn invalid(at: Location, message: impl Into<String>) -> Self {
        InputError::invalid(at, message).into()
    }

    pub fn usage(message: impl Into<String>) -> Self {
        InputError::usage(message).into()
    }

    /// Something outside failed while chainproof was `doing` this.
    pub fn system(doing: String, cause: impl ToString) -> Self {
        Breakdown::System { doing, cause: cause.to_string() }.into()
    }

    pub fn file(path: impl AsRef<Path>, source: io::Error) -> Self {
        InputError::file(path, source).into()
    }
}

impl From<Mismatch> for Error {
    fn from(mismatch: Mismatch) -> Self {
        InputError::from(mismatch).into()
    }
}
