//! Text for messages and reports: wording, differences, and making users' text safe to print.

pub mod diff;
mod inert;
mod wording;

pub use inert::{inert, inert_json, printable, printable_lines};
use sha2::{Digest, Sha256};
pub use wording::{nearest, plural, some_of, suggestion, with_causes};

/// In hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
