//! Progress of a long command, on stderr.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::output::say;

/// Where stderr is no terminal, a line now and then stands in for the bar.
pub struct Progress {
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        Self { bar: ProgressBar::new(total as u64), last_line: Instant::now() }
    }

    pub fn advance(&mut self) {
        self.bar.inc(1);
        if self.bar.is_hidden() && self.last_line.elapsed() > Duration::from_secs(5) {
            self.last_line = Instant::now();
            say(&format!("{} of {} done", self.bar.position(), self.bar.length().unwrap_or_default()));
        }
    }

    /// Hides the bar while something else is printed.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
