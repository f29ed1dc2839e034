//! Why a command could not give an answer.

use std::io;

use crate::envoy::Breakdown;
use crate::source::Location;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why chainproof could not give an answer. A failed check is not an error: it is a result.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Kind>);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Kind {
    #[error("{at}: {cause}")]
    Input { at: Location, cause: Cause },
    #[error("{path}: {source}")]
    File { path: String, source: io::Error },
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Envoy(Breakdown),
}

/// What is wrong with an input file.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{0}")]
    Syntax(String),
    #[error("this is an unrendered template. Render it first, for example: helm template … | chainproof lint -")]
    Template,
    #[error("this is not a Kubernetes manifest: it has no `kind`")]
    NoKind,
    #[error("{what} is past the limit of {limit}")]
    Limit { what: String, limit: String },
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// The exit status of the `chainproof` command for this error: 2 for bad usage or input, 3 for Envoy or Docker.
    pub fn exit_code(&self) -> u8 {
        if matches!(*self.0, Kind::Envoy(_)) { 3 } else { 2 }
    }

    /// Whether no Envoy could be had at all, as opposed to one that broke down.
    pub(crate) fn is_lack_of_envoy(&self) -> bool {
        matches!(&*self.0, Kind::Envoy(breakdown) if !matches!(breakdown, Breakdown::Stopped { .. }))
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.0
    }

    pub(crate) fn input(at: Location, cause: Cause) -> Self {
        Self(Box::new(Kind::Input { at, cause }))
    }

    pub(crate) fn invalid(at: Location, message: impl Into<String>) -> Self {
        Self::input(at, Cause::Invalid(message.into()))
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self(Box::new(Kind::Usage(message.into())))
    }

    pub(crate) fn file(path: impl AsRef<std::path::Path>, source: io::Error) -> Self {
        Self(Box::new(Kind::File { path: path.as_ref().display().to_string(), source }))
    }
}

impl From<Breakdown> for Error {
    fn from(breakdown: Breakdown) -> Self {
        Self(Box::new(Kind::Envoy(breakdown)))
    }
}
