//! What Envoy's verdict on a config does not cover.

use std::fmt;

use chainproof_envoy::Version;
use serde::Serialize;

use crate::Need;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// A file that is read. The part that reads it may have gone unchecked.
    ReadsFile(String),
    WritesFile(String),
    /// A config type that the Envoy at hand was built without.
    MissingType(String),
    /// A config type that may dial out or touch files as soon as it is loaded.
    ActsOnLoad(String),
    /// With the reason why that code may not run.
    RunsUserCode(String),
    /// The name of an ECDS resource that the control plane does not have.
    AwaitsConfig(String),
    /// The least version that has it.
    NeedsEnvoy(Version),
    Redacted,
    Datagrams,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Caveat {
    /// Such as `the filter oauth2`.
    pub part: String,
    pub cause: Cause,
}

impl Cause {
    /// Every Istio proxy has these, so saying so each time would bury what is about the user's config.
    pub(super) fn is_routine(&self) -> bool {
        const ISTIOS_OWN: [&str; 4] = ["istio.", "io.istio.", "stats.PluginConfig", "envoy.tcp.metadataexchange."];
        match self {
            Self::MissingType(message) => ISTIOS_OWN.iter().any(|start| message.starts_with(start)),
            Self::WritesFile(path) => ["/dev/stdout", "/dev/stderr", "/dev/null"].contains(&path.as_str()),
            _ => false,
        }
    }
}

impl From<&Need> for Caveat {
    fn from(need: &Need) -> Self {
        Self { part: need.to_string(), cause: Cause::NeedsEnvoy(need.least()) }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let part = &self.part;
        let unchecked = format!("not validated: a part of {part}, because");
        match &self.cause {
            Cause::ReadsFile(path) => write!(f, "a real proxy needs the file {path}, for {part}"),
            Cause::WritesFile(path) => write!(f, "a real proxy must be able to write {path}, for {part}"),
            Cause::MissingType(message) => write!(f, "{unchecked} stock Envoy has no {message}"),
            Cause::ActsOnLoad(message) => write!(f, "{unchecked} loading {message} could reach beyond loopback"),
            Cause::RunsUserCode(ban) => write!(f, "{unchecked} loading it runs Lua, and {ban}"),
            Cause::AwaitsConfig(name) => write!(f, "on a real proxy, {part} waits for the ECDS config of {name}"),
            Cause::NeedsEnvoy(least) => write!(f, "left out: {part}, which needs Envoy {least} or later"),
            Cause::Redacted => write!(f, "{unchecked} a value is redacted"),
            Cause::Datagrams => write!(f, "not validated: {part}, because it is for UDP or QUIC"),
        }
    }
}

impl Serialize for Caveat {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
