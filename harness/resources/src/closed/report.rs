//! How a part of the input that is left out is reported.

use std::fmt::Display;

use chainproof_source::Document;

use crate::finding::{Code, Finding};

/// Says that `what`, which stands at `pointer`, has no part in the plan.
pub fn not_modelled(document: &Document, pointer: &str, what: impl Display) -> Finding {
    let finding =
        Code::NotModelled.at(document.locate(pointer), format!("{what} is not modelled")).about(document, pointer);
    finding.help("the plan is made without it, so a real proxy may differ where it applies")
}
