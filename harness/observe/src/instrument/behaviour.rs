//! What a scenario asks a tracer to do.

use std::collections::BTreeMap;
use std::fmt::Display;

use chainproof_source::Text;
use hyper::header::{HeaderName, HeaderValue};
use serde::Deserialize;

/// What a tracer does besides leaving its mark.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Behaviour {
    /// Answers with `else_status` when this request header is missing.
    pub require_header: Option<String>,
    pub else_status: Option<u16>,
    pub set_header: BTreeMap<String, Text>,
    /// Always answers, with this status.
    pub answer: Option<u16>,
    pub pause: bool,
    pub buffer_body: bool,
    pub trap: bool,
    pub close: bool,
    pub download: Option<Download>,
    pub r#as: Option<TracerKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Download {
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TracerKind {
    Wasm,
    Native,
    Lua,
}

impl Behaviour {
    pub(super) fn needs_wasm(&self) -> bool {
        self.pause || self.buffer_body || self.trap
    }

    /// The key at fault and what is wrong with it, if the tracers could not do this.
    pub fn fault(&self) -> Option<(&'static str, &'static str)> {
        let is_name = |name: &str| HeaderName::try_from(name).is_ok();
        let is_header = |(name, value): (&String, &Text)| is_name(name) && HeaderValue::try_from(&value.0).is_ok();
        let is_status = |status: Option<u16>| status.is_none_or(|status| (200..600).contains(&status));
        let checks = [
            (self.require_header.as_deref().is_none_or(is_name), "require_header", "is not a header name"),
            (self.set_header.iter().all(is_header), "set_header", "has a name or a value that HTTP does not allow"),
            (is_status(self.answer), "answer", "must be a status from 200 to 599"),
            (is_status(self.else_status), "else_status", "must be a status from 200 to 599"),
            (self.else_status.is_none() || self.require_header.is_some(), "else_status", "needs `require_header`"),
            (
                !self.needs_wasm() || self.r#as.is_none_or(|kind| kind == TracerKind::Wasm),
                "as",
                "must be wasm to pause, buffer or trap",
            ),
        ];
        checks.into_iter().find(|(holds, ..)| !holds).map(|(_, key, cause)| (key, cause))
    }

    /// In the format of [`super::protocol`].
    pub(super) fn settings(&self, mark: &str) -> String {
        let mut settings = format!("mark={mark}\n");
        let mut set = |key: &str, value: &dyn Display| settings.push_str(&format!("{key}={value}\n"));
        if let Some(header) = &self.require_header {
            set("require", &header.to_ascii_lowercase());
            set("else", &self.else_status.unwrap_or(401));
        }
        if let Some(status) = self.answer {
            set("answer", &status);
        }
        for (name, Text(value)) in &self.set_header {
            set("set", &format!("{}:{value}", name.to_ascii_lowercase()));
        }
        let flags = [("pause", self.pause), ("buffer", self.buffer_body), ("trap", self.trap), ("close", self.close)];
        for (key, is_on) in flags {
            if is_on {
                set(key, &"");
            }
        }
        settings
    }
}
