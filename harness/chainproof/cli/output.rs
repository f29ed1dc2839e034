//! The one way out. All that the command prints, and each report that it writes, loses its secrets here, and is made
//! harmless to a terminal and to a CI runner.

use std::io::{self, Write};
use std::path::Path;

use anstream::AutoStream;
use chainproof_observe::error::{Error, Result};
use chainproof_secrets::secrets;
use chainproof_source::to_yaml;
use chainproof_text::{inert, inert_json, printable_lines};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::report::{fit_to_print, terminal};

/// Results go to stdout.
pub fn emit(text: &str) -> Result<()> {
    write_stdout(&fit_to_print(text))
}

pub fn emit_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).map_err(|error| Error::file("<stdout>", error.into()))?;
    write_stdout(&(inert_json(&secrets().hide_in_json(&json)) + "\n"))
}

/// An object whose first field is a list of millions, which is never all in memory. Each item has one line. `rest` has
/// the other fields, and at least one.
pub fn emit_long_json(field: &str, items: impl Iterator<Item = impl Serialize>, rest: &Value) -> Result<()> {
    const ITEMS_IN_A_WRITE: usize = 10_000;
    let screened = |json: &str| inert_json(&secrets().hide_in_json(json));
    write_stdout(&format!("{{\n  \"{field}\": ["))?;
    for (number, batch) in items.chunks(ITEMS_IN_A_WRITE).into_iter().enumerate() {
        let lines: Vec<_> = batch
            .map(|item| serde_json::to_string(&item))
            .try_collect()
            .map_err(|error| Error::file("<stdout>", error.into()))?;
        let comma = if number == 0 { "" } else { "," };
        write_stdout(&screened(&format!("{comma}\n    {}", lines.join(",\n    "))))?;
    }
    write_stdout(&format!("\n  ],{}\n", screened(&format!("{rest:#}")).trim_start_matches('{')))
}

/// Lines from [`crate::report::github`], which are the only ones that may start with `::`.
pub fn emit_annotations(commands: &str) -> Result<()> {
    let screened = |line: &str| match line.strip_prefix("::").and_then(|command| command.split_once(' ')) {
        Some((level, rest)) => format!("::{level} {}\n", fit_to_print(rest)),
        None => fit_to_print(line) + "\n",
    };
    write_stdout(&commands.lines().map(screened).collect::<String>())
}

/// Config for a program to read, with its secrets.
pub fn emit_config_json(config: &Value) -> Result<()> {
    write_stdout(&(inert_json(&format!("{config:#}")) + "\n"))
}

/// The same as YAML. Escapes would change a block of text, so a document that needs any is written as JSON, which is
/// YAML too.
pub fn emit_config_yaml<'a>(documents: impl IntoIterator<Item = &'a Value>) -> Result<()> {
    let written = documents.into_iter().map(|document| match to_yaml(document) {
        yaml if inert(&yaml) == yaml && !yaml.contains('\x1b') => yaml,
        _ => inert_json(&format!("{document:#}")) + "\n",
    });
    write_stdout(&itertools::join(written, "---\n"))
}

/// A reader that has had enough, such as `head`, is no error.
fn write_stdout(text: &str) -> Result<()> {
    // Styles are stripped in memory first, or each line would take a write of its own.
    let mut stdout = io::stdout();
    let mut adapted = AutoStream::new(Vec::new(), AutoStream::choice(&stdout));
    match adapted.write_all(text.as_bytes()).and_then(|()| stdout.write_all(&adapted.into_inner())) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::file("<stdout>", error)),
        _ => Ok(()),
    }
}

/// Progress goes to stderr.
pub fn say(text: &str) {
    write_stderr(&(printable_lines(text) + "\n"));
}

pub fn report(error: &Error) {
    write_stderr(&terminal::error(error));
}

/// Text that may have styles.
fn write_stderr(text: &str) {
    let _ = anstream::stderr().write_all(fit_to_print(text).as_bytes());
}

/// Where the log goes. It gets each event in one write.
pub struct Log;

impl Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        write_stderr(&String::from_utf8_lossy(event));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A report in HTML or XML.
pub fn write_report(path: &Path, markup: Result<String, impl std::error::Error + Send + Sync + 'static>) -> Result<()> {
    let markup = markup.map_err(|error| Error::file(path, io::Error::other(error)))?;
    let markup = secrets().hide_in_markup(&markup);
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(|error| Error::file(path, error))?;
    }
    std::fs::write(path, markup).map_err(|error| Error::file(path, error))
}
