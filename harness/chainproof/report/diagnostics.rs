//! Messages that point at a line of the user's.

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use chainproof_observe::error::Error;
use chainproof_resources::finding::{Finding, Severity};
use chainproof_secrets::secrets;
use chainproof_source::error::{Cause, Kind};
use chainproof_source::{Location, SourceFile};
use chainproof_text::{printable, printable_lines};
use rayon::prelude::*;

/// A longer line is a whole JSON file, and not worth quoting.
const QUOTED_BYTES: usize = 400;

pub(super) struct Diagnostic<'a> {
    pub severity: Severity,
    pub code: Option<&'a str>,
    pub message: &'a str,
    pub at: Option<(&'a Location, Option<&'a str>)>,
    /// A word of the line to underline, in place of all of it.
    pub focus: Option<&'a str>,
    pub help: Option<&'a str>,
}

impl Diagnostic<'_> {
    pub fn render(&self) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let mut title = level.primary_title(printable_lines(self.message));
        if let Some(code) = self.code {
            title = title.id(code);
        }
        let mut group = annotate_snippets::Group::with_title(title);
        if let Some((at, line)) = self.at {
            let path = printable(&at.file.name);
            group = match line
                .filter(|line| line.len() <= QUOTED_BYTES && !line.trim().is_empty())
                .map(|line| printable(&secrets().hide_in_line(line).replace('\t', " ")))
            {
                Some(line) => {
                    let whole = line.len() - line.trim_start().len()..line.trim_end().len();
                    let span = self
                        .focus
                        .and_then(|word| line.rfind(word).map(|start| start..start + word.len()))
                        .unwrap_or(whole);
                    group.element(
                        Snippet::source(line)
                            .path(path)
                            .line_start(at.line as usize)
                            .annotation(AnnotationKind::Primary.span(span)),
                    )
                }
                None => group.element(Origin::path(path).line(at.line as usize)),
            };
        }
        let group = group.elements(self.help.map(|help| Level::HELP.message(printable(help))));
        Renderer::styled().render(&[group]) + "\n"
    }
}

pub fn error(error: &Error) -> String {
    let message = error.to_string();
    let line = error.location().and_then(Location::line_text).filter(|line| line.len() <= QUOTED_BYTES);
    let unread = line.filter(|_| stops_reading(error)).map(|line| secrets().hide_in_unread_line(line));
    let at = error.location().filter(|at| at.line_text().is_some()).map(|at| (at, unread.as_deref().or(line)));
    Diagnostic { severity: Severity::Error, code: None, message: &message, at, focus: None, help: None }.render()
}

/// Whether the error is in a file whose secrets were never learnt.
fn stops_reading(error: &Error) -> bool {
    let Error::Input(input) = error else { return false };
    matches!(input.kind(), Kind::Input { cause, .. } if !matches!(cause, Cause::Invalid(_)))
}

pub fn findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let render = |finding: &&Finding| {
        let line = finding.at.line_text();
        let (code, help) = (Some(finding.code.name()), finding.help.as_deref());
        Diagnostic {
            severity: finding.severity,
            code,
            message: &finding.message,
            at: Some((&finding.at, line)),
            focus: None,
            help,
        }
        .render()
            + "\n"
    };
    Vec::from_iter(findings).par_iter().map(render).collect::<Vec<_>>().concat()
}

/// A workflow command of GitHub Actions, which shows as an annotation on the line.
pub fn github(severity: Severity, at: Option<&Location>, title: &str, message: &str) -> String {
    let data = |text: &str| printable_lines(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    // Standard input is no file of the repository.
    let (place, message) = match at {
        Some(at) if at.file.name == SourceFile::STDIN => {
            (String::new(), format!("line {} of the input: {message}", at.line))
        }
        Some(at) => (format!("file={},line={},", property(&at.file.name), at.line), message.to_owned()),
        None => (String::new(), message.to_owned()),
    };
    format!(
        "::{} {place}title={}::{}\n",
        ["error", "warning", "notice"][severity as usize],
        property(title),
        data(&message)
    )
}
