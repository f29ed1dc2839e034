//! Where a filter came from, and why it is where it is.

use std::fmt;
use std::sync::Arc;

use chainproof_resources::dialect::Phase;
use chainproof_resources::{Meta, Patch, Plugin};

use super::Reason;

#[derive(Clone)]
pub struct Origin {
    pub source: Source,
    pub rules: Vec<&'static str>,
    pub reason: Reason,
    /// The plugin slot that it sits in.
    pub slot: Option<Phase>,
}

#[derive(Clone)]
pub enum Source {
    BuiltIn,
    Policy(Arc<Meta>),
    Plugin(Arc<Plugin>),
    Patch(Arc<Patch>),
    /// A webhook, a dump or a live control plane.
    External(&'static str),
}

impl Origin {
    pub fn new(source: Source, rules: &[&'static str], reason: impl Into<Reason>) -> Self {
        Self { source, rules: rules.to_vec(), reason: reason.into(), slot: None }
    }

    pub fn external(source: &'static str) -> Self {
        Self::new(Source::External(source), &[], "listed in this place")
    }
}

impl Source {
    pub fn resource(&self) -> Option<&Arc<Meta>> {
        match self {
            Self::Policy(meta) => Some(meta),
            Self::Plugin(plugin) => Some(&plugin.meta),
            Self::Patch(patch) => Some(&patch.owner),
            Self::BuiltIn | Self::External(_) => None,
        }
    }

    pub fn is_users(&self) -> bool {
        self.resource().is_some_and(|meta| !meta.is_installed())
    }

    /// One word, for colouring.
    pub fn class(&self) -> &'static str {
        match self {
            Self::External(_) => "external",
            _ if !self.is_users() => "built-in",
            Self::Plugin(_) => "plugin",
            Self::Patch(_) => "envoyfilter",
            _ => "policy",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self, self.resource()) {
            (_, Some(meta)) if meta.is_installed() => write!(f, "{meta} (default install)"),
            (_, Some(meta)) => meta.fmt(f),
            (Self::External(name), _) => f.write_str(name),
            _ => f.write_str("built-in"),
        }
    }
}
