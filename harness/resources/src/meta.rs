//! Who a resource is.

use std::fmt;
use std::sync::{Arc, MutexGuard};

use chainproof_source::{Document, Location, Mismatch};
use serde::de::DeserializeOwned;

use crate::reading::{LeftOut, Notes, Reading};
use crate::{ClusterDomain, Created, Kind, Manifest, ResourceId};

/// Who a resource is, and where it was written.
pub struct Meta {
    pub kind: Kind,
    pub name: String,
    pub namespace: String,
    pub created: Created,
    pub manifest: Arc<Manifest>,
    /// The same, once the control plane has filled in its references to Secrets.
    filled: Option<Box<Manifest>>,
    cluster_domain: ClusterDomain,
    reading: Reading,
    id: ResourceId,
}

impl Meta {
    /// The resource that applying a manifest makes. One that names no namespace goes to `default_namespace`.
    pub fn new(manifest: Arc<Manifest>, default_namespace: &str, cluster_domain: &ClusterDomain) -> Self {
        let namespace = manifest.namespace.as_deref().unwrap_or(default_namespace);
        Self {
            id: ResourceId::new(manifest.kind, namespace, &manifest.name),
            kind: manifest.kind,
            name: manifest.name.clone(),
            namespace: namespace.to_owned(),
            created: if manifest.kind == Kind::HigressPlugin { Created::Generated } else { manifest.created },
            cluster_domain: cluster_domain.clone(),
            filled: None,
            reading: Reading::default(),
            manifest,
        }
    }

    /// The same resource, which the control plane reads with other values than are written.
    pub fn read_as(self, filled: Manifest) -> Self {
        Self { filled: Some(Box::new(filled)), ..self }
    }

    pub fn as_read(&self) -> &Manifest {
        self.filled.as_deref().unwrap_or(&self.manifest)
    }

    pub fn id(&self) -> ResourceId {
        self.id.clone()
    }

    /// The full name of a host that this resource names.
    pub fn qualified_host(&self, host: &str) -> String {
        self.cluster_domain.qualify(host, &self.namespace)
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

    /// Reads `spec`. A field counts as modelled if this or another type that it is read as has it.
    pub fn read_spec<T: DeserializeOwned>(&self) -> Result<T, Mismatch> {
        self.reading.read_spec(&self.as_read().document)
    }

    /// Reports a value that the model has no place for, such as "the filter type ExtensionRef".
    pub fn left_out(&self, pointer: impl Into<String>, what: impl Into<String>) {
        self.notes().left_out.push(LeftOut::new(pointer, what));
    }

    pub(crate) fn notes(&self) -> MutexGuard<'_, Notes> {
        self.reading.notes()
    }
}

impl fmt::Display for Meta {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.id.fmt(f)
    }
}
