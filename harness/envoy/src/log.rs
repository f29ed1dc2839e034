//! The tail of Envoy's log. The end of the log is also how Envoy's exit is noticed.

use std::collections::VecDeque;

use chainproof_text::{join, printable};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::sync::watch;

const LINES: usize = 12;
const LINE_BYTES: u64 = 1000;

/// Picks the lines that are worth quoting, and safe to.
#[derive(Default)]
enum Sieve {
    #[default]
    Open,
    /// Envoy goes on to print the config that it rejected, which may hold keys.
    AfterRejection,
    /// The frames and the dump of the request would push out the cause.
    AfterCrash,
}

impl Sieve {
    fn keeps(&mut self, line: &str) -> bool {
        *self = match self {
            Self::AfterCrash => return false,
            Self::AfterRejection if !line.starts_with('[') => return false,
            _ if line.contains("[backtrace]") && line.contains("Caught") => Self::AfterCrash,
            _ if line.contains("rejected:") => Self::AfterRejection,
            _ => Self::Open,
        };
        // Every run gives these warnings.
        !line.contains("marked as work-in-progress") && !line.contains("no configured limit to the number")
    }
}

#[derive(Clone)]
pub(super) struct Log(watch::Receiver<VecDeque<String>>);

impl Log {
    pub fn follow(output: Option<impl AsyncBufRead + Send + Unpin + 'static>) -> Self {
        let (sender, receiver) = watch::channel(VecDeque::new());
        tokio::spawn(async move {
            let mut output = output?;
            let (mut line, mut sieve) = (Vec::new(), Sieve::default());
            while (&mut output).take(LINE_BYTES).read_until(b'\n', &mut line).await.ok()? > 0 {
                let bytes = std::mem::take(&mut line);
                let text = String::from_utf8_lossy(&bytes);
                if !sieve.keeps(&text) {
                    continue;
                }
                sender.send_if_modified(|lines| {
                    lines.push_back(printable(text.trim_end()));
                    lines.drain(..lines.len().saturating_sub(LINES));
                    false
                });
            }
            Some(())
        });
        Self(receiver)
    }

    pub async fn ended(&self) {
        let mut receiver = self.0.clone();
        while receiver.changed().await.is_ok() {}
    }

    pub fn quote(&self) -> String {
        match &*self.0.borrow() {
            lines if lines.is_empty() => "Envoy's log is empty.".to_owned(),
            lines => format!("Envoy's log ends:\n{}", join(lines.iter().map(|line| format!("  | {line}")), "\n")),
        }
    }
}
