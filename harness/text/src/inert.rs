//! Output that neither a terminal nor a CI runner takes for a command.

use std::fmt::Write;

use itertools::join;

/// GitHub's runner acts on this anywhere in a line, and on `::` at the start of one.
const OLD_COMMAND: &str = "##[";

/// Whether a terminal or an XML reader would act on it.
fn is_hazard(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the control characters in a user's text, line breaks too.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hazard(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// As [`printable`], for text that is meant to have several lines.
pub fn printable_lines(text: &str) -> String {
    join(text.lines().map(printable), "\n")
}

/// Spells out whatever would be acted on, but for line breaks, tabs and colours.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut is_line_blank = true;
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        let style = style_length(rest);
        let (taken, after) = rest.split_at(style.unwrap_or(c.len_utf8()));
        match c {
            _ if style.is_some() => shown.push_str(taken),
            '\n' | '\t' => shown.push(c),
            ':' if is_line_blank && after.starts_with(':') => shown.push_str("\\:"),
            '[' if shown.ends_with("##") => shown.push_str("\\["),
            _ if is_hazard(c) => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
        is_line_blank = c == '\n' || (is_line_blank && !c.is_ascii_graphic() && !c.is_alphanumeric());
        rest = after;
    }
    shown
}

/// The length of the colour or style sequence that the text starts with.
fn style_length(text: &str) -> Option<usize> {
    let after = text.strip_prefix("\x1b[")?.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
    after.starts_with('m').then(|| text.len() - after.len() + 1)
}

/// As [`inert`] for JSON, whose meaning stays as it is. None of its lines can start with `::`.
pub fn inert_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for c in json.replace(OLD_COMMAND, "##\\u005b").chars() {
        if is_hazard(c) && c != '\n' {
            let _ = write!(shown, "\\u{:04x}", c as u32);
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_is_a_command() {
        let cases = [
            ("a\n  ::notice::b", "a\n  \\::notice::b"),
            ("\x1b[1m::error::", "\x1b[1m\\::error::"),
            ("a\r::b \x1b]0;c\x07", "a\\r::b \\u{1b}]0;c\\u{7}"),
            ("a ##[error]b", "a ##\\[error]b"),
            ("on [::]:80\n\tb", "on [::]:80\n\tb"),
        ];
        for (text, expected) in cases {
            assert_eq!(inert(text), expected);
        }
        assert_eq!(inert_json("[\n\"##[a\u{9b}\"]"), "[\n\"##\\u005ba\\u009b\"]");
    }
}
