//! Colours and indentation.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use chainproof_scenario::Verdict;
use chainproof_text::printable;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();

pub(super) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", printable(&text.to_string()))
}

pub(super) fn verdict_style(verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Skip | Verdict::KnownFailure => AnsiColor::Yellow,
        Verdict::Pass => AnsiColor::Green,
        Verdict::Fail => AnsiColor::Red,
        Verdict::Error => AnsiColor::Magenta,
    };
    colour.on_default().bold()
}

pub(super) fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect()
}

/// The text without its colours, for a report in another format that quotes it.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}
