//! Who a resource is.

use std::fmt;
use std::sync::Arc;

use chainproof_source::{Document, Location};

use crate::{Kind, Manifest, reading};

/// When a resource was created, as far as ordering goes. Older sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Created {
    /// By the Higress controller, with the zero time (O8).
    Generated,
    /// By the chart, before anything of the user's.
    Installed,
    /// At this Unix second.
    At(i64),
    /// When the input is applied: all in one second, and each later step in a later one.
    OnApply(u32),
}

/// Who a resource is, and where it was written.
pub struct Meta {
    pub kind: Kind,
    pub name: String,
    pub namespace: String,
    pub created: Created,
    pub manifest: Arc<Manifest>,
    pub reading: reading::Reading,
}

impl Meta {
    pub fn document(&self) -> &Document {
        &self.manifest.document
    }

    pub fn locate(&self, pointer: &str) -> Location {
        self.document().locate(pointer)
    }

    /// Whether it comes with the control plane, and not from the input.
    pub fn is_installed(&self) -> bool {
        self.manifest.installed
    }
}

impl fmt::Display for Meta {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind.name(), self.namespace, self.name)
    }
}
