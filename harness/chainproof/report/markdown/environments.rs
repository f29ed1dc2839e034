//! The comments of several environments as one: the verdict, then those that fail, and last those with no change.

use chainproof_text::{plural, some_of};
use itertools::Itertools;

use super::comment::{BYTES, code, prose};
use crate::report::environments::Part;

pub fn environments(parts: &[Part<String>]) -> String {
    let (passing, failing): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.passes);
    let names =
        |parts: &[&Part<String>]| prose(&some_of(&parts.iter().map(|part| part.name().to_owned()).collect_vec(), 5));
    let mut comment = match &failing[..] {
        [] => format!("**Passes in {}**\n", plural(parts.len(), "environment")),
        failing => format!("**Fails in {}**\n", names(failing)),
    };
    let mut left_out = Vec::new();
    let ordered = failing.into_iter().chain(passing).sorted_by_key(|part| part.passes && part.is_quiet);
    for (index, part) in ordered.enumerate() {
        if index > 0 && comment.len() + part.report.len() > BYTES {
            left_out.push(part);
        } else if index > 0 && part.passes && part.is_quiet {
            // The blank lines have the summary read as Markdown, in which the name is safe.
            let summary = format!("<summary>\n\nNo change in {}\n\n</summary>", code(part.name()));
            comment += &format!("\n<details>{summary}\n\n{}\n</details>\n", part.report);
        } else {
            comment += &format!("\n### {}\n\n{}", code(part.name()), part.report);
        }
    }
    if !left_out.is_empty() {
        comment += &format!("\nThere is no room here for {}. `--env` shows one.\n", names(&left_out));
    }
    comment
}
