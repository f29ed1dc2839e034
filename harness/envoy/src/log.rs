//! The tail of Envoy's log. The end of the log is also how Envoy's exit is noticed.

use std::collections::VecDeque;
use std::io;

use chainproof_text::printable;
use itertools::join;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::sync::watch;

const LINES: usize = 12;
const LINE_BYTES: u64 = 1000;
const CODE_LINES: usize = 200;
/// Starts what a filter of the harness's own logs for it to read.
const NOTE: &str = "chainproof-mark: ";
/// Two for each filter of the longest chain, with room to spare.
const NOTES: usize = 2000;
/// Envoy refuses a GET of this admin path, and logs that it has. All that it logged before comes ahead of that line.
pub(super) const MARK_PATH: &str = "/reset_counters";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Lua,
    Wasm,
    Go,
}

/// A line from the logger of Lua, of Wasm or of Golang filters, without its time and place.
#[derive(Clone, Debug, PartialEq)]
pub struct CodeLine {
    pub language: Language,
    pub text: String,
}

impl CodeLine {
    /// From `[time][thread][level][logger] [source] text`.
    fn parse(line: &str) -> Option<Self> {
        let (head, rest) = line.strip_prefix('[')?.split_once("] [")?;
        let text = printable(rest.split_once("] ")?.1.trim_end());
        let language = match head.rsplit_once("][")?.1 {
            "lua" => Language::Lua,
            "wasm" => Language::Wasm,
            "dynamic_modules" => Language::Go,
            // Envoy's own Golang filter. Its lines are given the form that the host's have.
            "golang" => {
                let text = match text.split_once("filter paniced with error details: ") {
                    Some((_, details)) => format!("golang failure : panic: {details}"),
                    None => format!("golang log: {text}"),
                };
                return Some(Self { language: Language::Go, text });
            }
            _ => return None,
        };
        Some(Self { language, text })
    }
}

/// Picks the lines that are worth quoting, and safe to.
#[derive(Default)]
enum Sieve {
    #[default]
    Open,
    /// Envoy goes on to print the config that it rejected, which may hold keys.
    AfterRejection,
    /// The frames and the dump of the request would push out the cause.
    AfterCrash,
    /// Go's runtime gives the cause, and then the frames of all goroutines. This many more lines are kept.
    InGoCrash(usize),
}

impl Sieve {
    fn keeps(&mut self, line: &str) -> bool {
        *self = match self {
            Self::AfterCrash | Self::InGoCrash(0) => return false,
            Self::InGoCrash(left) => Self::InGoCrash(*left - 1),
            _ if line.starts_with("panic: ") || line.starts_with("fatal error: ") => Self::InGoCrash(LINES - 2),
            Self::AfterRejection if !line.starts_with('[') => return false,
            _ if line.contains("[backtrace]") && line.contains("Caught") => Self::AfterCrash,
            _ if line.contains("rejected:") => Self::AfterRejection,
            _ => Self::Open,
        };
        // Every run gives these warnings.
        let routine = ["marked as work-in-progress", "no configured limit to the number", "initial fetch timed out"];
        !routine.iter().any(|warning| line.contains(warning))
    }
}

#[derive(Clone)]
pub(super) struct Log {
    /// Its receivers are woken only when the log ends.
    tail: watch::Receiver<VecDeque<String>>,
    /// What Lua and Wasm logged. Its receivers are woken only when the log reaches a mark.
    code: watch::Sender<VecDeque<CodeLine>>,
    /// Without repeats, and apart from `code`, so that a talkative plugin pushes none of them out.
    notes: watch::Sender<VecDeque<String>>,
}

impl Log {
    pub fn follow(output: Option<impl AsyncBufRead + Send + Unpin + 'static>) -> Self {
        let (sender, tail) = watch::channel(VecDeque::new());
        let log = Self { tail, code: watch::Sender::default(), notes: watch::Sender::default() };
        if let Some(output) = output {
            tokio::spawn(read_lines(output, sender, log.code.clone(), log.notes.clone()));
        }
        log
    }

    /// Waits until the log has reached the mark that `leave_mark` causes.
    pub async fn catch_up(&self, leave_mark: impl Future<Output = io::Result<String>>) -> io::Result<()> {
        let mut marks = self.code.subscribe();
        leave_mark.await?;
        marks.changed().await.map_err(io::Error::other)
    }

    pub fn take_code_lines(&self) -> Vec<CodeLine> {
        take_quietly(&self.code)
    }

    pub fn take_notes(&self) -> Vec<String> {
        take_quietly(&self.notes)
    }

    pub async fn ended(&self) {
        let mut receiver = self.tail.clone();
        while receiver.changed().await.is_ok() {}
    }

    pub fn quote(&self) -> String {
        match &*self.tail.borrow() {
            lines if lines.is_empty() => "Envoy's log is empty.".to_owned(),
            lines => format!("Envoy's log ends:\n{}", join(lines.iter().map(|line| format!("  | {line}")), "\n")),
        }
    }
}

async fn read_lines(
    mut output: impl AsyncBufRead + Unpin,
    tail: watch::Sender<VecDeque<String>>,
    code: watch::Sender<VecDeque<CodeLine>>,
    notes: watch::Sender<VecDeque<String>>,
) -> io::Result<()> {
    let mut sieve = Sieve::default();
    loop {
        let mut bytes = Vec::new();
        if (&mut output).take(LINE_BYTES).read_until(b'\n', &mut bytes).await? == 0 {
            return Ok(());
        }
        let text = String::from_utf8_lossy(&bytes);
        if text.contains(MARK_PATH) && text.contains("mutates state") {
            code.send_modify(|_| ());
            continue;
        }
        if let Some(note) = text.find(NOTE).map(|start| text[start..].trim_end().to_owned()) {
            if !notes.borrow().contains(&note) {
                push_quietly(&notes, note, NOTES);
            }
            continue;
        }
        if let Some(line) = CodeLine::parse(&text) {
            push_quietly(&code, line, CODE_LINES);
        }
        if sieve.keeps(&text) {
            push_quietly(&tail, printable(text.trim_end()), LINES);
        }
    }
}

/// Keeps the latest `most` lines, and wakes no receiver.
fn push_quietly<T>(sender: &watch::Sender<VecDeque<T>>, line: T, most: usize) {
    sender.send_if_modified(|lines| {
        lines.push_back(line);
        lines.drain(..lines.len().saturating_sub(most));
        false
    });
}

fn take_quietly<T>(sender: &watch::Sender<VecDeque<T>>) -> Vec<T> {
    let mut taken = Vec::new();
    sender.send_if_modified(|lines| {
        taken.extend(lines.drain(..));
        false
    });
    taken
}
