//! Where a report may be written: over nothing but an earlier report.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use chainproof_scenario::identity;
use clap::builder::{PathBufValueParser, TypedValueParser};

/// Enough of a file to tell a report by.
const HEAD_BYTES: u64 = 1024;

/// Refuses while the flags are read, so that a forgotten file name costs neither a file nor a run.
pub fn parser() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        if !is_free(&path) {
            return Err("that file exists, and is not a report of chainproof's. Name another file, or delete it");
        }
        Ok(path)
    })
}

fn is_free(path: &Path) -> bool {
    let path = identity(path);
    // Writing to a pipe or a terminal replaces nothing.
    if !path.is_file() {
        return true;
    }
    let mut head = Vec::new();
    let read = File::open(&path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    read.is_ok() && (head.is_empty() || starts_a_report(&String::from_utf8_lossy(&head)))
}

fn starts_a_report(head: &str) -> bool {
    let is_page = head.starts_with("<!doctype html>")
        && ["<title>chainproof: ", "<title>chainproof diff: "].iter().any(|title| head.contains(title));
    is_page || (head.starts_with("<?xml") && head.contains("<testsuites name=\"chainproof\""))
}
