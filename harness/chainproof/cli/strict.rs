//! `--strict`, which several commands share.

use chainproof_resources::finding::Finding;
use clap::Args;

use super::output::say;

#[derive(Args, Clone, Copy)]
pub struct StrictArgs {
    /// Exit 1 if anything was skipped, or if the answer rests on something that was left out or assumed
    #[arg(long)]
    strict: bool,
}

impl StrictArgs {
    pub fn is_on(self) -> bool {
        self.strict
    }

    /// The exit status that the flag asks for, with its reason on stderr. `has_gap` is for what is no finding.
    pub fn status<'a>(self, findings: impl IntoIterator<Item = &'a Finding>, has_gap: bool) -> u8 {
        if !self.strict {
            return 0;
        }
        let cause = match findings.into_iter().find(|finding| finding.code.leaves_out()) {
            Some(finding) => format!("{} at {}: {}", finding.code.name(), finding.at, finding.message),
            None if has_gap => "something was skipped or left out".to_owned(),
            None => return 0,
        };
        say(&format!("--strict: {cause}"));
        1
    }

    /// The same for the assumptions that an answer rests on.
    pub fn status_of_assumed<'a>(self, assumed: impl IntoIterator<Item = &'a String>) -> u8 {
        let Some(first) = assumed.into_iter().next().filter(|_| self.strict) else { return 0 };
        say(&format!("--strict: the answer rests on an assumption: {first}"));
        1
    }
}
