//! Who a resource is.

use std::fmt;
use std::sync::Arc;

use chainproof_source::{Document, Location};

use crate::{Kind, Manifest, ResourceId, reading};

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
    pub(crate) reading: reading::Reading,
    id: ResourceId,
}

impl Meta {
    /// The resource that applying a manifest makes. One that names no namespace goes to `default_namespace`.
    pub fn new(manifest: Arc<Manifest>, default_namespace: &str) -> Self {
        let namespace = manifest.namespace.as_deref().unwrap_or(default_namespace);
        Self {
            id: ResourceId::new(manifest.kind, namespace, &manifest.name),
            kind: manifest.kind,
            name: manifest.name.clone(),
            namespace: namespace.to_owned(),
            created: if manifest.kind == Kind::HigressPlugin { Created::Generated } else { manifest.created },
            reading: reading::Reading::default(),
            manifest,
        }
    }

    pub fn id(&self) -> ResourceId {
        self.id.clone()
    }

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
        self.id.fmt(f)
    }
}
