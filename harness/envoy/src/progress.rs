//! Progress lines on stderr.

use std::io::Write;

/// Tells the user of a slow step. A line that cannot be written is dropped, where `eprintln!` would panic.
pub(crate) fn say(progress: &str) {
    let _ = writeln!(std::io::stderr(), "{progress}");
}
