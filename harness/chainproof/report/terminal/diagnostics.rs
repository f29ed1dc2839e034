//! Messages that point at a line of the user's.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use chainproof_observe::error::Error;
use chainproof_resources::finding::{Finding, Severity};
use chainproof_scenario::Hint;
use chainproof_secrets::secrets;
use chainproof_source::Location;
use chainproof_source::error::{Cause, Kind};
use chainproof_text::{printable, printable_lines};
use rayon::prelude::*;

/// A longer line is a whole JSON file, and not worth quoting.
const QUOTED_BYTES: usize = 400;

pub(super) struct Diagnostic<'a> {
    pub severity: Severity,
    pub code: Option<&'a str>,
    pub message: &'a str,
    pub at: Option<&'a Location>,
    /// The text to quote for that place.
    pub line: Option<&'a str>,
    /// A word of the line to underline, in place of all of it.
    pub focus: Option<&'a str>,
    pub help: Option<&'a str>,
}

impl Diagnostic<'_> {
    pub fn render(&self) -> String {
        self.render_as(match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        })
    }

    fn render_as(&self, level: Level) -> String {
        let mut title = level.primary_title(printable_lines(self.message));
        if let Some(code) = self.code {
            title = title.id(code);
        }
        let mut group = Group::with_title(title);
        if let Some(at) = self.at {
            let path = printable(&at.file.name);
            let number = at.line as usize;
            group = match self.quoted_line() {
                Some(line) => {
                    let underline = AnnotationKind::Primary.span(self.span(&line));
                    group.element(Snippet::source(line).path(path).line_start(number).annotation(underline))
                }
                None => group.element(Origin::path(path).line(number)),
            };
        }
        let group = group.elements(self.help.map(|help| Level::HELP.message(printable(help))));
        Renderer::styled().render(&[group]) + "\n"
    }

    fn quoted_line(&self) -> Option<String> {
        let line = self.line.filter(|line| line.len() <= QUOTED_BYTES && !line.trim().is_empty())?;
        Some(printable(&secrets().hide_in_line(line).replace('\t', " ")))
    }

    fn span(&self, line: &str) -> Range<usize> {
        if let Some(word) = self.focus
            && let Some(start) = line.rfind(word)
        {
            return start..start + word.len();
        }
        line.len() - line.trim_start().len()..line.trim_end().len()
    }
}

pub fn error(error: &Error) -> String {
    let message = error.to_string();
    let at = error.location().filter(|at| at.line_text().is_some());
    let line = at.and_then(Location::line_text).filter(|line| line.len() <= QUOTED_BYTES);
    let hidden = if stops_reading(error) { line.map(|line| secrets().hide_in_unread_line(line)) } else { None };
    let line = hidden.as_deref().or(line);
    Diagnostic { severity: Severity::Error, code: None, message: &message, at, line, focus: None, help: None }.render()
}

/// Whether the error is in a file whose secrets were never learnt.
fn stops_reading(error: &Error) -> bool {
    let Error::Input(input) = error else { return false };
    matches!(input.kind(), Kind::Input { cause, .. } if !matches!(cause, Cause::Invalid(_)))
}

pub fn findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    Vec::from_iter(findings).into_par_iter().map(finding).collect()
}

fn finding(finding: &Finding) -> String {
    let diagnostic = Diagnostic {
        severity: finding.severity,
        code: Some(finding.code.name()),
        message: &finding.message,
        at: Some(&finding.at),
        line: finding.at.line_text(),
        focus: None,
        help: finding.help.as_deref(),
    };
    diagnostic.render() + "\n"
}

pub(super) fn hint(hint: &Hint) -> String {
    let diagnostic = Diagnostic {
        severity: Severity::Note,
        code: hint.code.map(|code| code.name()),
        message: &hint.message,
        at: Some(&hint.at),
        line: hint.at.line_text(),
        focus: None,
        help: hint.help.as_deref(),
    };
    diagnostic.render_as(Level::NOTE.with_name("hint"))
}
