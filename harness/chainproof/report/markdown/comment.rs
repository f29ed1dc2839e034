//! The parts of a comment, and the escapes that keep whatever a user wrote as text.

use std::fmt::Write;

use chainproof_secrets::secrets;
use chainproof_text::printable;
use itertools::join;

/// GitHub refuses a comment of more than 65,536 characters, and a job posts that of `lint` and of `diff` as one.
pub const BYTES: usize = 28_000;
/// So that one table leaves room for the next.
const TABLE_BYTES: usize = 12_000;
/// So that a comment fits on a screen.
const UNFOLDED_ROWS: usize = 8;
const LIST_ENTRIES: usize = 10;
const TEXT_CHARS: usize = 400;

fn one_line(text: &str) -> String {
    // Before it is cut short, or split into spans.
    let shown = printable(&secrets().hide(text));
    shown.char_indices().nth(TEXT_CHARS).map_or(shown.clone(), |(end, _)| format!("{}…", &shown[..end]))
}

/// A code span that nothing in `text` can end, also inside a table.
pub fn code(text: &str) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    // Renderers disagree on whether the bar in `\\|` ends a cell.
    let text = one_line(text).replace("\\|", "\\ |").replace('|', "\\|");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// A message, in which only pairs of backticks are markup. Words that would mention someone or link somewhere are code.
pub fn prose(text: &str) -> String {
    let text = one_line(text);
    let is_paired = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let plain = |part: &str| join(part.split(' ').map(escaped_word), " ");
    if !is_paired {
        return plain(&text);
    }
    let mut out = String::new();
    for (index, part) in text.split('`').enumerate() {
        let part = if index % 2 == 1 { code(part) } else { plain(part) };
        // Two spans that touch would read as one longer fence.
        if out.ends_with('`') && part.starts_with('`') {
            out.push(' ');
        }
        out += &part;
    }
    out
}

fn escaped_word(word: &str) -> String {
    if word.contains(['@', '#', '`']) || word.contains("://") || word.contains("www.") {
        let without_comma = word.trim_end_matches(',');
        return code(without_comma) + &word[without_comma.len()..];
    }
    let mut escaped = String::new();
    for character in word.chars() {
        if "\\*_[]<>|~&!$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[derive(Default)]
pub struct Comment(String);

impl Comment {
    pub fn paragraph(&mut self, markdown: &str) {
        let _ = write!(self.0, "{markdown}\n\n");
    }

    /// The cells are Markdown already. Rows that do not fit are counted.
    pub fn table(&mut self, columns: &[&str], rows: &[Vec<String>]) {
        if rows.is_empty() {
            return;
        }
        let end = (self.0.len() + TABLE_BYTES).min(BYTES);
        let _ = writeln!(self.0, "| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
        for (index, row) in rows.iter().enumerate() {
            if self.0.len() > end {
                let _ = writeln!(self.0, "\nand {} more, which `--format json` lists", rows.len() - index);
                break;
            }
            let _ = writeln!(self.0, "| {} |", row.join(" | "));
        }
        self.0.push('\n');
    }

    /// The first rows, with the others folded below them.
    pub fn short_table(&mut self, columns: &[&str], rows: &[Vec<String>]) {
        let (first, others) = rows.split_at(rows.len().min(UNFOLDED_ROWS));
        self.table(columns, first);
        self.folded_table("More rows", columns, others);
    }

    pub fn folded_table(&mut self, heading: &str, columns: &[&str], rows: &[Vec<String>]) {
        if !rows.is_empty() {
            self.paragraph(&format!("<details><summary>{heading} ({})</summary>", rows.len()));
            self.table(columns, rows);
            self.paragraph("</details>");
        }
    }

    pub fn list(&mut self, heading: &str, entries: &[String]) {
        let room = if self.0.len() < BYTES { LIST_ENTRIES } else { 0 };
        let shown = entries.iter().take(room).map(|entry| format!("- {}", prose(entry)));
        let rest = entries.get(room).map(|_| format!("- and {} more", entries.len() - room));
        self.paragraph(&format!("{heading}:\n\n{}", join(shown.chain(rest), "\n")));
    }

    pub fn finish(self, footer: &str) -> String {
        format!("{}<sub>{}</sub>\n", self.0, prose(footer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_is_no_markup() {
        assert_eq!(code("a|b\n`c`"), "`` a\\|b\\n`c` ``");
        assert_eq!(prose("<img src=x> [a](b) of `x|y`"), "\\<img src=x\\> \\[a\\](b) of `x\\|y`");
        assert_eq!(prose("ask @team at https://example.com"), "ask `@team` at `https://example.com`");
        assert_eq!(prose("one ` tick *"), "one `` ` `` tick \\*");
    }

    #[test]
    fn a_comment_fits_on_github_however_many_rows_there_are() {
        let mut comment = Comment::default();
        let rows = vec![vec!["x".repeat(100)]; 5000];
        for _ in 0..5 {
            comment.table(&["Wide"], &rows);
        }
        let text = comment.finish("");
        assert!(text.len() < 30_000 && text.contains("more, which"), "{}", text.len());
    }
}
