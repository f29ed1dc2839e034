//! Why an input cannot be used.

use std::io;
use std::path::Path;

use crate::location::Location;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A file or a flag that cannot be used. Something wrong in a usable file is a finding.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Kind>);

#[derive(Debug, thiserror::Error)]
pub enum Kind {
    #[error("{at}: {cause}")]
    Input { at: Location, cause: Cause },
    #[error("{path}: {source}")]
    File { path: String, source: io::Error },
    #[error("{0}")]
    Usage(String),
}

/// What is wrong with an input file.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Syntax(String),
    #[error("this is an unrendered template. Render it first, for example: helm template … | chainproof lint -")]
    Template,
    #[error("this line is not UTF-8. Save the file as UTF-8, or as UTF-16 with a byte order mark")]
    Encoding,
    #[error("git-crypt has encrypted this file. Run `git-crypt unlock`")]
    Encrypted,
    #[error("this is not a Kubernetes manifest: it has no `kind`")]
    NoKind,
    #[error("{what} is past the limit of {limit}")]
    Limit { what: String, limit: String },
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub fn kind(&self) -> &Kind {
        &self.0
    }

    pub fn input(at: Location, cause: Cause) -> Self {
        Self(Box::new(Kind::Input { at, cause }))
    }

    pub fn invalid(at: Location, message: impl Into<String>) -> Self {
        Self::input(at, Cause::Invalid(message.into()))
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self(Box::new(Kind::Usage(message.into())))
    }

    pub fn file(path: impl AsRef<Path>, source: io::Error) -> Self {
        Self(Box::new(Kind::File { path: path.as_ref().display().to_string(), source }))
    }
}
