//! Reads YAML and JSON, from files or from a git revision, into values that know their lines.
//!
//! [`read`] gives a [`SourceFile`], [`parse`] its [`Document`]s, and [`Document::read`] a Rust type.

mod derived;
mod document;
mod embedded;
pub mod error;
mod files;
mod json;
pub mod limits;
mod lines;
mod location;
mod patched;
pub mod pointer;
mod revision;
mod text;
mod typed;
mod yaml;

pub use document::{Document, Mismatch, RepeatedKey};
pub use files::{
    decode, files_below, is_encrypted, is_yaml, read, read_bytes, write_atomically, write_new, yaml_files,
};
pub use limits::check_count;
pub use location::{Location, SourceFile};
pub use pointer::escape as pointer_step;
pub use revision::{Contents, Revision, WorkTree};
pub use text::Text;
pub use typed::describe;
pub use yaml::{parse, parse_own, to_yaml};
