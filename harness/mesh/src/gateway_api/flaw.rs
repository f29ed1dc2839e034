//! How the translation reports what it passes over.

use chainproof_resources::Meta;
use chainproof_resources::dialect::Switch;
use chainproof_resources::finding::{Code, Finding};

/// Something that was written and has no effect, or not the intended one.
pub struct Flaw {
    pointer: String,
    cause: String,
    help: String,
}

impl Flaw {
    pub fn new(pointer: impl Into<String>, cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), cause: cause.into(), help: help.into() }
    }

    pub fn needs_alpha_api(pointer: impl Into<String>, what: &str) -> Self {
        let switch = Switch::AlphaGatewayApi.name();
        let help = format!("if your control plane has the switch, pass --set {switch}=on");
        Self::new(pointer, format!("{what} is ignored without {switch} (G3)"), help)
    }

    pub fn finding(self, meta: &Meta) -> Finding {
        Code::ResourceIgnored.at(meta.locate(&self.pointer), format!("{meta}: {}", self.cause)).help(self.help)
    }
}
