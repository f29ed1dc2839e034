//! Puts the objections of a schema into words.

use std::fmt::Display;

use chainproof_source::Document;
use chainproof_source::pointer::dotted;

use crate::Refusal;
use crate::dialect::Dialect;
use crate::finding::{Code, Finding};
use crate::schema::{Hint, Judge, Objection, ObjectionKind};

/// An objection as a finding on the object called `name`.
pub fn finding_for(objection: &Objection, document: &Document, name: &dyn Display, dialect: &Dialect) -> Finding {
    let at = document.locate(&objection.pointer);
    match &objection.kind {
        ObjectionKind::UnknownField(hint) => {
            let message = format!(
                "`{}` is not a field of {name} in {}: the API server prunes it, and a strict kubectl refuses the file",
                dotted(&objection.pointer),
                dialect.name
            );
            Code::UnknownField.at(at, message).help(help_for(hint))
        }
        ObjectionKind::Invalid { by, demand } => {
            let judge = match by {
                Judge::ApiServer => "the API server",
                Judge::Webhook => "Istio's webhook",
            };
            let message = format!("{name} would be refused: {}", refusal(objection, *by, demand));
            Code::InvalidResource.at(at, message).help(format!("correct it, or {judge} turns the whole resource away"))
        }
    }
}

/// `None` if the field is only pruned.
pub fn refusal_for(objection: &Objection) -> Option<Refusal> {
    match &objection.kind {
        ObjectionKind::UnknownField(_) => None,
        ObjectionKind::Invalid { by, demand } => Some(refusal(objection, *by, demand)),
    }
}

fn refusal(objection: &Objection, by: Judge, demand: &str) -> Refusal {
    let general_rule = match by {
        Judge::ApiServer => "VK3",
        Judge::Webhook => "VK4",
    };
    Refusal {
        rule: objection.rule.or(Some(general_rule)),
        cause: format!("`{}` must {demand}", dotted(&objection.pointer)),
    }
}

fn help_for(hint: &Hint) -> String {
    match hint {
        Hint::Meant(meant) => format!("did you mean `{meant}`?"),
        Hint::LaterRelease => "it came with a later release of Istio".to_owned(),
        Hint::BelongsUnder(parent) => format!("check its indentation: it may belong under `{parent}`"),
        Hint::PluginSetting(parent) => format!("a setting of the plugin itself belongs under `{parent}`"),
        Hint::None => "check its spelling and its indentation, or remove it".to_owned(),
    }
}
