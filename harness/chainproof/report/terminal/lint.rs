//! The last line of `lint`, whatever the format of its findings.

use chainproof_scenario::answers::lint::Linted;

use crate::report::words::lint::{counts, scope};

pub fn lint_summary(linted: &Linted) -> String {
    format!("{}, {}", counts(linted), scope(linted))
}
